//! Why the GPUs were idle: by cause, by what the host was doing, and in the longest gaps.

use std::cmp::max_by_key;
use std::collections::BTreeMap;

use crate::report::idle::{ActivityRow, Cause, CauseRow, GapRow, HostActivity, Idle};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::ranked;
use crate::structure::Structure;
use crate::structure::gaps::{Gaps, LISTED_GAPS};
use crate::structure::scope::Scope;
use crate::trace::Trace;

const ACTIVITIES_PER_CAUSE: usize = 20;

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

/// Activities are merged over all GPUs by their spelled names, in which counters such as `iter_12` no longer differ.
fn activity_rows(trace: &Trace, per_gpu: &[Gaps], cause: Cause) -> Vec<ActivityRow> {
    let mut rows = BTreeMap::<HostActivity, ActivityRow>::new();
    for ((cause_of_gaps, activity), totals) in per_gpu.iter().flat_map(|gaps| &gaps.by_activity) {
        if *cause_of_gaps != cause {
            continue;
        }
        let row = rows.entry(activity.spelled(trace)).or_insert_with_key(|doing| ActivityRow {
            cause,
            doing: doing.clone(),
            gaps: Tally::default(),
            worst: totals.longest,
        });
        row.gaps.merge(totals.tally);
        row.worst = max_by_key(row.worst, totals.longest, |span| (span.duration(), *span));
    }
    ranked(rows.into_values(), ACTIVITIES_PER_CAUSE, |row| row.gaps.total_ns, |row| row.doing.clone())
}

fn longest_gaps(trace: &Trace, per_gpu: &[Gaps]) -> Vec<GapRow> {
    let mut rows = Vec::new();
    for (gpu, gaps) in trace.gpu_ids().zip(per_gpu) {
        for gap in &gaps.longest {
            let doing = gap.reason.activity.map(|activity| activity.spelled(trace));
            rows.push(GapRow { gpu, span: gap.span, cause: Some(gap.reason.cause), doing });
        }
    }
    ranked(rows, LISTED_GAPS, |row| row.span.duration(), |row| (row.span, row.gpu))
}
