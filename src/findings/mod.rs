//! Turns the analyses into ranked findings, a headline and warnings.
//!
//! Each file of `rules/` looks for one cause in the recorded run, and drafts a finding with a fix. The fix is then
//! played on the run without the profiler, and what it saves there is the finding's impact. A stall that only the
//! profiler made saves nothing, and is not listed. Where the run cannot be replayed, the recorded loss stands in.

mod gain;
mod host_loss;
mod input;
mod missed_graphs;
mod rule;
mod rules;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod warnings;

use std::cmp::Reverse;

pub use self::input::RuleInput;
use self::rule::{Draft, Nature, Rule};
use self::rules::RULES;
use crate::replay::{Change, Prediction};
use crate::report::finding::{Finding, Severity};
use crate::report::replay::Estimate;
use crate::text::{duration, percent};
use crate::trace::Ns;

/// A finding that is worth less of the window than this is not listed.
const LISTED_SHARE: f64 = 0.01;
/// A recorded loss below this share could not be listed however the replay weighs it, so its fix is not played.
const REPLAYED_SHARE: f64 = 0.001;

/// A finding, with the edits by which a replay makes its fix.
pub struct Diagnosis {
    pub finding: Finding,
    pub changes: Vec<Change>,
}

/// A draft, with what its fix alone would make of the run.
struct Candidate {
    rule: &'static Rule,
    draft: Draft,
    prediction: Option<Prediction>,
}

impl Candidate {
    fn changes(&self) -> &[Change] {
        self.draft.fix.as_ref().map_or(&[], |fix| &fix.changes)
    }
}

/// Sorted by impact.
pub fn find(input: &RuleInput) -> Vec<Diagnosis> {
    // Without kernels, all that is left to "find" is that the GPU was idle. In start-up, it is meant to be.
    if input.analysis.kernels.get().is_none() || input.start_up.is_some() {
        return Vec::new();
    }
    let is_listed = |impact: Estimate| impact.likely_ns.share_of(input.unprofiled_window()) >= LISTED_SHARE;
    let mut candidates: Vec<_> = RULES.iter().filter_map(|rule| candidate(rule, input)).collect();
    candidates.retain(|candidate| is_listed(impact_alone(candidate, input)));
    let mut diagnoses = Vec::new();
    for candidate in &candidates {
        let impact = impact_among(candidate, &candidates, input);
        if is_listed(impact) {
            diagnoses
                .push(Diagnosis { finding: finish(candidate, impact, input), changes: candidate.changes().into() });
        }
    }
    diagnoses.sort_by_key(|diagnosis| Reverse(diagnosis.finding.impact()));
    diagnoses
}

fn candidate(rule: &'static Rule, input: &RuleInput) -> Option<Candidate> {
    let draft = (rule.find)(input)?;
    if input.analysis.per_gpu(draft.lost).share_of(input.window.duration()) < REPLAYED_SHARE {
        return None;
    }
    let prediction = input.replay.zip(draft.fix.as_ref()).map(|(replay, fix)| replay.predict(&fix.changes));
    Some(Candidate { rule, draft, prediction })
}

fn impact_alone(candidate: &Candidate, input: &RuleInput) -> Estimate {
    match (&candidate.prediction, &candidate.draft.modelled) {
        (Some(prediction), _) => prediction.gain,
        (None, Some(modelled)) => modelled.impact,
        (None, None) => Estimate::exactly(input.analysis.per_gpu(candidate.draft.lost)),
    }
}

/// Where two fixes would save the same time, it counts for the more specific cause only.
fn impact_among(candidate: &Candidate, all: &[Candidate], input: &RuleInput) -> Estimate {
    let alone = impact_alone(candidate, input);
    let specific = all.iter().filter(|other| other.rule.takes_from.contains(&candidate.rule.id));
    let first: Vec<_> = specific.clone().flat_map(Candidate::changes).cloned().collect();
    match input.replay {
        Some(replay) if candidate.prediction.is_some() && !first.is_empty() => {
            alone.min(replay.gain_after(&first, candidate.changes()))
        }
        Some(_) => alone,
        None => {
            let same_time = specific.filter(|other| other.rule.nature == Nature::PartOfLoss);
            let taken: Ns = same_time.map(|other| impact_alone(other, input).likely_ns).sum();
            Estimate::exactly(alone.likely_ns - taken)
        }
    }
}

fn finish(Candidate { rule, draft, prediction }: &Candidate, impact: Estimate, input: &RuleInput) -> Finding {
    let severity = rule::severity_of(impact.low_ns.share_of(input.unprofiled_window()));
    let facts = [draft.facts.clone(), input.general_facts()].concat();
    let advice = [draft.advice.clone(), input.adviser.advise(rule.id, &facts)].concat();
    let place = draft.place.clip(input.window);
    let mut finding = Finding {
        id: rule.id.into(),
        severity: match rule.nature {
            Nature::Loss | Nature::PartOfLoss => severity,
            Nature::HonestWork => severity.min(Severity::Medium),
        },
        title: draft.title.as_str().into(),
        evidence: draft.evidence.iter().map(|line| line.as_str().into()).collect(),
        recommendation: advice.into_iter().map(Into::into).collect(),
        impact_ms: Some(impact.likely_ns.ms()),
        start_ns: Some(place.start),
        end_ns: Some(place.end),
        step_after_ms: draft.modelled.as_ref().map(|modelled| modelled.step_after.into()),
        gain: draft.modelled.as_ref().map(|modelled| modelled.sentence.as_str().into()),
        next_limit: None,
    };
    if let (Some(replay), Some(fix), Some(prediction)) = (input.replay, &draft.fix, prediction) {
        finding.step_after_ms = prediction.step.map(Into::into);
        finding.gain = Some(format!("{}: {}.", fix.premise, gain::describe(replay, prediction)).into());
        finding.next_limit =
            replay.limit(&fix.changes).map(|limit| gain::describe_limit(&limit, input.analysis).into());
        finding.evidence.push(unprofiled_evidence(impact, prediction.gain.likely_ns, input).into());
    }
    finding
}

fn unprofiled_evidence(impact: Estimate, gain_alone: Ns, input: &RuleInput) -> String {
    let mut evidence = format!(
        "These figures are as recorded. Replayed without the profiler, the fix saves {}, which is {} of that run.",
        gain::about(impact),
        percent(impact.likely_ns.pct_of(input.unprofiled_window()))
    );
    let shared = gain_alone - impact.likely_ns;
    if shared.share_of(input.unprofiled_window()) >= LISTED_SHARE {
        evidence += &format!(" By itself it saves {} more, which counts under another finding.", duration(shared));
    }
    evidence
}
