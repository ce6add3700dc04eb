//! Says when a change in the mean comes from only some of the steps, and what those steps spend their extra time on.

use super::matched::MatchedStep;
use super::pairing::GroupSide;
use super::parts::{by_category, time_in_step};
use super::significance::SAME_WITHIN_PCT;
use crate::report::comparison::{BudgetPart, PhaseChange, Verdict};
use crate::report::steps::Typical;
use crate::text::{count, duration};
use crate::trace::{Ns, Phase, ratio};

/// The slow steps explain a change once they make this share of it.
const MOST: f64 = 0.5;

/// The slow steps of one run.
struct SlowSteps<'a> {
    run: &'static str,
    sides: Vec<&'a GroupSide<'a>>,
}

/// How much more of something all slow steps of a group have than as many of its other steps, on one GPU.
fn extra(side: &GroupSide, figure: impl Fn(&Typical) -> Ns) -> Ns {
    let Some(slow) = &side.group.slow else { return Ns::ZERO };
    let all = side.group.mean();
    let others_share = 1.0 - ratio(slow.count as f64, all.count as f64);
    (figure(slow) - figure(all)).scaled(ratio(slow_count(side), others_share))
}

fn slow_count(side: &GroupSide) -> f64 {
    let slow = side.group.slow.as_ref().map_or(0, |slow| slow.count);
    side.periods.steps * ratio(slow as f64, side.group.mean().count as f64)
}

impl SlowSteps<'_> {
    fn count(&self) -> f64 {
        self.sides.iter().map(|side| slow_count(side)).sum()
    }

    /// Such as "3 of 29".
    fn among_all(&self) -> String {
        let all: f64 = self.sides.iter().map(|side| side.periods.steps).sum();
        let slow = if self.count() == 0.0 { "none".into() } else { count(self.count().round().max(1.0) as u64) };
        format!("{slow} of {}", count(all.round() as u64))
    }

    fn mean_period(&self) -> Ns {
        let total = |side: &&GroupSide| Some(side.group.slow.as_ref()?.period_ns.scaled(slow_count(side)));
        self.sides.iter().filter_map(total).sum::<Ns>().scaled(ratio(1.0, self.count()))
    }

    fn mean_extra(&self, part: BudgetPart) -> Ns {
        let total: Ns = self.sides.iter().map(|side| extra(side, |step| time_in_step(part, step))).sum();
        total.scaled(ratio(1.0, self.count()))
    }
}

/// `matched` has the pairs of that phase.
pub fn describe(matched: &MatchedStep, phase: &PhaseChange) -> Option<String> {
    if phase.change.change_pct.abs() <= SAME_WITHIN_PCT {
        return None;
    }
    let change = phase.change.after_ns - phase.change.before_ns;
    let [median_before, median_after] = [phase.before_periods.p50_ns, phase.after_periods.p50_ns];
    if (median_after - median_before).share_of(change) >= MOST {
        return None;
    }
    let kind = if phase.phase == Phase::Unknown { "steps".into() } else { format!("{} steps", phase.phase.name()) };
    let median = match [median_before, median_after].map(duration) {
        [before, after] if before == after => format!("The median stays at {after}."),
        [before, after] => format!("The median goes from {before} to {after}."),
    };
    let by_slow_steps =
        matched.weighted(|side| extra(side, |step| step.period_ns).scaled(ratio(1.0, side.periods.steps)));
    let are_known =
        matched.pairs.iter().all(|pair| pair.before.group.periods.is_some() && pair.after.group.periods.is_some());
    if !are_known || by_slow_steps.change().share_of(change) < MOST {
        let is_clear = matches!(phase.change.verdict, Verdict::Faster | Verdict::Slower);
        return is_clear.then(|| format!("Only some {kind} changed. {median}"));
    }
    let before = SlowSteps { run: "the baseline", sides: matched.pairs.iter().map(|pair| &pair.before).collect() };
    let after = SlowSteps { run: "this run", sides: matched.pairs.iter().map(|pair| &pair.after).collect() };
    let (worse, better) = if change > Ns::ZERO { (after, before) } else { (before, after) };
    let part = by_category().into_iter().max_by_key(|part| worse.mean_extra(*part))?;
    let cause = match part {
        BudgetPart::Idle => "pauses in which the GPU is idle".into(),
        part => part.title().to_owned(),
    };
    Some(format!(
        "Only some {kind} differ: {} are slow in {}, at {} on average, against {} in {}. Their extra time is mostly \
         {cause}, {} in each. {median}",
        worse.among_all(),
        worse.run,
        duration(worse.mean_period()),
        better.among_all(),
        better.run,
        duration(worse.mean_extra(part))
    ))
}
