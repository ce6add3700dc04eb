//! Why a GPU was idle, judged by the launch of the work that ends each gap.
//!
//! If that work was launched before the gap began, the GPU had it queued and the host is not at fault. If it was
//! launched later, the host is, and `activity` finds what the launching thread was doing.

use std::ops::{AddAssign, Index};

use enum_map::EnumMap;
use foldhash::HashMap;

use super::activity::{self, ActivityIds};
use super::ownership::Owner;
use super::scope::Scope;
use super::sweep::{GpuState, sweep};
use crate::report::idle::{ActivityKind, Cause, LONG_GAP};
use crate::report::tally::Tally;
use crate::stats::Longest;
use crate::trace::{Call, CallKind, Column, Gpu, Ns, Process, Span, Trace, Work, covers_most};

/// How many of the longest gaps are kept with their explanations.
pub const LISTED_GAPS: usize = 50;

/// CUPTI maps GPU time onto the host's clock only to about this precision.
const CLOCK_SLACK: Ns = Ns::from_us(5);

/// Time that a host caused to be lost, for each of `Cause::BY_HOST`.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostTime {
    pub late_launch: Ns,
    pub host_work: Ns,
    pub sync: Ns,
}

impl HostTime {
    pub fn total(self) -> Ns {
        self.late_launch + self.host_work + self.sync
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self {
            late_launch: self.late_launch.scaled(factor),
            host_work: self.host_work.scaled(factor),
            sync: self.sync.scaled(factor),
        }
    }
}

impl Index<Cause> for HostTime {
    type Output = Ns;

    fn index(&self, cause: Cause) -> &Ns {
        match cause {
            Cause::LateLaunch => &self.late_launch,
            Cause::HostWork => &self.host_work,
            Cause::Sync => &self.sync,
            Cause::Dispatch | Cause::Dependency | Cause::UnrecordedGraph | Cause::Edge | Cause::Unknown => &Ns::ZERO,
        }
    }
}

impl AddAssign for HostTime {
    fn add_assign(&mut self, other: Self) {
        self.late_launch += other.late_launch;
        self.host_work += other.host_work;
        self.sync += other.sync;
    }
}

/// The idle time in some span, without dispatch delays.
#[derive(Clone, Copy, Default)]
pub struct IdleTime {
    pub by_host: HostTime,
    /// The time that cannot be laid on the host, nor on the GPU's own speed.
    pub unexplained: Ns,
}

impl IdleTime {
    fn add(&mut self, cause: Cause, time: Ns) {
        match cause {
            Cause::LateLaunch => self.by_host.late_launch += time,
            Cause::HostWork => self.by_host.host_work += time,
            Cause::Sync => self.by_host.sync += time,
            Cause::Dependency | Cause::UnrecordedGraph | Cause::Edge | Cause::Unknown => self.unexplained += time,
            Cause::Dispatch => {}
        }
    }
}

#[derive(Clone, Copy)]
pub struct Gap {
    pub span: Span,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GapReason {
    pub cause: Cause,
    /// What the launching thread was doing, where the host is the cause.
    pub activity: Option<ActivityIds>,
}

impl GapReason {
    fn without_activity(cause: Cause) -> Self {
        Self { cause, activity: None }
    }
}

#[derive(Clone, Copy)]
pub struct ExplainedGap {
    pub span: Span,
    pub reason: GapReason,
}

#[derive(Clone, Copy)]
pub struct GapTotals {
    pub tally: Tally,
    pub longest: Span,
}

/// One GPU's gaps.
#[derive(Default)]
pub struct Gaps {
    /// All but dispatch delays, which are as many as the kernels.
    pub all: Column<Gap>,
    pub by_cause: EnumMap<Cause, Tally>,
    /// Only the gaps that the host caused.
    pub by_activity: HashMap<(Cause, ActivityIds), GapTotals>,
    pub longest: Vec<ExplainedGap>,
}

impl Gaps {
    pub fn of(scope: Scope, gpu: &Gpu) -> Self {
        let explainer = Explainer::new(scope.trace, gpu);
        let mut gaps = Self::default();
        let mut longest = Longest::new(LISTED_GAPS);
        sweep(gpu, scope.window, |state, span, next| {
            if state == GpuState::Idle {
                let reason = explainer.explain(span, next);
                gaps.add(span, reason);
                longest.offer(span.duration(), || ExplainedGap { span, reason });
            }
        });
        gaps.longest = longest.finish();
        gaps
    }

    #[inline]
    fn add(&mut self, span: Span, GapReason { cause, activity }: GapReason) {
        self.by_cause[cause].add(span.duration());
        if cause != Cause::Dispatch {
            self.all.push(Gap { span, cause });
        }
        if let Some(activity) = activity {
            let blank = GapTotals { tally: Tally::default(), longest: span };
            let totals = self.by_activity.entry((cause, activity)).or_insert(blank);
            if span.duration() > totals.tally.max_ns {
                totals.longest = span;
            }
            totals.tally.add(span.duration());
        }
    }

    /// `near` keeps the place between calls, which makes a walk in order of time fast. It may start at zero.
    pub fn idle_in(&self, span: Span, near: &mut usize) -> IdleTime {
        *near = self.all.partition_point_near(*near, |gap| gap.span.end <= span.start);
        let from_near = (*near..).map_while(|index| self.all.get(index));
        let mut idle = IdleTime::default();
        for gap in from_near.take_while(|gap| gap.span.start < span.end) {
            idle.add(gap.cause, gap.span.clip(span).duration());
        }
        idle
    }
}

/// Explains the gaps of one GPU.
struct Explainer<'a> {
    trace: &'a Trace,
    process: &'a Process,
    first_work_start: Option<Ns>,
    /// When the graph launches end whose work is missing, in order. The GPU ran them, though nothing shows it.
    unrecorded_graphs: Vec<Ns>,
}

impl<'a> Explainer<'a> {
    fn new(trace: &'a Trace, gpu: &Gpu) -> Self {
        let process = trace.process_of(gpu);
        let calls = process.threads.iter().flat_map(|thread| thread.calls.iter());
        let unrecorded = calls.filter(|call| call.kind == CallKind::GraphLaunch && !call.has_work);
        let mut unrecorded_graphs: Vec<_> = unrecorded.map(|call| call.span.end).collect();
        unrecorded_graphs.sort();
        Self { trace, process, first_work_start: gpu.work.get(0).map(|work| work.span.start), unrecorded_graphs }
    }

    #[inline]
    fn explain(&self, idle: Span, next: Option<&Work>) -> GapReason {
        if self.hides_graph(idle) {
            return GapReason::without_activity(Cause::UnrecordedGraph);
        }
        match next {
            // The window may cut the gap short, but the cause is judged on all of it.
            Some(next) if Some(next.span.start) != self.first_work_start => {
                self.explain_by_launch(Span::new(idle.start, next.span.start), next)
            }
            _ => GapReason::without_activity(Cause::Edge),
        }
    }

    /// Whether an unrecorded graph was launched in the gap or shortly before it.
    #[inline]
    fn hides_graph(&self, gap: Span) -> bool {
        let first = self.unrecorded_graphs.partition_point(|end| *end < gap.start - LONG_GAP);
        self.unrecorded_graphs.get(first).is_some_and(|end| *end < gap.end)
    }

    #[inline]
    fn explain_by_launch(&self, gap: Span, next: &Work) -> GapReason {
        let Some(owner) = Owner::of(self.process, next) else { return GapReason::without_activity(Cause::Unknown) };
        let call = owner.call;
        // A blocking copy's call is under way long before its turn, and is not late for that.
        let is_late = call.span.start > gap.start || (call.span.end > gap.start && call.kind != CallKind::BlockingCopy);
        let before_launch = Span::new(gap.start, call.span.end.min(gap.end));

        if gap.duration() >= LONG_GAP {
            // A launch just inside a long gap does not explain the rest of it.
            if !is_late || !covers_most(before_launch, gap) {
                return GapReason::without_activity(Cause::Dependency);
            }
            let activity = activity::in_long_gap(self.trace, owner, before_launch);
            return GapReason { cause: Cause::HostWork, activity: Some(activity) };
        }
        if !is_late {
            return GapReason::without_activity(Cause::Dispatch);
        }
        if let Some(sync) = draining_sync(owner, gap.start) {
            let range = owner.thread.annotations.around(sync.span.start).next().map(|range| range.name);
            let activity = ActivityIds { kind: ActivityKind::Call, name: Some(sync.name), range };
            return GapReason { cause: Cause::Sync, activity: Some(activity) };
        }
        let activity = activity::in_short_gap(self.trace, owner, before_launch);
        GapReason { cause: Cause::LateLaunch, activity: Some(activity) }
    }
}

/// The blocking call in which the launching thread sat when the GPU ran out of work.
fn draining_sync(launch: Owner<'_>, drained_at: Ns) -> Option<&Call> {
    let calls = &launch.thread.calls;
    let begun = calls.partition_point_near(launch.call_index(), |call| call.span.start < drained_at);
    let call = &calls[begun.min(launch.call_index()).checked_sub(1)?];
    (call.kind.blocks() && call.span.end + CLOCK_SLACK >= drained_at).then_some(call)
}
