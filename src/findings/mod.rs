//! Turns the analyses into ranked findings, a headline and warnings.
//!
//! Each file of `rules/` looks for one cause in the recorded run, and drafts a finding with a fix. The fix is then
//! played on the run without the profiler, and what it saves there is the finding's impact. A stall that only the
//! profiler made saves nothing, and is not listed. Where the run cannot be replayed, the recorded loss stands in.

mod fallbacks;
mod gain;
mod host_loss;
mod input;
mod limit;
mod missed_graphs;
mod rule;
mod rules;
mod savings;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod warnings;

use std::cmp::Reverse;

pub use self::input::RuleInput;
use self::rule::{Draft, MEDIUM_SHARE, Nature, Rule};
use self::rules::RULES;
use crate::replay::{Change, Prediction};
use crate::report::finding::{Finding, KERNEL_FLAWS, Severity};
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

/// What a finding counts for.
#[derive(Clone, Copy)]
struct Impact {
    time: Estimate,
    /// The low end of its share of the window.
    least_share: f64,
}

impl Impact {
    fn of(time: Estimate, input: &RuleInput) -> Self {
        Self { time, least_share: time.low_ns.share_of(input.unprofiled_window()) }
    }
}

/// Whether two rules may claim the same lost time, so that a capture with more detail moves it from one to the other.
pub fn may_share_time(one: &str, other: &str) -> bool {
    let takes = |specific, general| RULES.iter().any(|rule| rule.id == specific && rule.takes_from.contains(&general));
    takes(one, other) || takes(other, one)
}

/// Sorted by impact, and severity never rises down the list. `progress` is told the share that is done.
#[inline(never)]
pub fn find(input: &RuleInput, progress: &dyn Fn(f64)) -> Vec<Diagnosis> {
    // Without kernels, all that is left to "find" is that the GPU was idle. In start-up, it is meant to be.
    if input.analysis.kernels.get().is_none() || input.start_up.is_some() {
        return Vec::new();
    }
    let is_listed = |impact: Impact| impact.time.likely_ns.share_of(input.unprofiled_window()) >= LISTED_SHARE;
    let mut candidates = Vec::new();
    for (index, rule) in RULES.iter().enumerate() {
        progress(index as f64 / RULES.len() as f64 / 2.0);
        candidates.extend(candidate(rule, input));
    }
    let limit = candidates.extract_if(.., |candidate| candidate.rule.nature == Nature::Limit).next();
    candidates.retain(|candidate| is_listed(impact_alone(candidate, input)));
    let mut diagnoses = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        progress(0.5 + index as f64 / candidates.len() as f64 / 2.0);
        let impact = impact_among(candidate, &candidates, input);
        if is_listed(impact) {
            diagnoses.push(diagnose(candidate, impact, input));
        }
    }
    if let Some(limit) = limit {
        diagnoses.extend(diagnose_limit(&limit, &diagnoses, input));
    }
    rank(&mut diagnoses);
    diagnoses
}

/// Severity goes by the gain that is sure and impact by the likely one, so the two orders can differ. No finding is
/// promoted or demoted for that: a less severe one is only counted for no more than those that it must follow.
fn rank(diagnoses: &mut [Diagnosis]) {
    diagnoses.sort_by_key(|diagnosis| Reverse((diagnosis.finding.severity, diagnosis.finding.impact())));
    let mut ceiling = Ns::MAX;
    for Diagnosis { finding, .. } in diagnoses {
        let impact = finding.impact().unwrap_or_default();
        if impact > ceiling {
            finding.impact_ms = Some(ceiling.ms());
            let note = format!(
                "It may save {}, but that is less sure than the findings above it, so it counts for {}.",
                duration(impact),
                duration(ceiling)
            );
            if duration(impact) != duration(ceiling) {
                finding.evidence.push(note.into());
            }
        }
        ceiling = ceiling.min(impact);
    }
}

fn diagnose(candidate: &Candidate, impact: Impact, input: &RuleInput) -> Diagnosis {
    Diagnosis { finding: finish(candidate, impact, input), changes: candidate.changes().into() }
}

/// A run with a high finding, or with flawed kernels, is not bound by its GPU's limits yet. In one with only low
/// findings, a host that just keeps up would hide what a faster GPU gains, so the lever counts for what it gives
/// once the host's are mended.
fn diagnose_limit(limit: &Candidate, others: &[Diagnosis], input: &RuleInput) -> Option<Diagnosis> {
    let is_flawed = |other: &Diagnosis| {
        let share = other.finding.impact().unwrap_or_default().share_of(input.unprofiled_window());
        KERNEL_FLAWS.contains(&other.finding.id.as_str()) && share >= MEDIUM_SHARE
    };
    if others.iter().any(is_flawed) {
        return None;
    }
    let severest = others.iter().map(|other| other.finding.severity).max();
    if severest == Some(Severity::High) {
        return None;
    }
    let alone = impact_alone(limit, input);
    if let (Some(Severity::Low), Some(replay), Some(_)) = (severest, input.replay, &limit.prediction) {
        let is_of_host =
            |change: &&Change| matches!(change, Change::NoHostWork | Change::Graphs(_) | Change::DeferSyncs);
        let first: Vec<_> = others.iter().flat_map(|other| &other.changes).filter(is_of_host).cloned().collect();
        let after_them = replay.gain_after(&first, limit.changes());
        if (after_them.gain.likely_ns - alone.time.likely_ns).share_of(input.unprofiled_window()) >= MEDIUM_SHARE {
            let mut diagnosis =
                diagnose(limit, Impact { time: after_them.gain, least_share: after_them.least_share }, input);
            let all_changes = [&first, limit.changes()].concat();
            let together = gain::describe(replay, &replay.predict(&all_changes));
            diagnosis.finding.next_limit = replay.limit(&all_changes).map(|next| gain::describe_limit(&next).into());
            let gain = diagnosis.finding.gain.unwrap_or_default();
            diagnosis.finding.gain = Some(format!("{gain} If the host keeps up as well: {together}.").into());
            return Some(diagnosis);
        }
    }
    Some(diagnose(limit, alone, input))
}

fn candidate(rule: &'static Rule, input: &RuleInput) -> Option<Candidate> {
    let draft = (rule.find)(input)?;
    let lost_share = input.analysis.per_gpu(draft.lost).share_of(input.window.duration());
    if lost_share < REPLAYED_SHARE && rule.nature != Nature::Limit {
        return None;
    }
    let prediction = input.replay.zip(draft.fix.as_ref()).map(|(replay, fix)| replay.predict(&fix.changes));
    Some(Candidate { rule, draft, prediction })
}

fn impact_alone(candidate: &Candidate, input: &RuleInput) -> Impact {
    match (&candidate.prediction, &candidate.draft.modelled) {
        (Some(prediction), _) => Impact { time: prediction.gain, least_share: prediction.least_share },
        (None, Some(modelled)) => Impact::of(modelled.impact, input),
        (None, None) => Impact::of(Estimate::exactly(input.analysis.per_gpu(candidate.draft.lost)), input),
    }
}

/// Where two fixes would save the same time, it counts for the more specific cause only.
fn impact_among(candidate: &Candidate, all: &[Candidate], input: &RuleInput) -> Impact {
    let alone = impact_alone(candidate, input);
    let specific = all.iter().filter(|other| other.rule.takes_from.contains(&candidate.rule.id));
    let first: Vec<_> = specific.clone().flat_map(Candidate::changes).cloned().collect();
    match input.replay {
        Some(replay) if candidate.prediction.is_some() && !first.is_empty() => {
            let further = replay.gain_after(&first, candidate.changes());
            Impact { time: alone.time.min(further.gain), least_share: alone.least_share.min(further.least_share) }
        }
        Some(_) => alone,
        None => {
            let same_time = specific.filter(|other| other.rule.nature == Nature::PartOfLoss);
            let taken: Ns = same_time.map(|other| impact_alone(other, input).time.likely_ns).sum();
            Impact::of(Estimate::exactly(alone.time.likely_ns - taken), input)
        }
    }
}

fn finish(Candidate { rule, draft, prediction }: &Candidate, impact: Impact, input: &RuleInput) -> Finding {
    let severity = rule::severity_of(impact.least_share);
    let facts = [draft.facts.clone(), input.general_facts()].concat();
    let advice = [draft.advice.clone(), input.adviser.advise(rule.id, &facts)].concat();
    let place = draft.place.clip(input.window);
    let mut finding = Finding {
        id: rule.id.into(),
        severity: match rule.nature {
            Nature::Loss | Nature::PartOfLoss => severity,
            Nature::HonestWork | Nature::Limit => severity.min(Severity::Medium),
        },
        title: draft.title.as_str().into(),
        evidence: draft.evidence.iter().map(|line| line.as_str().into()).collect(),
        recommendation: advice.into_iter().map(Into::into).collect(),
        impact_ms: Some(impact.time.likely_ns.ms()),
        start_ns: Some(place.start),
        end_ns: Some(place.end),
        step_after_ms: draft.modelled.as_ref().map(|modelled| modelled.step_after.into()),
        gain: draft.modelled.as_ref().map(|modelled| modelled.sentence.as_str().into()),
        next_limit: None,
    };
    if let (Some(replay), Some(fix), Some(prediction)) = (input.replay, &draft.fix, prediction) {
        finding.step_after_ms = prediction.step.map(Into::into);
        finding.gain = Some(format!("{}: {}.", fix.premise, gain::describe(replay, prediction)).into());
        finding.next_limit = replay.limit(&fix.changes).map(|limit| gain::describe_limit(&limit).into());
        finding.evidence.push(unprofiled_evidence(impact.time, prediction.gain.likely_ns, input).into());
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
    } else if gain_alone < impact.likely_ns {
        evidence += &format!(" That is once the host keeps up. Until then it saves {}.", duration(gain_alone));
    }
    evidence
}
