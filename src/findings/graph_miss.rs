//! Steps outside CUDA graphs, while others of their phase use them.

use super::launch_bound::lost_in;
use super::{Draft, RuleInput};
use crate::stats::median;
use crate::structure::steps::Step;
use crate::text::{count, duration};
use crate::trace::{GpuId, Phase};

pub fn steps<'a>(case: &'a RuleInput) -> impl Iterator<Item = (GpuId, &'a Step)> + Clone {
    // Steps of unknown phase without a graph may simply be prefill.
    let has_graphs = Phase::ALL.map(|phase| {
        phase != Phase::Unknown && case.steps().any(|(_, step)| step.batch.phase == phase && step.graph_launches > 0)
    });
    case.steps().filter(move |(_, step)| step.graph_launches == 0 && has_graphs[step.batch.phase as usize])
}

pub fn find(case: &RuleInput) -> Option<Draft> {
    let (gpu, worst) = steps(case).max_by_key(|(_, step)| lost_in(step))?;
    let phase = worst.batch.phase;
    let alike = case.steps().filter(|(own, step)| *own == gpu && step.batch.phase == phase).map(|(_, step)| step);
    let (missed, replayed): (Vec<_>, Vec<_>) = alike.partition(|step| step.graph_launches == 0);
    let period = |steps: &[&Step]| duration(median(steps.iter().map(|step| step.period_ns)).unwrap_or_default());
    let lost = steps(case).map(|(_, step)| lost_in(step)).sum();
    let mut evidence = vec![
        format!(
            "{} of {} {} steps are launched kernel by kernel. They take {}, against {} for those that replay a graph.",
            count(missed.len() as u64),
            count((missed.len() + replayed.len()) as u64),
            phase.name(),
            period(&missed),
            period(&replayed)
        ),
        format!("In them the GPU waits for launches for {}.", case.weigh(lost)),
    ];
    let size = |step: &&Step| if phase == Phase::Decode { step.batch.batch_size } else { step.batch.tokens };
    let limits = missed.iter().filter_map(size).min().zip(replayed.iter().filter_map(size).max());
    let unit = if phase == Phase::Decode { "requests" } else { "tokens" };
    evidence.extend(
        limits
            .filter(|(missed, replayed)| missed > replayed)
            .map(|(missed, replayed)| format!("Graphs are used up to {replayed} {unit}, and missed from {missed}.")),
    );
    Some(Draft {
        title: format!("Some {} steps run outside CUDA graphs", phase.name()),
        lost,
        place: worst.period(),
        evidence,
        ..Draft::default()
    })
}
