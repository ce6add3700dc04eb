//! The GPU is idle because the server has no request.
//!
//! A long pause between two steps looks the same whether the host was busy or had nothing to do. It counts here only
//! where the engine is known to have been empty: a step's label had no request, or every request after the pause is
//! new, or the log says so. A pause that the same requests outlast is the host's.

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::engines::Engine;
use crate::knowledge::engines::log::STAMP_RESOLUTION;
use crate::knowledge::labels;
use crate::replay::Change;
use crate::structure::steps::Step;
use crate::text::{counted, duration};
use crate::trace::{GpuId, Ns, Phase, Range, Span};

pub const RULE: Rule = Rule {
    id: "underloaded",
    nature: Nature::PartOfLoss,
    takes_from: &["host-gap", "launch-bound", "blocking-sync"],
    find,
    facts: &[],
};

/// Ending one request and taking in the next can keep a host busy for a shorter pause.
const SHORTEST_PAUSE: Ns = Ns::from_ms(10);

fn find(input: &RuleInput) -> Option<Draft> {
    let engine = input.adviser.engine?;
    let mut changes = Vec::new();
    let mut all = Vec::new();
    let mut most_on_one_gpu = 0;
    for (gpu, steps) in input.steps_by_gpu() {
        let pauses: Vec<_> = (1..steps.len()).filter_map(|next| empty_pause(input, engine, gpu, steps, next)).collect();
        most_on_one_gpu = most_on_one_gpu.max(pauses.len());
        all.extend(&pauses);
        changes.push(Change::SkipHostTime(gpu, pauses));
    }
    let longest: Span = all.iter().copied().max_by_key(|pause: &Span| pause.duration())?;
    let lost = all.iter().map(|pause| pause.duration()).sum();
    let mut evidence = vec![format!(
        "The engine ran out of requests {}, for up to {}: {}.",
        counted(most_on_one_gpu as u64, "time"),
        duration(longest.duration()),
        input.with_share(lost)
    )];
    if let Some(most) = input.steps().filter_map(|step| step.batch.batch_size).max() {
        evidence.push(format!("No step holds more than {}.", counted(most.into(), "request")));
    }
    Some(Draft {
        title: "The GPU is idle because the server has no requests".into(),
        lost,
        fix: Some(Fix { premise: "With the next request always there".into(), changes }),
        place: longest.padded(longest.duration().scaled(0.5)),
        evidence,
        ..Draft::default()
    })
}

/// The pause before `steps[next]`, if the engine had no request in it.
fn empty_pause(input: &RuleInput, engine: Engine, gpu: GpuId, steps: &[Step], next: usize) -> Option<Span> {
    let (before, after) = (&steps[next - 1], &steps[next]);
    if after.span.start - before.span.end < SHORTEST_PAUSE {
        return None;
    }
    let threads = &input.trace.process_of(input.trace.gpu(gpu)).threads;
    let batch_of = |range: &Range| labels::step(&input.trace.labels[range.name]).map(|label| label.batch);
    // Once the next step's label has begun there is a request, even if nothing is launched for long.
    let around = threads.iter().flat_map(|thread| thread.annotations.around(after.first_launch));
    let label_starts = around.filter(|range| batch_of(range).is_some()).map(|range| range.span.start);
    let pause = Span::new(before.span.end, label_starts.fold(after.first_launch.min(after.span.start), Ns::min));
    if pause.end - pause.start < SHORTEST_PAUSE {
        return None;
    }
    let since_last_step = Span::new(before.first_launch.min(pause.start), pause.end);
    let mut ranges = threads.iter().flat_map(|thread| {
        thread.annotations.starting_in(since_last_step).filter_map(|index| thread.annotations.get(index))
    });
    // An empty step also comes while requests wait for something else, but those are then not in prefill afterwards.
    let had_empty_step = after.batch.phase == Phase::Prefill
        && ranges.any(|range| batch_of(range).is_some_and(|batch| batch.batch_size == Some(0)));
    let is_empty = had_empty_step || are_all_new(engine, before, &steps[next..]);
    let readings =
        input.adviser.server.readings_in(Span::new(pause.start + STAMP_RESOLUTION, pause.end - STAMP_RESOLUTION));
    let is_empty = match readings {
        [] => is_empty,
        _ => readings.iter().all(|reading| reading.running == 0 && reading.waiting == 0),
    };
    if is_empty { Some(pause) } else { None }
}

/// Whether those who decoded in `before` have all left by the time of `later`.
fn are_all_new(engine: Engine, before: &Step, later: &[Step]) -> bool {
    let prefill = later.iter().take_while(|step| step.batch.phase == Phase::Prefill);
    if before.batch.phase != Phase::Decode || later[0].batch.phase != Phase::Prefill {
        return false;
    }
    let Some(joined) = prefill.clone().map(|step| step.batch.batch_size.map(u64::from)).sum::<Option<u64>>() else {
        return false;
    };
    match later.get(prefill.count()) {
        Some(step) if step.batch.phase == Phase::Decode => {
            step.batch.batch_size.is_some_and(|size| u64::from(size) <= joined)
        }
        // The others put running requests into every step, but SGLang leaves them out of a prefill step.
        _ => engine != Engine::Sglang,
    }
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{decode_label, finding};
    use crate::report::Report;
    use crate::testing::{Export, GEMM, report_of};

    /// Four rounds of five steps of 2 ms, with pauses of 90 ms between them. A step's label begins with its work.
    fn rounds(first_label: &str, other_label: &str) -> Report {
        let export = Export::new();
        for round in 0..4 {
            for step in 0..5 {
                let start = 1000 + round * 100_000 + step * 2000;
                export.range(start - 10..start - 2, if step == 0 { first_label } else { other_label });
                export.launch(start - 5, start..start + 2000, GEMM);
            }
        }
        report_of(export.input())
    }

    // steps  Pdddd..........Pdddd..........Pdddd
    #[test]
    fn the_pauses_between_requests_are_lost_and_are_not_the_hosts() {
        let report = rounds("execute_context_1(64)_generation_0(0)", &decode_label(1));
        assert_eq!(report.finding_ids()[0], "underloaded");
        let impact = finding(&report.findings, "underloaded").impact_ms.unwrap();
        assert!((impact - 3.0 * 90.0).abs() < 0.2, "{impact}");
        assert!(!report.finding_ids().contains(&"host-gap"));
    }

    // steps  ddddd..........ddddd..........ddddd
    #[test]
    fn a_pause_that_requests_outlast_is_the_hosts() {
        for report in
            [rounds(&decode_label(4), &decode_label(4)), rounds("step[EXTEND bs=1 toks=9]", "step[DECODE bs=4]")]
        {
            assert!(!report.finding_ids().contains(&"underloaded") && report.finding_ids().contains(&"host-gap"));
        }
    }
}
