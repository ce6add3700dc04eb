//! Prefill that holds up requests which are already decoding.

use super::{Draft, RuleInput, facts};
use crate::knowledge::advice::Fact;
use crate::stats::median;
use crate::structure::steps::Step;
use crate::text::{counted, duration};
use crate::trace::{Ns, Phase, Span};

/// Continuous batching always pauses decode for prefill. A pause within both of these is that, working as meant.
const USUAL_STEPS: f64 = 5.0;

const UNNOTICED: Ns = Ns::from_ms(50);

pub fn find(case: &RuleInput) -> Option<Draft> {
    let decode =
        median(case.steps().filter(|(_, step)| step.batch.phase == Phase::Decode).map(|(_, step)| step.period_ns))?;
    let allowed = decode.scaled(USUAL_STEPS).max(UNNOTICED);
    let per_gpu: Vec<Vec<_>> = case
        .structure
        .steps
        .iter()
        .map(|steps| {
            pauses(steps, case.adviser.engine.is_some()).filter(|pause| pause.0.duration() > allowed).collect()
        })
        .collect();
    // Idle time and waiting inside a pause belong to other findings.
    let lost =
        per_gpu.iter().flatten().map(|(span, compute)| compute.scaled(1.0 - allowed.share_of(span.duration()))).sum();
    let longest = per_gpu.iter().flatten().map(|(span, _)| *span).max_by_key(|span| span.duration())?;
    let evidence = vec![
        format!(
            "{} decoding requests got no token for up to {}, because prefill ran. A decode step takes {}.",
            counted(per_gpu.iter().map(Vec::len).max()? as u64, "time"),
            duration(longest.duration()),
            duration(decode)
        ),
        format!("Beyond the first {} of each pause, prefill computes for {}.", duration(allowed), case.weigh(lost)),
    ];
    let facts = facts([(Fact::NoMixedSteps, case.steps().all(|(_, step)| step.batch.phase != Phase::Mixed))]);
    Some(Draft {
        title: "Long prefill steps stall decoding".into(),
        lost,
        place: longest.padded(decode + decode),
        evidence,
        facts,
        ..Draft::default()
    })
}

/// Stretches without a decode token while requests are waiting for one, each with its compute time.
/// Without batch sizes, only a serving engine can be taken to have such requests: a script runs one batch after another.
fn pauses(steps: &[Step], is_server: bool) -> impl Iterator<Item = (Span, Ns)> {
    let runs: Vec<_> =
        steps.chunk_by(|a, b| a.batch.phase == Phase::Prefill && b.batch.phase == Phase::Prefill).collect();
    (0..runs.len()).filter_map(move |index| {
        let (run, before) = (runs[index], index.checked_sub(1).and_then(|before| runs[before].last()));
        let decodes =
            |step: Option<&Step>| step.is_some_and(|step| matches!(step.batch.phase, Phase::Decode | Phase::Mixed));
        let after = runs.get(index + 1).and_then(|run| run.first());
        // If all who decode afterwards were in this prefill, one batch has ended and the next begun: nobody waited.
        let decoding = after.and_then(|after| after.batch.batch_size);
        let joined: Option<u64> = run.iter().map(|step| step.batch.batch_size.map(u64::from)).sum();
        let others_wait = decoding.zip(joined).map_or(is_server, |(decoding, joined)| u64::from(decoding) > joined);
        let stalls = match run[0].batch.phase {
            Phase::Mixed => is_server || joined.is_some(),
            Phase::Prefill => decodes(before) && decodes(after) && others_wait,
            Phase::Decode | Phase::Unknown => false,
        };
        stalls.then(|| (run[0].span.hull(run[run.len() - 1].span), run.iter().map(|step| step.budget.compute_ns).sum()))
    })
}
