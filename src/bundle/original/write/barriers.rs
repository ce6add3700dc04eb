//! The sections about syncs and other barriers.

use serde_json::{Value, json};

use super::json::{LISTED_ROWS, list, merged, notes};
use crate::report::Report;
use crate::report::barriers::{BarrierKind, BarrierRow, LAUNCHER_GAP, ProcessBarriers};
use crate::report::tally::Tally;
use crate::stats::ranked;
use crate::trace::Ns;

fn syncs(rows: &[BarrierRow]) -> impl Iterator<Item = &BarrierRow> {
    rows.iter().filter(|row| row.kind == BarrierKind::SyncApi)
}

fn processes(report: &Report) -> &[ProcessBarriers] {
    report.analysis.barriers.rows(|barriers| &barriers.processes)
}

pub fn sync(report: &Report) -> Value {
    sync_section(report, report.analysis.barriers.rows(|barriers| &barriers.rows))
}

pub fn sync_of_process(report: &Report, pid: Option<i64>) -> Value {
    let process = processes(report).iter().find(|process| Some(process.pid) == pid);
    let section = sync_section(report, process.map_or(&[], |process| &process.rows));
    merged(section, json!({ "present": process.is_some() }))
}

fn sync_section(report: &Report, rows: &[BarrierRow]) -> Value {
    json!({
        "table": report.schema["sync_table"],
        "notes": notes(&report.analysis.barriers),
        "sync_calls": list(syncs(rows), sync_row),
    })
}

pub fn sync_by_pid(report: &Report) -> Value {
    let mut totals = Vec::new();
    let mut calls = Vec::new();
    for ProcessBarriers { pid, rows } in processes(report) {
        let total: Ns = syncs(rows).map(|row| row.tally.total_ns).sum();
        totals.push(json!({ "pid": pid, "sync_total_time_ms": total.ms() }));
        calls.extend(syncs(rows).map(|row| merged(sync_row(row), json!({ "pid": pid }))));
    }
    json!({
        "present": report.analysis.barriers.is_present(),
        "notes": notes(&report.analysis.barriers),
        "runtime_table": report.schema["runtime_table"],
        "pid_source": report.schema["runtime_pid_source"],
        "pids": totals,
        "sync_calls": calls,
    })
}

fn sync_row(row: &BarrierRow) -> Value {
    json!({
        "api_name": row.api,
        "call_count": row.tally.count,
        "total_time_ms": row.tally.total_ns.ms(),
        "avg_duration_us": row.tally.mean_us(),
    })
}

pub fn barriers(report: &Report) -> Value {
    let section = &report.analysis.barriers;
    let rows = section.rows(|barriers| &barriers.rows);
    let mut rows_by_pid = Vec::new();
    for ProcessBarriers { pid, rows } in processes(report) {
        rows_by_pid.extend(rows.iter().map(|row| merged(barrier_row(row), json!({ "pid": pid }))));
    }
    let largest_first = ranked(processes(report), usize::MAX, |process| total(process).total_ns, |process| process.pid);
    json!({
        "present": !rows.is_empty(),
        "notes": notes(section),
        "launcher_gap_threshold_us": LAUNCHER_GAP.us(),
        "barriers": list(rows.iter().take(LISTED_ROWS), barrier_row),
        "barriers_by_pid": rows_by_pid,
        "pids": largest_first.into_iter().filter_map(process_row).collect::<Value>(),
    })
}

fn total(process: &ProcessBarriers) -> Tally {
    process.rows.iter().map(|row| row.tally).sum()
}

fn barrier_row(row: &BarrierRow) -> Value {
    json!({
        "barrier_kind": row.kind,
        "api_name": row.api,
        "count": row.tally.count,
        "total_time_ms": row.tally.total_ns.ms(),
        "avg_duration_us": row.tally.mean_us(),
        "max_duration_us": row.tally.max_ns.us(),
        "gpu_idle_caused_ms": row.idle_ns.map(Ns::ms),
    })
}

fn process_row(process: &ProcessBarriers) -> Option<Value> {
    let top = process.rows.first()?;
    let total = total(process);
    Some(json!({
        "pid": process.pid,
        "total_barrier_time_ms": total.total_ns.ms(),
        "barrier_event_count": total.count,
        "top_barrier": top.api,
        "top_barrier_kind": top.kind,
    }))
}
