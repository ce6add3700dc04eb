//! What the steps of each group run: its compute by category, and its kernels.

use enum_map::{Enum, EnumMap};

use crate::analysis::name_totals::NameTotals;
use crate::report::steps::{CategoryTime, StepKernel, Typical};
use crate::stats::ranked;
use crate::structure::blocked::Blocking;
use crate::structure::steps::{Periods, Step};
use crate::trace::{Category, FirstClaim, Gpu, Id, Ns, Trace, Work, ratio};

/// Only the groups with the most time keep their kernels, so that a report's size is bounded.
const GROUPS_WITH_KERNELS: usize = 24;

const KERNELS_PER_GROUP: usize = 120;

/// A step's period against the median of its group.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
pub enum Speed {
    Usual,
    Slow,
    Outlier,
}

#[derive(Clone, Copy)]
pub struct Membership {
    pub group: usize,
    pub speed: Speed,
}

type CategoryTotals = EnumMap<Category, Ns>;

/// Sums over the steps of each group. Groups go by their index, and those with the most time come first.
pub struct ComputeSums {
    /// Wall time, in which an overlap goes to the kernel that began first.
    by_category: Vec<EnumMap<Speed, CategoryTotals>>,
    typical_by_name: Vec<Vec<NameTotals>>,
    outliers_by_name: Vec<Vec<NameTotals>>,
}

impl ComputeSums {
    pub fn new(trace: &Trace, group_count: usize) -> Self {
        let by_name = vec![vec![NameTotals::NEVER_RAN; trace.work_names.len()]; group_count.min(GROUPS_WITH_KERNELS)];
        Self {
            by_category: vec![EnumMap::default(); group_count],
            typical_by_name: by_name.clone(),
            outliers_by_name: by_name,
        }
    }

    /// `memberships` has an entry for each step.
    pub fn add_gpu(&mut self, gpu: &Gpu, steps: &[Step], memberships: &[Option<Membership>]) {
        let mut periods = Periods::of(steps);
        let Some(all_periods) = periods.hull() else { return };
        let mut claims = FirstClaim::default();
        let mut blocking = Blocking::default();
        gpu.work.slice(gpu.touching(all_periods)).for_each(|work| {
            let work = &Work { span: blocking.running_part(work), ..*work };
            if let Some(step) = periods.step_at(work.span.start)
                && let Some(Membership { group, speed }) = memberships[step]
            {
                let groups =
                    if speed == Speed::Outlier { &mut self.outliers_by_name } else { &mut self.typical_by_name };
                if let Some(by_name) = groups.get_mut(group) {
                    by_name[work.name.index()].add(work);
                }
            }
            if work.category.is_compute() {
                periods.divide(claims.claim(work.span), |step, time| {
                    if let Some(Membership { group, speed }) = memberships[step] {
                        self.by_category[group][speed][work.category] += time;
                    }
                });
            }
        });
    }

    /// `mean` is that of the group's steps of these speeds. The parts add up to its compute time exactly.
    pub fn categories(&self, group: usize, speeds: &[Speed], mean: &Typical) -> Vec<CategoryTime> {
        let total = |category| speeds.iter().map(|speed| self.by_category[group][*speed][category]).sum::<Ns>();
        let means =
            Category::ALL.into_iter().map(|category| CategoryTime { category, time: total(category).per(mean.count) });
        let mut parts =
            ranked(means.filter(|part| part.time > Ns::ZERO), usize::MAX, |part| part.time, |part| part.category);
        // Rounding each part leaves a few nanoseconds over.
        let remainder = mean.budget.compute_ns - parts.iter().map(|part| part.time).sum();
        if let Some(largest) = parts.first_mut() {
            largest.time += remainder;
        }
        parts
    }

    /// Always counts the typical steps, and the outliers if `speeds` has them.
    pub fn kernels(&self, trace: &Trace, group: usize, speeds: &[Speed], mean: &Typical) -> Vec<StepKernel> {
        let Some(typical) = self.typical_by_name.get(group) else { return Vec::new() };
        let mut rows = Vec::new();
        for (id, name) in trace.work_names.iter() {
            let typical = &typical[id.index()];
            let outliers = if speeds.contains(&Speed::Outlier) {
                &self.outliers_by_name[group][id.index()]
            } else {
                &NameTotals::NEVER_RAN
            };
            if typical.count + outliers.count > 0 {
                rows.push(StepKernel {
                    name: name.into(),
                    category: if typical.count > 0 { typical.category } else { outliers.category },
                    per_step: ratio((typical.count + outliers.count) as f64, mean.count as f64),
                    time_ns: (typical.time + outliers.time).per(mean.count),
                });
            }
        }
        ranked(rows, KERNELS_PER_GROUP, |row| row.time_ns, |row| row.name.clone())
    }
}
