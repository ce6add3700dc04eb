//! Steps outside CUDA graphs, while others of their phase use them.

use crate::findings::input::RuleInput;
use crate::findings::missed_graphs::{GraphedPhases, lost_to_late_launches};
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, Goal, holding};
use crate::replay::Change;
use crate::stats::median;
use crate::structure::pace::StepKind;
use crate::structure::steps::Step;
use crate::text::{count, duration};
use crate::trace::Phase;

pub const RULE: Rule = Rule {
    id: "graph-miss",
    nature: Nature::Loss,
    takes_from: &["host-gap"],
    find,
    facts: &[DECODE, PREFILL, WITHIN_GRAPH_SIZES],
};

const DECODE: Fact = Fact("decode");
const PREFILL: Fact = Fact("prefill");
/// A step that misses its graph is no larger than one that replays one, so a higher limit would not help.
const WITHIN_GRAPH_SIZES: Fact = Fact("within_graph_sizes");

fn find(input: &RuleInput) -> Option<Draft> {
    let graphed = GraphedPhases::of(input);
    let each_step = input.steps_by_gpu().flat_map(|(_, steps)| steps.iter().map(move |step| (step, steps)));
    let misses = each_step.filter(|(step, _)| graphed.is_missed_by(step));
    let (worst, steps_of_its_gpu) = misses.max_by_key(|(step, _)| lost_to_late_launches(step))?;
    let phase = worst.batch.phase;
    let alike = steps_of_its_gpu.iter().filter(|step| step.batch.phase == phase);
    let (missed, replayed): (Vec<_>, Vec<_>) = alike.partition(|step| step.graph_launches == 0);
    let lost = graphed.loss(input);
    let mut evidence = vec![
        format!(
            "{} of {} {} steps are launched kernel by kernel. They take {}, against {} for those that replay a graph.",
            count(missed.len() as u64),
            count((missed.len() + replayed.len()) as u64),
            phase.name(),
            median_period(&missed),
            median_period(&replayed)
        ),
        format!("In them the GPU waits for launches for {}.", input.with_share(lost)),
    ];
    let limit = size_limit(phase, &missed, &replayed);
    let facts = holding([
        (DECODE, phase == Phase::Decode),
        (PREFILL, phase != Phase::Decode),
        (WITHIN_GRAPH_SIZES, limit.is_none()),
    ]);
    let advice = match missed.iter().filter_map(|step| size(step)).max() {
        Some(largest) if limit.is_some() => input.adviser.advise_towards(RULE.id, &facts, Goal::Cover(largest)),
        _ => Vec::new(),
    };
    evidence.extend(limit);
    let kinds = StepKind::all().filter(|kind| graphed.is_missed_by_kind(*kind)).collect();
    Some(Draft {
        title: format!("Some {} steps run outside CUDA graphs", phase.name()),
        lost,
        fix: Some(Fix::new("With a graph for these steps too", Change::Graphs(kinds))),
        modelled: None,
        place: worst.period(),
        evidence,
        facts,
        advice,
    })
}

fn median_period(steps: &[&Step]) -> String {
    duration(median(steps.iter().map(|step| step.period_ns)).unwrap_or_default())
}

/// What a graph is captured for: requests in decode, and otherwise tokens.
fn size(step: &Step) -> Option<u32> {
    if step.batch.phase == Phase::Decode { step.batch.batch_size } else { step.batch.tokens }
}

/// Says where graphs end, if every step that misses one is larger than every step that replays one.
fn size_limit(phase: Phase, missed: &[&Step], replayed: &[&Step]) -> Option<String> {
    let smallest_missed = missed.iter().filter_map(|step| size(step)).min()?;
    let largest_replayed = replayed.iter().filter_map(|step| size(step)).max()?;
    if smallest_missed <= largest_replayed {
        return None;
    }
    let unit = if phase == Phase::Decode { "requests" } else { "tokens" };
    Some(format!("Graphs are used up to {largest_replayed} {unit}, and missed from {smallest_missed}."))
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{decode_label, finding, findings_of};
    use crate::testing::{Export, GEMM};

    // batch 32  ##########
    // batch 48            #.#.#.#.#.#.#.#.#.#.
    #[test]
    fn the_gaps_of_the_steps_without_a_graph_are_lost() {
        let export = Export::new();
        for start in (0..10).map(|pair| 1000 + pair * 1500) {
            export.range(start - 10..start - 5, &decode_label(32));
            export.call(start - 9..start - 8, "cudaGraphLaunch_v10000").kernel(start..start + 500, GEMM);
            export.range(start + 490..start + 1480, &decode_label(48));
            for start in (0..10).map(|kernel| start + 500 + kernel * 100) {
                export.launch(start - 5, start..start + 50, GEMM);
            }
        }
        let findings = findings_of(&export);
        let finding = finding(&findings, "graph-miss");
        // Each of the 100 kernels outside a graph but the last is followed by a gap of 50 µs. In a graph, up to
        // 1 µs of each remains.
        assert!((99.0 * 0.049..=99.0 * 0.050).contains(&finding.impact_ms.unwrap()), "{finding:?}");
        assert!(finding.evidence.concat().contains("up to 32 requests, and missed from 48"));
        assert!(finding.recommendation[0].contains("`--max-cudagraph-capture-size` to cover these steps. Try 48."));
        assert!(findings.iter().all(|finding| finding.id != "launch-bound"));
    }
}
