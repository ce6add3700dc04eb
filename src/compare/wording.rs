//! A comparison's summary: each phase's verdict, the matched step, and why it changed.

use super::findings::is_only_renamed;
use super::matched::MatchedStep;
use super::significance::{SAME_WITHIN_PCT, steps_needed};
use super::{profiling, slow_steps};
use crate::report::Report;
use crate::report::comparison::{ChangeInterval, Comparison, FindingChange, PhaseChange, StepChange, Verdict};
use crate::report::finding::{HOT_KERNEL, LIMITS};
use crate::text::{capitalised, count, duration, listed, percent, quoted};
use crate::trace::{Ns, Phase};

/// The summary names a finding whose share of the run moves by this many percentage points.
const NOTABLE_FINDING_PCT: f64 = 5.0;

pub fn summary(matched: &MatchedStep, comparison: &Comparison, baseline: &Report, current: &Report) -> String {
    let Some(overall) = &comparison.overall else {
        let why = why_unmatched(baseline, current);
        return format!(
            "{why}, so nothing shows that they did the same work. Kernels can still be compared one by one."
        );
    };
    let mut sentences = Vec::new();
    if comparison.phases.len() > 1 {
        let clauses: Vec<_> = comparison.phases.iter().map(phase_clause).collect();
        sentences.push(capitalised(&listed(&clauses)) + ".");
    }
    sentences.push(figures(comparison, overall));
    if overall.after_ns == overall.before_ns && comparison.baseline == current.trace.path {
        sentences.push("Both seem to be the same capture.".into());
    }
    if !profiling::differences(baseline, current).is_empty() {
        sentences.push("The captures were profiled differently.".into());
    }
    let some_steps = |phase: &PhaseChange| slow_steps::describe(&matched.of_phase(phase.phase), phase);
    let some_steps: Vec<_> = comparison.phases.iter().filter_map(some_steps).collect();
    let is_clear = matches!(comparison.verdict, Verdict::Faster | Verdict::Slower);
    if is_clear && some_steps.is_empty() {
        sentences.extend(largest_part(comparison, overall));
    }
    let has_cause = is_clear || !some_steps.is_empty();
    sentences.extend(some_steps);
    if has_cause {
        sentences.extend(main_finding(comparison, overall));
    }
    if matched.is_reversed_by_profiler()
        && let Some(step) = matched.unprofiled()
    {
        sentences.push(format!(
            "Without the profiler's cost the change would go the other way, by an estimated {:+.1}%. To tell, time \
             both with the profiler off.",
            step.change().pct_of(step.before)
        ));
    } else if comparison.verdict == Verdict::Inconclusive {
        sentences.extend(what_would_tell(comparison));
    }
    sentences.join(" ")
}

pub fn phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Unknown => "the unknown phase",
        Phase::Mixed => "the mixed phase",
        phase => phase.name(),
    }
}

fn phase_clause(PhaseChange { phase, change, .. }: &PhaseChange) -> String {
    let (name, size) = (phase_name(*phase), change.change_pct);
    match change.verdict {
        Verdict::Faster => format!("{name} is faster ({size:+.1}%)"),
        Verdict::Slower => format!("{name} is slower ({size:+.1}%)"),
        Verdict::Same => format!("{name} is the same ({size:+.1}%)"),
        Verdict::Inconclusive if change.interval.is_none() => format!("{name} moves by {size:+.1}% in a single step"),
        Verdict::Inconclusive => format!("{name} is unclear ({size:+.1}%)"),
    }
}

pub fn interval_words(ChangeInterval { low_pct, high_pct }: ChangeInterval) -> String {
    format!("{low_pct:+.1}% to {high_pct:+.1}%")
}

/// Such as "+3.5%, 95% interval +3.1% to +3.9%".
pub fn change_words(change: &StepChange) -> String {
    let interval = change.interval.map(|interval| format!(", 95% interval {}", interval_words(interval)));
    format!("{:+.1}%{}", change.change_pct, interval.unwrap_or_default())
}

fn figures(comparison: &Comparison, overall: &StepChange) -> String {
    let subject = match &comparison.phases[..] {
        [only] if only.phase == Phase::Unknown => "A matched step".into(),
        [only] => format!("A matched {} step", only.phase.name()),
        _ => "In the baseline's mix of phases, a matched step".into(),
    };
    format!(
        "{subject} takes {} against {} in {} ({}).",
        duration(overall.after_ns),
        duration(overall.before_ns),
        quoted(&comparison.baseline),
        change_words(overall)
    )
}

fn why_unmatched(baseline: &Report, current: &Report) -> &'static str {
    match (baseline.analysis.steps.get(), current.analysis.steps.get()) {
        (None, None) => "Neither run has whole steps",
        (None, Some(_)) => "The baseline has no steps",
        (Some(_), None) => "This run has no steps",
        (Some(_), Some(_)) => "The runs have no steps of the same phase, batch size and token count",
    }
}

/// Names the part that moves furthest in the direction of the whole change.
fn largest_part(comparison: &Comparison, overall: &StepChange) -> Option<String> {
    let direction = (overall.after_ns - overall.before_ns).0.signum();
    let largest = comparison.parts.iter().max_by_key(|part| part.change().0.saturating_mul(direction))?;
    let size = duration(largest.change().abs());
    Some(format!("The largest part of the change is {}: {size} per step.", largest.part.title()))
}

/// Names the finding that moves furthest in the direction of the whole change, with what it had predicted.
fn main_finding(comparison: &Comparison, overall: &StepChange) -> Option<String> {
    let movement = |finding: &FindingChange| {
        (finding.after_pct.unwrap_or(0.0) - finding.before_pct.unwrap_or(0.0)) * overall.change_pct.signum()
    };
    // What bounds a healthy run is no cause of a change.
    let causes = comparison.findings.iter().filter(|finding| !LIMITS.contains(&finding.id.as_str()));
    let pace = overall.after_ns.share_of(overall.before_ns);
    let causes = causes.filter(|finding| !is_only_renamed(&finding.id, &comparison.findings, pace));
    let finding = causes.max_by(|left, right| movement(left).total_cmp(&movement(right)))?;
    if movement(finding) < NOTABLE_FINDING_PCT {
        return None;
    }
    let title = &finding.title;
    let sentence = match (finding.before_pct, finding.after_pct) {
        (Some(before), Some(after)) => {
            format!("The finding “{title}” goes from {} of the run to {}.", percent(before), percent(after))
        }
        (None, _) => format!("The finding “{title}” is new."),
        (_, None) => format!("The finding “{title}” is gone."),
    };
    // A hot kernel's figure is only a yardstick.
    let prediction = comparison.predictions.iter().find(|prediction| prediction.id == finding.id);
    Some(match prediction {
        Some(prediction) if prediction.is_fixed && finding.id != HOT_KERNEL && overall.change_pct < 0.0 => format!(
            "{sentence} Without the profiler, it predicted a step of {}, and this run's is about {}.",
            duration(prediction.predicted.likely_ns),
            duration(prediction.after_ns)
        ),
        _ => sentence,
    })
}

pub fn time_in_baseline(phase: &PhaseChange) -> Ns {
    phase.change.before_ns.scaled(phase.change.steps.before)
}

fn what_would_tell(comparison: &Comparison) -> Option<String> {
    if comparison.is_trade() {
        return Some("Which run is better depends on your mix of phases.".into());
    }
    let unclear = comparison.phases.iter().filter(|phase| phase.change.verdict == Verdict::Inconclusive);
    let PhaseChange { phase, change, .. } = unclear.max_by_key(|phase| time_in_baseline(phase))?;
    let kind = if *phase == Phase::Unknown { "steps".into() } else { format!("{} steps", phase.name()) };
    let steps = change.steps.before.min(change.steps.after);
    let Some(interval) = change.interval else {
        return Some(format!(
            "A single step shows no spread to judge by. Capture at least {} {kind} in each run.",
            steps_needed(steps, 0.0, 0.0)
        ));
    };
    let reach = if change.change_pct > 0.0 {
        change.change_pct - interval.low_pct
    } else {
        interval.high_pct - change.change_pct
    };
    // Either the interval leaves zero, or it shrinks to within "the same".
    let room = change.change_pct.abs().max(SAME_WITHIN_PCT - change.change_pct.abs());
    let needed = count(steps_needed(steps, reach, room));
    Some(format!(
        "Two captures of one program could differ this much. To tell, capture about {needed} {kind} in each run."
    ))
}
