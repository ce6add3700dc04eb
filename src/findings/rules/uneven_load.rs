//! Data-parallel ranks run in lockstep, and wait for the one with the largest batch.

use std::collections::BTreeMap;

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::replay::Change;
use crate::structure::load::batch_at;
use crate::structure::matching::{CollectiveInstance, Matching};
use crate::structure::waits::Wait;
use crate::text::{count, listed, percent};
use crate::trace::{Batch, GpuId, Id, Ns, Phase, Span};

pub const RULE: Rule = Rule { id: "uneven-load", nature: Nature::Loss, takes_from: &[], find, facts: &[PREFILL] };

/// The larger batch is mostly one that holds a prompt.
const PREFILL: Fact = Fact("prefill");

/// The fix takes one edit for each collective. With more than this, the recorded waiting stands in for its gain.
const MOST_EDITS: usize = 100_000;
const LISTED_GPUS: usize = 8;
/// The title names a rank that causes this share of the waiting.
const ONE_RANK_SHARE: f64 = 0.75;

/// A collective in which ranks waited for a larger batch.
struct Holdup<'a> {
    instance: &'a CollectiveInstance,
    /// Summed over the ranks that waited.
    waiting: Ns,
}

impl Holdup<'_> {
    fn arrival(&self, matching: &Matching) -> Ns {
        matching.member(self.instance.late).span.start
    }

    /// With even batches, the late rank's work since the last collective takes as long as the mean of all ranks'.
    fn evened(&self, matching: &Matching) -> Option<Change> {
        let late = self.instance.late;
        let previous = &matching.members[late.gpu.index()][late.position().checked_sub(1)?];
        let work = Span::new(previous.span.end, self.arrival(matching).max(previous.span.end));
        let saved_share = self.waiting.per(self.instance.ranks.into()).share_of(work.duration());
        Some(Change::Stretch(late.gpu, work, (1.0 - saved_share).max(0.0)))
    }
}

fn find(input: &RuleInput) -> Option<Draft> {
    let matching = &input.structure.matching;
    let holdups = holdups(input);
    let lost: Ns = holdups.iter().map(|holdup| holdup.waiting).sum();
    let mut caused = BTreeMap::<GpuId, Ns>::new();
    let mut for_prompts = Ns::ZERO;
    for holdup in &holdups {
        let gpu = holdup.instance.late.gpu;
        *caused.entry(gpu).or_default() += holdup.waiting;
        let batch = batch_at(&input.structure.steps[gpu.index()], holdup.arrival(matching));
        if batch.is_some_and(|batch| matches!(batch.phase, Phase::Prefill | Phase::Mixed)) {
            for_prompts += holdup.waiting;
        }
    }
    let (busiest, its_part) = caused.into_iter().max_by_key(|(_, time)| *time)?;
    let label = input.analysis.label(busiest);
    let worst = holdups.iter().max_by_key(|holdup| holdup.waiting)?;
    let moment = worst.arrival(matching);
    let mut evidence = vec![
        format!("Ranks wait inside collectives for one that has a larger batch: {}.", input.with_share(lost)),
        format!("{label} causes {} of that.", percent(its_part.pct_of(lost))),
        format!("At the longest wait, the batches are {}.", batches_at(input, moment)),
    ];
    let is_for_prompts = for_prompts.share_of(lost) > 0.5;
    if is_for_prompts {
        evidence.push(format!("In {} of it, the late rank is working on a prompt.", percent(for_prompts.pct_of(lost))));
    }
    let title = if its_part.share_of(lost) >= ONE_RANK_SHARE {
        format!("Uneven load: the other ranks wait for {label}, which has the largest batch")
    } else {
        "Uneven load: the ranks wait for whichever has the largest batch".into()
    };
    Some(Draft {
        title,
        lost,
        fix: (holdups.len() <= MOST_EDITS).then(|| Fix {
            premise: "With the requests spread evenly".into(),
            changes: holdups.iter().filter_map(|holdup| holdup.evened(matching)).collect(),
        }),
        place: Span::new(moment, moment).padded(worst.waiting.per(worst.instance.ranks.into()).scaled(8.0)),
        evidence,
        facts: holding([(PREFILL, is_for_prompts)]),
        ..Draft::default()
    })
}

fn holdups<'a>(input: &RuleInput<'a>) -> Vec<Holdup<'a>> {
    let matching = &input.structure.matching;
    let number_of = |wait: &Wait| matching.member(wait.member).instance_index();
    let mut waiting = BTreeMap::<usize, Ns>::new();
    input.waits().filter(|wait| wait.by_load() > Ns::ZERO).for_each(|wait| {
        if let Some(number) = number_of(wait) {
            *waiting.entry(number).or_default() += wait.by_load();
        }
    });
    waiting.into_iter().map(|(number, waiting)| Holdup { instance: &matching.instances[number], waiting }).collect()
}

/// "64 on GPU 0 and 0 on GPU 1".
fn batches_at(input: &RuleInput, moment: Ns) -> String {
    let mut batches: Vec<_> =
        input.steps_by_gpu().filter_map(|(gpu, steps)| Some((gpu, batch_at(steps, moment)?))).collect();
    batches.sort_by_key(|(_, batch)| std::cmp::Reverse(batch.tokens.or(batch.batch_size)));
    // Of many ranks, those with the most and the least to do are shown.
    if batches.len() > LISTED_GPUS {
        batches.drain(LISTED_GPUS / 2..batches.len() - LISTED_GPUS / 2);
    }
    let describe = |(gpu, batch): (GpuId, Batch)| Some(format!("{} on {}", size(batch)?, input.analysis.label(gpu)));
    listed(&Vec::from_iter(batches.into_iter().filter_map(describe)))
}

fn size(batch: Batch) -> Option<String> {
    let requests = batch.batch_size?;
    Some(match batch.tokens {
        Some(tokens) if tokens > requests => format!("{} ({} tokens)", count(requests.into()), count(tokens.into())),
        _ => count(requests.into()),
    })
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{decode_label, finding};
    use crate::report::Report;
    use crate::testing::{Export, GEMM, report_of};

    /// Rank 0 computes for 900 µs in each of 20 steps, and rank 1 for 500 µs.
    fn lockstep(batches: [u32; 2]) -> Report {
        let export = Export::new();
        for ((rank, compute), batch) in (0..).zip([900, 500]).zip(batches) {
            export.rank(rank);
            for round in 0..20 {
                let (at, start) = (round * 10, 1000 + round * 1000);
                export.range(at..at + 9, &decode_label(batch));
                export.launch(at + 1, start..start + 10, "ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL");
                export.launch(at + 3, start + 10..start + 10 + compute, GEMM);
                export.launch(at + 5, start + 10 + compute..start + 920, "deep_ep::internode_ll::dispatch");
                export.launch(at + 7, start + 920..start + 1000, "fused_moe_kernel");
            }
        }
        report_of(export.input())
    }

    // GPU 0, 64 requests  #########=e#########=e
    // GPU 1, 8 requests   #####~~~~=e#####~~~~=e
    #[test]
    fn even_batches_would_take_the_mean_of_the_ranks_times() {
        let report = lockstep([64, 8]);
        assert_eq!(report.finding_ids()[0], "uneven-load");
        assert!(!report.finding_ids().contains(&"late-rank"));
        let uneven = finding(&report.findings, "uneven-load");
        assert_eq!(uneven.impact_ms, Some(20.0 * (900.0 - 700.0) / 1000.0));
        assert!(uneven.title.contains("GPU 0") && uneven.evidence[2].contains("64 on GPU 0 and 8 on GPU 1"));
        assert!(report.findings.iter().all(|finding| !finding.recommendation.concat().contains("eplb")));
    }

    #[test]
    fn a_rank_that_is_slow_without_a_larger_batch_is_a_late_rank() {
        for batches in [[64, 64], [64, 60], [8, 64]] {
            let report = lockstep(batches);
            assert!(!report.finding_ids().contains(&"uneven-load"));
            // The experts are not what the ranks wait for.
            assert!(!finding(&report.findings, "late-rank").recommendation.concat().contains("eplb"));
        }
    }
}
