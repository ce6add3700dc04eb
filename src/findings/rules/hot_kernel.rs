//! One kernel, summed over GPUs, is a large share of compute.

use crate::findings::input::RuleInput;
use crate::findings::limit::StepLimit;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::knowledge::kernel_names::short_name;
use crate::knowledge::labels::short_frame;
use crate::replay::{Change, Share};
use crate::report::analysis::Analysis;
use crate::report::finding::HOT_KERNEL;
use crate::report::kernels::KernelRow;
use crate::text::{counted, duration, percent, quoted};
use crate::trace::{Category, Ns};

pub const RULE: Rule = Rule {
    id: HOT_KERNEL,
    nature: Nature::HonestWork,
    takes_from: &[],
    find,
    facts: &[GEMM, ATTENTION, MOE, WIDE_TYPES],
};

const GEMM: Fact = Fact("gemm");
const ATTENTION: Fact = Fact("attention");
const MOE: Fact = Fact("moe");
/// The kernel's name shows no type of eight bits.
const WIDE_TYPES: Fact = Fact("wide_types");
const NARROW_TYPES: [&str; 3] = ["e4m3", "e5m2", "fp8_"];
const LARGE_SHARE: f64 = 0.25;
/// The kernel does real work, and no trace says how much faster it could be. This is a yardstick, and is worded as one.
const TUNED: Share = Share { least: 0.7, likely: 0.85, most: 0.95 };

fn find(input: &RuleInput) -> Option<Draft> {
    let analysis = input.analysis;
    let compute: Ns = analysis.gpus.iter().map(|gpu| gpu.budget.compute_ns).sum();
    let kernel = analysis.kernels.get()?.rows.iter().max_by_key(|row| row.own_ns)?;
    if kernel.own_ns.share_of(compute) < LARGE_SHARE {
        return None;
    }
    // Where the layers show what bounds the step, that says more about its GEMMs and its attention than their size
    // does.
    if matches!(kernel.category, Category::Gemm | Category::Attention | Category::Moe) && StepLimit::of(input).is_some()
    {
        return None;
    }
    let runs = kernel.durations.tally;
    let mut evidence = vec![format!(
        "{} of {} on average: {}.",
        counted(runs.count, "run"),
        duration(runs.mean()),
        input.with_share(kernel.own_ns)
    )];
    evidence.extend(origin_evidence(analysis, kernel));
    evidence.extend(counter_evidence(analysis, kernel));
    let share = percent(kernel.own_ns.pct_of(compute));
    let premise = format!("If it took {:.0}% less time", 100.0 * (1.0 - TUNED.likely));
    Some(Draft {
        title: format!("{} is {share} of compute", quoted(&short_name(&kernel.name))),
        lost: kernel.own_ns.scaled(1.0 - TUNED.likely),
        fix: Some(Fix::new(premise, Change::Kernels(input.work_names(|name| kernel.name == name), TUNED))),
        place: kernel.longest.padded(kernel.longest.duration()),
        evidence,
        facts: holding([
            (GEMM, kernel.category == Category::Gemm),
            (ATTENTION, kernel.category == Category::Attention),
            (MOE, kernel.category == Category::Moe),
            (WIDE_TYPES, !NARROW_TYPES.iter().any(|name| kernel.name.to_lowercase().contains(name))),
        ]),
        ..Draft::default()
    })
}

fn origin_evidence(analysis: &Analysis, kernel: &KernelRow) -> Option<String> {
    let origin = analysis.triage.get()?.origins.iter().find(|origin| origin.kernel == kernel.name)?;
    let places = [origin.operator.as_deref(), origin.source.as_deref()];
    let places: Vec<_> = places.into_iter().flatten().map(|place| quoted(short_frame(place))).collect();
    // The code that replays a graph is not the code that its kernels came from.
    if origin.in_graph || places.is_empty() {
        return None;
    }
    Some(format!("It is launched from {}.", places.join(" at ")))
}

fn counter_evidence(analysis: &Analysis, kernel: &KernelRow) -> Option<String> {
    let counters = analysis.counters.get()?.iter().find(|row| row.name == kernel.name)?;
    Some(format!(
        "While it runs, DRAM is at {} of its peak and the tensor cores at {} ({}).",
        percent(counters.dram_pct?),
        percent(counters.tensor_pct?),
        counted(counters.samples, "sample")
    ))
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{finding, findings_of};
    use crate::report::finding::Severity;
    use crate::testing::{Export, GEMM};

    // GPU  ########oo########oo
    #[test]
    fn the_largest_kernel_counts_by_the_part_that_tuning_could_win() {
        let export = Export::new();
        for round in 0..20 {
            let start = 100 + round * 1000;
            export.launch(round * 4, start..start + 800, GEMM);
            export.launch(round * 4 + 2, start + 800..start + 1000, "other");
        }
        let finding = finding(&findings_of(&export), "hot-kernel");
        // It takes 16 ms of 20. Tuning is taken to save 15% of that, and at least 5%, which is 4% of the window.
        assert_eq!((finding.impact_ms, finding.severity), (Some(2.4), Severity::Low));
        assert!(finding.title.contains("80.0% of compute"));
    }
}
