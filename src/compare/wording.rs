//! A comparison's summary and caveats.

use super::pairing::MatchedStep;
use crate::report::Report;
use crate::report::comparison::{PartChange, Verdict};
use crate::report::text::Sentence;
use crate::text::{duration, percent, quoted};
use crate::trace::Ns;

/// A caveat names the step time that has no like in the other run, once it passes this share.
const NOTABLE_UNMATCHED_SHARE: f64 = 0.1;

pub fn summary(matched: &MatchedStep, parts: &[PartChange], baseline: &Report, current: &Report) -> String {
    if matched.pairs.is_empty() {
        let why = why_unmatched(baseline, current);
        return format!(
            "{why}, so nothing shows that they did the same work. Kernels can still be compared one by one."
        );
    }
    let before: Ns = parts.iter().map(|part| part.before_ns).sum();
    let after: Ns = parts.iter().map(|part| part.after_ns).sum();
    let change = after - before;
    let margin = matched.margin();
    let figures = format!(
        "A matched step takes {} against {} in {} ({:+.1}%{})",
        duration(after),
        duration(before),
        quoted(&baseline.trace.path),
        change.pct_of(before),
        margin.map(|margin| format!(" ± {}", percent(margin.pct_of(before)))).unwrap_or_default()
    );
    match (matched.verdict(), largest_part(parts, change)) {
        (Verdict::Faster | Verdict::Slower, Some(largest)) => format!(
            "{figures}. The largest part of the change is {}: {} per step.",
            largest.part.title(),
            duration(largest.change().abs())
        ),
        (Verdict::Same, _) => format!("{figures}."),
        _ if margin.is_none() => {
            format!("{figures}, but a single step shows no spread to judge that by. Capture more steps.")
        }
        _ => format!("{figures}, which the spread between steps could explain. Capture more steps."),
    }
}

fn why_unmatched(baseline: &Report, current: &Report) -> &'static str {
    match (baseline.analysis.steps.get(), current.analysis.steps.get()) {
        (None, None) => "Neither run has whole steps",
        (None, Some(_)) => "The baseline has no steps",
        (Some(_), None) => "This run has no steps",
        (Some(_), Some(_)) => "The runs have no steps of the same phase, batch size and token count",
    }
}

/// The part that moves furthest in the direction of the whole change.
fn largest_part(parts: &[PartChange], whole_change: Ns) -> Option<&PartChange> {
    let direction = whole_change.0.signum();
    parts.iter().max_by_key(|part| part.change().0.saturating_mul(direction))
}

pub fn caveats(matched: &MatchedStep, baseline: &Report, current: &Report) -> Vec<Sentence> {
    let mut caveats = Vec::new();
    if baseline.trace.partial || current.trace.partial {
        caveats.push("One of the traces is partial.".into());
    }
    if baseline.is_imported() || current.is_imported() {
        caveats.push(
            "One side is a report of nsys-llm-explainer, which has no steps and lists only its largest kernels.".into(),
        );
    }
    if matched.pairs.iter().any(|pair| pair.before.batch_size.is_none() || pair.after.batch_size.is_none()) {
        caveats
            .push("Batch sizes are unknown, so the verdict assumes that steps do the same work in both runs.".into());
    }
    if baseline.analysis.gpus.len() != current.analysis.gpus.len() {
        caveats.push("The runs use different numbers of GPUs. Times are per step, not per GPU-second.".into());
    }
    if are_known_to_differ(baseline, current, |report| report.analysis.gpus.first()?.name.clone()) {
        caveats.push("The runs use different GPU models.".into());
    }
    if are_known_to_differ(baseline, current, |report| Some(report.analysis.capture.get()?.has_python_stacks)) {
        caveats.push("Only one run recorded Python stacks, which slows its host.".into());
    }
    if one_hides_kernels(baseline, current) {
        caveats.push(
            "One run recorded whole graphs without their kernels, so compute is not split by category, and those \
             kernels only seem to appear or vanish. Capture with `--cuda-graph-trace=node` to compare them."
                .into(),
        );
    }
    let unmatched = matched.unmatched_share();
    if !matched.pairs.is_empty() && unmatched > NOTABLE_UNMATCHED_SHARE {
        let share = percent(100.0 * unmatched);
        caveats.push(format!("{share} of one run's step time has no like in the other, and is left out.").into());
    }
    caveats
}

/// Whether one run recorded whole graphs without their kernels, and the other did not.
pub fn one_hides_kernels(baseline: &Report, current: &Report) -> bool {
    are_known_to_differ(baseline, current, |report| Some(report.analysis.kernels.get()?.graphs.is_empty()))
}

fn are_known_to_differ<T: PartialEq>(baseline: &Report, current: &Report, property: fn(&Report) -> Option<T>) -> bool {
    matches!((property(baseline), property(current)), (Some(before), Some(after)) if before != after)
}
