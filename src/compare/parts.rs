//! Splits a matched step, or a whole run, into compute by category, collectives, copies and idle time.

use super::matched::MatchedStep;
use crate::report::Report;
use crate::report::analysis::Analysis;
use crate::report::budget::Budget;
use crate::report::comparison::{BudgetPart, PartChange, PartTime, RunSummary, Verdict};
use crate::report::steps::Typical;
use crate::trace::{Category, Ns, ratio};

/// Categories are compared only if the runs hide about the same share of compute in whole graphs: within this much.
const SAME_HIDDEN_SHARE: f64 = 0.1;

const WITH_COMPUTE_AS_ONE: [BudgetPart; 4] =
    [BudgetPart::Compute, BudgetPart::Work(Category::Collective), BudgetPart::Work(Category::Copy), BudgetPart::Idle];

pub fn by_category() -> Vec<BudgetPart> {
    Category::ALL.into_iter().map(BudgetPart::Work).chain([BudgetPart::Idle]).collect()
}

fn time_of(part: BudgetPart, budget: &Budget, compute_in: impl Fn(Category) -> Ns) -> Ns {
    match part {
        BudgetPart::Idle => budget.idle_ns,
        BudgetPart::Compute => budget.compute_ns,
        BudgetPart::Work(Category::Collective) => budget.exposed_collective_ns,
        BudgetPart::Work(Category::Copy) => budget.exposed_copy_ns,
        BudgetPart::Work(category) => compute_in(category),
    }
}

pub fn time_in_step(part: BudgetPart, step: &Typical) -> Ns {
    time_of(part, &step.budget, |category| {
        step.compute.iter().filter(|spent| spent.category == category).map(|spent| spent.time).sum()
    })
}

fn change_of(part: BudgetPart, matched: &MatchedStep) -> PartChange {
    let time = matched.weighted(|side| time_in_step(part, side.group.mean()));
    PartChange { part, before_ns: time.before, after_ns: time.after }
}

pub fn changes(matched: &MatchedStep) -> Vec<PartChange> {
    // Work that only moved into a whole graph would otherwise pass for a change of its category.
    let parts = if hide_unequal_shares(matched) { WITH_COMPUTE_AS_ONE.into() } else { by_category() };
    let changes = parts.into_iter().map(|part| change_of(part, matched));
    changes.filter(|change| change.before_ns + change.after_ns > Ns::ZERO).collect()
}

fn hide_unequal_shares(matched: &MatchedStep) -> bool {
    let graphs = change_of(BudgetPart::Work(Category::Graph), matched);
    let compute = change_of(BudgetPart::Compute, matched);
    let hidden_before = graphs.before_ns.share_of(compute.before_ns);
    let hidden_after = graphs.after_ns.share_of(compute.after_ns);
    (hidden_before > 0.0) != (hidden_after > 0.0) || (hidden_before - hidden_after).abs() > SAME_HIDDEN_SHARE
}

/// The wall time of a category's listed kernels, as the mean over GPUs.
fn listed_compute(analysis: &Analysis, category: Category) -> Ns {
    let Some(kernels) = analysis.kernels.get() else { return Ns::ZERO };
    let rows = kernels.rows.iter().chain(&kernels.graphs).filter(|row| row.category == category);
    analysis.per_gpu(rows.map(|row| row.own_ns).sum())
}

pub fn run_summary(report: &Report, verdict: Option<Verdict>) -> RunSummary {
    let analysis = &report.analysis;
    let mut budget = analysis.mean_budget();
    // As in a step's budget, the time in which kernels are only blocked goes to the collective.
    let blocked = analysis.per_gpu(analysis.collectives.get().map_or(Ns::ZERO, |all| all.totals().blocked_ns));
    budget.compute_ns -= blocked;
    budget.exposed_collective_ns += blocked;
    let listed: Ns = Category::ALL.into_iter().map(|category| listed_compute(analysis, category)).sum();
    let unlisted = (budget.compute_ns - listed).max(Ns::ZERO);
    let compute_in = |category| match category {
        // Kernels too small to be listed count as "other".
        Category::Other => listed_compute(analysis, category) + unlisted,
        _ => listed_compute(analysis, category),
    };
    let parts = by_category().into_iter().map(|part| PartTime { part, time: time_of(part, &budget, compute_in) });
    let step_count = analysis.steps.get().map_or(0, |steps| steps.count);
    RunSummary {
        path: report.trace.path.clone(),
        model: analysis.gpus.first().and_then(|gpu| gpu.name.clone()),
        gpu_count: analysis.gpus.len() as u64,
        window_ns: report.window.span.duration(),
        steps: ratio(step_count as f64, analysis.gpus.len() as f64),
        parts: parts.filter(|part| part.time > Ns::ZERO).collect(),
        verdict,
    }
}
