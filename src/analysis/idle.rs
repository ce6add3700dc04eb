//! Why a GPU was idle, judged by the launch of the work that ends each gap.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Index, IndexMut};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::blame::{Activity, Blame, Doing, blame};
use super::budget::{State, sweep};
use super::stats::{Longest, Tally, ranked};
use super::window::Scope;
use crate::order::Order;
use crate::trace::*;

pub const LONG_GAP: Ns = Ns::from_ms(1);
/// CUPTI maps GPU time onto the host's clock only to about this.
const CLOCK_SLACK: Ns = Ns::from_us(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    LateLaunch,
    HostWork,
    Sync,
    Dispatch,
    Dependency,
    UnrecordedGraph,
    Edge,
    Unknown,
}

impl Cause {
    pub const BY_HOST: [Self; 3] = [Self::LateLaunch, Self::HostWork, Self::Sync];
    const COUNT: usize = 8;

    pub fn is_host(self) -> bool {
        Self::BY_HOST.contains(&self)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::LateLaunch => "Host launches late (short gaps)",
            Self::HostWork => "Host busy elsewhere (long gaps)",
            Self::Sync => "Sync drained the queue",
            Self::Dispatch => "Queued: dispatch delay",
            Self::Dependency => "Queued: waits on a dependency",
            Self::UnrecordedGraph => "Graph launched but not recorded",
            Self::Edge => "Before its first or after its last work",
            Self::Unknown => "Launch not recorded",
        }
    }
}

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
    pub by_blame: HashMap<(Cause, Blame), (Tally, Span)>,
    longest: Vec<(Gap, Option<Blame>)>,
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
    ends.order();
    ends
}

#[inline]
fn explain(trace: &Trace, process: &Process, gap: Span, next: &Work) -> (Cause, Option<Blame>) {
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
        return (Cause::Sync, Some(Blame { activity: Activity::Call, name: Some(sync.name), range }));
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

const LISTED_GAPS: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Idle {
    pub causes: Vec<CauseRow>,
    /// What the host was doing in the gaps that it caused, over all GPUs.
    pub culprits: Vec<Culprit>,
    pub gaps: Vec<GapRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CauseRow {
    pub gpu: GpuId,
    pub cause: Cause,
    pub gaps: Tally,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Culprit {
    pub cause: Cause,
    pub doing: Doing,
    pub gaps: Tally,
    pub worst: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GapRow {
    pub gpu: GpuId,
    pub span: Span,
    pub cause: Option<Cause>,
    pub doing: Option<Doing>,
}

impl Idle {
    /// Over all GPUs.
    pub fn of(&self, cause: Cause) -> Tally {
        self.causes.iter().filter(|row| row.cause == cause).map(|row| row.gaps).sum()
    }
}

pub fn summarise(trace: &Trace, per_gpu: &[Gaps]) -> Idle {
    use Cause::*;
    let mut idle = Idle::default();
    let mut culprits = BTreeMap::new();
    for (gpu, gaps) in trace.gpu_ids().zip(per_gpu) {
        let causes = [LateLaunch, HostWork, Sync, Dispatch, Dependency, UnrecordedGraph, Edge, Unknown];
        idle.causes.extend(
            causes
                .map(|cause| CauseRow { gpu, cause, gaps: gaps.by_cause[cause as usize] })
                .into_iter()
                .filter(|row| row.gaps.count > 0),
        );
        let row = |(gap, blame): &(Gap, Option<Blame>)| GapRow {
            gpu,
            span: gap.span,
            cause: Some(gap.cause),
            doing: blame.map(|blame| blame.spelled(trace)),
        };
        idle.gaps.extend(gaps.longest.iter().map(row));
        for ((cause, blame), (tally, worst)) in &gaps.by_blame {
            let known = culprits.entry((*cause, blame.spelled(trace))).or_insert((Tally::default(), *worst));
            known.0.merge(*tally);
            known.1 = std::cmp::max_by_key(known.1, *worst, |span| (span.duration(), *span));
        }
    }
    idle.gaps = ranked(idle.gaps, LISTED_GAPS, |row| row.span.duration(), |row| (row.span, row.gpu));
    for cause in Cause::BY_HOST {
        let own = culprits.iter().filter(|((own, _), _)| *own == cause);
        let rows =
            own.map(|((_, doing), (gaps, worst))| Culprit { cause, doing: doing.clone(), gaps: *gaps, worst: *worst });
        idle.culprits.extend(ranked(rows, 20, |row| row.gaps.total_ns, |row| row.doing.clone()));
    }
    idle
}
