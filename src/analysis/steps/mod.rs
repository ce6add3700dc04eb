//! Engine iterations: from their labels, else from repetition.

mod groups;

use std::collections::BTreeMap;

use crate::report::collectives::Lateness;
use crate::report::section::Section;
use crate::report::steps::{LateStep, StepRow, Steps};
use crate::structure::gaps::Gaps;
use crate::structure::scope::Scope;
use crate::structure::steps::Step;
use crate::structure::steps::accounts::Periods;
use crate::structure::steps::{accounts, inferred, labelled};
use crate::structure::waits::Wait;
use crate::trace::{Batch, Column, GpuId, Id, Phase};

const MOST_ROWS: usize = 8192;

const LISTED_LATE_STEPS: usize = 500;

const CHART_POINTS: usize = 1200;

pub fn analyse(scope: Scope, gaps: &[Gaps], waits: &[Column<Wait>]) -> (Section<Steps>, Vec<Vec<Step>>) {
    let trace = scope.trace;
    let mut reader = labelled::LabelReader::default();
    let mut per_gpu: Vec<_> = trace.gpus.iter().map(|gpu| reader.steps(trace, gpu)).collect();
    // One generic label around everything says less than the repetition inside it.
    let is_telling = |steps: &Vec<Step>| steps.len() > 1 || steps.iter().any(|step| step.batch != Batch::default());
    let inferred = !per_gpu.iter().any(is_telling);
    for ((id, gpu), steps) in scope.gpus().zip(&mut per_gpu) {
        if inferred {
            *steps = inferred::steps(scope, gpu);
        }
        steps
            .iter_mut()
            .filter(|step| step.span.holds(scope.window.start))
            .for_each(|step| step.trim(gpu, scope.window.start));
        steps.retain(|step| scope.window.encloses(step.span));
        let starts: Vec<_> = steps.iter().skip(1).map(|step| Some(step.span.start)).chain([None]).collect();
        for (step, next) in steps.iter_mut().zip(starts) {
            (step.period_ns, step.has_next) = (next.unwrap_or(step.span.end) - step.span.start, next.is_some());
        }
        accounts::fill(gpu, &gaps[id.index()], &waits[id.index()], steps);
    }
    let Some(reference) = per_gpu.iter().position(|steps| !steps.is_empty()) else {
        let remedy = "Capture at least three whole steps. vLLM labels them when a profiler is configured, TensorRT-LLM always, SGLang in PyTorch traces.";
        return (
            Section::lacking(
                "No whole step has a label in the window, and the kernels do not repeat like steps.",
                remedy,
            ),
            per_gpu,
        );
    };
    let groups = groups::summarise(trace, &mut per_gpu);
    let rows_of =
        |gpu: usize| per_gpu[gpu].iter().zip(1..).map(move |(step, number)| row(GpuId::from_index(gpu), number, step));
    let steps = Steps {
        inferred,
        count: per_gpu.iter().map(|steps| steps.len() as u64).sum(),
        groups,
        rows: (0..per_gpu.len()).flat_map(|gpu| rows_of(gpu).take(MOST_ROWS.div_ceil(per_gpu.len()))).collect(),
        chart: thinned(rows_of(reference).collect()),
        late: late_steps(&per_gpu[reference], waits),
    };
    (Section::Present(steps), per_gpu)
}

fn row(gpu: GpuId, number: u32, step: &Step) -> StepRow {
    let Step { batch, span, period_ns, has_next, kernel_count, graph_launches, .. } = *step;
    StepRow {
        gpu,
        number,
        batch,
        kernel_count,
        graph_launches,
        span,
        period_ns,
        has_next,
        idle_ns: step.budget.idle_ns,
        wait_ns: step.exposed_wait,
    }
}

fn thinned(rows: Vec<StepRow>) -> Vec<StepRow> {
    let slowest = |stretch: &[StepRow]| {
        Phase::ALL
            .map(|phase| stretch.iter().filter(|row| row.batch.phase == phase).max_by_key(|row| row.period_ns).cloned())
    };
    rows.chunks(rows.len().div_ceil(CHART_POINTS).max(1)).flat_map(slowest).flatten().collect()
}

/// Steps are numbered by one GPU's, since the ranks of a collective are in the same step.
fn late_steps(steps: &[Step], waits: &[Column<Wait>]) -> Vec<LateStep> {
    let mut caused = vec![BTreeMap::<GpuId, Lateness>::new(); steps.len().min(LISTED_LATE_STEPS)];
    let mut periods = Periods::default();
    for wait in waits.iter().flat_map(Column::iter) {
        if let Some(caused) = periods.find(steps, wait.span.end).and_then(|index| caused.get_mut(index)) {
            caused.entry(wait.late).or_default().add(wait);
        }
    }
    let late = |((caused, step), number): ((BTreeMap<GpuId, Lateness>, &Step), u32)| {
        let wait_ns = caused.values().map(|lateness| lateness.caused_wait_ns).sum();
        let (gpu, lateness) = caused.into_iter().max_by_key(|(_, lateness)| lateness.caused_wait_ns)?;
        Some(LateStep { number, phase: step.batch.phase, span: step.period(), gpu, lateness, wait_ns })
    };
    caused.into_iter().zip(steps).zip(1..).filter_map(late).collect()
}
