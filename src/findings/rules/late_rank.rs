//! Ranks wait for one whose GPU work is slower.

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::knowledge::kernel_names::short_name;
use crate::replay::Change;
use crate::report::collectives::RankRow;
use crate::report::kernels::KernelRow;
use crate::structure::waits::Wait;
use crate::text::{count, duration, percent, quoted};
use crate::trace::{Category, GpuId, Id, Ns};

pub const RULE: Rule = Rule { id: "late-rank", nature: Nature::Loss, takes_from: &[], find, facts: &[MOE] };

/// The late rank was running experts, so their balance may be the reason.
const MOE: Fact = Fact("moe");

/// About this many waits, evenly spaced, are searched for experts.
const SAMPLED_WAITS: usize = 2000;

fn find(input: &RuleInput) -> Option<Draft> {
    let analysis = input.analysis;
    let collectives = analysis.collectives.get()?;
    let kernels = &analysis.kernels.get()?.rows;
    let lost: Ns = collectives.ranks.iter().map(by_slower_work).sum();
    if lost == Ns::ZERO {
        return None;
    }
    let worst = collectives.ranks.iter().max_by_key(|rank| by_slower_work(rank))?;
    let label = analysis.label(worst.gpu);
    let share = by_slower_work(worst).share_of(lost);
    let mut evidence = vec![
        format!(
            "Ranks wait inside collectives for one that had work queued but finished it later: {}.",
            input.with_share(lost)
        ),
        format!(
            "{label} causes {} of that, and was the last to arrive in {} of {} collectives.",
            percent(100.0 * share),
            count(worst.lateness.times_late),
            count(collectives.instances)
        ),
    ];
    // One rank is to blame when it causes clearly more than its turn: 75% of two ranks' waiting, or 62% of four's.
    let title = if share >= 0.5 + 0.5 / collectives.ranks.len() as f64 {
        evidence.extend(largest_difference(kernels, worst.gpu));
        format!("Other ranks wait for {label}, whose GPU work is slower")
    } else {
        "Ranks wait for each other: their GPU work is uneven".into()
    };
    evidence.extend(collectives.assumption());
    let longest = input.waits().filter(|wait| wait.late == worst.gpu).max_by_key(|wait| wait.by_gpu())?;
    Some(Draft {
        title,
        lost,
        fix: Some(Fix::new("At most, with every rank as fast as the fastest", Change::EvenRanks)),
        place: longest.span.padded(longest.span.duration().scaled(4.0)),
        evidence,
        facts: holding([(MOE, follows_experts(input))]),
        ..Draft::default()
    })
}

fn by_slower_work(rank: &RankRow) -> Ns {
    rank.lateness.by_gpu_ns - rank.lateness.by_load_ns
}

/// Whether, in much of the waiting, the late rank had run experts since the collective before.
fn follows_experts(input: &RuleInput) -> bool {
    /// Experts stand before every second collective, so by chance they would have about half of the waiting.
    const LEAST_SHARE: f64 = 0.4;
    let matching = &input.structure.matching;
    let ran_experts = |wait: &Wait| {
        let late = matching.instance_of(matching.member(wait.member))?.late;
        let previous = &matching.members[late.gpu.index()][late.position().checked_sub(1)?];
        let since = previous.work(late.gpu).index as usize..matching.member(late).work(late.gpu).index as usize;
        Some(input.trace.gpu(late.gpu).work.slice(since).any(|work| work.category == Category::Moe))
    };
    let waits = || input.waits().filter(|wait| wait.by_gpu() > Ns::ZERO);
    // The stride is odd, since the collectives after attention and after the experts alternate.
    let stride = (waits().count() / SAMPLED_WAITS) | 1;
    let mut sampled = Ns::ZERO;
    let mut after_experts = Ns::ZERO;
    waits().enumerate().filter(|(index, _)| index % stride == 0).for_each(|(_, wait)| {
        sampled += wait.by_gpu();
        if ran_experts(wait) == Some(true) {
            after_experts += wait.by_gpu();
        }
    });
    after_experts.share_of(sampled) >= LEAST_SHARE
}

fn largest_difference(kernels: &[KernelRow], gpu: GpuId) -> Option<String> {
    let kernel = kernels.iter().filter(|row| row.category.is_compute()).max_by_key(|row| excess(row, gpu))?;
    let excess = excess(kernel, gpu);
    if excess <= Ns::ZERO {
        return None;
    }
    let name = quoted(&short_name(&kernel.name));
    Some(format!("The largest difference is in {name}: {} more than on the others.", duration(excess)))
}

/// How much longer the kernel runs on this GPU than on the mean of the others that run it.
fn excess(kernel: &KernelRow, gpu: GpuId) -> Ns {
    let here: Ns = kernel.gpus.iter().filter(|row| row.gpu == gpu).map(|row| row.durations.running_ns()).sum();
    let others = kernel.gpus.iter().filter(|row| row.gpu != gpu).count();
    here - (kernel.durations.running_ns() - here).per(others as u64)
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{finding, findings_of};
    use crate::testing::{ALL_REDUCE, Export, GEMM};

    // GPU 0  #####~~~~=#####~~~~=
    // GPU 1  #########=#########=
    #[test]
    fn the_waiting_for_a_slow_gpu_is_lost() {
        let export = Export::new();
        for (rank, compute) in [(0, 500), (1, 900)] {
            export.rank(rank);
            for round in 0..20 {
                let start = 100 + round * 1000;
                export.launch(round * 4, start..start + compute, GEMM);
                export.launch(round * 4 + 2, start + compute..start + 1000, ALL_REDUCE);
            }
        }
        let finding = finding(&findings_of(&export), "late-rank");
        // With GPU 1 as fast as GPU 0, each round is 400 µs shorter.
        assert_eq!(finding.impact_ms, Some(20.0 * 400.0 / 1000.0));
        assert!(finding.title.contains("GPU 1") && finding.evidence[2].contains("8.00 ms more"));
    }
}
