//! The matched step: the mean of some pairs of like steps.
//!
//! Both sides are weighted by the baseline's mix, so that a different mix of steps cannot pass for a change.

use super::pairing::{GroupPair, GroupSide};
use super::significance::{ChangeEvidence, SAME_WITHIN_PCT, judge};
use crate::report::comparison::{ChangeInterval, Distribution, GroupChange, PhaseChange, StepChange, StepCounts};
use crate::trace::{Ns, Phase, ratio};

/// One time in the baseline and in this run.
#[derive(Clone, Copy, Default)]
pub struct BeforeAfter {
    pub before: Ns,
    pub after: Ns,
}

impl BeforeAfter {
    pub fn change(self) -> Ns {
        self.after - self.before
    }
}

pub struct MatchedStep<'a> {
    pub pairs: Vec<&'a GroupPair<'a>>,
    steps: StepCounts,
    /// If so, the profilers' different costs may be part of any change.
    is_profiled_differently: bool,
}

/// A period, and the share of all steps that it stands for.
struct WeightedPeriod {
    period: Ns,
    weight: f64,
}

impl<'a> MatchedStep<'a> {
    pub fn new(pairs: Vec<&'a GroupPair<'a>>, is_profiled_differently: bool) -> Self {
        let before = pairs.iter().map(|pair| pair.before.periods.steps).sum();
        let after = pairs.iter().map(|pair| pair.after.periods.steps).sum();
        Self { pairs, steps: StepCounts { before, after }, is_profiled_differently }
    }

    pub fn of_phase(&self, phase: Phase) -> Self {
        let pairs = self.pairs.iter().copied().filter(|pair| pair.phase() == phase);
        Self::new(pairs.collect(), self.is_profiled_differently)
    }

    pub fn weight(&self, pair: &GroupPair) -> f64 {
        ratio(pair.before.periods.steps, self.steps.before)
    }

    /// One figure of the matched step, given how to read it from a group.
    pub fn weighted(&self, figure: impl Fn(&GroupSide) -> Ns) -> BeforeAfter {
        let mut sum = BeforeAfter::default();
        for pair in &self.pairs {
            sum.before += figure(&pair.before).scaled(self.weight(pair));
            sum.after += figure(&pair.after).scaled(self.weight(pair));
        }
        sum
    }

    /// The mean periods without the profiler, if both runs were replayed.
    pub fn unprofiled(&self) -> Option<BeforeAfter> {
        let is_known = |pair: &&GroupPair| pair.before.unprofiled_share.and(pair.after.unprofiled_share).is_some();
        if self.pairs.is_empty() || !self.pairs.iter().all(is_known) {
            return None;
        }
        Some(self.weighted(|side| side.periods.mean_ns.scaled(side.unprofiled_share.unwrap_or(1.0))))
    }

    /// Whether the estimated change without the profiler goes the other way. That happens when faster kernels leave
    /// the GPU waiting for a host that only the profiler makes slow.
    pub fn is_reversed_by_profiler(&self) -> bool {
        let Some(unprofiled) = self.unprofiled() else { return false };
        let pct = |step: BeforeAfter| step.change().pct_of(step.before);
        let recorded = pct(self.weighted(|side| side.periods.mean_ns));
        recorded * pct(unprofiled) < 0.0 && recorded.abs().min(pct(unprofiled).abs()) > SAME_WITHIN_PCT
    }

    pub fn change(&self) -> StepChange {
        let mean = self.weighted(|side| side.periods.mean_ns);
        let change_pct = mean.change().pct_of(mean.before);
        let mut evidence = ChangeEvidence::default();
        for pair in &self.pairs {
            evidence.add(self.weight(pair), &pair.before.periods, &pair.after.periods, pair.token_mismatch());
        }
        let interval = evidence.interval().map(|interval| self.with_profilers(interval, mean));
        let verdict = judge(change_pct, interval);
        StepChange { before_ns: mean.before, after_ns: mean.after, change_pct, interval, steps: self.steps, verdict }
    }

    /// Widens the interval until it also holds for the runs without their profilers.
    fn with_profilers(&self, interval: ChangeInterval, recorded: BeforeAfter) -> ChangeInterval {
        match self.unprofiled() {
            Some(unprofiled) if self.is_profiled_differently || self.is_reversed_by_profiler() => {
                let factor =
                    ratio(unprofiled.after.share_of(unprofiled.before), recorded.after.share_of(recorded.before));
                let moved = |pct: f64| (100.0 + pct) * factor - 100.0;
                ChangeInterval {
                    low_pct: interval.low_pct.min(moved(interval.low_pct)),
                    high_pct: interval.high_pct.max(moved(interval.high_pct)),
                }
            }
            _ => interval,
        }
    }

    pub fn groups(&self) -> Vec<GroupChange> {
        let groups = self.pairs.iter().map(|pair| {
            let StepChange { before_ns, after_ns, interval, steps, verdict, .. } =
                Self::new(vec![pair], self.is_profiled_differently).change();
            let half_width = |interval: ChangeInterval| (interval.high_pct - interval.low_pct) / 2.0;
            let margin_ns = interval.map(|interval| before_ns.scaled(half_width(interval) / 100.0));
            let (phase, batch_size) = (pair.phase(), pair.batch_size());
            GroupChange { phase, batch_size, before_ns, after_ns, margin_ns, steps, verdict, interval }
        });
        groups.collect()
    }

    pub fn phases(&self) -> Vec<PhaseChange> {
        let mut changes = Vec::new();
        for phase in Phase::ALL {
            let matched = self.of_phase(phase);
            if !matched.pairs.is_empty() {
                changes.push(PhaseChange {
                    phase,
                    change: matched.change(),
                    before_periods: matched.distribution(|pair| &pair.before.periods.quantiles_ns),
                    after_periods: matched.distribution(|pair| &pair.after.periods.quantiles_ns),
                });
            }
        }
        changes
    }

    fn distribution(&self, quantiles_of: fn(&'a GroupPair<'a>) -> &'a Vec<Ns>) -> Distribution {
        let mut periods = Vec::new();
        for pair in &self.pairs {
            let quantiles = quantiles_of(pair);
            let weight = ratio(self.weight(pair), quantiles.len() as f64);
            periods.extend(quantiles.iter().map(|period| WeightedPeriod { period: *period, weight }));
        }
        periods.sort_by_key(|weighted| weighted.period);
        let at = |percent: u32| weighted_quantile(&periods, f64::from(percent) / 100.0);
        Distribution { p50_ns: at(50), p99_ns: at(99), percentiles_ns: (0..=100).map(at).collect() }
    }
}

/// Interpolates between neighbours, so that with equal weights it is the ordinary quantile.
fn weighted_quantile(sorted: &[WeightedPeriod], quantile: f64) -> Ns {
    let distance = |neighbours: &[WeightedPeriod]| (neighbours[0].weight + neighbours[1].weight) / 2.0;
    let mut remaining = quantile * sorted.windows(2).map(distance).sum::<f64>();
    for neighbours in sorted.windows(2) {
        if remaining < distance(neighbours) {
            let rise = neighbours[1].period - neighbours[0].period;
            return neighbours[0].period + rise.scaled(remaining / distance(neighbours));
        }
        remaining -= distance(neighbours);
    }
    sorted.last().map_or(Ns::ZERO, |last| last.period)
}
