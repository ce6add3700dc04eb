//! The steps of a run: one by one, in groups, and with the rank that was late in each.

mod compute;
mod groups;
mod spread;

use std::collections::BTreeMap;

pub use self::groups::summarise_with_compute;
use crate::report::collectives::Lateness;
use crate::report::section::Section;
use crate::report::steps::{LateStep, StepRow, Steps};
use crate::structure::Structure;
use crate::structure::scope::Scope;
use crate::structure::steps::{Periods, Step};
use crate::structure::waits::Waits;
use crate::trace::{GpuId, Id, Ns, Phase};

/// All GPUs share this many rows.
const MOST_ROWS: usize = 8192;

const LISTED_LATE_STEPS: usize = 500;

/// The chart has this many points for each phase at most.
const CHART_POINTS: usize = 1200;

#[inline(never)]
pub fn analyse(scope: Scope, structure: &Structure) -> Section<Steps> {
    let trace = scope.trace;
    let steps_of = |gpu: GpuId| structure.steps[gpu.index()].as_slice();
    // The chart and the late steps go by one GPU, since the ranks of a collective are in the same step.
    let Some(reference) = trace.gpu_ids().find(|gpu| !steps_of(*gpu).is_empty()) else {
        return Section::lacking(
            "No whole step has a label in the window, and the kernels do not repeat like steps.",
            "Capture at least three whole steps. vLLM labels them when a profiler is configured, TensorRT-LLM always, \
             SGLang in PyTorch traces. In a script, put a range such as `decode_step_7` around each.",
        );
    };
    let rows_per_gpu = MOST_ROWS.div_ceil(trace.gpus.len());
    Section::Present(Steps {
        inferred: structure.steps_are_inferred,
        count: structure.steps.iter().map(|steps| steps.len() as u64).sum(),
        groups: groups::summarise(trace, &structure.steps),
        rows: trace.gpu_ids().flat_map(|gpu| step_rows(gpu, steps_of(gpu)).take(rows_per_gpu)).collect(),
        chart: thin_out(&Vec::from_iter(step_rows(reference, steps_of(reference)))),
        late: late_steps(steps_of(reference), &structure.waits),
    })
}

fn step_rows(gpu: GpuId, steps: &[Step]) -> impl Iterator<Item = StepRow> {
    steps.iter().zip(1..).map(move |(step, number)| StepRow {
        gpu,
        number,
        batch: step.batch,
        kernel_count: step.kernel_count,
        graph_launches: step.graph_launches,
        span: step.span,
        period_ns: step.period_ns,
        has_next: step.has_next,
        idle_ns: step.budget.idle_ns,
        wait_ns: step.exposed_wait,
    })
}

/// Keeps the slowest step of each phase in each stretch, so that no outlier vanishes from the chart.
fn thin_out(rows: &[StepRow]) -> Vec<StepRow> {
    let mut kept = Vec::new();
    for stretch in rows.chunks(rows.len().div_ceil(CHART_POINTS).max(1)) {
        for phase in Phase::ALL {
            let of_phase = stretch.iter().filter(|row| row.batch.phase == phase);
            if let Some(slowest) = of_phase.max_by_key(|row| row.period_ns) {
                kept.push(slowest.clone());
            }
        }
    }
    kept
}

fn late_steps(steps: &[Step], waits: &[Waits]) -> Vec<LateStep> {
    let mut lateness_by_step = vec![BTreeMap::<GpuId, Lateness>::new(); steps.len().min(LISTED_LATE_STEPS)];
    let mut periods = Periods::of(steps);
    let listed_until = steps[..lateness_by_step.len()].last().map_or(Ns::MIN, |last| last.period().end);
    let listed = waits
        .iter()
        .flat_map(|Waits { all, .. }| all.slice(0..all.partition_point(|wait| wait.span.start < listed_until)));
    listed.for_each(|wait| {
        if let Some(index) = periods.step_at(wait.span.end)
            && let Some(by_gpu) = lateness_by_step.get_mut(index)
        {
            by_gpu.entry(wait.late).or_default().merge(&wait.lateness());
        }
    });

    let mut late_steps = Vec::new();
    for ((by_gpu, step), number) in lateness_by_step.into_iter().zip(steps).zip(1..) {
        let wait_ns = by_gpu.values().map(|lateness| lateness.caused_wait_ns).sum();
        if let Some((gpu, lateness)) = by_gpu.into_iter().max_by_key(|(_, lateness)| lateness.caused_wait_ns) {
            late_steps.push(LateStep { number, phase: step.batch.phase, span: step.period(), gpu, lateness, wait_ns });
        }
    }
    late_steps
}
