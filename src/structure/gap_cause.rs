//! Why a GPU was idle, judged by the launch of the work that ends each gap.
//!
//! If that work was launched before the gap began, the GPU had it queued and the host is not at fault. If it was
//! launched later, the host is, and `activity` finds what the launching thread was doing. If that thread sat in a sync
//! when the GPU ran dry, the sync owns as much of the gap as the work before it could have hidden. The rest is the
//! host's launching or its other work, as `pace` tells them apart.

use super::activity::{self, ActivityIds, TellingRanges};
use super::ownership::Owner;
use super::pace::{EagerStep, Pace, interval_before};
use super::steps::Step;
use crate::report::idle::{ActivityKind, Cause, LONG_GAP};
use crate::trace::{Call, CallKind, Gpu, Id, Ns, Process, Span, Trace, Work, covers_most};

/// CUPTI maps GPU time onto the host's clock only to about this precision.
pub const CLOCK_SLACK: Ns = Ns::from_us(5);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GapReason {
    pub cause: Cause,
    /// What the launching thread was doing, where the host is the cause.
    pub activity: Option<ActivityIds>,
}

pub struct Explanation {
    pub reason: GapReason,
    /// The call in which the launching thread sat when the GPU ran out of work.
    pub sync: Option<ActivityIds>,
}

impl From<Cause> for Explanation {
    fn from(cause: Cause) -> Self {
        Self { reason: GapReason { cause, activity: None }, sync: None }
    }
}

/// Explains the gaps of one GPU.
pub struct Explainer<'a> {
    telling: TellingRanges<'a>,
    process: &'a Process,
    /// From the last that had begun by the gap before. Gaps come in order of time.
    steps: &'a [Step],
    /// One for each thread.
    paces: &'a [Pace],
    first_work_start: Option<Ns>,
    /// When the graph launches end whose work is missing, in order. The GPU ran them, though nothing shows it.
    unrecorded_graphs: Vec<Ns>,
}

impl<'a> Explainer<'a> {
    pub fn new(trace: &'a Trace, gpu: &Gpu, steps: &'a [Step], paces: &'a [Pace]) -> Self {
        let process = trace.process_of(gpu);
        let calls = process.threads.iter().flat_map(|thread| thread.calls.iter());
        let unrecorded = calls.filter(|call| call.kind == CallKind::GraphLaunch && !call.has_work);
        let mut unrecorded_graphs = Vec::new();
        unrecorded.for_each(|call| unrecorded_graphs.push(call.span.end));
        unrecorded_graphs.sort();
        Self {
            telling: TellingRanges::new(trace),
            process,
            steps,
            paces,
            first_work_start: gpu.work.get(0).map(|work| work.span.start),
            unrecorded_graphs,
        }
    }

    /// Tells most of the gaps for which `explain` would give `Cause::Dispatch`, and much sooner.
    #[inline(always)]
    pub fn is_plain_dispatch(&self, idle: Span, next: Option<&Work>) -> bool {
        let Some(next) = next else { return false };
        Span::new(idle.start, next.span.start).duration() < LONG_GAP
            && Some(next.span.start) != self.first_work_start
            && Owner::of(self.process, next).is_some_and(|owner| owner.call.span.end <= idle.start)
            && (self.unrecorded_graphs.is_empty() || !self.hides_graph(idle))
    }

    #[inline]
    pub fn explain(&mut self, idle: Span, next: Option<&Work>) -> Explanation {
        if self.hides_graph(idle) {
            return Cause::UnrecordedGraph.into();
        }
        match next {
            // The window may cut the gap short, but the cause is judged on all of it.
            Some(next) if Some(next.span.start) != self.first_work_start => {
                self.explain_by_launch(Span::new(idle.start, next.span.start), next)
            }
            _ => Cause::Edge.into(),
        }
    }

    /// Whether an unrecorded graph was launched in the gap or shortly before it.
    #[inline]
    fn hides_graph(&self, gap: Span) -> bool {
        let first = self.unrecorded_graphs.partition_point(|end| *end < gap.start - LONG_GAP);
        self.unrecorded_graphs.get(first).is_some_and(|end| *end < gap.end)
    }

    #[inline]
    fn explain_by_launch(&mut self, gap: Span, next: &Work) -> Explanation {
        let Some(owner) = Owner::of(self.process, next) else { return Cause::Unknown.into() };
        let call = owner.call;
        // A blocking copy's call is under way long before its turn, and is not late for that.
        let is_late = call.span.start > gap.start || (call.span.end > gap.start && call.kind != CallKind::BlockingCopy);
        let before_launch = Span::new(gap.start, call.span.end.min(gap.end));

        let is_long = gap.duration() >= LONG_GAP;
        // A launch just inside a long gap does not explain the rest of it.
        if !is_late || is_long && !covers_most(before_launch, gap) {
            return if is_long { Cause::Dependency.into() } else { Cause::Dispatch.into() };
        }
        let interval = interval_before(owner.thread, owner.call_index());
        let pace = &self.paces[owner.id.thread.index()];
        while self.steps.get(1).is_some_and(|step| step.span.start <= next.span.start) {
            self.steps = &self.steps[1..];
        }
        let current = &self.steps[..self.steps.len().min(1)];
        let is_launching = EagerStep::of(next, current).is_some_and(|step| step.counts_as_launching(interval, pace));
        let cause = if is_launching { Cause::LateLaunch } else { Cause::HostWork };
        let activity = activity::before_launch(&self.telling, owner, next, before_launch, is_long || !is_launching);
        let sync = draining_sync(owner, gap.start).map(|sync| {
            let mut ranges = owner.thread.annotations.around(sync.span.start);
            let range = ranges.find(|range| self.telling.include(owner.thread, range)).map(|range| range.name);
            ActivityIds { kind: ActivityKind::Call, name: Some(sync.name), range, thread: owner.id.thread }
        });
        Explanation { reason: GapReason { cause, activity: Some(activity) }, sync }
    }
}

/// The blocking call in which the launching thread sat when the GPU ran out of work.
fn draining_sync(launch: Owner<'_>, drained_at: Ns) -> Option<&Call> {
    let calls = &launch.thread.calls;
    let begun = calls.partition_point_near(launch.call_index(), |call| call.span.start < drained_at);
    let call = &calls[begun.min(launch.call_index()).checked_sub(1)?];
    (call.kind.waits_for_gpu() && call.span.end + CLOCK_SLACK >= drained_at).then_some(call)
}
