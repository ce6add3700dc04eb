//! The host issues kernels more slowly than the GPU runs them.

use crate::findings::host_loss::HostLoss;
use crate::findings::input::RuleInput;
use crate::findings::missed_graphs::{GraphedPhases, lost_to_late_launches};
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::replay::Change;
use crate::report::idle::Cause;
use crate::structure::pace::StepKind;
use crate::text::{capitalised, count, counted, duration, percent};
use crate::trace::{Ns, Phase};

pub const RULE: Rule = Rule {
    id: "launch-bound",
    nature: Nature::Loss,
    takes_from: &["host-gap"],
    find,
    facts: &[NO_GRAPHS, PREFILL, NOT_PREFILL, RANKS_WAIT],
};

const NO_GRAPHS: Fact = Fact("no_graphs");
const PREFILL: Fact = Fact("prefill");
const NOT_PREFILL: Fact = Fact("not_prefill");
const RANKS_WAIT: Fact = Fact("ranks_wait");
const FEWEST_GAPS: u64 = 10;
/// The finding is about one phase when that holds this share of the loss.
const ONE_PHASE_SHARE: f64 = 0.7;

/// The steps of one phase, summed over GPUs.
struct PhaseTotals {
    phase: Phase,
    lost: Ns,
    steps: u64,
    kernels: u64,
    graph_launches: u64,
}

fn find(input: &RuleInput) -> Option<Draft> {
    let loss = HostLoss::of(input, Cause::LateLaunch)?;
    if loss.gaps.count < FEWEST_GAPS {
        return None;
    }
    let main = main_phase(input, loss.total());
    let phase = main.as_ref().map(|main| main.phase);
    let mut evidence = vec![format!(
        "The GPU ran out of work {} while the next launch was still to come, for {} on average: {}.",
        counted(loss.gaps.count, "time"),
        duration(loss.gaps.mean()),
        input.with_share(loss.gaps.total_ns)
    )];
    evidence.extend(loss.waiting_evidence(input, phase));
    if let Some(main) = &main {
        evidence.push(main.describe(loss.total()));
    }
    evidence.push(format!("In those gaps the host was in {}.", loss.main_activities()));
    evidence.extend(HostLoss::python_evidence(input));
    let graphed = GraphedPhases::of(input);
    let kinds = StepKind::all().filter(|kind| !graphed.is_missed_by_kind(*kind)).collect();
    let in_missed_steps = graphed.loss(input);
    if in_missed_steps > Ns::ZERO {
        evidence.push(format!(
            "{} of this falls in steps that miss their graph, and is counted under that finding.",
            capitalised(&input.per_gpu(in_missed_steps))
        ));
    }
    let uses_graphs = match main {
        Some(main) if main.phase != Phase::Prefill => main.graph_launches > 0,
        // Where only prefill is without graphs, the engine has them on, and turning them on is no advice.
        _ => input.analysis.gpus.iter().any(|gpu| gpu.graph_launch_count > 0),
    };
    let is_prefill = matches!(phase, Some(Phase::Prefill | Phase::Mixed));
    // Where graphs are on already, the advice can only go part of the way to one graph a step.
    let premise = if uses_graphs {
        "At most, with each step launched as one CUDA graph"
    } else {
        "With each step replayed as one CUDA graph"
    };
    let in_phase = phase.map(|phase| format!(" in {}", phase.name())).unwrap_or_default();
    Some(Draft {
        title: format!("Launch-bound{in_phase}: the host issues kernels more slowly than the GPU runs them"),
        lost: loss.total() - in_missed_steps,
        fix: Some(Fix::new(premise, Change::Graphs(kinds))),
        place: loss.clearest_stretch(input),
        evidence,
        facts: holding([
            (NO_GRAPHS, !uses_graphs),
            (PREFILL, is_prefill),
            (NOT_PREFILL, !is_prefill),
            (RANKS_WAIT, loss.holds_up_other_ranks()),
        ]),
        ..Draft::default()
    })
}

fn main_phase(input: &RuleInput, whole_loss: Ns) -> Option<PhaseTotals> {
    let totals = Phase::ALL.map(|phase| PhaseTotals::of(input, phase));
    let main = totals.into_iter().max_by_key(|totals| totals.lost)?;
    if main.phase == Phase::Unknown || main.lost.share_of(whole_loss) < ONE_PHASE_SHARE {
        return None;
    }
    Some(main)
}

impl PhaseTotals {
    fn of(input: &RuleInput, phase: Phase) -> Self {
        let mut totals = Self { phase, lost: Ns::ZERO, steps: 0, kernels: 0, graph_launches: 0 };
        for step in input.steps().filter(|step| step.batch.phase == phase) {
            totals.lost += lost_to_late_launches(step);
            totals.steps += 1;
            totals.kernels += u64::from(step.kernel_count);
            totals.graph_launches += u64::from(step.graph_launches);
        }
        totals
    }

    fn describe(&self, whole_loss: Ns) -> String {
        let graphs = if self.graph_launches == 0 {
            ", launched one by one".into()
        } else {
            let replays = counted((self.graph_launches / self.steps).max(1), "replay");
            format!(" and already uses CUDA graphs ({replays} each, with more launches between them)")
        };
        format!(
            "{} of the loss is in {} steps. Such a step has {} kernels{graphs}.",
            percent(self.lost.pct_of(whole_loss).min(100.0)),
            self.phase.name(),
            count(self.kernels / self.steps)
        )
    }
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{finding, findings_of};
    use crate::testing::{ALL_REDUCE, Export, GEMM};

    // GPU 0  ##~~~~~~~=##~~~~~~~=
    // GPU 1  .......##=.......##=
    #[test]
    fn a_late_host_loses_its_gaps_and_the_waiting_of_the_others() {
        let export = Export::new();
        export.rank(0);
        for round in 0..20 {
            let start = 100 + round * 1000;
            export.launch(round * 4, start..start + 200, GEMM);
            export.launch(round * 4 + 2, start + 200..start + 1000, ALL_REDUCE);
        }
        export.rank(1);
        for start in (0..20).map(|round| 100 + round * 1000) {
            export.launch(start + 695, start + 700..start + 900, GEMM);
            export.launch(start + 697, start + 900..start + 1000, ALL_REDUCE);
        }
        let finding = finding(&findings_of(&export), "launch-bound");
        // In each round one GPU idles and one waits for 700 µs, of which a graph keeps 0.2 µs between its kernels.
        assert_eq!(finding.impact_ms, Some(20.0 * 699_800.0 / 1e6));
        assert!(finding.evidence.concat().contains("The late rank is GPU 1"));
    }
}
