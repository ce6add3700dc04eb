//! Steps of one phase and batch size, summed up.

use std::collections::BTreeMap;

use crate::report::budget::Budget;
use crate::report::steps::{CategoryTime, GpuBudget};
use crate::report::steps::{StepGroup, StepKernel, Typical};
use crate::stats::{median, percentiles, ranked};
use crate::structure::steps::Step;
use crate::structure::steps::accounts::Periods;
use crate::trace::{Category, FirstClaim, GpuId, Id, Ns, Phase, Trace, WorkName, ratio};

/// A step this many times the median is an outlier: a pause in the load, say, and no part of a typical step.
const TYPICAL: f64 = 2.0;

const MOST_GROUPS: usize = 512;

/// Only the groups with the most time keep their kernels, so that a report's size is bounded.
const GROUPS_WITH_KERNELS: usize = 24;

const KERNELS_PER_GROUP: usize = 120;

/// Steps by GPU and position.
type Members = Vec<(usize, usize)>;

pub fn summarise(trace: &Trace, per_gpu: &mut [Vec<Step>]) -> Vec<StepGroup> {
    let mut members = BTreeMap::<_, Members>::new();
    for (gpu, steps) in per_gpu.iter().enumerate() {
        steps.iter().enumerate().for_each(|(index, step)| {
            members.entry((step.batch.phase, step.batch.batch_size)).or_default().push((gpu, index))
        });
    }
    let time = |members: &Members| members.iter().map(|(gpu, index)| per_gpu[*gpu][*index].period_ns).sum();
    let members = ranked(members, MOST_GROUPS, |(_, members)| time(members), |(key, _)| *key);
    let mut typical_of: Vec<_> = per_gpu.iter().map(|steps| vec![None; steps.len()]).collect();
    let mut groups = Vec::new();
    for (number, (key, members)) in members.iter().enumerate() {
        let (group, typical) = describe(*key, members, per_gpu);
        typical.into_iter().for_each(|(gpu, index)| typical_of[gpu][index] = Some(number));
        groups.push(group);
    }
    add_kernels(trace, per_gpu, &typical_of, &mut groups);
    groups.sort_by_key(|group| (group.phase, group.batch_size));
    groups
}

fn describe(
    (phase, batch_size): (Phase, Option<u32>),
    members: &Members,
    per_gpu: &[Vec<Step>],
) -> (StepGroup, Members) {
    let step = |(gpu, index): &(usize, usize)| &per_gpu[*gpu][*index];
    // A last step has no next one to measure its period to, so it counts only when it is alone.
    let any_complete = members.iter().any(|member| step(member).has_next);
    let measured: Members = members.iter().copied().filter(|member| step(member).has_next == any_complete).collect();
    let mut periods: Vec<_> = measured.iter().map(|member| step(member).period_ns).collect();
    let [p50, p99] = percentiles(&mut periods, [0.5, 0.99]).unwrap_or_default().map(Ns::rounded);
    let tokens: Option<f64> = measured.iter().map(|member| step(member).batch.tokens.map(f64::from)).sum();
    let middle = |value: fn(&Step) -> Ns| median(members.iter().map(|member| value(step(member)))).unwrap_or_default();
    let typical: Members =
        measured.iter().copied().filter(|member| step(member).period_ns <= p50.scaled(TYPICAL)).collect();
    let (steps, count) = (typical.iter().map(step), typical.len() as u64);
    let budget = Budget::mean(steps.clone().map(|step| &step.budget));
    let squares: f64 = steps.clone().map(|step| (step.period_ns - budget.total()).as_f64().powi(2)).sum();
    let on_gpu = |members: &[(usize, usize)]| GpuBudget {
        gpu: GpuId::from_index(members[0].0),
        budget: Budget::mean(members.iter().map(|member| &step(member).budget)),
    };
    let group = StepGroup {
        phase,
        batch_size,
        count: members.len() as u64,
        gpu_count: members.chunk_by(|a, b| a.0 == b.0).count() as u64,
        total_ns: members.iter().map(|member| step(member).period_ns).sum(),
        period_p50_ns: p50,
        period_p99_ns: p99,
        duration_p50_ns: middle(|step| step.span.duration()),
        kernels_p50: middle(|step| Ns(step.kernel_count.into())).0 as u64,
        graph_launches_p50: middle(|step| Ns(step.graph_launches.into())).0 as u64,
        mean_tokens: tokens.map(|tokens| ratio(tokens, measured.len() as f64)),
        tokens_per_s: tokens.map(|tokens| ratio(tokens, periods.iter().copied().sum::<Ns>().seconds())),
        typical: Typical {
            count,
            period_ns: budget.total(),
            deviation_ns: Ns::rounded(ratio(squares, count as f64 - 1.0).sqrt()),
            budget,
            exposed_wait_ns: steps
                .map(|step| step.exposed_wait)
                .sum::<Ns>()
                .per(count)
                .min(budget.exposed_collective_ns),
            gpus: typical.chunk_by(|a, b| a.0 == b.0).map(on_gpu).collect(),
            ..Typical::default()
        },
    };
    (group, typical)
}

fn add_kernels(trace: &Trace, per_gpu: &mut [Vec<Step>], typical_of: &[Vec<Option<usize>>], groups: &mut [StepGroup]) {
    let mut compute = vec![[Ns::ZERO; Category::ALL.len()]; groups.len()];
    let mut kernels =
        vec![vec![(0u64, Ns::ZERO, Category::Other); trace.work_names.len()]; groups.len().min(GROUPS_WITH_KERNELS)];
    for ((gpu, steps), typical_of) in trace.gpus.iter().zip(per_gpu).zip(typical_of) {
        let Some(all) = steps.first().zip(steps.last()).map(|(first, last)| first.period().hull(last.period())) else {
            continue;
        };
        let (mut periods, mut first) = (Periods::default(), FirstClaim::default());
        gpu.work.slice(gpu.touching(all)).for_each(|work| {
            if let Some(sums) =
                periods.find(steps, work.span.start).and_then(|index| kernels.get_mut(typical_of[index]?))
            {
                let (count, time, _) = sums[work.name.index()];
                sums[work.name.index()] = (count + 1, time + work.span.duration(), work.category);
            }
            if work.category.is_compute() {
                let credit = |index: usize, _: &mut Step, time| {
                    typical_of[index].into_iter().for_each(|group| compute[group][work.category as usize] += time)
                };
                periods.share(steps, first.claim(work.span), credit);
            }
        });
    }
    for (index, StepGroup { typical, .. }) in groups.iter_mut().enumerate() {
        let parts = Category::ALL
            .into_iter()
            .zip(compute[index])
            .map(|(category, time)| CategoryTime { category, time: time.per(typical.count) });
        typical.compute =
            ranked(parts.filter(|part| part.time > Ns::ZERO), usize::MAX, |part| part.time, |part| part.category);
        // Rounding each part leaves a few nanoseconds over.
        let rounding = typical.budget.compute_ns - typical.compute.iter().map(|part| part.time).sum();
        typical.compute.iter_mut().take(1).for_each(|largest| largest.time += rounding);
        let seen = trace.work_names.iter().zip(kernels.get(index).into_iter().flatten()).filter(|(_, sums)| sums.0 > 0);
        let row = |((_, name), (count, time, category)): ((WorkName, &str), &(u64, Ns, Category))| StepKernel {
            name: name.into(),
            category: *category,
            per_step: ratio(*count as f64, typical.count as f64),
            time_ns: time.per(typical.count),
        };
        typical.kernels = ranked(seen.map(row), KERNELS_PER_GROUP, |row| row.time_ns, |row| row.name.clone());
    }
}
