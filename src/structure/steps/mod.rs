//! Finds the engine's iterations: from their labels, else from the repetition of kernels.

mod inferred;
mod labelled;
mod marks;
mod periods;
mod rounds;
mod step;

use self::labelled::LabelReader;
pub use self::periods::Periods;
pub use self::step::Step;
use super::scope::Scope;
use crate::trace::{Batch, Gpu, Ns, Span};

/// A step counts as whole if no more than this share of its GPU time lies before the window.
const TRIMMED_SHARE: f64 = 0.005;

/// Bare words mark steps if their number differs by no more than this share from that of the kernels' cycles. Either
/// may also have one more at each end.
const WORD_COUNT_TOLERANCE: f64 = 0.2;
const STEPS_AT_ENDS: usize = 2;

/// Where the kernels show no cycle to check them by, it takes this many.
const FEWEST_UNCHECKED_WORDS: usize = 3;

pub struct FoundSteps {
    pub per_gpu: Vec<Vec<Step>>,
    pub are_inferred: bool,
}

/// The whole steps in the window. Their budgets are still empty.
#[inline(never)]
pub fn find(scope: Scope) -> FoundSteps {
    let mut reader = LabelReader::new(scope.trace);
    let mut per_gpu: Vec<_> = scope.trace.gpus.iter().map(|gpu| reader.steps(gpu)).collect();
    let lacks_labels = !per_gpu.iter().any(|steps| are_informative(steps));
    let mut are_inferred = false;
    for (gpu, steps) in scope.trace.gpus.iter().zip(&mut per_gpu) {
        if lacks_labels {
            *steps = inferred::steps(scope, gpu);
            let mut by_words = reader.steps_by_words(gpu);
            keep_whole_steps(&mut by_words, gpu, scope.window);
            if words_mark_steps(by_words.len(), steps.len()) {
                *steps = by_words;
            } else {
                are_inferred = true;
            }
        }
        reader.name_phases(gpu, steps);
        keep_whole_steps(steps, gpu, scope.window);
        measure_periods(steps);
    }
    FoundSteps { per_gpu, are_inferred }
}

/// One generic label around everything says less than the repetition inside it.
fn are_informative(labelled: &[Step]) -> bool {
    labelled.len() > 1 || labelled.iter().any(|step| step.batch != Batch::default())
}

/// A range named `decode` may hold a whole loop or a part of a layer. The repetition of the kernels tells.
fn words_mark_steps(words: usize, cycles: usize) -> bool {
    if cycles == 0 {
        return words >= FEWEST_UNCHECKED_WORDS;
    }
    let tolerance = (WORD_COUNT_TOLERANCE * cycles as f64) as usize;
    2 * words > cycles && words.abs_diff(cycles) <= tolerance.max(STEPS_AT_ENDS)
}

#[inline(never)]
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
