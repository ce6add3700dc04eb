//! What the typical step of each group runs: its compute by category, and its kernels.

use enum_map::EnumMap;

use crate::analysis::name_totals::NameTotals;
use crate::report::steps::{CategoryTime, StepKernel, Typical};
use crate::stats::ranked;
use crate::structure::blocked::Blocking;
use crate::structure::steps::{Periods, Step};
use crate::trace::{Category, FirstClaim, Gpu, Id, Ns, Trace, Work, ratio};

/// Only the groups with the most time keep their kernels, so that a report's size is bounded.
const GROUPS_WITH_KERNELS: usize = 24;

const KERNELS_PER_GROUP: usize = 120;

/// Sums over the typical steps of each group. Groups go by their index, and those with the most time come first.
pub struct ComputeSums {
    /// Wall time, in which an overlap goes to the kernel that began first.
    by_category: Vec<EnumMap<Category, Ns>>,
    by_name: Vec<Vec<NameTotals>>,
}

impl ComputeSums {
    pub fn new(trace: &Trace, group_count: usize) -> Self {
        Self {
            by_category: vec![EnumMap::default(); group_count],
            by_name: vec![vec![NameTotals::NEVER_RAN; trace.work_names.len()]; group_count.min(GROUPS_WITH_KERNELS)],
        }
    }

    /// `typical_in` gives, for each step, the group of which it is a typical step.
    pub fn add_gpu(&mut self, gpu: &Gpu, steps: &[Step], typical_in: &[Option<usize>]) {
        let mut periods = Periods::of(steps);
        let Some(all_periods) = periods.hull() else { return };
        let mut claims = FirstClaim::default();
        let mut blocking = Blocking::default();
        gpu.work.slice(gpu.touching(all_periods)).for_each(|work| {
            let work = &Work { span: blocking.running_part(work), ..*work };
            if let Some(step) = periods.step_at(work.span.start)
                && let Some(group) = typical_in[step]
                && let Some(by_name) = self.by_name.get_mut(group)
            {
                by_name[work.name.index()].add(work);
            }
            if work.category.is_compute() {
                periods.divide(claims.claim(work.span), |step, time| {
                    if let Some(group) = typical_in[step] {
                        self.by_category[group][work.category] += time;
                    }
                });
            }
        });
    }

    /// The parts add up to the compute time of `typical` exactly.
    pub fn categories(&self, group: usize, typical: &Typical) -> Vec<CategoryTime> {
        let totals = self.by_category[group].iter();
        let means = totals.map(|(category, total)| CategoryTime { category, time: total.per(typical.count) });
        let mut parts =
            ranked(means.filter(|part| part.time > Ns::ZERO), usize::MAX, |part| part.time, |part| part.category);
        // Rounding each part leaves a few nanoseconds over.
        let remainder = typical.budget.compute_ns - parts.iter().map(|part| part.time).sum();
        if let Some(largest) = parts.first_mut() {
            largest.time += remainder;
        }
        parts
    }

    pub fn kernels(&self, trace: &Trace, group: usize, typical: &Typical) -> Vec<StepKernel> {
        let Some(by_name) = self.by_name.get(group) else { return Vec::new() };
        let that_ran = trace.work_names.iter().zip(by_name).filter(|(_, totals)| totals.count > 0);
        let rows = that_ran.map(|((_, name), totals)| StepKernel {
            name: name.into(),
            category: totals.category,
            per_step: ratio(totals.count as f64, typical.count as f64),
            time_ns: totals.time.per(typical.count),
        });
        ranked(rows, KERNELS_PER_GROUP, |row| row.time_ns, |row| row.name.clone())
    }
}
