//! Why a GPU was idle, judged by the launch of the work that ends each gap.

use std::ops::{AddAssign, Index, IndexMut};

use foldhash::HashMap;

use super::blame::{ActivityIds, blame};
use super::scope::Scope;
use super::sweep::{State, sweep};
use crate::report::idle::{ActivityKind, Cause, LONG_GAP};
use crate::report::tally::Tally;
use crate::stats::Longest;
use crate::trace::{Call, CallKind, Column, Gpu, Id, Ns, Process, Span, Thread, Trace, Work, covers_most};

/// CUPTI maps GPU time onto the host's clock only to about this.
const CLOCK_SLACK: Ns = Ns::from_us(5);

/// Time for each of `Cause::BY_HOST`.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostTime([Ns; 3]);

impl HostTime {
    pub fn total(self) -> Ns {
        self.0.into_iter().sum()
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self(self.0.map(|time| time.scaled(factor)))
    }
}

impl Index<Cause> for HostTime {
    type Output = Ns;
    fn index(&self, cause: Cause) -> &Ns {
        &self.0[cause as usize]
    }
}

impl IndexMut<Cause> for HostTime {
    fn index_mut(&mut self, cause: Cause) -> &mut Ns {
        &mut self.0[cause as usize]
    }
}

impl AddAssign for HostTime {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, more)| *own += more);
    }
}

#[derive(Clone, Copy)]
pub struct Gap {
    pub span: Span,
    pub cause: Cause,
}

/// One GPU's gaps.
#[derive(Default)]
pub struct Gaps {
    /// All but dispatch delays, which are as many as the kernels.
    pub all: Column<Gap>,
    pub by_cause: [Tally; Cause::COUNT],
    pub by_blame: HashMap<(Cause, ActivityIds), (Tally, Span)>,
    pub longest: Vec<(Gap, Option<ActivityIds>)>,
}

impl Gaps {
    /// The idle time in `span` that the host caused, and that which has no known cause. `near` speeds up the next call.
    pub fn within(&self, span: Span, near: &mut usize) -> (HostTime, Ns) {
        *near = self.all.partition_point_near(*near, |gap| gap.span.end <= span.start);
        let (mut host, mut unknown) = (HostTime::default(), Ns::ZERO);
        for gap in (*near..).map_while(|index| self.all.get(index)).take_while(|gap| gap.span.start < span.end) {
            *if gap.cause.is_host() { &mut host[gap.cause] } else { &mut unknown } += gap.span.clip(span).duration();
        }
        (host, unknown)
    }
}

pub fn gaps(scope: Scope, gpu: &Gpu) -> Gaps {
    let process = scope.trace.process_of(gpu);
    let unrecorded = unrecorded_graphs(process);
    let first_start = gpu.work.get(0).map(|work| work.span.start);
    let (mut gaps, mut longest) = (Gaps::default(), Longest::new(LISTED_GAPS));
    sweep(gpu, scope.window, |state, span, next| {
        if state != State::Idle {
            return;
        }
        let replay = unrecorded.get(unrecorded.partition_point(|end| *end < span.start - LONG_GAP));
        let (cause, blame) = match next {
            _ if replay.is_some_and(|end| *end < span.end) => (Cause::UnrecordedGraph, None),
            Some(next) if Some(next.span.start) != first_start => {
                explain(scope.trace, process, Span::new(span.start, next.span.start), next)
            }
            _ => (Cause::Edge, None),
        };
        let gap = Gap { span, cause };
        gaps.by_cause[cause as usize].add(span.duration());
        longest.offer(span.duration(), || (gap, blame));
        if cause != Cause::Dispatch {
            gaps.all.push(gap);
        }
        if let Some(blame) = blame {
            let (tally, worst) = gaps.by_blame.entry((cause, blame)).or_insert((Tally::default(), span));
            *worst = if span.duration() > tally.max_ns { span } else { *worst };
            tally.add(span.duration());
        }
    });
    Gaps { longest: longest.finish(), ..gaps }
}

/// The ends of graph launches whose work is missing: the GPU was running them, though nothing shows it.
fn unrecorded_graphs(process: &Process) -> Vec<Ns> {
    let calls = process.threads.iter().flat_map(|thread| thread.calls.iter());
    let mut ends: Vec<_> =
        calls.filter(|call| call.kind == CallKind::GraphLaunch && !call.has_work).map(|call| call.span.end).collect();
    ends.sort();
    ends
}

#[inline]
fn explain(trace: &Trace, process: &Process, gap: Span, next: &Work) -> (Cause, Option<ActivityIds>) {
    let Some(id) = next.call_id() else { return (Cause::Unknown, None) };
    let (call, is_long) = (process.call(id), gap.duration() >= LONG_GAP);
    // A blocking copy's call is under way long before its turn, and is not late for that.
    let is_late = call.span.start > gap.start || call.span.end > gap.start && call.kind != CallKind::BlockingCopy;
    let before_launch = Span::new(gap.start, call.span.end.min(gap.end));
    // A launch just inside a long gap does not explain the rest of it.
    if !is_late || is_long && !covers_most(before_launch, gap) {
        return (if is_long { Cause::Dependency } else { Cause::Dispatch }, None);
    }
    let (thread, index) = (&process.threads[id.thread.index()], id.index as usize);
    if let Some(sync) = draining_sync(thread, index, gap.start).filter(|_| !is_long) {
        let range = thread.annotations.around(sync.span.start).next().map(|range| range.name);
        return (Cause::Sync, Some(ActivityIds { activity: ActivityKind::Call, name: Some(sync.name), range }));
    }
    (
        if is_long { Cause::HostWork } else { Cause::LateLaunch },
        Some(blame(trace, thread, index, before_launch, is_long)),
    )
}

/// The blocking call in which the thread sat when the GPU ran out of work.
fn draining_sync(thread: &Thread, launch: usize, drained: Ns) -> Option<&Call> {
    let after = thread.calls.partition_point_near(launch, |call| call.span.start < drained).min(launch);
    let call = &thread.calls[after.checked_sub(1)?];
    (call.kind.blocks() && call.span.end + CLOCK_SLACK >= drained).then_some(call)
}

pub const LISTED_GAPS: usize = 50;
