//! Decides whether a comparison passes a limit on slowdowns.

use super::significance::{SMALLEST_CHANGE_PCT, steps_needed};
use super::wording::{change_words, phase_name, time_in_baseline};
use crate::report::comparison::{Comparison, PhaseChange, StepChange};
use crate::text::{capitalised, count};
use crate::trace::Phase;

/// A slowdown beyond the limit fails once its interval rules out this share of the limit. Asking it to rule out the
/// whole limit would let a slowdown just beyond it through for ever.
const RULED_OUT_SHARE: f64 = 0.5;

/// No number of steps decides a change that lies right at the limit, so the estimate assumes this much room.
const LEAST_ROOM_PCT: f64 = 0.25;

/// A limit on how much slower than its baseline a run may be.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    pub limit_pct: f64,
    /// Without one, the matched step must pass, and no phase may fail.
    pub phase: Option<Phase>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateDecision {
    Pass,
    Fail,
    CannotTell,
}

#[derive(Clone, Debug)]
pub struct GateOutcome {
    pub decision: GateDecision,
    /// The decision and its grounds, in sentences.
    pub reason: String,
}

fn cannot_tell(why: &str) -> GateOutcome {
    GateOutcome { decision: GateDecision::CannotTell, reason: format!("The gate cannot tell. {why}") }
}

impl Gate {
    pub(crate) fn check(self, comparison: Option<&Comparison>) -> GateOutcome {
        let Some(Comparison { overall: Some(overall), phases, .. }) = comparison else {
            return cannot_tell("It needs 10 or more steps of one phase and batch size in both runs, and has none.");
        };
        let Some(phase) = self.phase else { return self.judge_all(overall, phases) };
        match phases.iter().find(|row| row.phase == phase) {
            Some(row) => self.judge(&row.change, Some(phase)),
            None => cannot_tell(&format!(
                "It needs 10 or more {} steps of one batch size in both runs, and has none.",
                phase.name()
            )),
        }
    }

    fn judge_all(self, overall: &StepChange, phases: &[PhaseChange]) -> GateOutcome {
        let largest_that = |decision: GateDecision| {
            let outcome = |row: &PhaseChange| self.judge(&row.change, Some(row.phase));
            phases
                .iter()
                .filter(|row| outcome(row).decision == decision)
                .max_by_key(|row| time_in_baseline(row))
                .map(outcome)
        };
        if let Some(failed) = largest_that(GateDecision::Fail) {
            return failed;
        }
        let whole = self.judge(overall, None);
        match whole.decision {
            // More steps would help only in the phase that is in doubt.
            GateDecision::CannotTell => largest_that(GateDecision::CannotTell).unwrap_or(whole),
            GateDecision::Pass | GateDecision::Fail => whole,
        }
    }

    fn judge(self, change: &StepChange, phase: Option<Phase>) -> GateOutcome {
        let limit = self.limit_pct.max(SMALLEST_CHANGE_PCT);
        let (subject, kind) = match phase {
            None | Some(Phase::Unknown) => ("The matched step".into(), "steps".into()),
            Some(phase) => (capitalised(phase_name(phase)), format!("{} steps", phase.name())),
        };
        let figures = format!("{subject} changes by {}, and the limit is +{limit}%.", change_words(change));
        let steps = change.steps.before.min(change.steps.after);
        let undecided = |reach: f64, room: f64| {
            let needed = count(steps_needed(steps, reach, room.max(LEAST_ROOM_PCT)));
            let held = count(steps.round() as u64);
            cannot_tell(&format!("{figures} It would need about {needed} {kind} in each run, and has {held}."))
        };
        let Some(interval) = change.interval else { return undecided(0.0, 0.0) };
        let size = change.change_pct;
        if interval.high_pct <= limit || size == 0.0 {
            GateOutcome { decision: GateDecision::Pass, reason: format!("The gate passes. {figures}") }
        } else if size <= limit {
            undecided(interval.high_pct - size, limit - size)
        } else if interval.low_pct > RULED_OUT_SHARE * limit {
            GateOutcome { decision: GateDecision::Fail, reason: format!("The gate fails. {figures}") }
        } else {
            undecided(size - interval.low_pct, size - RULED_OUT_SHARE * limit)
        }
    }
}
