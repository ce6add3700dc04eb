//! Each GPU's idle time, gap by gap and summed by cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use enum_map::EnumMap;
use foldhash::HashMap;

use super::activity::ActivityIds;
use super::gap_cause::{Explainer, Explanation, GapReason};
use super::host_time::HostTime;
use super::sweep::GpuState;
use crate::report::idle::{Cause, LONG_GAP};
use crate::report::tally::Tally;
use crate::stats::Longest;
use crate::trace::{Column, Ns, Span, ThreadId, Work, covers_most};

/// How many of the longest gaps are kept with their explanations.
pub const LISTED_GAPS: usize = 50;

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
    /// The thread whose launch came late, where the host is the cause.
    pub thread: Option<ThreadId>,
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

#[derive(Clone, Copy)]
pub struct ThreadDelay {
    pub thread: ThreadId,
    pub idle: Ns,
}

/// One GPU's gaps.
#[derive(Default)]
pub struct Gaps {
    /// All but dispatch delays, which are as many as the kernels.
    pub all: Column<Gap>,
    pub by_cause: EnumMap<Cause, Tally>,
    /// Only the gaps that the host caused.
    pub by_activity: HashMap<(Cause, ActivityIds), GapTotals>,
    /// What the host did in the time that syncs own.
    pub after_syncs: HashMap<ActivityIds, Ns>,
    pub longest: Vec<ExplainedGap>,
}

/// Takes the stretches of a sweep over one GPU, and explains the idle ones.
pub struct GapFinder<'a> {
    explainer: Explainer<'a>,
    gaps: Gaps,
    longest: Longest<ExplainedGap>,
    busy_since_sync: Ns,
    /// Syncs with no kernel between them share the work before the first. This is what is left of it.
    spare: Ns,
}

impl<'a> GapFinder<'a> {
    pub fn new(explainer: Explainer<'a>) -> Self {
        Self {
            explainer,
            gaps: Gaps::default(),
            longest: Longest::new(LISTED_GAPS),
            busy_since_sync: Ns::ZERO,
            spare: Ns::ZERO,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, state: GpuState, span: Span, next: Option<&Work>) {
        if state == GpuState::Idle {
            // These are as many as the kernels, and need only be counted.
            if self.explainer.is_plain_dispatch(span, next) && !self.longest.may_keep(span.duration()) {
                return self.gaps.by_cause[Cause::Dispatch].add(span.duration());
            }
            return self.add_gap(span, next);
        }
        if state != GpuState::Copy {
            self.spare = Ns::ZERO;
        }
        self.busy_since_sync += span.duration();
    }

    #[inline(never)]
    fn add_gap(&mut self, span: Span, next: Option<&Work>) {
        let Explanation { mut reason, sync } = self.explainer.explain(span, next);
        match sync {
            Some(sync) => {
                let hidden = self.spare + std::mem::take(&mut self.busy_since_sync);
                reason = self.gaps.add_after_sync(span, reason, sync, hidden);
                self.spare = hidden - hidden.min(span.duration());
            }
            None => self.gaps.add(span, reason),
        }
        self.longest.offer(span.duration(), || ExplainedGap { span, reason });
    }

    pub fn finish(self) -> Gaps {
        Gaps { longest: self.longest.finish(), ..self.gaps }
    }
}

impl Gaps {
    /// Had the sync not blocked, the host would have spent `hidden` of the gap beside the GPU's work. Returns the
    /// reason for the larger part.
    fn add_after_sync(&mut self, span: Span, by_host: GapReason, sync: ActivityIds, hidden: Ns) -> GapReason {
        let by_sync = GapReason { cause: Cause::Sync, activity: Some(sync) };
        let owned = Span::new(span.start, span.end.min(span.start + hidden));
        if owned.duration() > Ns::ZERO {
            self.add(owned, by_sync);
            if let Some(activity) = by_host.activity {
                *self.after_syncs.entry(activity).or_default() += owned.duration();
            }
        }
        if owned.end < span.end {
            self.add(Span::new(owned.end, span.end), by_host);
        }
        if covers_most(owned, span) { by_sync } else { by_host }
    }

    #[inline]
    fn add(&mut self, span: Span, GapReason { cause, activity }: GapReason) {
        self.by_cause[cause].add(span.duration());
        if cause != Cause::Dispatch {
            self.all.push(Gap { span, cause, thread: activity.map(|activity| activity.thread) });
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

    /// The time that each thread made the GPU wait, longest first.
    pub fn by_thread(&self) -> Vec<ThreadDelay> {
        let mut times = BTreeMap::<ThreadId, Ns>::new();
        for ((_, activity), totals) in &self.by_activity {
            *times.entry(activity.thread).or_default() += totals.tally.total_ns;
        }
        let mut delays: Vec<_> = times.into_iter().map(|(thread, idle)| ThreadDelay { thread, idle }).collect();
        delays.sort_by_key(|delay| Reverse(delay.idle));
        delays
    }

    /// The gaps of `LONG_GAP` or more that the host caused. One that a sync and the host's work share comes whole, with
    /// the cause of its end.
    pub fn long_by_host(&self) -> Vec<Gap> {
        let mut long = Vec::new();
        let mut owned_by_sync: Option<Span> = None;
        self.all.iter().filter(|gap| gap.cause.is_host()).for_each(|gap| {
            let before = owned_by_sync.filter(|before| before.end == gap.span.start);
            let span = before.map_or(gap.span, |before| before.hull(gap.span));
            owned_by_sync = (gap.cause == Cause::Sync).then_some(span);
            if span.duration() >= LONG_GAP {
                long.pop_if(|last: &mut Gap| last.span.start == span.start);
                long.push(Gap { span, ..*gap });
            }
        });
        long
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
