//! Copies and memsets, by direction and kind of memory.

use std::collections::BTreeMap;

use crate::report::copies::{Copies, CopyRow, RouteRow};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::{Longest, ranked};
use crate::structure::scope::Scope;
use crate::structure::sweep::Exposure;
use crate::trace::{FirstClaim, Id, Ns, Route, Transfer};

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
