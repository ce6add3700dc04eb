//! Collectives and copies that no compute hides.

use foldhash::HashMap;

use crate::analysis::collectives;
use crate::report::collectives::Totals;
use crate::report::copies::{Copies, RouteRow};
use crate::report::triage::OverlapRow;
use crate::stats::ranked;
use crate::structure::Structure;
use crate::structure::scope::Scope;
use crate::trace::{Category, Id, Ns, StreamId, Trace, WorkName};

const LISTED_ROWS: usize = 30;

#[inline(never)]
pub fn candidates(scope: Scope, structure: &Structure, copies: Option<&Copies>) -> Vec<OverlapRow> {
    let trace = scope.trace;
    let on_compute_stream = time_on_compute_stream(scope);
    let mut collective_totals = vec![Totals::default(); trace.work_names.len()];
    collectives::for_each_kernel(scope, structure, |kernel| {
        collective_totals[trace.work(kernel.work).name.index()].merge(&kernel.totals);
    });

    let rows = trace.work_names.iter().map(|(id, name)| {
        let totals = &collective_totals[id.index()];
        let mut row = OverlapRow {
            name: name.into(),
            category: Category::Collective,
            tally: totals.kernels,
            exposed_ns: totals.exposed_ns + totals.blocked_ns,
            waiting_ns: totals.exposed_wait_ns + totals.blocked_ns,
            on_compute_stream_pct: 0.0,
            is_pageable: false,
        };
        if let Some(copy) = route_row(trace, copies, id) {
            row.category = Category::Copy;
            row.tally = copy.tally;
            row.exposed_ns = copy.exposed_ns;
            row.is_pageable = copy.route.is_pageable();
        }
        row.on_compute_stream_pct = on_compute_stream[id.index()].pct_of(row.tally.total_ns);
        row
    });
    // Overlap would only hide the waiting for a late rank, so that does not count towards a row's place.
    let exposed = rows.filter(|row| row.exposed_ns > Ns::ZERO);
    ranked(exposed, LISTED_ROWS, |row| row.exposed_ns - row.waiting_ns, |row| row.name.clone())
}

/// The totals of the copies that go by this name, if it is the name of a copy.
fn route_row<'a>(trace: &Trace, copies: Option<&'a Copies>, name: WorkName) -> Option<&'a RouteRow> {
    let route = trace.routes.get(&name)?;
    copies?.routes.iter().find(|row| row.route == *route)
}

/// For each name of a collective or copy, its time on the stream that does most of its GPU's compute.
fn time_on_compute_stream(scope: Scope) -> Vec<Ns> {
    let mut times = vec![Ns::ZERO; scope.trace.work_names.len()];
    for gpu in &scope.trace.gpus {
        let mut compute = vec![Ns::ZERO; gpu.streams.len()];
        let mut others = HashMap::<(StreamId, WorkName), Ns>::default();
        scope.work(gpu).for_each(|work| {
            if work.category.is_compute() {
                compute[work.stream.index()] += work.span.duration();
            } else {
                *others.entry((work.stream, work.name)).or_default() += work.span.duration();
            }
        });
        let computing = (0..compute.len()).filter(|stream| compute[*stream] > Ns::ZERO);
        let busiest = computing.max_by_key(|stream| (compute[*stream], gpu.streams[*stream])).map(StreamId::from_index);
        for ((stream, name), time) in others {
            if Some(stream) == busiest {
                times[name.index()] += time;
            }
        }
    }
    times
}
