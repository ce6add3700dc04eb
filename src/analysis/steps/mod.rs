//! Engine iterations: from their labels, else from repetition.

mod accounts;
mod groups;
mod inferred;
mod labelled;
mod period;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::accounts::Periods;
pub use self::groups::StepGroup;
use super::budget::Budget;
use super::collectives::{Lateness, Wait};
use super::idle::{Gaps, HostTime};
use super::section::Section;
use super::window::Scope;
use crate::knowledge::labels::{Batch, Phase};
use crate::trace::*;

/// A step is whole if no more of its GPU time than this lies before the window.
const TRIMMED_SHARE: f64 = 0.005;
const MOST_ROWS: usize = 8192;
const LISTED_LATE_STEPS: usize = 500;
const CHART_POINTS: usize = 1200;

/// One step on one GPU.
#[derive(Clone, Debug)]
pub struct Step {
    pub batch: Batch,
    /// Of the GPU work launched in it.
    pub span: Span,
    /// To the next step's start; for the last step, its own duration.
    pub period_ns: Ns,
    pub has_next: bool,
    pub kernel_count: u32,
    pub graph_launches: u32,
    pub first_launch: Ns,
    pub budget: Budget,
    pub host_idle: HostTime,
    /// The part of that before the step's last work, rather than between steps.
    pub host_idle_inside: HostTime,
    pub exposed_wait: Ns,
    /// The part of that which another rank's host caused.
    pub host_wait: HostTime,
}

impl Step {
    fn new(batch: Batch) -> Self {
        let (host_idle, host_idle_inside, host_wait, budget) = Default::default();
        let span = Span::new(Ns::MAX, Ns::MIN);
        Self {
            batch,
            span,
            period_ns: Ns::ZERO,
            has_next: false,
            kernel_count: 0,
            graph_launches: 0,
            first_launch: Ns::MAX,
            budget,
            host_idle,
            host_idle_inside,
            exposed_wait: Ns::ZERO,
            host_wait,
        }
    }

    #[inline]
    fn include(&mut self, work: &Work, call: Option<&Call>) {
        self.span = self.span.hull(work.span);
        self.kernel_count += u32::from(work.category.is_kernel());
        self.graph_launches += u32::from(work.origin == Origin::FirstOfGraph);
        self.first_launch = self.first_launch.min(call.map_or(Ns::MAX, |call| call.span.start));
    }

    /// A profiler's own start-up can fall after a step's first few kernels. The step then counts from `start`.
    fn trim(&mut self, gpu: &Gpu, start: Ns) {
        let time = |span| gpu.work.slice(gpu.starting_in(span)).map(|work| work.span.duration()).sum::<Ns>();
        if time(Span::new(self.span.start, start)).share_of(time(self.span)) <= TRIMMED_SHARE {
            self.span.start = start;
        }
    }

    fn has_kernels(&self) -> bool {
        self.kernel_count + self.graph_launches > 0
    }

    #[inline]
    pub fn period(&self) -> Span {
        Span::new(self.span.start, self.span.start + self.period_ns)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Steps {
    pub inferred: bool,
    /// Over all GPUs; `rows` may hold only the first of each.
    pub count: u64,
    pub groups: Vec<StepGroup>,
    pub rows: Vec<StepRow>,
    /// The first GPU's steps; where they are many, the slowest of each phase in each stretch.
    pub chart: Vec<StepRow>,
    pub late: Vec<LateStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepRow {
    pub gpu: GpuId,
    /// From 1, in the window.
    pub number: u32,
    #[serde(flatten)]
    pub batch: Batch,
    pub kernel_count: u32,
    pub graph_launches: u32,
    #[serde(flatten)]
    pub span: Span,
    pub period_ns: Ns,
    pub has_next: bool,
    pub idle_ns: Ns,
    pub wait_ns: Ns,
}

/// The rank that the others waited for longest in one step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LateStep {
    pub number: u32,
    pub phase: Phase,
    pub span: Span,
    pub gpu: GpuId,
    pub lateness: Lateness,
    /// Of all ranks, for any rank.
    pub wait_ns: Ns,
}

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
