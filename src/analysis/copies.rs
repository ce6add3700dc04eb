//! Copies and memsets, by direction and kind of memory.

use std::collections::BTreeMap;

use crate::report::copies::{Copies, CopyRow, RouteRow};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::{Longest, ranked};
use crate::structure::Structure;
use crate::structure::scope::Scope;
use crate::trace::{FirstClaim, Id, Ns, Route, Transfer};

const LISTED_COPIES: usize = 100;

#[inline(never)]
pub fn analyse(scope: Scope, structure: &Structure) -> Section<Copies> {
    let mut routes = BTreeMap::new();
    let mut longest = Longest::new(LISTED_COPIES);
    for (id, gpu) in scope.gpus() {
        let mut claims = FirstClaim::default();
        let mut exposed_times = structure.exposures[id.index()].copy.cursor();
        gpu.transfers.iter().filter(|transfer| scope.events.holds(transfer.span.start)).for_each(|transfer| {
            let Transfer { span, bytes, stream, route } = *transfer;
            let row = routes.entry(route).or_insert_with(|| blank_row(transfer));
            add_transfer(row, transfer, exposed_times.within(claims.claim(span)));
            if route != Route::MEMSET {
                let stream = Some(gpu.streams[stream.index()]);
                longest.offer(span.duration(), || CopyRow { gpu: Some(id), stream, route, bytes, span });
            }
        });
    }
    if routes.is_empty() {
        return Section::absent("No copy or memset was recorded in the window.");
    }
    let routes = ranked(routes.into_values(), usize::MAX, |row| row.tally.total_ns, |row| row.route);
    Section::Present(Copies { routes, longest: longest.finish() })
}

fn blank_row(first: &Transfer) -> RouteRow {
    RouteRow { route: first.route, tally: Tally::default(), bytes: Some(0), exposed_ns: Ns::ZERO, longest: first.span }
}

fn add_transfer(row: &mut RouteRow, transfer: &Transfer, exposed: Ns) {
    if transfer.span.duration() > row.tally.max_ns {
        row.longest = transfer.span;
    }
    row.tally.add(transfer.span.duration());
    // One unknown size makes the sum unknown, since a partial sum would give a wrong bandwidth.
    row.bytes = row.bytes.zip(transfer.bytes).map(|(sum, bytes)| sum.saturating_add(bytes));
    row.exposed_ns += exposed;
}
