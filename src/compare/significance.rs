//! The 95% interval of a change in the mean period, and the verdict that it allows.
//!
//! Every step counts in the mean. Periods are skewed, so one symmetric interval around it would be wrong both ways:
//! too sure of a capture that missed a pause, and blind to a real change in one that caught some. So a mean is taken
//! in three parts:
//!
//! 1. The usual time of steps, with an interval by Student's t.
//! 2. The time in pauses, with the lopsided interval of a count of rare events.
//! 3. Pairs with a single step on a side. They show no spread, so each one's change stands in for its own error, and
//!    only several that agree count for anything.
//!
//! The parts' reaches add in squares, each direction by itself, on the logarithm of the ratio of the means. Last, if
//! the usual time alone has clearly changed and the other parts went the same way, they cannot cast doubt on it.

use super::error_of_mean::{MeanError, PauseSum};
use crate::report::comparison::{ChangeInterval, Verdict};
use crate::report::steps::PeriodSpread;
use crate::trace::ratio;

/// Two captures of the same thing differ by about this much, however steady their steps are.
pub const SMALLEST_CHANGE_PCT: f64 = 0.5;

/// The verdict "same" rules out a larger change.
pub const SAME_WITHIN_PCT: f64 = 2.0;

/// Times a single step's change. With this, it takes seven equal changes in one direction to show anything.
const SINGLE_STEP_REACH: f64 = 2.5;

/// Without any spread, it takes this many pairs of single steps to get an interval at all.
const FEWEST_SINGLE_STEPS: usize = 3;

/// Where more steps than this have pauses, luck decides which kind of step is the usual one.
const RARE_SHARE: f64 = 0.2;

/// An interval ends no lower than this share of a mean, so that its logarithm exists.
const LEAST_SHARE: f64 = 0.01;

/// One run's mean, in nanoseconds.
#[derive(Default)]
struct RunMean {
    total: f64,
    usual_error: MeanError,
    pauses: PauseSum,
    share_with_pauses: f64,
}

impl RunMean {
    fn add_spread(&mut self, weight: f64, periods: &PeriodSpread, longest_pause: f64) {
        let per_step = ratio(weight, periods.steps);
        self.usual_error.add(weight, MeanError::of(&periods.stretches_ns));
        self.pauses.mean += per_step * periods.pauses.total_ns.as_f64();
        self.pauses.variance += (per_step * periods.pauses.root_square_ns.as_f64()).powi(2);
        self.pauses.one_more = self.pauses.one_more.max(per_step * longest_pause);
        self.share_with_pauses += per_step * periods.pauses.steps;
    }

    fn log_reach_down(&self) -> f64 {
        let reach = self.usual_error.margin().hypot(self.pauses.reach_down());
        -(1.0 - reach / self.total).max(LEAST_SHARE).ln()
    }

    fn log_reach_up(&self) -> f64 {
        (self.usual_error.margin().hypot(self.pauses.reach_up()) / self.total).ln_1p()
    }
}

/// What some pairs of groups show, in nanoseconds.
#[derive(Default)]
pub struct ChangeEvidence {
    before: RunMean,
    after: RunMean,
    has_spread: bool,
    single_steps: usize,
    single_change: f64,
    single_reach: f64,
    /// How much of the change may come from unequal numbers of tokens.
    token_reach: f64,
}

impl ChangeEvidence {
    pub fn add(&mut self, weight: f64, before: &PeriodSpread, after: &PeriodSpread, token_mismatch: f64) {
        self.before.total += weight * before.mean_ns.as_f64();
        self.after.total += weight * after.mean_ns.as_f64();
        self.token_reach = self.token_reach.hypot(weight * token_mismatch * before.mean_ns.as_f64());
        if before.stretches_ns.len().min(after.stretches_ns.len()) < 2 {
            let change = weight * (after.mean_ns - before.mean_ns).as_f64();
            self.single_steps += 1;
            self.single_change += change;
            self.single_reach = self.single_reach.hypot(SINGLE_STEP_REACH * change);
        } else {
            let longest_pause = before.pauses.longest_ns.max(after.pauses.longest_ns).as_f64();
            self.before.add_spread(weight, before, longest_pause);
            self.after.add_spread(weight, after, longest_pause);
            self.has_spread = true;
        }
    }

    pub fn interval(&self) -> Option<ChangeInterval> {
        let Self { before, after, .. } = self;
        if !self.has_spread && self.single_steps < FEWEST_SINGLE_STEPS {
            return None;
        }
        let centre = (after.total / before.total).ln();
        let both_ways = self.single_reach.hypot(self.token_reach) / before.total.max(after.total);
        let as_pct = |log: f64| 100.0 * log.exp_m1();
        let mut low_pct = as_pct(centre - before.log_reach_up().hypot(after.log_reach_down()).hypot(both_ways));
        let mut high_pct = as_pct(centre + before.log_reach_down().hypot(after.log_reach_up()).hypot(both_ways));
        match self.least_clear_change_pct() {
            Some(least) if least > 0.0 => low_pct = low_pct.max(least),
            Some(least) => high_pct = high_pct.min(least),
            None => {}
        }
        // A saved report can hold any numbers.
        (low_pct.is_finite() && high_pct.is_finite()).then_some(ChangeInterval { low_pct, high_pct })
    }

    /// The end nearest to zero of the usual time's interval, if that excludes zero and the other parts agree.
    fn least_clear_change_pct(&self) -> Option<f64> {
        let Self { before, after, .. } = self;
        let other_change = after.pauses.mean - before.pauses.mean + self.single_change;
        let usual_change = after.total - before.total - other_change;
        let margin = before.usual_error.margin().hypot(after.usual_error.margin()).hypot(self.token_reach);
        let is_clear = usual_change.abs() > margin.max(SMALLEST_CHANGE_PCT / 100.0 * before.total);
        let are_pauses_rare = before.share_with_pauses.max(after.share_with_pauses) <= RARE_SHARE;
        if !is_clear || !are_pauses_rare || usual_change * other_change <= 0.0 {
            return None;
        }
        Some(100.0 * (usual_change - margin.copysign(usual_change)) / before.total)
    }
}

pub fn judge(change_pct: f64, interval: Option<ChangeInterval>) -> Verdict {
    let Some(ChangeInterval { low_pct, high_pct }) = interval else { return Verdict::Inconclusive };
    if low_pct > 0.0 && change_pct > SMALLEST_CHANGE_PCT {
        Verdict::Slower
    } else if high_pct < 0.0 && change_pct < -SMALLEST_CHANGE_PCT {
        Verdict::Faster
    } else if change_pct == 0.0 || (low_pct >= -SAME_WITHIN_PCT && high_pct <= SAME_WITHIN_PCT) {
        Verdict::Same
    } else {
        Verdict::Inconclusive
    }
}

/// How many steps each capture needs for the interval to end within `room_pct` of the change. An interval shrinks with
/// the root of their number. The result is rounded up to one digit, since it is rough.
pub fn steps_needed(steps: f64, reach_pct: f64, room_pct: f64) -> u64 {
    /// Fewer steps say little of their spread.
    const FEWEST: f64 = 10.0;
    let needed = (steps * ratio(reach_pct, room_pct).powi(2)).max(steps + 1.0).max(FEWEST);
    let unit = 10f64.powf(needed.log10().floor());
    ((needed / unit).ceil() * unit) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_needs_the_interval_on_one_side_or_narrow() {
        let verdict = |change, low_pct, high_pct| judge(change, Some(ChangeInterval { low_pct, high_pct }));
        assert_eq!(verdict(10.0, 5.0, 15.0), Verdict::Slower);
        assert_eq!(verdict(-10.0, -15.0, -5.0), Verdict::Faster);
        assert_eq!(verdict(10.0, -5.0, 25.0), Verdict::Inconclusive);
        assert_eq!(verdict(0.4, 0.3, 0.5), Verdict::Same);
        assert_eq!(verdict(0.4, -1.3, 2.1), Verdict::Inconclusive);
        assert_eq!(judge(100.0, None), Verdict::Inconclusive);
    }

    #[test]
    fn a_third_of_the_reach_takes_nine_times_the_steps() {
        assert_eq!(steps_needed(40.0, 6.0, 2.0), 400);
        assert_eq!(steps_needed(100.0, 6.0, 2.0), 900);
        assert_eq!(steps_needed(1.0, 0.0, 2.0), 10);
    }
}
