//! Repeated runs of small kernels that could be one.

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::fusions::{self, Fusion};
use crate::knowledge::kernel_names::short_name;
use crate::replay::{Change, Share};
use crate::report::triage::FusionRow;
use crate::text::{count, counted, duration, listed, quoted};
use crate::trace::Ns;

pub const RULE: Rule = Rule { id: "fusion", nature: Nature::Loss, takes_from: &[], find, facts: &[] };

const NAMED_KERNELS: usize = 4;
/// Known fusions are looked for in this many of the costliest runs.
const SEARCHED_RUNS: usize = 3;

fn find(input: &RuleInput) -> Option<Draft> {
    let runs = &input.analysis.triage.get()?.fusions;
    let main = runs.first()?;
    let lost = runs.iter().map(|run| run.saving_ns).sum();
    let mut evidence = vec![
        format!(
            "Small kernels repeat in {}. If a run took only as long as its longest kernel, that would save {}.",
            counted(runs.len() as u64, "pattern"),
            input.with_share(lost)
        ),
        format!(
            "The costliest pattern runs {} times, for {} each time: {}.",
            count(main.count),
            duration(main.time_ns.per(main.count)),
            kernel_list(main)
        ),
    ];
    let known = known_fusions(runs);
    if !known.is_empty() {
        let names: Vec<_> = known.iter().map(|fusion| &fusion.name).collect();
        evidence.push(format!("Fused kernels are known for {}.", listed(&names)));
    }
    Some(Draft {
        title: "Runs of small kernels could be fused".into(),
        lost,
        fix: Some(Fix::new("With each run fused into one kernel", fused(input, runs, lost))),
        place: main.first.padded(main.first.duration()),
        evidence,
        advice: known.iter().filter_map(|fusion| fusion.advice(&input.adviser)).collect(),
        ..Draft::default()
    })
}

/// Spreads the saving evenly over the kernels of the runs.
fn fused(input: &RuleInput, runs: &[FusionRow], saving: Ns) -> Change {
    let is_in_a_run = |name: &str| runs.iter().flat_map(|run| &run.kernels).any(|kernel| *kernel == name);
    let rows = input.analysis.kernels.get().map_or(&[][..], |kernels| &kernels.rows);
    let time: Ns = rows.iter().filter(|row| is_in_a_run(&row.name)).map(|row| row.durations.tally.total_ns).sum();
    let saved = saving.share_of(time).min(1.0);
    // A fused kernel is seldom as quick as the longest of its parts.
    let share = Share { least: 1.0 - saved, likely: 1.0 - saved, most: 1.0 - saved / 2.0 };
    Change::Kernels(input.work_names(is_in_a_run), share)
}

fn kernel_list(run: &FusionRow) -> String {
    let mut names: Vec<_> = run.kernels.iter().take(NAMED_KERNELS).map(|name| quoted(&short_name(name))).collect();
    if run.kernels.len() > NAMED_KERNELS {
        names.push(format!("{} more", run.kernels.len() - NAMED_KERNELS));
    }
    listed(&names)
}

fn known_fusions(runs: &[FusionRow]) -> Vec<&'static Fusion> {
    let mut known: Vec<_> = runs.iter().take(SEARCHED_RUNS).flat_map(|run| fusions::within(&run.kernels)).collect();
    known.sort_by_key(|fusion| &fusion.name);
    known.dedup_by_key(|fusion| &fusion.name);
    known
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{finding, findings_of};
    use crate::testing::{Export, GEMM};

    const ADD: &str = "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int)";

    // GPU  ######iiii######iiii######
    #[test]
    fn all_of_a_run_but_its_longest_kernel_is_lost() {
        let export = Export::new();
        for round in 0..20 {
            let start = 1000 + round * 200;
            export.launch(round * 10, start..start + 120, GEMM);
            for small in 0..4 {
                let start = start + 120 + small * 20;
                export.launch(round * 10 + 2 + small * 2, start..start + 20, ADD);
            }
        }
        export.launch(200, 5000..5120, GEMM);
        assert_eq!(finding(&findings_of(&export), "fusion").impact_ms, Some(20.0 * 3.0 * 20.0 / 1000.0));
    }
}
