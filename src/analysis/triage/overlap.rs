//! Collectives and copies that no compute hides.

use crate::analysis::collectives::CollectiveDetail;
use crate::report::copies::Copies;
use crate::report::triage::OverlapRow;
use crate::stats::ranked;
use crate::structure::scope::Scope;
use crate::trace::{Category, Id, Ns};

pub fn candidates(scope: Scope, copies: Option<&Copies>, collectives: &CollectiveDetail) -> Vec<OverlapRow> {
    let trace = scope.trace;
    let mut in_line = vec![Ns::ZERO; trace.work_names.len()];
    for gpu in &trace.gpus {
        let mut compute = vec![Ns::ZERO; gpu.streams.len()];
        scope
            .work(gpu)
            .filter(|work| work.category.is_compute())
            .for_each(|work| compute[work.stream.index()] += work.span.duration());
        let main = (0..compute.len())
            .filter(|stream| compute[*stream] > Ns::ZERO)
            .max_by_key(|stream| (compute[*stream], gpu.streams[*stream]));
        let on_main = scope.work(gpu).filter(|work| !work.category.is_compute() && Some(work.stream.index()) == main);
        on_main.for_each(|work| in_line[work.name.index()] += work.span.duration());
    }
    let rows = trace.work_names.iter().map(|(id, name)| {
        let totals = collectives.by_kernel[id.index()];
        let copy = trace.routes.get(&id).and_then(|route| copies?.routes.iter().find(|row| row.route == *route));
        let tally = copy.map_or(totals.kernels, |row| row.tally);
        OverlapRow {
            name: name.into(),
            category: if copy.is_some() { Category::Copy } else { Category::Collective },
            tally,
            exposed_ns: copy.map_or(totals.exposed_ns, |row| row.exposed_ns),
            waiting_ns: totals.exposed_wait_ns,
            on_compute_stream_pct: in_line[id.index()].pct_of(tally.total_ns),
            is_pageable: copy.is_some_and(|row| row.route.is_pageable()),
        }
    });
    ranked(
        rows.filter(|row| row.exposed_ns > Ns::ZERO),
        30,
        |row| row.exposed_ns - row.waiting_ns,
        |row| row.name.clone(),
    )
}
