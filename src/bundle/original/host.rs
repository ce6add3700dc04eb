//! The sections about the host: syncs, barriers and NVTX ranges.

use serde_json::{Value, json};

use super::{list, merged, notes};
use crate::findings::warnings::LOW_COVERAGE;
use crate::report::Report;
use crate::report::barriers::{BarrierKind, BarrierRow, LAUNCHER_GAP};
use crate::report::ranges::{Launched, PhaseRow, RangeRow, RangeTotals, UNMAPPED};
use crate::report::tally::Tally;
use crate::stats::ranked;
use crate::trace::{Ns, ratio};

pub fn sections(report: &Report) -> Value {
    let (analysis, schema) = (&report.analysis, &report.schema);
    let ranges = analysis.ranges.get();
    let overall = ranges.map(|ranges| &ranges.overall);
    let phases = overall.and_then(|totals| totals.phases.as_deref());
    json!({
        "sync": {
            "table": schema["sync_table"], "notes": notes(&analysis.barriers),
            "sync_calls": list(syncs(analysis.barriers.get().map_or(&[], |barriers| &barriers.rows)), sync),
        },
        "barriers": barriers(report),
        "nvtx": {
            "table": schema["nvtx_table"], "notes": notes(&analysis.ranges), "ranges": host_times(overall),
            "instances": list(ranges.into_iter().flat_map(|ranges| &ranges.longest), |range| json!({
                "range_name": range.name, "start_ns": range.span.start, "end_ns": range.span.end,
                "dur_ms": range.span.duration().ms(), "pid": range.pid, "tid": range.tid,
            })),
        },
        "nvtx_kernel_time": kernel_time(report),
        "nvtx_coverage_warn_threshold": LOW_COVERAGE,
        "nvtx_phases": phases.map(|phases| {
            let total: Ns = phases.iter().map(|row| row.host_ns).sum();
            let rows = list(phases, |row| json!({ "phase": row.phase, "total_time_ms": row.host_ns.ms(), "pct_of_nvtx_total": row.host_ns.pct_of(total) }));
            json!({ "present": true, "nvtx_total_time_ms": total.ms(), "phases": rows })
        }),
        "nvtx_kernel_phases": phases.zip(overall).map(|(phases, totals)| json!({
            "present": true, "attributed_kernel_time_ms": totals.covered.time_ns.ms(), "phases": kernel_phases(phases),
        })),
        "phase_split": phase_split(report),
    })
}

fn syncs(rows: &[BarrierRow]) -> impl Iterator<Item = &BarrierRow> {
    rows.iter().filter(|row| row.kind == BarrierKind::SyncApi)
}

fn sync(row: &BarrierRow) -> Value {
    json!({ "api_name": row.api, "call_count": row.tally.count, "total_time_ms": row.tally.total_ns.ms(), "avg_duration_us": row.tally.mean_us() })
}

fn barrier_processes(report: &Report) -> impl Iterator<Item = (&i64, &Vec<BarrierRow>)> {
    report
        .analysis
        .barriers
        .get()
        .into_iter()
        .flat_map(|barriers| &barriers.processes)
        .map(|process| (&process.pid, &process.rows))
}

fn range_processes(report: &Report) -> impl Iterator<Item = (&i64, &RangeTotals)> {
    report
        .analysis
        .ranges
        .get()
        .into_iter()
        .flat_map(|ranges| &ranges.processes)
        .map(|process| (&process.pid, &process.totals))
}

fn barriers(report: &Report) -> Value {
    let section = &report.analysis.barriers;
    let row = |row: &BarrierRow| {
        json!({
            "barrier_kind": row.kind, "api_name": row.api, "count": row.tally.count, "total_time_ms": row.tally.total_ns.ms(),
            "avg_duration_us": row.tally.mean_us(), "max_duration_us": row.tally.max_ns.us(), "gpu_idle_caused_ms": row.idle_ns.map(Ns::ms),
        })
    };
    let totals = barrier_processes(report)
        .filter_map(|(pid, rows)| Some((pid, rows.first()?, rows.iter().map(|row| row.tally).sum::<Tally>())));
    json!({
        "present": section.get().is_some_and(|barriers| !barriers.rows.is_empty()),
        "notes": notes(section),
        "launcher_gap_threshold_us": LAUNCHER_GAP.us(),
        "barriers": list(section.get().into_iter().flat_map(|barriers| &barriers.rows).take(50), row),
        "barriers_by_pid": list(barrier_processes(report).flat_map(|(pid, rows)| rows.iter().map(move |own| (pid, own))), |(pid, own)| merged(row(own), json!({ "pid": pid }))),
        "pids": list(ranked(totals, usize::MAX, |(.., all)| all.total_ns, |(pid, ..)| **pid), |(pid, top, all)| json!({
            "pid": pid, "total_barrier_time_ms": all.total_ns.ms(), "barrier_event_count": all.count, "top_barrier": top.api, "top_barrier_kind": top.kind,
        })),
    })
}

fn host_times(totals: Option<&RangeTotals>) -> Value {
    list(totals.into_iter().flat_map(|totals| &totals.rows).take(50), |row| {
        json!({
            "range_name": row.name, "count": row.count, "total_time_ms": row.host_ns.ms(),
            "avg_duration_us": ratio(row.host_ns.us(), row.count as f64), "self_time_ms": row.host_self_ns.map(Ns::ms),
            "gpu_time_ms": row.gpu.map(|gpu| gpu.time_ns.ms()), "gpu_self_time_ms": row.gpu_self_ns.map(Ns::ms),
        })
    })
}

fn gpu_times(totals: &RangeTotals, most: usize) -> Vec<Value> {
    let rows = totals.rows.iter().filter_map(|row| Some((row, row.gpu.filter(|gpu| gpu.count > 0)?)));
    let row = |(row, Launched { count, time_ns }): (&RangeRow, Launched)| {
        json!({
            "range_name": row.name, "kernel_count": count, "total_kernel_time_ns": time_ns, "total_kernel_time_ms": time_ns.ms(),
            "avg_kernel_duration_us": ratio(time_ns.us(), count as f64), "pct_of_total_kernel_time": time_ns.pct_of(totals.all.time_ns),
            "self_kernel_time_ns": row.gpu_self_ns,
        })
    };
    ranked(rows, most, |(_, gpu)| gpu.time_ns, |(row, _)| &row.name).into_iter().map(row).collect()
}

fn table_names(report: &Report) -> Value {
    ["kernel_table", "runtime_table", "nvtx_table"].into_iter().map(|key| (key, report.schema[key].clone())).collect()
}

fn kernel_time(report: &Report) -> Value {
    let section = &report.analysis.ranges;
    let Some(totals) = section.get().map(|ranges| &ranges.overall).filter(|totals| totals.all.count > 0) else {
        return json!({ "present": false, "ranges": [], "notes": notes(section) });
    };
    let (all, covered) = (totals.all.time_ns, totals.covered.time_ns);
    merged(
        table_names(report),
        json!({
            "present": true, "notes": [], "total_kernel_time_ns": all, "mapped_kernel_time_ns": covered, "mapped_kernel_time_ms": covered.ms(),
            "mapped_kernel_count": totals.covered.count, "coverage_fraction": covered.share_of(all), "coverage_pct": covered.pct_of(all),
            "ranges": gpu_times(totals, 50),
        }),
    )
}

fn by_time(phases: &[PhaseRow], time: fn(&PhaseRow) -> Ns) -> (Vec<&PhaseRow>, Ns) {
    let rows = phases.iter().filter(|row| time(row) > Ns::ZERO);
    (
        ranked(rows, usize::MAX, |row| if row.phase == UNMAPPED { Ns::MIN } else { time(row) }, |row| &row.phase),
        phases.iter().map(time).sum(),
    )
}

fn kernel_phases(phases: &[PhaseRow]) -> Value {
    let (rows, total) = by_time(phases, |row| row.gpu_ns);
    list(
        rows,
        |row| json!({ "phase": row.phase, "total_kernel_time_ms": row.gpu_ns.ms(), "pct_of_attributed_kernel_time": row.gpu_ns.pct_of(total) }),
    )
}

fn phase_split(report: &Report) -> Value {
    let section = &report.analysis.ranges;
    let overall = section.get().map(|ranges| &ranges.overall);
    let (source, time): (_, fn(&PhaseRow) -> Ns) = match overall.is_some_and(|totals| totals.covered.count > 0) {
        true => ("nvtx_kernel_time", |row| row.gpu_ns),
        false => ("nvtx_range_time", |row| row.host_ns),
    };
    let (rows, total) = by_time(overall.map_or(&[], |totals| &totals.worded_phases), time);
    json!({
        "present": !rows.is_empty(), "source": overall.map(|_| source), "notes": notes(section),
        "rows": list(rows, |row| json!({
            "phase": if row.phase == UNMAPPED { "unclassified" } else { &row.phase }, "total_time_ms": time(row).ms(), "pct_of_total": time(row).pct_of(total),
        })),
    })
}

/// The host's part of an entry of `per_pid.pids`.
pub fn of_process(report: &Report, pid: Option<i64>) -> Value {
    let barriers = barrier_processes(report).find(|(own, _)| Some(**own) == pid).map(|(_, rows)| rows);
    let ranges = range_processes(report).find(|(own, _)| Some(**own) == pid).map(|(_, totals)| totals);
    json!({
        "sync": {
            "present": barriers.is_some(), "table": report.schema["sync_table"], "notes": notes(&report.analysis.barriers),
            "sync_calls": list(syncs(barriers.map_or(&[], Vec::as_slice)), sync),
        },
        "nvtx": { "present": ranges.is_some(), "table": report.schema["nvtx_table"], "notes": notes(&report.analysis.ranges), "ranges": host_times(ranges) },
    })
}

/// The host's part of `by_pid`.
pub fn by_process(report: &Report) -> Value {
    let (analysis, schema) = (&report.analysis, &report.schema);
    let with_gpu = || range_processes(report).filter(|(_, totals)| totals.all.count > 0);
    let coverage = |totals: &RangeTotals| totals.covered.time_ns.share_of(totals.all.time_ns);
    let ranges = range_processes(report).flat_map(|(pid, totals)| {
        let rows = ranked(
            &totals.rows,
            usize::MAX,
            |row| row.gpu.unwrap_or_default().time_ns,
            |row| (std::cmp::Reverse(row.host_ns), &row.name),
        );
        rows.into_iter().map(move |row| {
            let gpu = row.gpu.unwrap_or_default();
            json!({
                "pid": pid, "range_name": row.name, "nvtx_count": row.count, "nvtx_total_time_ms": row.host_ns.ms(),
                "attributed_kernel_time_ms": gpu.time_ns.ms(), "attributed_kernel_count": gpu.count,
                "pid_attribution_coverage_pct": row.gpu.map(|_| 100.0 * coverage(totals)),
            })
        })
    });
    let phases: Vec<_> = with_gpu()
        .filter_map(|(pid, totals)| Some(json!({ "pid": pid, "phases": kernel_phases(totals.phases.as_ref()?) })))
        .collect();
    json!({
        "sync": {
            "present": analysis.barriers.get().is_some(), "notes": notes(&analysis.barriers),
            "runtime_table": schema["runtime_table"], "pid_source": schema["runtime_pid_source"],
            "pids": list(barrier_processes(report), |(pid, rows)| json!({ "pid": pid, "sync_total_time_ms": syncs(rows).map(|row| row.tally.total_ns).sum::<Ns>().ms() })),
            "sync_calls": list(barrier_processes(report).flat_map(|(pid, rows)| syncs(rows).map(move |row| (pid, row))), |(pid, row)| merged(sync(row), json!({ "pid": pid }))),
        },
        "nvtx": {
            "present": analysis.ranges.get().is_some(), "notes": notes(&analysis.ranges),
            "nvtx_table": schema["nvtx_table"], "pid_source": schema["nvtx_pid_source"], "ranges": ranges.collect::<Value>(),
            "kernel_time_by_pid": merged(table_names(report), json!({
                "present": with_gpu().next().is_some(), "notes": [],
                "pids": list(with_gpu(), |(pid, totals)| json!({
                    "pid": pid, "pid_total_kernel_time_ms": totals.all.time_ns.ms(), "pid_total_kernel_count": totals.all.count,
                    "pid_attributed_kernel_time_ms": totals.covered.time_ns.ms(),
                    "pid_attribution_coverage_fraction": coverage(totals), "pid_attribution_coverage_pct": 100.0 * coverage(totals),
                })),
                "ranges": list(with_gpu().flat_map(|(pid, totals)| gpu_times(totals, 20).into_iter().map(move |row| (pid, row))), |(pid, row)| merged(row, json!({ "pid": pid }))),
            })),
        },
        "nvtx_kernel_phases": Some(phases).filter(|phases| !phases.is_empty()),
    })
}
