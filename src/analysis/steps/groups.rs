//! Steps of one phase and batch size, summed up.

use std::collections::BTreeMap;

use super::compute::{ComputeSums, Membership, Speed};
use crate::report::budget::Budget;
use crate::report::steps::{GpuBudget, PeriodSpread, StepGroup, Typical};
use crate::stats::{median, median_count, percentiles, ranked};
use crate::structure::steps::Step;
use crate::trace::{GpuId, Id, Ns, Phase, Trace, ratio};

/// A step more than this many times the median is an outlier, such as a pause in the load, and is not typical.
const OUTLIER_FACTOR: f64 = 2.0;

/// A step more than this many times the median is slow: further out than the jitter of a steady run takes it.
const SLOW_FACTOR: f64 = 1.2;

const TYPICAL: [Speed; 2] = [Speed::Usual, Speed::Slow];
const SLOW: [Speed; 2] = [Speed::Slow, Speed::Outlier];
const ALL: [Speed; 3] = [Speed::Usual, Speed::Slow, Speed::Outlier];

const MOST_GROUPS: usize = 512;

/// Only the groups with the most time keep their spread in fine detail, so that a report's size is bounded.
const DETAILED_GROUPS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    phase: Phase,
    batch_size: Option<u32>,
}

/// A step, and where it is among the steps of all GPUs. Lists of these are in order of GPU.
#[derive(Clone, Copy)]
struct PlacedStep<'a> {
    gpu: GpuId,
    index: usize,
    step: &'a Step,
}

/// The groups with the most time come first.
struct Grouping {
    groups: Vec<StepGroup>,
    /// Laid out like the steps.
    memberships: Vec<Vec<Option<Membership>>>,
}

/// Leaves out what the steps run, which takes a pass over every kernel.
pub fn summarise(trace: &Trace, per_gpu: &[Vec<Step>]) -> Vec<StepGroup> {
    in_listed_order(group(trace, per_gpu).groups)
}

fn in_listed_order(mut groups: Vec<StepGroup>) -> Vec<StepGroup> {
    groups.sort_by_key(|group| (group.phase, group.batch_size));
    groups
}

fn group(trace: &Trace, per_gpu: &[Vec<Step>]) -> Grouping {
    let mut by_key = BTreeMap::<GroupKey, Vec<PlacedStep>>::new();
    for (gpu, steps) in trace.gpu_ids().zip(per_gpu) {
        for (index, step) in steps.iter().enumerate() {
            let key = GroupKey { phase: step.batch.phase, batch_size: step.batch.batch_size };
            by_key.entry(key).or_default().push(PlacedStep { gpu, index, step });
        }
    }
    let largest_first = ranked(by_key, MOST_GROUPS, |(_, members)| total_time(members), |(key, _)| *key);

    let mut memberships: Vec<_> = per_gpu.iter().map(|steps| vec![None; steps.len()]).collect();
    let mut groups = Vec::new();
    for (index, (key, members)) in largest_first.iter().enumerate() {
        let measured = measured_steps(members);
        let mut group = describe(*key, members, &measured);
        for placed in &measured {
            let speed = speed_of(placed, group.period_p50_ns);
            memberships[placed.gpu.index()][placed.index] = Some(Membership { group: index, speed });
        }
        add_means(&mut group, &measured);
        group.periods = Some(PeriodSpread { mean_ns: group.mean().period_ns, ..spread(&measured, index) });
        groups.push(group);
    }
    Grouping { groups, memberships }
}

/// The same groups as `summarise` gives, with their compute by category and their kernels.
pub fn summarise_with_compute(trace: &Trace, per_gpu: &[Vec<Step>]) -> Vec<StepGroup> {
    let Grouping { mut groups, memberships } = group(trace, per_gpu);
    let mut compute = ComputeSums::new(trace, groups.len());
    for ((gpu, steps), memberships) in trace.gpus.iter().zip(per_gpu).zip(&memberships) {
        compute.add_gpu(gpu, steps, memberships);
    }
    for (index, group) in groups.iter_mut().enumerate() {
        group.typical.compute = compute.categories(index, &TYPICAL, &group.typical);
        group.typical.kernels = compute.kernels(trace, index, &TYPICAL, &group.typical);
        if let Some(mean) = &mut group.with_outliers {
            mean.compute = compute.categories(index, &ALL, mean);
            mean.kernels = compute.kernels(trace, index, &ALL, mean);
        }
        if let Some(mean) = &mut group.slow {
            mean.compute = compute.categories(index, &SLOW, mean);
        }
    }
    in_listed_order(groups)
}

fn speed_of(placed: &PlacedStep, median: Ns) -> Speed {
    if placed.step.period_ns > median.scaled(OUTLIER_FACTOR) {
        Speed::Outlier
    } else if placed.step.period_ns > median.scaled(SLOW_FACTOR) {
        Speed::Slow
    } else {
        Speed::Usual
    }
}

fn add_means(group: &mut StepGroup, measured: &[PlacedStep]) {
    let median = group.period_p50_ns;
    let of_speeds = |speeds: &[Speed]| -> Vec<_> {
        measured.iter().copied().filter(|placed| speeds.contains(&speed_of(placed, median))).collect()
    };
    let typical = of_speeds(&TYPICAL);
    let slow = of_speeds(&SLOW);
    group.typical = mean_step(&typical);
    // Only the typical step is ever shown GPU by GPU.
    let over_all_gpus = |steps: &[PlacedStep]| Typical { gpus: Vec::new(), ..mean_step(steps) };
    if typical.len() < measured.len() {
        group.with_outliers = Some(over_all_gpus(measured));
    }
    if !slow.is_empty() {
        group.slow = Some(over_all_gpus(&slow));
    }
}

/// `rank` is the group's place by total time.
fn spread(measured: &[PlacedStep], rank: usize) -> PeriodSpread {
    let spans = measured.iter().map(|placed| placed.step.period()).collect();
    PeriodSpread::of(spans, by_gpu(measured).count(), rank < DETAILED_GROUPS)
}

fn total_time(steps: &[PlacedStep]) -> Ns {
    steps.iter().map(|placed| placed.step.period_ns).sum()
}

fn by_gpu<'a>(steps: &'a [PlacedStep<'a>]) -> impl Iterator<Item = &'a [PlacedStep<'a>]> {
    steps.chunk_by(|left, right| left.gpu == right.gpu)
}

/// A last step has no next one to measure its period to, so last steps count only in a group that has no others.
fn measured_steps<'a>(members: &[PlacedStep<'a>]) -> Vec<PlacedStep<'a>> {
    let with_next: Vec<_> = members.iter().copied().filter(|placed| placed.step.has_next).collect();
    if with_next.is_empty() { members.to_vec() } else { with_next }
}

/// All figures of a group but its means and its spread.
fn describe(key: GroupKey, members: &[PlacedStep], measured: &[PlacedStep]) -> StepGroup {
    let mut periods: Vec<_> = measured.iter().map(|placed| placed.step.period_ns).collect();
    let [period_p50_ns, period_p99_ns] = percentiles(&mut periods, [0.5, 0.99]).unwrap_or_default().map(Ns::rounded);
    // The sum is unknown if any step's label lacks its tokens.
    let tokens: Option<f64> = measured.iter().map(|placed| placed.step.batch.tokens.map(f64::from)).sum();
    let steps = members.iter().map(|placed| placed.step);
    StepGroup {
        phase: key.phase,
        batch_size: key.batch_size,
        count: members.len() as u64,
        gpu_count: by_gpu(members).count() as u64,
        total_ns: total_time(members),
        period_p50_ns,
        period_p99_ns,
        duration_p50_ns: median(steps.clone().map(|step| step.span.duration())).unwrap_or_default(),
        kernels_p50: median_count(steps.clone().map(|step| step.kernel_count.into())).unwrap_or(0),
        graph_launches_p50: median_count(steps.map(|step| step.graph_launches.into())).unwrap_or(0),
        mean_tokens: tokens.map(|tokens| ratio(tokens, measured.len() as f64)),
        tokens_per_s: tokens.map(|tokens| ratio(tokens, total_time(measured).seconds())),
        typical: Typical::default(),
        with_outliers: None,
        slow: None,
        periods: None,
    }
}

fn mean_budget(steps: &[PlacedStep]) -> Budget {
    Budget::mean(steps.iter().map(|placed| &placed.step.budget))
}

/// The mean of these steps, still without its categories and kernels.
fn mean_step(steps: &[PlacedStep]) -> Typical {
    let count = steps.len() as u64;
    let budget = mean_budget(steps);
    let deviations = steps.iter().map(|placed| (placed.step.period_ns - budget.total()).as_f64());
    let sum_of_squares: f64 = deviations.map(|deviation| deviation.powi(2)).sum();
    let exposed_wait: Ns = steps.iter().map(|placed| placed.step.exposed_wait).sum();
    Typical {
        count,
        period_ns: budget.total(),
        deviation_ns: Ns::rounded(ratio(sum_of_squares, count as f64 - 1.0).sqrt()),
        budget,
        // A wait goes whole to the step in which it begins, so it can exceed that step's collective time.
        exposed_wait_ns: exposed_wait.per(count).min(budget.exposed_collective_ns),
        gpus: by_gpu(steps).map(|steps| GpuBudget { gpu: steps[0].gpu, budget: mean_budget(steps) }).collect(),
        ..Typical::default()
    }
}
