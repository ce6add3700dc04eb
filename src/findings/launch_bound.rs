//! Many short gaps: the host issues kernels more slowly than the GPU runs them.

use super::host::Loss;
use super::{Draft, RuleInput, facts, graph_miss};
use crate::knowledge::advice::Fact;
use crate::report::idle::Cause;
use crate::structure::steps::Step;
use crate::text::{capitalised, count, counted, duration, percent};
use crate::trace::{Ns, Phase};

const FEWEST_GAPS: u64 = 10;

pub fn lost_in(step: &Step) -> Ns {
    step.host_idle[Cause::LateLaunch] + step.host_wait[Cause::LateLaunch]
}

pub fn find(case: &RuleInput) -> Option<Draft> {
    let loss = Loss::of(case, Cause::LateLaunch).filter(|loss| loss.gaps.count >= FEWEST_GAPS)?;
    let missed: Ns = graph_miss::steps(case).map(|(_, step)| lost_in(step)).sum();
    let in_phase = |phase: Phase| case.steps().map(|(_, step)| step).filter(move |step| step.batch.phase == phase);
    let lost_by_phase = Phase::ALL.map(|phase| (in_phase(phase).map(lost_in).sum::<Ns>(), phase));
    let main = lost_by_phase
        .into_iter()
        .max()
        .filter(|(lost, phase)| *phase != Phase::Unknown && lost.share_of(loss.total()) >= 0.7);
    let phase = main.map(|(_, phase)| phase);

    let mut evidence = vec![format!(
        "The GPU ran out of work {} while the next launch was still to come, for {} on average: {}.",
        counted(loss.gaps.count, "time"),
        duration(loss.gaps.mean()),
        case.weigh(loss.gaps.total_ns)
    )];
    evidence.extend(loss.waiting_evidence(case, phase));
    let graph_launches = match main {
        Some((lost, phase)) => {
            let steps = in_phase(phase).count() as u64;
            let launches = in_phase(phase).map(|step| u64::from(step.graph_launches)).sum::<u64>();
            let kernels = in_phase(phase).map(|step| u64::from(step.kernel_count)).sum::<u64>() / steps;
            let graphs = match launches / steps {
                0 if launches == 0 => ", launched one by one".into(),
                each => format!(
                    " and already uses CUDA graphs ({} each, with more launches between them)",
                    counted(each.max(1), "replay")
                ),
            };
            let share = percent(lost.pct_of(loss.total()).min(100.0));
            evidence.push(format!(
                "{share} of the loss is in {} steps. Such a step has {} kernels{graphs}.",
                phase.name(),
                count(kernels)
            ));
            launches
        }
        None => case.analysis.gpus.iter().map(|gpu| gpu.graph_launch_count).sum(),
    };
    evidence.push(format!("In those gaps the host was in {}.", loss.top_culprits()));
    evidence.extend((missed > Ns::ZERO).then(|| {
        format!(
            "{} of this falls in steps that miss their graph, and is counted under that finding.",
            capitalised(&case.each(missed))
        )
    }));
    // Where only prefill is without graphs, the engine has them on, and turning them on is no advice.
    let uses_graphs = graph_launches > 0
        || phase == Some(Phase::Prefill) && case.analysis.gpus.iter().any(|gpu| gpu.graph_launch_count > 0);
    let is_prefill = matches!(phase, Some(Phase::Prefill | Phase::Mixed));
    Some(Draft {
        title: match phase {
            Some(phase) => {
                format!("Launch-bound in {}: the host issues kernels more slowly than the GPU runs them", phase.name())
            }
            None => "Launch-bound: the host issues kernels more slowly than the GPU runs them".into(),
        },
        lost: loss.total() - missed,
        place: loss.worst_stretch(case),
        evidence,
        facts: facts([
            (Fact::NoGraphs, !uses_graphs),
            (Fact::Prefill, is_prefill),
            (Fact::NotPrefill, !is_prefill),
            (Fact::RanksWait, loss.waiting.share_of(loss.total()) >= 0.05),
        ]),
        ..Draft::default()
    })
}
