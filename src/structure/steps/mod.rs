//! Finds the engine's iterations: from their labels, else from the repetition of kernels.

mod inferred;
mod labelled;
mod periods;
mod step;

use self::labelled::LabelReader;
pub use self::periods::Periods;
pub use self::step::Step;
use super::scope::Scope;
use crate::trace::{Batch, Gpu, Ns, Span};

/// A step counts as whole if no more than this share of its GPU time lies before the window.
const TRIMMED_SHARE: f64 = 0.005;

pub struct FoundSteps {
    pub per_gpu: Vec<Vec<Step>>,
    pub are_inferred: bool,
}

/// The whole steps in the window. Their budgets are still empty.
pub fn find(scope: Scope) -> FoundSteps {
    let mut reader = LabelReader::new(scope.trace);
    let mut per_gpu: Vec<_> = scope.trace.gpus.iter().map(|gpu| reader.steps(gpu)).collect();
    let are_inferred = !per_gpu.iter().any(|steps| are_informative(steps));
    for (gpu, steps) in scope.trace.gpus.iter().zip(&mut per_gpu) {
        if are_inferred {
            *steps = inferred::steps(scope, gpu);
        }
        keep_whole_steps(steps, gpu, scope.window);
        measure_periods(steps);
    }
    FoundSteps { per_gpu, are_inferred }
}

/// One generic label around everything says less than the repetition inside it.
fn are_informative(labelled: &[Step]) -> bool {
    labelled.len() > 1 || labelled.iter().any(|step| step.batch != Batch::default())
}

fn keep_whole_steps(steps: &mut Vec<Step>, gpu: &Gpu, window: Span) {
    // A profiler's own start-up can fall after a step's first few kernels. The step then starts with the window.
    for step in steps.iter_mut().filter(|step| step.span.holds(window.start)) {
        let before_window = work_time(gpu, Span::new(step.span.start, window.start));
        if before_window.share_of(work_time(gpu, step.span)) <= TRIMMED_SHARE {
            step.span.start = window.start;
        }
    }
    steps.retain(|step| window.encloses(step.span));
}

/// The total duration of the work that starts in `span`.
fn work_time(gpu: &Gpu, span: Span) -> Ns {
    gpu.work.slice(gpu.starting_in(span)).map(|work| work.span.duration()).sum()
}

fn measure_periods(steps: &mut [Step]) {
    let mut next_start = None;
    for step in steps.iter_mut().rev() {
        step.has_next = next_start.is_some();
        step.period_ns = next_start.unwrap_or(step.span.end) - step.span.start;
        next_start = Some(step.span.start);
    }
}
