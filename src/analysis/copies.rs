//! Copies and memsets, by direction and kind of memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::budget::Exposure;
use super::section::Section;
use super::stats::{Longest, Tally, ranked};
use super::window::Scope;
use crate::trace::*;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Copies {
    pub routes: Vec<RouteRow>,
    pub longest: Vec<CopyRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteRow {
    pub route: Route,
    pub tally: Tally,
    /// Absent when the profiler left out the size of any.
    pub bytes: Option<u64>,
    /// Summed over GPUs.
    pub exposed_ns: Ns,
    pub longest: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyRow {
    pub gpu: Option<GpuId>,
    pub stream: Option<i64>,
    pub route: Route,
    pub bytes: Option<u64>,
    pub span: Span,
}

pub fn bytes_per_s(bytes: Option<u64>, time: Ns) -> Option<f64> {
    bytes.filter(|_| time > Ns::ZERO).map(|bytes| bytes as f64 / time.seconds())
}

pub fn analyse(scope: Scope, exposures: &[Exposure]) -> Section<Copies> {
    let (mut routes, mut longest) = (BTreeMap::new(), Longest::new(100));
    for (id, gpu) in scope.gpus() {
        let (mut first, mut exposed) = (FirstClaim::default(), exposures[id.index()].copy.cursor());
        for &Transfer { span, bytes, stream, route } in
            gpu.transfers.iter().filter(|transfer| scope.events.holds(transfer.span.start))
        {
            let row = routes.entry(route).or_insert(RouteRow {
                route,
                tally: Tally::default(),
                bytes: Some(0),
                exposed_ns: Ns::ZERO,
                longest: span,
            });
            row.longest = if span.duration() > row.tally.max_ns { span } else { row.longest };
            row.tally.add(span.duration());
            row.bytes = row.bytes.zip(bytes).map(|(sum, more)| sum.saturating_add(more));
            row.exposed_ns += exposed.within(first.claim(span));
            if route != Route::MEMSET {
                longest.offer(span.duration(), || CopyRow {
                    gpu: Some(id),
                    stream: Some(gpu.streams[stream.index()]),
                    route,
                    bytes,
                    span,
                });
            }
        }
    }
    if routes.is_empty() {
        return Section::absent("No copy or memset was recorded in the window.");
    }
    let routes = ranked(routes.into_values(), usize::MAX, |row| row.tally.total_ns, |row| row.route);
    Section::Present(Copies { routes, longest: longest.finish() })
}
