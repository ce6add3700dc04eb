//! Two reports in, one difference out. Like steps are compared with like; totals never are.

mod explain;
#[cfg(test)]
mod tests;
mod verdict;

use self::verdict::Matched;
use crate::report::Report;
use crate::report::comparison::{Comparison, FindingChange, PartChange, Verdict};
use crate::report::finding::ABOUT_KERNELS;
use crate::text::{duration, percent, quoted};
use crate::trace::Ns;

/// The verdict is against the first baseline; the others stand beside it.
pub fn compare(baselines: &[Report], current: &Report) -> Option<Comparison> {
    let baseline = baselines.first()?;
    let matched = Matched::new(baseline, current);
    let parts = explain::parts(&matched);
    let verdict = matched.verdict();
    let runs = baselines.iter().map(|own| explain::run(own, Some(Matched::new(own, current).verdict())));
    Some(Comparison {
        baseline: baseline.trace.path.clone(),
        verdict,
        summary: summary(&matched, &parts, baseline, current).into(),
        caveats: caveats(&matched, baseline, current).into_iter().map(Into::into).collect(),
        groups: matched.pairs.iter().map(|pair| pair.change()).collect(),
        kernels: explain::kernels(&matched, baseline, current),
        findings: findings(baseline, current),
        runs: runs.chain([explain::run(current, None)]).collect(),
        parts,
    })
}

fn summary(matched: &Matched, parts: &[PartChange], baseline: &Report, current: &Report) -> String {
    if matched.pairs.is_empty() {
        let why = match (baseline.analysis.steps.get(), current.analysis.steps.get()) {
            (None, None) => "Neither run has whole steps",
            (None, Some(_)) => "The baseline has no steps",
            (Some(_), None) => "This run has no steps",
            (Some(_), Some(_)) => "The runs have no steps of the same phase, batch size and token count",
        };
        return format!(
            "{why}, so nothing shows that they did the same work. Kernels can still be compared one by one."
        );
    }
    let (before, after): (Ns, Ns) =
        (parts.iter().map(|part| part.before_ns).sum(), parts.iter().map(|part| part.after_ns).sum());
    let change = after - before;
    let margin = matched.margin().map(|margin| format!(" ± {}", percent(margin.pct_of(before)))).unwrap_or_default();
    let figures = format!(
        "A matched step takes {} against {} in {} ({:+.1}%{margin})",
        duration(after),
        duration(before),
        quoted(&baseline.trace.path),
        change.pct_of(before)
    );
    let main = parts.iter().max_by_key(|part| Ns((part.after_ns - part.before_ns).0.saturating_mul(change.0.signum())));
    match (matched.verdict(), main) {
        (Verdict::Faster | Verdict::Slower, Some(main)) => {
            format!(
                "{figures}. The largest part of the change is {}: {} per step.",
                main.part.title(),
                duration((main.after_ns - main.before_ns).abs())
            )
        }
        (Verdict::Same, _) => format!("{figures}."),
        _ if margin.is_empty() => {
            format!("{figures}, but a single step shows no spread to judge that by. Capture more steps.")
        }
        _ => format!("{figures}, which the spread between steps could explain. Capture more steps."),
    }
}

fn caveats(matched: &Matched, baseline: &Report, current: &Report) -> Vec<String> {
    let both = [baseline, current];
    let differ = |property: fn(&Report) -> Option<String>| {
        property(baseline).zip(property(current)).is_some_and(|(a, b)| a != b)
    };
    let unmatched = matched.unmatched_share();
    let caveats = [
        (both.iter().any(|report| report.trace.partial), "One of the traces is partial.".into()),
        (
            both.iter().any(|report| report.is_imported()),
            "One side is a report of nsys-llm-explainer, which has no steps and lists only its largest kernels.".into(),
        ),
        (
            matched.pairs.iter().any(|pair| pair.before.batch_size.zip(pair.after.batch_size).is_none()),
            "Batch sizes are unknown, so the verdict assumes that steps do the same work in both runs.".into(),
        ),
        (
            differ(|report| Some(report.analysis.gpus.len().to_string())),
            "The runs use different numbers of GPUs. Times are per step, not per GPU-second.".into(),
        ),
        (differ(|report| report.analysis.gpus.first()?.name.as_deref().map(Into::into)), "The runs use different GPU models.".into()),
        (
            differ(|report| Some(report.analysis.capture.get()?.has_python_stacks.to_string())),
            "Only one run recorded Python stacks, which slows its host.".into(),
        ),
        (
            one_hides_kernels(baseline, current), "One run recorded whole graphs without their kernels, so compute is not split by category, and those kernels only seem to appear or vanish. Capture with `--cuda-graph-trace=node` to compare them.".into(),
        ),
        (
            !matched.pairs.is_empty() && unmatched > 0.1,
            format!("{} of one run's step time has no like in the other, and is left out.", percent(100.0 * unmatched)),
        ),
    ];
    caveats.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}

fn one_hides_kernels(baseline: &Report, current: &Report) -> bool {
    let hides = |report: &Report| report.analysis.kernels.get().map(|kernels| !kernels.graphs.is_empty());
    hides(baseline).zip(hides(current)).is_some_and(|(a, b)| a != b)
}

fn findings(baseline: &Report, current: &Report) -> Vec<FindingChange> {
    // The original tool's findings are of other kinds, so none of them could be called resolved.
    if baseline.is_imported() || current.is_imported() {
        return Vec::new();
    }
    let share = |report: &Report, id: &str| {
        report
            .findings
            .iter()
            .find(|own| own.id == id)?
            .impact()
            .map(|impact| impact.pct_of(report.window.span.duration()))
    };
    let resolved = baseline.findings.iter().filter(|old| current.findings.iter().all(|new| new.id != old.id));
    let change = |finding: &crate::report::finding::Finding| FindingChange {
        id: finding.id.clone(),
        title: finding.title.clone(),
        before_pct: share(baseline, &finding.id),
        after_pct: share(current, &finding.id),
    };
    // A finding about kernels is not resolved by their being out of sight.
    let is_comparable = |id: &str| !(ABOUT_KERNELS.contains(&id) && one_hides_kernels(baseline, current));
    resolved.chain(&current.findings).filter(|finding| is_comparable(&finding.id)).map(change).collect()
}
