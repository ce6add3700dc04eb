//! Turns the analyses into ranked findings, a headline and warnings.
//!
//! Each file of `rules/` looks for one cause and drafts a finding. This file weighs the drafts and adds their advice.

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
use self::rule::{Nature, Rule};
use self::rules::RULES;
use crate::report::finding::{Finding, Severity};

/// A finding that is worth less of the window than this is not listed.
const LISTED_SHARE: f64 = 0.01;

/// The findings, sorted by impact.
pub fn find(input: &RuleInput) -> Vec<Finding> {
    // Without kernels, all that is left to "find" is that the GPU was idle.
    if input.analysis.kernels.get().is_none() {
        return Vec::new();
    }
    let mut findings: Vec<_> = RULES.iter().filter_map(|rule| apply(rule, input)).collect();
    findings.sort_by_key(|finding| Reverse(finding.impact()));
    findings
}

fn apply(rule: &Rule, input: &RuleInput) -> Option<Finding> {
    let mut draft = (rule.find)(input)?;
    let impact = input.analysis.per_gpu(draft.lost);
    let share = impact.share_of(input.window.duration());
    if share < LISTED_SHARE {
        return None;
    }
    let severity = match rule.nature {
        Nature::Loss => rule::severity_of(share),
        Nature::HonestWork => rule::severity_of(share).min(Severity::Medium),
    };
    draft.facts.extend(input.general_facts());
    draft.advice.extend(input.adviser.advise(rule.id, &draft.facts));
    let place = draft.place.clip(input.window);
    Some(Finding {
        id: rule.id.into(),
        severity,
        title: draft.title.into(),
        evidence: draft.evidence.into_iter().map(Into::into).collect(),
        recommendation: draft.advice.into_iter().map(Into::into).collect(),
        impact_ms: Some(impact.ms()),
        start_ns: Some(place.start),
        end_ns: Some(place.end),
    })
}
