//! Two reports in, one difference out. Like steps are compared with like; totals never are.

mod kernels;
mod pairing;
mod parts;
mod significance;
#[cfg(test)]
mod tests;
mod wording;

use self::pairing::{GroupPair, MatchedStep};
use crate::report::Report;
use crate::report::comparison::{Comparison, FindingChange};
use crate::report::finding::ABOUT_KERNELS;

/// The verdict is against the first baseline; the others stand beside it.
pub fn compare(baselines: &[Report], current: &Report) -> Option<Comparison> {
    let baseline = baselines.first()?;
    let matched = MatchedStep::new(baseline, current);
    let parts = parts::changes(&matched);
    let mut runs = Vec::new();
    for other in baselines {
        runs.push(parts::run_summary(other, Some(MatchedStep::new(other, current).verdict())));
    }
    runs.push(parts::run_summary(current, None));
    Some(Comparison {
        baseline: baseline.trace.path.clone(),
        verdict: matched.verdict(),
        summary: wording::summary(&matched, &parts, baseline, current).into(),
        caveats: wording::caveats(&matched, baseline, current),
        groups: matched.pairs.iter().map(GroupPair::change).collect(),
        parts,
        kernels: kernels::changes(&matched, baseline, current),
        findings: finding_changes(baseline, current),
        runs,
    })
}

/// Lists the resolved findings, and then those of this run.
fn finding_changes(baseline: &Report, current: &Report) -> Vec<FindingChange> {
    // The original tool's findings are of other kinds, so none of them could be called resolved.
    if baseline.is_imported() || current.is_imported() {
        return Vec::new();
    }
    let one_hides_kernels = wording::one_hides_kernels(baseline, current);
    let resolved = baseline.findings.iter().filter(|old| current.findings.iter().all(|new| new.id != old.id));
    let mut changes = Vec::new();
    for finding in resolved.chain(&current.findings) {
        // A finding about kernels is not resolved by their being out of sight.
        if one_hides_kernels && ABOUT_KERNELS.contains(&finding.id.as_str()) {
            continue;
        }
        changes.push(FindingChange {
            id: finding.id.clone(),
            title: finding.title.clone(),
            before_pct: impact_pct(baseline, &finding.id),
            after_pct: impact_pct(current, &finding.id),
        });
    }
    changes
}

fn impact_pct(report: &Report, finding_id: &str) -> Option<f64> {
    let finding = report.findings.iter().find(|finding| finding.id == finding_id)?;
    Some(finding.impact()?.pct_of(report.analysis.unprofiled_window(report.window.span)))
}
