//! Judges a change against the spread between steps.

use crate::report::comparison::Verdict;
use crate::trace::Ns;

/// Two captures of the same thing differ by about this share, however steady their steps are.
const SMALLEST_CHANGE: f64 = 0.005;

/// The verdict "same" rules out a change larger than this share.
const SAME_WITHIN: f64 = 0.02;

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

/// The mean and the median must agree, since a few odd steps move the one and not the other.
pub fn judge(mean: BeforeAfter, median: BeforeAfter, margin: Option<Ns>) -> Verdict {
    let Some(margin) = margin else { return Verdict::Inconclusive };
    let floor = mean.before.scaled(SMALLEST_CHANGE);
    let is_clear = |mean_by: Ns, median_by: Ns| mean_by > margin.max(floor) && median_by > floor;
    let is_small = mean.change().abs() + margin <= mean.before.scaled(SAME_WITHIN);
    let is_unmoved = mean.change() == Ns::ZERO && median.change() == Ns::ZERO;
    if is_clear(mean.change(), median.change()) {
        Verdict::Slower
    } else if is_clear(mean.before - mean.after, median.before - median.after) {
        Verdict::Faster
    } else if is_small || is_unmoved {
        Verdict::Same
    } else {
        Verdict::Inconclusive
    }
}

/// Half the 95% interval of the difference between two means, or `None` where a side has too few steps for a spread.
pub fn margin(deviation: Ns, steps_before: f64, steps_after: f64) -> Option<Ns> {
    let fewer_steps = steps_before.min(steps_after);
    if fewer_steps < 2.0 {
        return None;
    }
    let freedom = (2.0 * (fewer_steps - 1.0)).floor();
    Some(deviation.scaled((1.0 / steps_before + 1.0 / steps_after).sqrt() * students_t(freedom)))
}

/// Student's t for a two-sided 95% interval. Beyond the table, a fitted curve is within 0.3% of it.
fn students_t(freedom: f64) -> f64 {
    const FOR_1_TO_10: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];
    const NORMAL: f64 = 1.96;
    const EXCESS: f64 = 2.6;
    let row = freedom.max(1.0) as usize - 1;
    FOR_1_TO_10.get(row).copied().unwrap_or(NORMAL + EXCESS / freedom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_t_agrees_with_the_printed_tables() {
        // Degrees of freedom, and the 0.975 quantile.
        let table = [(1, 12.7062), (2, 4.3027), (10, 2.2281), (11, 2.2010), (20, 2.0860), (30, 2.0423), (120, 1.9799)];
        for (freedom, expected) in table {
            let error = students_t(f64::from(freedom)) / expected - 1.0;
            assert!(error.abs() < 0.003, "{freedom}: {error}");
        }
    }

    #[test]
    fn the_margin_needs_two_steps_on_each_side() {
        // Two degrees of freedom: 1,000 * sqrt(1/2 + 1/2) * 4.303.
        assert_eq!(margin(Ns(1000), 2.0, 2.0), Some(Ns(4303)));
        assert_eq!(margin(Ns(1000), 1.0, 50.0), None);
    }

    #[test]
    fn a_verdict_needs_the_mean_the_median_and_the_margin() {
        let from_1000 = |after| BeforeAfter { before: Ns(1000), after: Ns(after) };
        let verdict = |mean, median, margin| judge(from_1000(mean), from_1000(median), Some(Ns(margin)));
        assert_eq!(verdict(1100, 1100, 50), Verdict::Slower);
        assert_eq!(verdict(900, 900, 50), Verdict::Faster);
        assert_eq!(verdict(1100, 1000, 50), Verdict::Inconclusive);
        assert_eq!(verdict(1100, 1100, 150), Verdict::Inconclusive);
        // 2% of 1,000 is 20.
        assert_eq!(verdict(1004, 1004, 16), Verdict::Same);
        assert_eq!(verdict(1004, 1004, 17), Verdict::Inconclusive);
        assert_eq!(verdict(1000, 1000, 500), Verdict::Same);
    }
}
