//! Follows each finding from the baseline to this run, and sets what it predicted beside what was measured.

use super::matched::MatchedStep;
use super::profiling::one_hides_kernels;
use crate::findings::may_share_time;
use crate::knowledge::kernel_names::comparison_key;
use crate::report::Report;
use crate::report::comparison::{FindingChange, PredictedGain};
use crate::report::finding::{ABOUT_KERNELS, Finding};
use crate::report::replay::Estimate;
use crate::text::pieces;
use crate::trace::Ns;

/// A finding counts as fixed once no more than this share of it is left.
const FIXED_SHARE: f64 = 0.5;

/// A smaller finding may come onto the list or drop off it by chance, so nothing could confirm its prediction.
const SMALLEST_SURE_PCT: f64 = 2.0;

/// The kernel, call or range that a finding's title names.
fn subject(finding: &Finding) -> Option<String> {
    pieces(&finding.title).find(|piece| piece.is_quoted).map(|piece| comparison_key(piece.text))
}

/// One rule may find another culprit in each run, and that is another finding.
fn counterpart<'a>(finding: &Finding, other_run: &'a Report) -> Option<&'a Finding> {
    other_run.findings.iter().find(|other| {
        other.id == finding.id && subject(other).zip(subject(finding)).is_none_or(|(theirs, ours)| theirs == ours)
    })
}

fn impact_pct(report: &Report, finding: &Finding) -> Option<f64> {
    Some(finding.impact()?.pct_of(report.analysis.unprofiled_window(report.window.span)))
}

fn can_be_followed(finding: &Finding, baseline: &Report, current: &Report) -> bool {
    // The original tool's findings are of other kinds, so none of them could be called resolved.
    if baseline.is_imported() || current.is_imported() {
        return false;
    }
    // A finding about kernels is not resolved by their being out of sight.
    !(ABOUT_KERNELS.contains(&finding.id.as_str()) && one_hides_kernels(baseline, current))
}

/// Lists the resolved findings, and then those of this run.
pub fn changes(baseline: &Report, current: &Report) -> Vec<FindingChange> {
    let change = |finding: &Finding, before: Option<&Finding>, after: Option<&Finding>| FindingChange {
        id: finding.id.clone(),
        title: finding.title.clone(),
        before_pct: before.and_then(|before| impact_pct(baseline, before)),
        after_pct: after.and_then(|after| impact_pct(current, after)),
    };
    let is_followed = |finding: &&Finding| can_be_followed(finding, baseline, current);
    let resolved = baseline.findings.iter().filter(is_followed).filter(|old| counterpart(old, current).is_none());
    let mut changes: Vec<_> = resolved.map(|old| change(old, Some(old), None)).collect();
    let present = current.findings.iter().filter(is_followed);
    changes.extend(present.map(|new| change(new, counterpart(new, baseline), Some(new))));
    changes.retain(|change| match (change.before_pct, change.after_pct) {
        (Some(only), None) | (None, Some(only)) => only >= SMALLEST_SURE_PCT,
        _ => true,
    });
    changes
}

/// Whether a finding's time has only passed to or from a related finding, as when one capture has the detail to name
/// the cause. `pace` is this run's step as a multiple of the baseline's.
pub fn is_only_renamed(id: &str, changes: &[FindingChange], pace: f64) -> bool {
    let growth = |change: &FindingChange| change.after_pct.unwrap_or(0.0) * pace - change.before_pct.unwrap_or(0.0);
    let itself: f64 = changes.iter().filter(|change| change.id == id).map(growth).sum();
    let related: f64 = changes.iter().filter(|change| may_share_time(id, &change.id)).map(growth).sum();
    itself * related < 0.0 && related.abs() > FIXED_SHARE * itself.abs()
}

/// In the order of the baseline's findings.
pub fn predictions(matched: &MatchedStep, baseline: &Report, current: &Report) -> Vec<PredictedGain> {
    let step = baseline.analysis.replay.get().and_then(|replay| replay.step);
    let (Some(step), Some(measured)) = (step, matched.unprofiled()) else { return Vec::new() };
    let before_ns = step.unprofiled.likely_ns;
    // A prediction is of the baseline's mix of steps, so the measured ratio is applied to that.
    let pace = measured.after.share_of(measured.before);
    let after_ns = before_ns.scaled(pace);
    let changes = changes(baseline, current);
    let mut predictions = Vec::new();
    for finding in baseline.findings.iter().filter(|finding| can_be_followed(finding, baseline, current)) {
        let Some(predicted) = finding.step_after_ms else { continue };
        let [likely_ns, low_ns, high_ns] =
            [predicted.likely, predicted.low, predicted.high].map(|ms| Ns::from_ms(1).scaled(ms));
        let was = impact_pct(baseline, finding).unwrap_or(0.0);
        if was < SMALLEST_SURE_PCT {
            continue;
        }
        let left = counterpart(finding, current).and_then(|now| impact_pct(current, now)).unwrap_or(0.0);
        predictions.push(PredictedGain {
            id: finding.id.clone(),
            title: finding.title.clone(),
            is_fixed: left <= FIXED_SHARE * was && !is_only_renamed(&finding.id, &changes, pace),
            before_ns,
            predicted: Estimate { likely_ns, low_ns, high_ns },
            after_ns,
        });
    }
    predictions
}
