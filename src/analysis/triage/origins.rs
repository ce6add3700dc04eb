//! The operator and source line that launched each hot kernel.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::knowledge::labels;
use crate::report::kernels::Kernels;
use crate::report::triage::OriginRow;
use crate::structure::scope::Scope;
use crate::trace::{Id, Ns, Origin, Process, Ranges, Trace, Work};

const HOT_KERNELS: usize = 25;

/// Spread evenly over a kernel's runs.
const SAMPLES: u64 = 2000;

/// Whether it is a graph replay, the operator, the source line.
type Place<'a> = (bool, Option<&'a str>, Option<&'a str>);

pub fn trace_back(scope: Scope, kernels: &Kernels) -> Vec<OriginRow> {
    let trace = scope.trace;
    let hot = &kernels.rows[..kernels.rows.len().min(HOT_KERNELS)];
    let slots: Vec<_> = trace.work_names.iter().map(|(_, name)| hot.iter().position(|row| row.name == name)).collect();
    // An odd stride, since a kernel is often launched from two places in turn.
    let strides: Vec<_> = hot.iter().map(|row| (row.durations.tally.count / SAMPLES) | 1).collect();
    let (mut skip, mut places) = (vec![0; hot.len()], vec![BTreeMap::<Place, Ns>::new(); hot.len()]);
    let mut is_step = HashMap::default();
    for gpu in &trace.gpus {
        scope.work(gpu).for_each(|work| match slots[work.name.index()] {
            Some(slot) if skip[slot] == 0 => {
                skip[slot] = strides[slot] - 1;
                let place = place(trace, trace.process_of(gpu), work, &mut is_step);
                *places[slot].entry(place).or_default() += work.span.duration();
            }
            Some(slot) => skip[slot] -= 1,
            None => {}
        });
    }
    let rows = hot.iter().zip(places).map(|(row, places)| {
        let total: Ns = places.values().copied().sum();
        let ((in_graph, operator, source), time) = places.into_iter().max_by_key(|(_, time)| *time).unwrap_or_default();
        OriginRow {
            kernel: row.name.clone(),
            category: row.category,
            time_ns: row.durations.tally.total_ns,
            operator: operator.map(|name| labels::grouped(name).into()),
            source: source.map(Into::into),
            in_graph,
            share_pct: time.pct_of(total),
        }
    });
    rows.collect()
}

fn place<'a>(trace: &'a Trace, process: &'a Process, work: &Work, is_step: &mut HashMap<&'a str, bool>) -> Place<'a> {
    let Some(id) = work.call_id() else { return Place::default() };
    let (thread, moment) = (&process.threads[id.thread.index()], process.call(id).span.middle());
    let names = |ranges: &'a Ranges| ranges.around(moment).map(|range| &trace.labels[range.name]);
    // Under `emit_nvtx`, operators are NVTX ranges.
    let is_no_step = |name: &&'a str| !*is_step.entry(name).or_insert_with(|| labels::step(name).is_some());
    let operator = names(&thread.operators).next().or_else(|| names(&thread.annotations).find(is_no_step));
    (work.origin != Origin::Single, operator, names(&thread.python).find(|frame| labels::is_own_code(frame)))
}
