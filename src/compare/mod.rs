//! Two reports in, one difference out. Like steps are compared with like; totals never are.

mod caveats;
mod error_of_mean;
mod findings;
#[cfg(not(target_arch = "wasm32"))]
pub mod gate;
mod kernels;
mod matched;
mod pairing;
mod parts;
mod profiling;
mod significance;
mod slow_steps;
#[cfg(test)]
mod tests;
mod wording;

use self::matched::MatchedStep;
use self::pairing::{GroupPair, pair_up};
use self::significance::SAME_WITHIN_PCT;
pub use self::wording::interval_words;
use crate::report::Report;
use crate::report::comparison::{Comparison, PhaseChange, Verdict};

/// A phase whose interval is wide, or that has none, still forbids "same" once it moves by this much.
const SUSPICIOUS_PCT: f64 = 10.0;

/// The verdict is against the first baseline; the others stand beside it.
pub fn compare(baselines: &[Report], current: &Report) -> Option<Comparison> {
    let baseline = baselines.first()?;
    let pairs = pair_up(baseline, current);
    let matched = matched_step(&pairs, baseline, current);
    let mut runs = Vec::new();
    for other in baselines {
        let pairs = pair_up(other, current);
        runs.push(parts::run_summary(other, Some(verdict(&matched_step(&pairs, other, current)))));
    }
    runs.push(parts::run_summary(current, None));
    let mut comparison = Comparison {
        baseline: baseline.trace.path.clone(),
        verdict: verdict(&matched),
        summary: "".into(),
        caveats: caveats::collect(&matched, baseline, current),
        groups: matched.groups(),
        parts: parts::changes(&matched),
        kernels: kernels::changes(&matched, baseline, current),
        findings: findings::changes(baseline, current),
        runs,
        overall: (!pairs.is_empty()).then(|| matched.change()),
        phases: matched.phases(),
        predictions: findings::predictions(&matched, baseline, current),
    };
    comparison.summary = wording::summary(&matched, &comparison, baseline, current).into();
    Some(comparison)
}

fn matched_step<'a>(pairs: &'a [GroupPair<'a>], baseline: &Report, current: &Report) -> MatchedStep<'a> {
    MatchedStep::new(pairs.iter().collect(), !profiling::differences(baseline, current).is_empty())
}

/// That of the matched step, but two runs are not the same if a phase differs, however little it weighs.
fn verdict(matched: &MatchedStep) -> Verdict {
    let differs = |PhaseChange { change, .. }: &PhaseChange| match change.verdict {
        Verdict::Faster | Verdict::Slower => change.change_pct.abs() > SAME_WITHIN_PCT,
        Verdict::Inconclusive => change.change_pct.abs() > SUSPICIOUS_PCT,
        Verdict::Same => false,
    };
    match matched.change().verdict {
        Verdict::Same if matched.phases().iter().any(differs) => Verdict::Inconclusive,
        verdict => verdict,
    }
}
