//! Tells a host's two kinds of work apart: launching kernel by kernel, which a CUDA graph would remove, and all else.
//!
//! The length of the GPU's gap cannot tell them apart, since that also depends on how much work was queued. What can is
//! where the launch falls, and how long its thread took to get there from the launch before:
//!
//! - Before a step's first launch, and around a step that replays as one graph, the host does other work.
//! - Between the launches of any other step it is launching, even if a few of them take much longer than the rest.
//! - Only where such pauses take most of a step's host time are they a cause of their own.

use super::steps::Step;
use crate::stats::percentiles;
use crate::trace::{Call, Gpu, Id, Items, Ns, Origin, Phase, Process, Span, Thread, Work};

/// No framework needs this long to get from one launch to the next.
const SHORTEST_PAUSE: Ns = Ns::from_ms(1);
/// A thread that is seldom quicker than this is not launching in a row at all.
const SLOWEST_PACE: Ns = Ns::from_us(500);
/// On a slow host a pause must also stand out this many times from its usual pace.
const PAUSE_FACTOR: f64 = 5.0;
const MOST_SAMPLES: usize = 20_000;
/// A step with fewer kernels has too few launches for their cost to be the matter.
const FEWEST_KERNELS: u32 = 10;
/// A step with this many graphs is cut into pieces, with launches between them. One with fewer is graphed as a whole.
const FEWEST_PIECEWISE_GRAPHS: u32 = 8;

/// The steps to which one fix of their launches applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepKind {
    pub phase: Phase,
    pub has_graphs: bool,
}

impl StepKind {
    pub fn of(step: &Step) -> Self {
        Self { phase: step.batch.phase, has_graphs: step.graph_launches > 0 }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Phase::ALL.into_iter().flat_map(|phase| [false, true].map(|has_graphs| Self { phase, has_graphs }))
    }
}

/// A step that is launched kernel by kernel.
#[derive(Clone, Copy)]
pub struct EagerStep {
    pub kind: StepKind,
    is_mostly_pauses: bool,
}

impl EagerStep {
    /// The one that `work` belongs to and does not open. Work outside any step counts as a step with pauses.
    pub fn of(work: &Work, steps: &[Step]) -> Option<Self> {
        let begun = &steps[..steps.partition_point(|step| step.span.start <= work.span.start)];
        match begun.last() {
            Some(step) if step.period().holds(work.span.start) => {
                let eager = Self { kind: StepKind::of(step), is_mostly_pauses: step.is_mostly_pauses };
                if is_eager(step) && work.span.start > step.span.start { Some(eager) } else { None }
            }
            _ if work.origin == Origin::Single => {
                Some(Self { kind: StepKind { phase: Phase::Unknown, has_graphs: false }, is_mostly_pauses: true })
            }
            _ => None,
        }
    }

    /// Whether the `interval` that a thread took to get to one of this step's launches is launching.
    pub fn counts_as_launching(self, interval: Ns, pace: &Pace) -> bool {
        !(self.is_mostly_pauses && pace.is_pause(interval))
    }
}

fn is_eager(step: &Step) -> bool {
    step.kernel_count >= FEWEST_KERNELS && !(1..FEWEST_PIECEWISE_GRAPHS).contains(&step.graph_launches)
}

/// Sets `is_mostly_pauses`. `paces` has one entry for each thread of the GPU's process.
#[inline(never)]
pub fn mark_pauses(steps: &mut [Step], gpu: &Gpu, process: &Process, paces: &[Pace]) {
    let mut near = 0;
    for step in steps.iter_mut().filter(|step| is_eager(step)) {
        step.is_mostly_pauses = is_mostly_pauses(gpu.work.slice(step.work_indices(gpu, &mut near)), process, paces);
    }
}

#[inline(never)]
fn is_mostly_pauses(work: Items<Work>, process: &Process, paces: &[Pace]) -> bool {
    let Some(first) = work.clone().find_map(Work::call_id) else { return false };
    let last = work.rev().filter_map(Work::call_id).find(|call| call.thread == first.thread).unwrap_or(first);
    let thread = &process.threads[first.thread.index()];
    let launches = Span::new(process.call(first).span.start, process.call(last).span.end);
    let is_pause = |interval: &Ns| paces[first.thread.index()].is_pause(*interval);
    let paused: Ns = intervals(thread, launches).filter(is_pause).sum();
    paused.share_of(launches.duration()) > 0.5
}

/// How fast one thread launches.
pub struct Pace {
    /// From one launch to the next, when nothing comes between: the lower quartile.
    pub usual: Ns,
}

impl Pace {
    #[inline(never)]
    pub fn of(thread: &Thread, during: Span) -> Self {
        let mut intervals: Vec<_> = intervals(thread, during).take(MOST_SAMPLES).collect();
        Self { usual: percentiles(&mut intervals, [0.25]).map_or(Ns::ZERO, |[quartile]| Ns::rounded(quartile)) }
    }

    fn is_pause(&self, interval: Ns) -> bool {
        self.usual >= SLOWEST_PACE || interval >= SHORTEST_PAUSE.max(self.usual.scaled(PAUSE_FACTOR))
    }
}

fn intervals(thread: &Thread, during: Span) -> impl Iterator<Item = Ns> {
    ways_to_launches(thread, during).map(|way| way.end - way.start)
}

/// The time in which the thread got to each kernel launch in `during`, but the first.
pub fn ways_to_launches(thread: &Thread, during: Span) -> impl Iterator<Item = Span> {
    let before = |moment| thread.calls.partition_point(|call| call.span.start < moment);
    let marks = thread.calls.slice(before(during.start)..before(during.end)).filter(|call| marks_pace(call));
    let mut last_end = None;
    marks.filter_map(move |call| {
        let start = last_end.replace(call.span.end)?;
        call.has_kernel.then_some(Span::new(start, call.span.end))
    })
}

/// How long a thread took to issue a launch, from its previous launch or the return of a sync.
pub fn interval_before(thread: &Thread, launch: usize) -> Ns {
    /// More calls than this between two launches are a pause whatever they take.
    const MOST_CALLS: usize = 1000;
    let previous = thread.calls.slice(0..launch).rev().take(MOST_CALLS).find(|call| marks_pace(call));
    previous.map_or(Ns::MAX, |previous| thread.calls[launch].span.end - previous.span.end)
}

fn marks_pace(call: &Call) -> bool {
    call.has_work || call.kind.waits_for_gpu()
}
