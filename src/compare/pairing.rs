//! Pairs each group of steps in this run with the baseline's group of the same phase, batch size and about the same
//! tokens.

use std::collections::BTreeSet;

use crate::report::Report;
use crate::report::steps::{PeriodSpread, StepGroup, StepRow};
use crate::trace::{Ns, Phase, Span};

/// Like steps may differ in their tokens by this share.
const SAME_TOKENS: f64 = 0.1;

/// A run does one kind of step if a group has this share of its steps.
const ONE_KIND_SHARE: f64 = 0.9;

/// A group of steps in one of the two runs.
pub struct GroupSide<'a> {
    pub group: &'a StepGroup,
    pub periods: PeriodSpread,
    /// The share of its periods that would remain without the profiler, if that is known.
    pub unprofiled_share: Option<f64>,
}

impl<'a> GroupSide<'a> {
    fn new(report: &Report, group: &'a StepGroup) -> Self {
        let replayed = report.analysis.replay.rows(|replay| &replay.phases).iter().find(|row| row.phase == group.phase);
        Self {
            group,
            periods: group.periods.clone().unwrap_or_else(|| spread_of_listed_steps(report, group)),
            unprofiled_share: replayed.map(|row| row.times.unprofiled.likely_ns.share_of(row.times.recorded_ns)),
        }
    }
}

/// An early report has no spread, but lists its first thousands of steps.
fn spread_of_listed_steps(report: &Report, group: &StepGroup) -> PeriodSpread {
    let is_member = |row: &&StepRow| row.batch.phase == group.phase && row.batch.batch_size == group.batch_size;
    let mut rows: Vec<_> = report.analysis.steps.rows(|steps| &steps.rows).iter().filter(is_member).collect();
    if rows.iter().any(|row| row.has_next) {
        rows.retain(|row| row.has_next);
    }
    let gpus: BTreeSet<_> = rows.iter().map(|row| row.gpu).collect();
    let periods = rows.iter().map(|row| Span::new(row.span.start, row.span.start + row.period_ns));
    PeriodSpread::of(periods.collect(), gpus.len(), true)
}

pub struct GroupPair<'a> {
    pub before: GroupSide<'a>,
    pub after: GroupSide<'a>,
}

impl GroupPair<'_> {
    /// One side may not know it.
    pub fn phase(&self) -> Phase {
        if self.after.group.phase == Phase::Unknown { self.before.group.phase } else { self.after.group.phase }
    }

    pub fn batch_size(&self) -> Option<u32> {
        self.after.group.batch_size.or(self.before.group.batch_size)
    }

    /// By what share the tokens of the two sides differ.
    pub fn token_mismatch(&self) -> f64 {
        token_mismatch(self.before.group, self.after.group)
    }
}

fn token_mismatch(before: &StepGroup, after: &StepGroup) -> f64 {
    match (before.mean_tokens, after.mean_tokens) {
        (Some(before), Some(after)) if before != after => (before - after).abs() / before.max(after),
        _ => 0.0,
    }
}

fn groups_of(report: &Report) -> &[StepGroup] {
    report.analysis.steps.rows(|steps| &steps.groups)
}

pub fn pair_up<'a>(baseline: &'a Report, current: &'a Report) -> Vec<GroupPair<'a>> {
    let [groups_before, groups_after] = [baseline, current].map(groups_of);
    let pair =
        |before, after| GroupPair { before: GroupSide::new(baseline, before), after: GroupSide::new(current, after) };
    let has_one_group_each = |phase: Phase| {
        let has_one = |groups: &[StepGroup]| groups.iter().filter(|group| group.phase == phase).count() == 1;
        has_one(groups_before) && has_one(groups_after)
    };
    let mut pairs = Vec::new();
    for after in groups_after {
        let is_alike = |before: &&StepGroup| {
            before.phase == after.phase
                && may_have_one_load(before, after)
                && (before.batch_size == after.batch_size || has_one_group_each(after.phase))
        };
        pairs.extend(groups_before.iter().find(is_alike).map(|before| pair(before, after)));
    }
    // An inferred phase rests on the kernels, which a fix may change. So an unknown phase does not contradict another.
    if let (Some(before), Some(after)) = (only_kind(groups_before), only_kind(groups_after))
        && (before.phase == Phase::Unknown) != (after.phase == Phase::Unknown)
        && may_have_one_load(before, after)
    {
        pairs = vec![pair(before, after)];
    }
    pairs.retain(|pair| pair.before.periods.mean_ns > Ns::ZERO && pair.after.periods.mean_ns > Ns::ZERO);
    pairs
}

fn may_have_one_load(before: &StepGroup, after: &StepGroup) -> bool {
    let is_batch_unknown = before.batch_size.is_none() || after.batch_size.is_none();
    (is_batch_unknown || before.batch_size == after.batch_size) && token_mismatch(before, after) <= SAME_TOKENS
}

fn only_kind(groups: &[StepGroup]) -> Option<&StepGroup> {
    let all: f64 = groups.iter().map(|group| group.count as f64).sum();
    groups.iter().find(|group| group.count as f64 >= ONE_KIND_SHARE * all)
}

/// The share of step time that has no like in the other run, in the run where that share is larger.
pub fn unmatched_share(pairs: &[&GroupPair], baseline: &Report, current: &Report) -> f64 {
    let total = |report| groups_of(report).iter().map(|group| group.total_ns).sum();
    let matched_before: Ns = pairs.iter().map(|pair| pair.before.group.total_ns).sum();
    let matched_after: Ns = pairs.iter().map(|pair| pair.after.group.total_ns).sum();
    1.0 - matched_before.share_of(total(baseline)).min(matched_after.share_of(total(current))).min(1.0)
}
