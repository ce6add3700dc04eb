//! What a reader should know before trusting a comparison.

use super::matched::MatchedStep;
use super::pairing::{GroupPair, unmatched_share};
use super::profiling;
use crate::report::Report;
use crate::report::text::Sentence;
use crate::text::{listed, percent};

/// A caveat names the step time that has no like in the other run, once it passes this share.
const NOTABLE_UNMATCHED_SHARE: f64 = 0.1;

pub fn collect(matched: &MatchedStep, baseline: &Report, current: &Report) -> Vec<Sentence> {
    let mut caveats = Vec::from_iter(about_profiling(matched, baseline, current).map(Sentence::from));
    let any_pair = |is_so: fn(&GroupPair) -> bool| matched.pairs.iter().any(|pair| is_so(pair));
    let [model_before, model_after] = [baseline, current].map(|report| report.analysis.gpus.first()?.name.as_ref());
    let candidates = [
        (baseline.trace.partial || current.trace.partial, "One of the traces is partial."),
        (
            baseline.is_imported() || current.is_imported(),
            "One side is a report of nsys-llm-explainer, which has no steps and lists only its largest kernels.",
        ),
        (
            any_pair(|pair| pair.before.group.batch_size.is_none() || pair.after.group.batch_size.is_none()),
            "Batch sizes are unknown, so the verdict assumes that steps do the same work in both runs.",
        ),
        (
            any_pair(|pair| pair.before.group.phase != pair.after.group.phase),
            "The phase of one run's steps is unknown, and is taken to be that of the other's.",
        ),
        (
            any_pair(|pair| pair.before.group.periods.is_none() || pair.after.group.periods.is_none()),
            "One report is from an earlier release, so its parts and kernels leave out steps of more than twice the \
             median. The verdict counts all the steps that it lists.",
        ),
        (
            baseline.trace.redacted != current.trace.redacted,
            "Only one of the reports is redacted, so kernels and the findings that name them cannot be matched.",
        ),
        (
            baseline.analysis.gpus.len() != current.analysis.gpus.len(),
            "The runs use different numbers of GPUs. Times are per step, not per GPU-second.",
        ),
        (
            model_before.zip(model_after).is_some_and(|(before, after)| before != after),
            "The runs use different GPU models.",
        ),
        (
            profiling::one_hides_kernels(baseline, current),
            "One run recorded whole graphs without their kernels, so compute is not split by category, and those \
             kernels only seem to appear or vanish. Capture with `--cuda-graph-trace=node` to compare them.",
        ),
    ];
    caveats.extend(candidates.into_iter().filter(|(holds, _)| *holds).map(|(_, caveat)| caveat.into()));
    let unmatched = unmatched_share(&matched.pairs, baseline, current);
    if !matched.pairs.is_empty() && unmatched > NOTABLE_UNMATCHED_SHARE {
        let share = percent(100.0 * unmatched);
        caveats.push(format!("{share} of one run's step time has no like in the other, and is left out.").into());
    }
    caveats
}

fn about_profiling(matched: &MatchedStep, baseline: &Report, current: &Report) -> Option<String> {
    let differences = profiling::differences(baseline, current);
    if differences.is_empty() {
        return None;
    }
    let unpriced = profiling::unpriced_differences(baseline, current);
    let effect = match matched.unprofiled() {
        Some(_) if !unpriced.is_empty() => format!(
            "The cost of recording {} is not known, so part of any change may be the profiler's.",
            listed(&unpriced)
        ),
        Some(step) => format!(
            "Without the profilers the change is an estimated {:+.1}%, and the interval is widened to cover that.",
            step.change().pct_of(step.before)
        ),
        None => "Part of any change may be the profiler's.".into(),
    };
    Some(format!("The captures were profiled differently: {}. {effect}", listed(&differences)))
}
