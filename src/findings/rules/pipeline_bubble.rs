//! Pipeline stages wait for each other, since too few batches are in flight.

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::replay::Change;
use crate::stats::median_count;
use crate::structure::pipeline::Pipeline;
use crate::text::{counted, duration, percent, significant};
use crate::trace::{Id, Ns, Phase, Span};

pub const RULE: Rule = Rule {
    id: "pipeline-bubble",
    nature: Nature::PartOfLoss,
    takes_from: &["host-gap", "blocking-sync", "underloaded"],
    find,
    facts: &[PREFILL, SEVERAL_REQUESTS],
};

/// Most of the time goes to prompts.
const PREFILL: Fact = Fact("prefill");
/// The usual batch could be split among the stages.
const SEVERAL_REQUESTS: Fact = Fact("several_requests");

/// A replay keeps every recorded wait for another GPU, also that of a first stage for the last one's tokens, which a
/// second batch would not have. Its prediction is used only if it wins this share of the bubbles.
const LEAST_REPLAYED_SHARE: f64 = 0.5;
/// The slowest stage is named when it works this many times as long as the mean.
const UNEVEN_FACTOR: f64 = 1.2;

fn find(input: &RuleInput) -> Option<Draft> {
    let pipelines = &input.structure.pipelines;
    let main = pipelines.iter().max_by_key(|pipeline| lost_in(pipeline))?;
    let lost: Ns = pipelines.iter().map(lost_in).sum();
    let stages = main.stage_count;
    let mean_working = main.gpus.iter().map(|stage| stage.working).sum::<Ns>().per(main.gpus.len() as u64);
    let mut evidence = vec![
        format!(
            "{stages} stages pass each batch on by sends and receives. While any of them works, only {} do on average.",
            significant(stages as f64 * mean_working.share_of(main.active))
        ),
        format!(
            "Even the busiest stage is idle, or spins in a receive, while another works: {}. That looks like a late \
             host on the first stage and like communication on the others, but it is neither.",
            input.with_share(lost)
        ),
    ];
    evidence.extend(uneven_evidence(input, main, mean_working));

    let steps = &input.structure.steps[main.gpus[0].gpu.index()];
    let batch = median_count(steps.iter().filter_map(|step| step.batch.batch_size).map(u64::from));
    let in_prefill = steps.iter().filter(|step| step.batch.phase == Phase::Prefill).map(|step| step.period_ns);
    let is_prefill = in_prefill.sum::<Ns>().share_of(steps.iter().map(|step| step.period_ns).sum()) > 0.5;
    Some(Draft {
        title: format!("Pipeline bubbles: the {stages} stages take turns instead of working at once"),
        lost,
        fix: fix(input, stages, lost),
        modelled: None,
        place: longest_bubble(main)?,
        evidence,
        facts: holding([(PREFILL, is_prefill), (SEVERAL_REQUESTS, batch.is_none_or(|size| size > 1))]),
        advice: vec![batches_to_keep_in_flight(stages as u64, batch)],
    })
}

fn lost_in(pipeline: &Pipeline) -> Ns {
    pipeline.least_bubbles.scaled(pipeline.gpus.len() as f64)
}

/// With another batch at hand, no stage's host has to wait in its bubbles.
fn fix(input: &RuleInput, stages: usize, lost: Ns) -> Option<Fix> {
    let gpus = input.structure.pipelines.iter().flat_map(|pipeline| &pipeline.gpus);
    let changes: Vec<_> = gpus.map(|stage| Change::SkipHostTime(stage.gpu, stage.stalls.clone())).collect();
    let gain = input.replay?.predict(&changes).gain.likely_ns;
    let premise = format!("With {stages} such batches in flight");
    (gain.share_of(input.analysis.per_gpu(lost)) >= LEAST_REPLAYED_SHARE).then_some(Fix { premise, changes })
}

fn uneven_evidence(input: &RuleInput, pipeline: &Pipeline, mean_working: Ns) -> Option<String> {
    let slowest = pipeline.gpus.iter().max_by_key(|stage| stage.working)?;
    (slowest.working > mean_working.scaled(UNEVEN_FACTOR)).then(|| {
        format!(
            "The stage of {} works for {}, which is {} more than the mean. It will set the pace of a full pipeline.",
            input.analysis.label(slowest.gpu),
            duration(slowest.working),
            percent((slowest.working - mean_working).pct_of(mean_working))
        )
    })
}

fn longest_bubble(pipeline: &Pipeline) -> Option<Span> {
    let bubble = pipeline.gpus.iter().flat_map(|stage| &stage.stalls).max_by_key(|span| span.duration())?;
    Some(bubble.padded(bubble.duration()))
}

fn batches_to_keep_in_flight(stages: u64, batch: Option<u64>) -> String {
    let lead = format!("Keep {stages} batches in flight, one for each stage");
    match batch {
        Some(size) if size > 0 => format!(
            "{lead}: at today's {} a batch, that is {} at once. It raises throughput, and makes no request faster.",
            counted(size, "request"),
            counted(size * stages, "request")
        ),
        _ => format!("{lead}. It raises throughput, and makes no request faster."),
    }
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{decode_label, finding};
    use crate::report::Report;
    use crate::testing::{ALL_REDUCE, Export, GEMM, report_of};

    const SEND_RECV: &str = "ncclDevKernel_SendRecv";
    const ROUNDS: i64 = 20;
    const WORK: i64 = 4000;
    const TRANSFER: i64 = 20;
    const TURN: i64 = WORK + TRANSFER;

    /// A batch enters every `period`. Each stage has `width` GPUs, and posts its receive as early as it can.
    fn pipeline(stages: i64, width: i64, period: i64, payload: Option<&str>) -> Report {
        let export = Export::new();
        for rank in 0..stages * width {
            export.rank(rank);
            let stage = rank / width;
            for round in 0..ROUNDS {
                let entry = 1000 + round * period;
                let start = entry + stage * TURN;
                let posted = (start + TURN - period).max(entry);
                export.range(posted - 20..posted - 1, &decode_label(8));
                if stage > 0 {
                    export.range_with(posted - 18..posted - 15, "ncclRecv", payload);
                    export.launch(posted - 17, posted..start, SEND_RECV);
                }
                for (layer, from) in (0..).zip([start, start + WORK / 2]) {
                    let end = from + WORK / 2;
                    export.launch(posted - 14 + 4 * layer, from..end - 10, GEMM);
                    export.launch(posted - 12 + 4 * layer, end - 10..end, if width > 1 { ALL_REDUCE } else { GEMM });
                }
                if stage < stages - 1 {
                    export.range_with(posted - 6..posted - 3, "ncclSend", payload);
                    export.launch(posted - 5, start + WORK..start + TURN, SEND_RECV);
                }
            }
        }
        report_of(export.input())
    }

    // GPU 0  ####=...............####=
    // GPU 1  ~~~~=####=..........~~~~=####=
    // GPU 2  ~~~~~~~~~=####=.....~~~~~~~~~=####=
    // GPU 3  ~~~~~~~~~~~~~~=####.~~~~~~~~~~~~~~=####
    #[test]
    fn stages_with_one_batch_in_flight_lose_all_turns_but_their_own() {
        let communicator = Some(r#"{"NCCL communicator ID": 1}"#);
        for (stages, width, payload) in [(4, 1, None), (4, 1, communicator), (8, 1, None), (2, 1, None), (4, 2, None)] {
            let period = stages * TURN + 100;
            let report = pipeline(stages, width, period, payload);
            assert_eq!(report.finding_ids()[0], "pipeline-bubble", "{stages} {width}");
            assert!(!report.finding_ids().iter().any(|id| ["host-gap", "late-rank"].contains(id)), "{stages} {width}");
            let operations = &report.analysis.collectives.get().unwrap().operations;
            let handovers = operations.iter().find(|row| row.operation == "sendrecv").unwrap();
            assert_eq!(handovers.totals.unmatched, 0);
            assert_eq!(handovers.transfer_ns.us(), (handovers.instances as i64 * TRANSFER) as f64);

            let bubble = finding(&report.findings, "pipeline-bubble");
            assert!(bubble.title.contains(&format!("the {stages} stages")));
            assert!(bubble.recommendation[0].contains(&format!("{} requests at once", 8 * stages)));
            // In a full pipeline, each batch follows the one before after one turn.
            let saved_ms = ((ROUNDS - 1) * (period - TURN)) as f64 / 1000.0;
            assert!((bubble.impact_ms.unwrap() / saved_ms - 1.0).abs() < 0.005, "{stages} {width} {bubble:?}");
        }
    }

    #[test]
    fn the_recorded_bubbles_are_the_work_of_the_other_stages() {
        let bubble = finding(&pipeline(4, 1, 4 * TURN + 100, None).findings, "pipeline-bubble");
        // Three other stages work for 4 ms in each of 20 rounds.
        assert!(bubble.evidence[1].contains("240 ms per GPU"), "{bubble:?}");
    }

    #[test]
    fn a_full_pipeline_has_no_bubbles() {
        assert!(!pipeline(4, 1, TURN + TRANSFER, None).finding_ids().contains(&"pipeline-bubble"));
    }

    // GPU 0  ##~~~~~~=##~~~~~~=
    // GPU 1  ########=########=
    #[test]
    fn a_slow_partner_in_an_exchange_is_a_late_rank() {
        let export = Export::new();
        for (rank, compute) in [(0, 200), (1, 900)] {
            export.rank(rank);
            for round in 0..ROUNDS {
                let start = 100 + round * 1000;
                export.launch(round * 4, start..start + compute, GEMM);
                export.launch(round * 4 + 2, start + compute..start + 1000, SEND_RECV);
            }
        }
        let report = report_of(export.input());
        assert_eq!(report.finding_ids()[0], "late-rank");
        assert!(!report.finding_ids().contains(&"pipeline-bubble"));
    }
}
