//! Why a GPU was idle, judged by the launch of the work that ends each gap.

use std::collections::BTreeMap;

use crate::report::idle::{ActivityRow, Cause, CauseRow, GapRow, Idle};
use crate::report::tally::Tally;
use crate::stats::ranked;
use crate::structure::blame::ActivityIds;
use crate::structure::gaps::{Gap, Gaps, LISTED_GAPS};
use crate::trace::Trace;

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
        let row = |(gap, blame): &(Gap, Option<ActivityIds>)| GapRow {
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
        let rows = own.map(|((_, doing), (gaps, worst))| ActivityRow {
            cause,
            doing: doing.clone(),
            gaps: *gaps,
            worst: *worst,
        });
        idle.culprits.extend(ranked(rows, 20, |row| row.gaps.total_ns, |row| row.doing.clone()));
    }
    idle
}
