//! Matches the steps of two runs, and judges the change against their spread.

use crate::report::Report;
use crate::report::comparison::{GroupChange, Verdict};
use crate::report::steps::StepGroup;
use crate::trace::{Ns, ratio};

/// Two captures of the same thing differ by about this, however steady their steps are.
const SMALLEST_CHANGE: f64 = 0.005;

/// "Same" rules out a change larger than this.
const SAME_WITHIN: f64 = 0.02;

const SAME_TOKENS: f64 = 0.1;

impl Verdict {
    /// The mean and the median must agree: a few odd steps move the one and not the other.
    fn judge(before: Ns, change: Ns, median_change: Ns, margin: Option<Ns>) -> Self {
        let Some(margin) = margin else { return Self::Inconclusive };
        let floor = before.scaled(SMALLEST_CHANGE);
        match () {
            () if change > margin.max(floor) && median_change > floor => Self::Slower,
            () if Ns::ZERO - change > margin.max(floor) && Ns::ZERO - median_change > floor => Self::Faster,
            () if change.abs() + margin <= before.scaled(SAME_WITHIN)
                || change == Ns::ZERO && median_change == Ns::ZERO =>
            {
                Self::Same
            }
            () => Self::Inconclusive,
        }
    }
}

pub struct Pair<'a> {
    pub before: &'a StepGroup,
    pub after: &'a StepGroup,
    /// Its share of a matched step; zero when others have a spread and it has none.
    pub weight: f64,
}

/// The ranks of one step move together, so they are one observation.
fn observations(group: &StepGroup) -> f64 {
    ratio(group.typical.count as f64, group.gpu_count as f64)
}

/// Student's t for a two-sided 95% interval.
fn critical_value(freedom: f64) -> f64 {
    const SMALL: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];
    SMALL.get(freedom.max(1.0) as usize - 1).copied().unwrap_or(1.96 + 2.6 / freedom)
}

impl Pair<'_> {
    fn fewer_steps(&self) -> f64 {
        observations(self.before).min(observations(self.after))
    }

    /// By the larger of the two spreads, since a short run can look steady by luck.
    fn margin(&self) -> Option<Ns> {
        let (a, b) = (observations(self.before), observations(self.after));
        let deviation = self.before.typical.deviation_ns.max(self.after.typical.deviation_ns);
        (self.fewer_steps() >= 2.0).then(|| {
            deviation.scaled((1.0 / a + 1.0 / b).sqrt() * critical_value((2.0 * (self.fewer_steps() - 1.0)).floor()))
        })
    }

    pub fn change(&self) -> GroupChange {
        let (before_ns, after_ns) = (self.before.typical.period_ns, self.after.typical.period_ns);
        GroupChange {
            phase: self.after.phase,
            batch_size: self.after.batch_size.or(self.before.batch_size),
            before_ns,
            after_ns,
            margin_ns: self.margin(),
            steps: [self.before, self.after].map(observations),
            verdict: Verdict::judge(
                before_ns,
                after_ns - before_ns,
                self.after.period_p50_ns - self.before.period_p50_ns,
                self.margin(),
            ),
        }
    }
}

pub struct Matched<'a> {
    pub pairs: Vec<Pair<'a>>,
    groups: [&'a [StepGroup]; 2],
}

impl<'a> Matched<'a> {
    pub fn new(baseline: &'a Report, current: &'a Report) -> Self {
        let groups =
            [baseline, current].map(|report| report.analysis.steps.get().map_or(&[][..], |steps| &steps.groups));
        let is_only_one = |phase| groups.iter().all(|own| own.iter().filter(|group| group.phase == phase).count() == 1);
        let are_alike = |a: &StepGroup, b: &StepGroup| {
            let same_batch =
                a.batch_size == b.batch_size || a.batch_size.zip(b.batch_size).is_none() && is_only_one(a.phase);
            a.phase == b.phase
                && same_batch
                && a.mean_tokens.zip(b.mean_tokens).is_none_or(|(a, b)| (a - b).abs() <= SAME_TOKENS * a.max(b))
        };
        let pair = |after| {
            Some(Pair { before: groups[0].iter().find(|before| are_alike(before, after))?, after, weight: 0.0 })
        };
        let mut pairs: Vec<_> = groups[1].iter().filter_map(pair).collect();
        // One mix of steps for both sides, so that a different mix cannot pass for a change.
        let any_spread = pairs.iter().any(|pair| pair.margin().is_some());
        let count = |pair: &Pair| if pair.margin().is_some() == any_spread { observations(pair.before) } else { 0.0 };
        let total: f64 = pairs.iter().map(count).sum();
        pairs.iter_mut().for_each(|pair| pair.weight = ratio(count(pair), total));
        Self { pairs, groups }
    }

    /// A figure of the matched step, before and after.
    pub fn weighted(&self, figure: impl Fn(&StepGroup) -> Ns) -> [Ns; 2] {
        let side = |group: for<'p> fn(&'p Pair<'a>) -> &'a StepGroup| {
            self.pairs.iter().map(|pair| figure(group(pair)).scaled(pair.weight)).sum()
        };
        [side(|pair| pair.before), side(|pair| pair.after)]
    }

    pub fn margin(&self) -> Option<Ns> {
        let squares = self.pairs.iter().filter_map(|pair| Some((pair.margin()?.as_f64() * pair.weight).powi(2)));
        squares.reduce(|sum, square| sum + square).map(|sum| Ns::rounded(sum.sqrt()))
    }

    pub fn verdict(&self) -> Verdict {
        let ([before, after], medians) =
            (self.weighted(|group| group.typical.period_ns), self.weighted(|group| group.period_p50_ns));
        Verdict::judge(before, after - before, medians[1] - medians[0], self.margin())
    }

    /// Of the run that has more of it.
    pub fn unmatched_share(&self) -> f64 {
        let matched = [
            self.pairs.iter().map(|pair| pair.before.total_ns).sum::<Ns>(),
            self.pairs.iter().map(|pair| pair.after.total_ns).sum(),
        ];
        let shares = self
            .groups
            .iter()
            .zip(matched)
            .map(|(all, matched)| 1.0 - matched.share_of(all.iter().map(|group| group.total_ns).sum()));
        shares.fold(0.0, f64::max)
    }
}
