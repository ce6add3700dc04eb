//! Compares two runs kernel by kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::matched::MatchedStep;
use crate::knowledge::kernel_names::comparison_key;
use crate::report::Report;
use crate::report::comparison::{KernelChange, KernelSide};
use crate::report::text::KernelName;
use crate::stats::ranked;
use crate::trace::{Category, Ns, ratio};

const LISTED_KERNELS: usize = 100;

#[derive(Clone, Copy)]
enum Side {
    Before,
    After,
}

/// Kernels are keyed by a spelling of their name that is the same for both profilers.
#[derive(Default)]
struct Changes(BTreeMap<String, KernelChange>);

impl Changes {
    fn add(&mut self, side: Side, name: &KernelName, category: Category, more: KernelSide) {
        let change = self.0.entry(comparison_key(name)).or_insert_with(|| KernelChange {
            kernel: name.clone(),
            category,
            before: None,
            after: None,
        });
        let sum = match side {
            Side::Before => change.before.get_or_insert_default(),
            Side::After => change.after.get_or_insert_default(),
        };
        sum.runs += more.runs;
        sum.time_ns += more.time_ns;
    }

    fn largest(self, size: impl Fn(&KernelChange) -> Ns) -> Vec<KernelChange> {
        ranked(self.0.into_values(), LISTED_KERNELS, size, |change| {
            (Reverse(longer_side(change)), change.kernel.clone())
        })
    }
}

fn longer_side(change: &KernelChange) -> Ns {
    change.before.unwrap_or_default().time_ns.max(change.after.unwrap_or_default().time_ns)
}

pub fn changes(matched: &MatchedStep, baseline: &Report, current: &Report) -> Vec<KernelChange> {
    if matched.pairs.is_empty() { per_kernel_run(baseline, current) } else { per_step(matched) }
}

/// The kernels whose time in the matched step changes most.
fn per_step(matched: &MatchedStep) -> Vec<KernelChange> {
    let mut changes = Changes::default();
    for pair in &matched.pairs {
        let before = &pair.before.group.mean().kernels;
        let after = &pair.after.group.mean().kernels;
        let weight = matched.weight(pair);
        if before.is_empty() || after.is_empty() {
            continue;
        }
        for (side, kernels) in [(Side::Before, before), (Side::After, after)] {
            for kernel in kernels {
                let share = KernelSide { runs: kernel.per_step * weight, time_ns: kernel.time_ns.scaled(weight) };
                changes.add(side, &kernel.name, kernel.category, share);
            }
        }
    }
    changes.largest(|change| change.change().abs())
}

/// The largest kernels of either run, each with the mean time of one of its runs.
fn per_kernel_run(baseline: &Report, current: &Report) -> Vec<KernelChange> {
    let mut changes = Changes::default();
    for (side, report) in [(Side::Before, baseline), (Side::After, current)] {
        let Some(kernels) = report.analysis.kernels.get() else { continue };
        for row in kernels.rows.iter().chain(&kernels.graphs) {
            let tally = row.durations.tally;
            changes.add(
                side,
                &row.name,
                row.category,
                KernelSide { runs: tally.count as f64, time_ns: tally.total_ns },
            );
        }
    }
    let mut largest = changes.largest(longer_side);
    for change in &mut largest {
        for side in change.before.iter_mut().chain(&mut change.after) {
            side.time_ns = side.time_ns.scaled(ratio(1.0, side.runs));
        }
    }
    largest
}
