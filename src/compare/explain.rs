//! Breaks a change down by category and by kernel.

use std::collections::BTreeMap;

use super::verdict::Matched;
use crate::knowledge::kernel_names::comparison_key;
use crate::report::Report;
use crate::report::budget::Budget;
use crate::report::comparison::{KernelChange, Part, PartChange, RunSummary, Verdict};
use crate::stats::ranked;
use crate::trace::{Category, Ns, ratio};

const LISTED_KERNELS: usize = 100;

/// Of compute, in graphs whose kernels were not recorded.
const SAME_HIDDEN_SHARE: f64 = 0.1;

impl Part {
    fn all() -> impl Iterator<Item = Self> {
        Category::ALL.map(Self::Work).into_iter().chain([Self::Idle])
    }

    fn time(self, budget: &Budget, compute: impl Fn(Category) -> Ns) -> Ns {
        match self {
            Self::Idle => budget.idle_ns,
            Self::Compute => budget.compute_ns,
            Self::Work(Category::Collective) => budget.exposed_collective_ns,
            Self::Work(Category::Copy) => budget.exposed_copy_ns,
            Self::Work(category) => compute(category),
        }
    }
}

pub fn parts(matched: &Matched) -> Vec<PartChange> {
    let change = |part: Part| {
        let [before_ns, after_ns] = matched.weighted(|group| {
            part.time(&group.typical.budget, |category| {
                group.typical.compute.iter().filter(|part| part.category == category).map(|part| part.time).sum()
            })
        });
        PartChange { part, before_ns, after_ns }
    };
    let (graphs, compute) = (change(Part::Work(Category::Graph)), change(Part::Compute));
    let hidden = [graphs.before_ns.share_of(compute.before_ns), graphs.after_ns.share_of(compute.after_ns)];
    // Work that only moved into a whole-graph row would otherwise pass for a change of its category.
    let is_merged = (hidden[0] > 0.0) != (hidden[1] > 0.0) || (hidden[0] - hidden[1]).abs() > SAME_HIDDEN_SHARE;
    let merged = [Part::Compute, Part::Work(Category::Collective), Part::Work(Category::Copy), Part::Idle];
    let parts = if is_merged { merged.into() } else { Vec::from_iter(Part::all()) };
    parts.into_iter().map(change).filter(|change| change.before_ns + change.after_ns > Ns::ZERO).collect()
}

pub fn kernels(matched: &Matched, baseline: &Report, current: &Report) -> Vec<KernelChange> {
    let mut changes = BTreeMap::new();
    let mut add = |is_after: bool, name: &str, category, runs: f64, time: Ns| {
        let change = changes.entry(comparison_key(name)).or_insert_with(|| KernelChange {
            kernel: name.into(),
            category,
            before: None,
            after: None,
        });
        let side = if is_after { &mut change.after } else { &mut change.before }.get_or_insert_default();
        (side.runs, side.time_ns) = (side.runs + runs, side.time_ns + time);
    };
    let with_kernels = matched.pairs.iter().filter(|pair| {
        pair.weight > 0.0 && !pair.before.typical.kernels.is_empty() && !pair.after.typical.kernels.is_empty()
    });
    for (is_after, group, weight) in
        with_kernels.flat_map(|pair| [(false, pair.before, pair.weight), (true, pair.after, pair.weight)])
    {
        group
            .typical
            .kernels
            .iter()
            .for_each(|row| add(is_after, &row.name, row.category, row.per_step * weight, row.time_ns.scaled(weight)));
    }
    if !matched.pairs.is_empty() {
        return ranked(
            changes.into_values(),
            LISTED_KERNELS,
            |change| change.change().abs(),
            |change| change.kernel.clone(),
        );
    }
    for (is_after, kernels) in [(false, baseline), (true, current)]
        .into_iter()
        .filter_map(|(is_after, report)| Some((is_after, report.analysis.kernels.get()?)))
    {
        kernels.rows.iter().chain(&kernels.graphs).for_each(|row| {
            add(is_after, &row.name, row.category, row.durations.tally.count as f64, row.durations.tally.total_ns)
        });
    }
    let total =
        |change: &KernelChange| change.before.unwrap_or_default().time_ns.max(change.after.unwrap_or_default().time_ns);
    let mut largest = ranked(changes.into_values(), LISTED_KERNELS, total, |change| change.kernel.clone());
    let sides = largest.iter_mut().flat_map(|change| [&mut change.before, &mut change.after]).flatten();
    sides.for_each(|side| side.time_ns = side.time_ns.scaled(ratio(1.0, side.runs)));
    largest
}

pub fn run(report: &Report, verdict: Option<Verdict>) -> RunSummary {
    let (analysis, budget) = (&report.analysis, report.analysis.mean_budget());
    let rows = || analysis.kernels.get().into_iter().flat_map(|kernels| kernels.rows.iter().chain(&kernels.graphs));
    let known = |category| analysis.per_gpu(rows().filter(|row| row.category == category).map(|row| row.own_ns).sum());
    // Kernels too small to be listed are "other".
    let unlisted = (budget.compute_ns - Category::ALL.into_iter().map(known).sum()).max(Ns::ZERO);
    let compute = |category| known(category) + if category == Category::Other { unlisted } else { Ns::ZERO };
    RunSummary {
        path: report.trace.path.clone(),
        model: analysis.gpus.first().and_then(|gpu| gpu.name.clone()),
        gpu_count: analysis.gpus.len() as u64,
        window_ns: report.window.span.duration(),
        steps: ratio(analysis.steps.get().map_or(0.0, |steps| steps.count as f64), analysis.gpus.len() as f64),
        parts: Part::all()
            .map(|part| (part, part.time(&budget, compute)))
            .filter(|(_, time)| *time > Ns::ZERO)
            .collect(),
        verdict,
    }
}
