//! Why the GPUs were idle: by cause, by what the host was doing, and in the longest gaps.

use std::cmp::{Reverse, max_by_key};
use std::collections::BTreeMap;

use crate::report::idle::{ActivityRow, Cause, CauseRow, GapRow, HostActivity, HostThread, Idle};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::report::text::RangeName;
use crate::stats::ranked;
use crate::structure::Structure;
use crate::structure::activity::ActivityIds;
use crate::structure::gaps::{Gaps, LISTED_GAPS};
use crate::structure::scope::Scope;
use crate::trace::{Gpu, Id, Ns, Span, Trace};

const ACTIVITIES_PER_CAUSE: usize = 20;
/// An activity has a row of its own for each range that holds this share of it. The other ranges share one.
const NAMED_RANGE_SHARE: f64 = 0.2;

#[inline(never)]
pub fn analyse(scope: Scope, structure: &Structure) -> Section<Idle> {
    if !scope.has_work() {
        return Section::absent("No GPU work was recorded in the window.");
    }
    let trace = scope.trace;
    Section::Present(Idle {
        causes: cause_rows(trace, &structure.gaps),
        culprits: Cause::BY_HOST.into_iter().flat_map(|cause| activity_rows(trace, &structure.gaps, cause)).collect(),
        gaps: longest_gaps(trace, &structure.gaps),
    })
}

fn cause_rows(trace: &Trace, per_gpu: &[Gaps]) -> Vec<CauseRow> {
    let mut rows = Vec::new();
    for (gpu, gaps) in trace.gpu_ids().zip(per_gpu) {
        for (cause, tally) in &gaps.by_cause {
            if tally.count > 0 {
                rows.push(CauseRow { gpu, cause, gaps: *tally });
            }
        }
    }
    rows
}

/// The gaps of one row, and each thread's part in them.
#[derive(Default)]
struct Culprit {
    gaps: Tally,
    worst: Span,
    threads: BTreeMap<HostThread, Ns>,
}

impl Culprit {
    fn merge(&mut self, other: Self) {
        self.gaps.merge(other.gaps);
        self.worst = max_by_key(self.worst, other.worst, |span| (span.duration(), *span));
        for (thread, time) in other.threads {
            *self.threads.entry(thread).or_default() += time;
        }
    }

    fn into_row(self, cause: Cause, doing: HostActivity) -> ActivityRow {
        let more_threads = self.threads.len().saturating_sub(1);
        let thread = self.threads.into_iter().max_by_key(|(_, time)| *time).map(|(thread, _)| thread);
        ActivityRow { cause, doing: HostActivity { thread, ..doing }, gaps: self.gaps, worst: self.worst, more_threads }
    }
}

type ByRange = BTreeMap<Option<RangeName>, Culprit>;

/// Activities are merged over all GPUs by their spelled names, in which counters such as `iter_12` no longer differ.
/// They are ranked before they are split by the range around them, so none shrinks where those ranges vary.
fn activity_rows(trace: &Trace, per_gpu: &[Gaps], cause: Cause) -> Vec<ActivityRow> {
    let mut activities = BTreeMap::<HostActivity, ByRange>::new();
    for (gpu, gaps) in trace.gpus.iter().zip(per_gpu) {
        for ((_, activity), totals) in gaps.by_activity.iter().filter(|((of_gaps, _), _)| *of_gaps == cause) {
            let mut doing = activity.spelled(trace);
            let range = doing.range.take();
            let threads = BTreeMap::from([(thread_of(trace, gpu, *activity), totals.tally.total_ns)]);
            let part = Culprit { gaps: totals.tally, worst: totals.longest, threads };
            activities.entry(doing).or_default().entry(range).or_default().merge(part);
        }
    }
    let total = |by_range: &ByRange| by_range.values().map(|culprit| culprit.gaps.total_ns).sum::<Ns>();
    let main = ranked(activities, ACTIVITIES_PER_CAUSE, |(_, by_range)| total(by_range), |(doing, _)| doing.clone());
    let mut rows = Vec::new();
    for (doing, by_range) in main {
        let whole = total(&by_range);
        let mut named = ByRange::new();
        for (range, culprit) in by_range {
            let is_named = culprit.gaps.total_ns.share_of(whole) >= NAMED_RANGE_SHARE;
            named.entry(if is_named { range } else { None }).or_default().merge(culprit);
        }
        for (range, culprit) in named {
            rows.push(culprit.into_row(cause, HostActivity { range, ..doing.clone() }));
        }
    }
    rows.sort_by_key(|row| Reverse(row.gaps.total_ns));
    rows
}

fn thread_of(trace: &Trace, gpu: &Gpu, activity: ActivityIds) -> HostThread {
    HostThread::of(trace, &trace.process_of(gpu).threads[activity.thread.index()])
}

fn longest_gaps(trace: &Trace, per_gpu: &[Gaps]) -> Vec<GapRow> {
    let mut rows = Vec::new();
    for (gpu, gaps) in trace.gpu_ids().zip(per_gpu) {
        for gap in &gaps.longest {
            let doing = gap.reason.activity.map(|activity| HostActivity {
                thread: Some(thread_of(trace, trace.gpu(gpu), activity)),
                ..activity.spelled(trace)
            });
            rows.push(GapRow { gpu, span: gap.span, cause: Some(gap.reason.cause), doing });
        }
    }
    ranked(rows, LISTED_GAPS, |row| row.span.duration(), |row| (row.span, row.gpu))
}
