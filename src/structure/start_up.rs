//! Tells a capture that holds only a program's start-up.
//!
//! An engine captures its CUDA graphs once, so that it can replay them thousands of times. A capture in which graphs are
//! captured more often than they are replayed afterwards ended before any serving began.

use super::scope::Scope;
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
        let is_start_up = found.graphs_captured >= FEWEST_CAPTURES && found.graphs_replayed < found.graphs_captured;
        if is_start_up { Some(found) } else { None }
    }
}
