//! Tells a capture that holds only a program's start-up.
//!
//! An engine captures its CUDA graphs once, to replay them thousands of times. A capture in which graphs are
//! captured more often than they are replayed afterwards ended before any serving began. An
//! engine without graphs is told by its log, which says when it was ready.

use super::scope::Scope;
use crate::knowledge::engines::log::{self, EngineLog, STAMP_RESOLUTION};
use crate::text::{count, counted};
use crate::trace::CallKind;

/// A script may capture a graph or two and time a few replays. An engine captures one for each batch size.
const FEWEST_CAPTURES: u64 = 8;

#[derive(Clone, Copy)]
pub struct StartUp {
    pub graphs_captured: u64,
    pub graphs_replayed: u64,
}

impl StartUp {
    pub fn of(scope: Scope) -> Option<Self> {
        let mut found = Self { graphs_captured: 0, graphs_replayed: 0 };
        for thread in scope.trace.threads() {
            thread.calls.iter().for_each(|call| match call.kind {
                CallKind::EndCapture if scope.window.holds(call.span.start) => found.graphs_captured += 1,
                CallKind::GraphLaunch => found.graphs_replayed += 1,
                _ => {}
            });
        }
        if found.is_shown_by_graphs() || ends_before_ready(scope) { Some(found) } else { None }
    }

    fn is_shown_by_graphs(self) -> bool {
        self.graphs_captured >= FEWEST_CAPTURES && self.graphs_replayed < self.graphs_captured
    }

    /// Completes "This capture holds only start-up: …".
    pub fn evidence(self) -> String {
        if self.is_shown_by_graphs() {
            format!(
                "it captures {} and replays {}",
                counted(self.graphs_captured, "CUDA graph"),
                count(self.graphs_replayed)
            )
        } else {
            "by the engine's log, all its GPU work comes before the engine was ready".into()
        }
    }
}

fn ends_before_ready(scope: Scope) -> bool {
    let log = EngineLog::of(scope.trace, log::author(scope.trace));
    let (Some(first_line), Some(ready)) = (log.first_line, log.ready) else { return false };
    // A log in another time zone than the capture's lies wholly before the window or after it.
    first_line < scope.window.end && scope.window.start < ready && scope.window.end <= ready + STAMP_RESOLUTION
}

#[cfg(test)]
mod tests {
    use crate::testing::{Export, GEMM, report_of};

    /// The GPU works from 2 s to 4 s after noon.
    fn is_start_up(first_line: &str, ready: &str) -> bool {
        let export = Export::new();
        for start in (0..20).map(|round| 2_000_000 + round * 100_000) {
            export.launch(start - 5, start..start + 90_000, GEMM);
        }
        export.server(
            "vllm serve m --enforce-eager",
            &format!(
                "INFO 03-01 {first_line} non-default args: {{}}\nINFO 03-01 {ready} Starting vLLM server on http://h"
            ),
        );
        report_of(export.input()).summary.contains("only start-up")
    }

    #[test]
    fn work_before_the_engine_is_ready_is_start_up() {
        assert!(is_start_up("12:00:00", "12:00:05"));
        assert!(!is_start_up("11:58:00", "12:00:01"));
        assert!(!is_start_up("13:58:00", "14:00:01"));
    }
}
