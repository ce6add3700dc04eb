//! The sections about NVTX ranges and their phases.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::json::{LISTED_ROWS, list, merged, notes};
use crate::report::Report;
use crate::report::ranges::{PhaseRow, ProcessRanges, RangeInstance, RangeRow, RangeTotals, UNMAPPED};
use crate::stats::ranked;
use crate::trace::{Ns, ratio};

const RANGES_PER_PROCESS: usize = 20;

fn overall(report: &Report) -> Option<&RangeTotals> {
    Some(&report.analysis.ranges.get()?.overall)
}

fn processes(report: &Report) -> &[ProcessRanges] {
    report.analysis.ranges.rows(|ranges| &ranges.processes)
}

pub fn processes_with_kernels(report: &Report) -> impl Iterator<Item = &ProcessRanges> {
    processes(report).iter().filter(|process| process.totals.all.count > 0)
}

/// The share of GPU time that was launched inside a range.
fn coverage(totals: &RangeTotals) -> f64 {
    totals.covered.time_ns.share_of(totals.all.time_ns)
}

pub fn nvtx(report: &Report) -> Value {
    let instances = list(report.analysis.ranges.rows(|ranges| &ranges.longest), instance_row);
    merged(host_times(report, overall(report)), json!({ "instances": instances }))
}

pub fn nvtx_of_process(report: &Report, pid: Option<i64>) -> Value {
    let totals = processes(report).iter().find(|process| Some(process.pid) == pid).map(|process| &process.totals);
    merged(host_times(report, totals), json!({ "present": totals.is_some() }))
}

fn host_times(report: &Report, totals: Option<&RangeTotals>) -> Value {
    let rows: &[RangeRow] = totals.map_or(&[], |totals| &totals.rows);
    json!({
        "table": report.schema["nvtx_table"],
        "notes": notes(&report.analysis.ranges),
        "ranges": list(rows.iter().take(LISTED_ROWS), host_time_row),
    })
}

fn host_time_row(row: &RangeRow) -> Value {
    json!({
        "range_name": row.name,
        "count": row.count,
        "total_time_ms": row.host_ns.ms(),
        "avg_duration_us": ratio(row.host_ns.us(), row.count as f64),
        "self_time_ms": row.host_self_ns.map(Ns::ms),
        "gpu_time_ms": row.gpu.map(|gpu| gpu.time_ns.ms()),
        "gpu_self_time_ms": row.gpu_self_ns.map(Ns::ms),
    })
}

fn instance_row(range: &RangeInstance) -> Value {
    json!({
        "range_name": range.name,
        "start_ns": range.span.start,
        "end_ns": range.span.end,
        "dur_ms": range.span.duration().ms(),
        "pid": range.pid,
        "tid": range.tid,
    })
}

pub fn nvtx_kernel_time(report: &Report) -> Value {
    let Some(totals) = overall(report).filter(|totals| totals.all.count > 0) else {
        return json!({ "present": false, "ranges": [], "notes": notes(&report.analysis.ranges) });
    };
    let figures = json!({
        "present": true,
        "notes": [],
        "total_kernel_time_ns": totals.all.time_ns,
        "mapped_kernel_time_ns": totals.covered.time_ns,
        "mapped_kernel_time_ms": totals.covered.time_ns.ms(),
        "mapped_kernel_count": totals.covered.count,
        "coverage_fraction": coverage(totals),
        "coverage_pct": 100.0 * coverage(totals),
        "ranges": kernel_time_rows(totals, LISTED_ROWS),
    });
    merged(table_names(report), figures)
}

fn table_names(report: &Report) -> Value {
    json!({
        "kernel_table": report.schema["kernel_table"],
        "runtime_table": report.schema["runtime_table"],
        "nvtx_table": report.schema["nvtx_table"],
    })
}

fn kernel_time_rows(totals: &RangeTotals, most: usize) -> Vec<Value> {
    let with_kernels = totals.rows.iter().filter(|row| row.gpu.is_some_and(|gpu| gpu.count > 0));
    let largest = ranked(with_kernels, most, |row| row.gpu.unwrap_or_default().time_ns, |row| &row.name);
    largest.into_iter().map(|row| kernel_time_row(row, totals)).collect()
}

fn kernel_time_row(row: &RangeRow, totals: &RangeTotals) -> Value {
    let gpu = row.gpu.unwrap_or_default();
    json!({
        "range_name": row.name,
        "kernel_count": gpu.count,
        "total_kernel_time_ns": gpu.time_ns,
        "total_kernel_time_ms": gpu.time_ns.ms(),
        "avg_kernel_duration_us": ratio(gpu.time_ns.us(), gpu.count as f64),
        "pct_of_total_kernel_time": gpu.time_ns.pct_of(totals.all.time_ns),
        "self_kernel_time_ns": row.gpu_self_ns,
    })
}

pub fn nvtx_by_pid(report: &Report) -> Value {
    let mut ranges = Vec::new();
    for process in processes(report) {
        let gpu_time = |row: &&RangeRow| row.gpu.unwrap_or_default().time_ns;
        let rows = ranked(&process.totals.rows, usize::MAX, gpu_time, |row| (Reverse(row.host_ns), &row.name));
        ranges.extend(rows.into_iter().map(|row| range_of_process_row(process, row)));
    }
    json!({
        "present": report.analysis.ranges.is_present(),
        "notes": notes(&report.analysis.ranges),
        "nvtx_table": report.schema["nvtx_table"],
        "pid_source": report.schema["nvtx_pid_source"],
        "ranges": ranges,
        "kernel_time_by_pid": kernel_time_by_pid(report),
    })
}

fn range_of_process_row(process: &ProcessRanges, row: &RangeRow) -> Value {
    let gpu = row.gpu.unwrap_or_default();
    json!({
        "pid": process.pid,
        "range_name": row.name,
        "nvtx_count": row.count,
        "nvtx_total_time_ms": row.host_ns.ms(),
        "attributed_kernel_time_ms": gpu.time_ns.ms(),
        "attributed_kernel_count": gpu.count,
        "pid_attribution_coverage_pct": row.gpu.is_some().then(|| 100.0 * coverage(&process.totals)),
    })
}

fn kernel_time_by_pid(report: &Report) -> Value {
    let mut pids = Vec::new();
    let mut ranges = Vec::new();
    for ProcessRanges { pid, totals } in processes_with_kernels(report) {
        pids.push(json!({
            "pid": pid,
            "pid_total_kernel_time_ms": totals.all.time_ns.ms(),
            "pid_total_kernel_count": totals.all.count,
            "pid_attributed_kernel_time_ms": totals.covered.time_ns.ms(),
            "pid_attribution_coverage_fraction": coverage(totals),
            "pid_attribution_coverage_pct": 100.0 * coverage(totals),
        }));
        for row in kernel_time_rows(totals, RANGES_PER_PROCESS) {
            ranges.push(merged(row, json!({ "pid": pid })));
        }
    }
    merged(table_names(report), json!({ "present": !pids.is_empty(), "notes": [], "pids": pids, "ranges": ranges }))
}

/// Null without a phase map, as are the next two.
pub fn nvtx_phases(report: &Report) -> Option<Value> {
    let phases = overall(report)?.phases.as_ref()?;
    let total: Ns = phases.iter().map(|row| row.host_ns).sum();
    let rows = list(phases, |row| {
        json!({
            "phase": row.phase,
            "total_time_ms": row.host_ns.ms(),
            "pct_of_nvtx_total": row.host_ns.pct_of(total),
        })
    });
    Some(json!({ "present": true, "nvtx_total_time_ms": total.ms(), "phases": rows }))
}

pub fn nvtx_kernel_phases(report: &Report) -> Option<Value> {
    let totals = overall(report)?;
    let rows = kernel_phase_rows(totals.phases.as_ref()?);
    Some(json!({ "present": true, "attributed_kernel_time_ms": totals.covered.time_ns.ms(), "phases": rows }))
}

pub fn kernel_phases_by_pid(report: &Report) -> Option<Vec<Value>> {
    let mut rows = Vec::new();
    for process in processes_with_kernels(report) {
        if let Some(phases) = &process.totals.phases {
            rows.push(json!({ "pid": process.pid, "phases": kernel_phase_rows(phases) }));
        }
    }
    if rows.is_empty() { None } else { Some(rows) }
}

fn kernel_phase_rows(phases: &[PhaseRow]) -> Value {
    let total: Ns = phases.iter().map(|row| row.gpu_ns).sum();
    list(longest_first(phases, |row| row.gpu_ns), |row| {
        json!({
            "phase": row.phase,
            "total_kernel_time_ms": row.gpu_ns.ms(),
            "pct_of_attributed_kernel_time": row.gpu_ns.pct_of(total),
        })
    })
}

/// Leaves out phases without time, and puts the unmapped time last.
fn longest_first(phases: &[PhaseRow], time: impl Fn(&PhaseRow) -> Ns) -> Vec<&PhaseRow> {
    let with_time = phases.iter().filter(|row| time(row) > Ns::ZERO);
    ranked(with_time, usize::MAX, |row| if row.phase == UNMAPPED { Ns::MIN } else { time(row) }, |row| &row.phase)
}

/// Splits the GPU's time where any of it lies in a range, and otherwise the host's. The phases are those that the
/// ranges name or, where they name none, those of the user's map.
pub fn phase_split(report: &Report) -> Value {
    let totals = overall(report);
    let has_gpu_time = totals.is_some_and(|totals| totals.covered.count > 0);
    let source = if has_gpu_time { "nvtx_kernel_time" } else { "nvtx_range_time" };
    let time = |row: &PhaseRow| if has_gpu_time { row.gpu_ns } else { row.host_ns };
    let worded = report.analysis.ranges.rows(|ranges| &ranges.overall.worded_phases);
    let phases = match totals.and_then(|totals| totals.phases.as_deref()) {
        Some(mapped) if worded.iter().all(|row| row.phase == UNMAPPED || time(row) == Ns::ZERO) => mapped,
        _ => worded,
    };
    let total: Ns = phases.iter().map(time).sum();
    let mut rows = Vec::new();
    for row in longest_first(phases, time) {
        let phase = if row.phase == UNMAPPED { "unclassified" } else { &row.phase };
        rows.push(json!({ "phase": phase, "total_time_ms": time(row).ms(), "pct_of_total": time(row).pct_of(total) }));
    }
    json!({
        "present": !rows.is_empty(),
        "source": totals.is_some().then_some(source),
        "notes": notes(&report.analysis.ranges),
        "rows": rows,
    })
}
