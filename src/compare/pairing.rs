//! Pairs the like steps of two runs, and forms one matched step from them.
//!
//! Each group of steps in this run is paired with the baseline's group of the same phase, batch size and about the same
//! tokens. The matched step is the mean of the pairs' typical steps. Both sides are weighted by the baseline's mix, so
//! that a different mix of steps cannot pass for a change.

use super::significance::{self, BeforeAfter, judge};
use crate::report::Report;
use crate::report::comparison::{GroupChange, StepCounts, Verdict};
use crate::report::steps::StepGroup;
use crate::trace::{Ns, Phase, ratio};

/// Like steps may differ in their tokens by this share.
const SAME_TOKENS: f64 = 0.1;

pub struct GroupPair<'a> {
    pub before: &'a StepGroup,
    pub after: &'a StepGroup,
    /// Its share of the matched step. That is zero when other pairs have a spread and this one has none.
    pub weight: f64,
}

/// The ranks of one step move together, so they are one observation.
fn observations(group: &StepGroup) -> f64 {
    ratio(group.typical.count as f64, group.gpu_count as f64)
}

impl GroupPair<'_> {
    /// Takes the larger of the two spreads, since a short run can look steady by luck.
    fn margin(&self) -> Option<Ns> {
        let deviation = self.before.typical.deviation_ns.max(self.after.typical.deviation_ns);
        significance::margin(deviation, observations(self.before), observations(self.after))
    }

    pub fn change(&self) -> GroupChange {
        let mean = BeforeAfter { before: self.before.typical.period_ns, after: self.after.typical.period_ns };
        let median = BeforeAfter { before: self.before.period_p50_ns, after: self.after.period_p50_ns };
        GroupChange {
            phase: self.after.phase,
            batch_size: self.after.batch_size.or(self.before.batch_size),
            before_ns: mean.before,
            after_ns: mean.after,
            margin_ns: self.margin(),
            steps: StepCounts { before: observations(self.before), after: observations(self.after) },
            verdict: judge(mean, median, self.margin()),
        }
    }
}

pub struct MatchedStep<'a> {
    pub pairs: Vec<GroupPair<'a>>,
    groups_before: &'a [StepGroup],
    groups_after: &'a [StepGroup],
}

impl<'a> MatchedStep<'a> {
    pub fn new(baseline: &'a Report, current: &'a Report) -> Self {
        let mut step = Self {
            pairs: Vec::new(),
            groups_before: baseline.analysis.steps.rows(|steps| &steps.groups),
            groups_after: current.analysis.steps.rows(|steps| &steps.groups),
        };
        for after in step.groups_after {
            if let Some(before) = step.groups_before.iter().find(|before| step.are_alike(before, after)) {
                step.pairs.push(GroupPair { before, after, weight: 0.0 });
            }
        }
        weigh(&mut step.pairs);
        step
    }

    fn are_alike(&self, before: &StepGroup, after: &StepGroup) -> bool {
        let is_batch_unknown = before.batch_size.is_none() || after.batch_size.is_none();
        let same_batch =
            before.batch_size == after.batch_size || is_batch_unknown && self.has_one_group_each(before.phase);
        let same_tokens = match (before.mean_tokens, after.mean_tokens) {
            (Some(before), Some(after)) => (before - after).abs() <= SAME_TOKENS * before.max(after),
            _ => true,
        };
        before.phase == after.phase && same_batch && same_tokens
    }

    fn has_one_group_each(&self, phase: Phase) -> bool {
        let has_one = |groups: &[StepGroup]| groups.iter().filter(|group| group.phase == phase).count() == 1;
        has_one(self.groups_before) && has_one(self.groups_after)
    }

    /// One figure of the matched step, given how to read it from a group.
    pub fn weighted(&self, figure: impl Fn(&StepGroup) -> Ns) -> BeforeAfter {
        let mut sum = BeforeAfter::default();
        for pair in &self.pairs {
            sum.before += figure(pair.before).scaled(pair.weight);
            sum.after += figure(pair.after).scaled(pair.weight);
        }
        sum
    }

    /// The pairs vary independently, so their margins add in squares.
    pub fn margin(&self) -> Option<Ns> {
        let squares = self.pairs.iter().filter_map(|pair| Some((pair.margin()?.as_f64() * pair.weight).powi(2)));
        squares.reduce(|sum, square| sum + square).map(|sum| Ns::rounded(sum.sqrt()))
    }

    pub fn verdict(&self) -> Verdict {
        let mean = self.weighted(|group| group.typical.period_ns);
        let median = self.weighted(|group| group.period_p50_ns);
        judge(mean, median, self.margin())
    }

    /// The share of step time that has no like in the other run, in the run where that share is larger.
    pub fn unmatched_share(&self) -> f64 {
        let total = |groups: &[StepGroup]| groups.iter().map(|group| group.total_ns).sum();
        let matched_before: Ns = self.pairs.iter().map(|pair| pair.before.total_ns).sum();
        let matched_after: Ns = self.pairs.iter().map(|pair| pair.after.total_ns).sum();
        let before = 1.0 - matched_before.share_of(total(self.groups_before));
        let after = 1.0 - matched_after.share_of(total(self.groups_after));
        before.max(after).max(0.0)
    }
}

/// A pair without a spread cannot be judged, so it counts only where no pair has one.
fn weigh(pairs: &mut [GroupPair]) {
    let any_has_spread = pairs.iter().any(|pair| pair.margin().is_some());
    let counted_steps =
        |pair: &GroupPair| if any_has_spread && pair.margin().is_none() { 0.0 } else { observations(pair.before) };
    let total: f64 = pairs.iter().map(counted_steps).sum();
    for pair in pairs {
        pair.weight = ratio(counted_steps(pair), total);
    }
}
