//! Prefill that holds up requests which are already decoding.

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::stats::median;
use crate::structure::steps::Step;
use crate::text::{counted, duration};
use crate::trace::{Ns, Phase, Span};

pub const RULE: Rule =
    Rule { id: "prefill-stall", nature: Nature::Loss, takes_from: &[], find, facts: &[NO_MIXED_STEPS] };

const NO_MIXED_STEPS: Fact = Fact("no_mixed_steps");
/// Continuous batching always pauses decode for prefill. A pause within either of these is that, working as meant.
const USUAL_DECODE_STEPS: f64 = 5.0;
const UNNOTICED: Ns = Ns::from_ms(50);

/// A stretch without a decode token, while requests are waiting for one.
struct Pause {
    span: Span,
    compute: Ns,
}

fn find(input: &RuleInput) -> Option<Draft> {
    let decode = median(input.steps().filter(|step| step.batch.phase == Phase::Decode).map(|step| step.period_ns))?;
    let allowed = decode.scaled(USUAL_DECODE_STEPS).max(UNNOTICED);
    let mut long_pauses = Vec::new();
    let mut most_on_one_gpu = 0;
    for (_, steps) in input.steps_by_gpu() {
        let mut found = pauses(steps, input.adviser.engine.is_some());
        found.retain(|pause| pause.span.duration() > allowed);
        most_on_one_gpu = most_on_one_gpu.max(found.len());
        long_pauses.extend(found);
    }
    let longest = long_pauses.iter().map(|pause| pause.span).max_by_key(|span| span.duration())?;
    // Idle time and waiting inside a pause belong to other findings.
    let beyond_allowance = |pause: &Pause| pause.compute.scaled(1.0 - allowed.share_of(pause.span.duration()));
    let lost = long_pauses.iter().map(beyond_allowance).sum();
    let evidence = vec![
        format!(
            "{} decoding requests got no token for up to {}, because prefill ran. A decode step takes {}.",
            counted(most_on_one_gpu as u64, "time"),
            duration(longest.duration()),
            duration(decode)
        ),
        format!(
            "Beyond the first {} of each pause, prefill computes for {}.",
            duration(allowed),
            input.with_share(lost)
        ),
    ];
    Some(Draft {
        title: "Long prefill steps stall decoding".into(),
        lost,
        // Shorter chunks give tokens sooner, but the prefill work remains.
        fix: None,
        place: longest.padded(decode + decode),
        evidence,
        facts: holding([(NO_MIXED_STEPS, input.steps().all(|step| step.batch.phase != Phase::Mixed))]),
        ..Draft::default()
    })
}

/// Without batch sizes, only a serving engine can be taken to have waiting requests: a script runs one batch after
/// another.
fn pauses(steps: &[Step], is_server: bool) -> Vec<Pause> {
    let mut pauses = Vec::new();
    let mut end = 0;
    for run in steps.chunk_by(|step, next| step.batch.phase == Phase::Prefill && next.batch.phase == Phase::Prefill) {
        let before = steps[..end].last();
        end += run.len();
        let is_pause = match run[0].batch.phase {
            Phase::Mixed => is_server || run[0].batch.batch_size.is_some(),
            Phase::Prefill => match (before, steps.get(end)) {
                (Some(before), Some(after)) if decodes(before) && decodes(after) => {
                    others_waited(run, after).unwrap_or(is_server)
                }
                _ => false,
            },
            Phase::Decode | Phase::Unknown => false,
        };
        if is_pause {
            let compute = run.iter().map(|step| step.budget.compute_ns).sum();
            pauses.push(Pause { span: run[0].span.hull(run[run.len() - 1].span), compute });
        }
    }
    pauses
}

fn decodes(step: &Step) -> bool {
    matches!(step.batch.phase, Phase::Decode | Phase::Mixed)
}

/// If all who decode afterwards were in this prefill, one batch has ended and the next begun, and nobody waited.
fn others_waited(prefill: &[Step], after: &Step) -> Option<bool> {
    let joined: Option<u64> = prefill.iter().map(|step| step.batch.batch_size.map(u64::from)).sum();
    Some(u64::from(after.batch.batch_size?) > joined?)
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{decode_label, finding, findings_of};
    use crate::testing::{Export, GEMM};

    // steps  d d d d d PPPPPPPPPPPP d d d d d
    #[test]
    fn prefill_beyond_the_allowance_is_lost() {
        let export = Export::new();
        let mut start = 1000;
        for step in 0..11 {
            let is_prefill = step == 5;
            let label = if is_prefill { "execute_context_1(8000)_generation_0(0)".into() } else { decode_label(8) };
            let end = start + if is_prefill { 200_000 } else { 2000 };
            export.range(step * 10..step * 10 + 5, &label).launch(step * 10 + 1, start..end, GEMM);
            start = end;
        }
        // Five decode steps take 10 ms, so the allowance is the 50 ms that nobody notices.
        assert_eq!(finding(&findings_of(&export), "prefill-stall").impact_ms, Some(200.0 - 50.0));
    }
}
