//! The sections about collectives: ours, and the original tool's `nccl`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::json::{list, notes, to_gb};
use crate::report::Report;
use crate::report::analysis::Analysis;
use crate::report::collectives::{Collectives, LISTED_WINDOWS, LateReason, MessageRow, OperationRow, RankRow};
use crate::report::tally::Tally;
use crate::stats::{median, ranked};
use crate::trace::{GpuId, Ns};

pub fn collectives(report: &Report) -> Value {
    let section = &report.analysis.collectives;
    let mut notes: Vec<String> = notes(section).into_iter().map(Into::into).collect();
    notes.extend(section.get().and_then(Collectives::caveat));
    json!({
        "present": section.is_present(),
        "notes": notes,
        "coverage": section.get().and_then(|all| all.coverage),
        "instances": section.get().map_or(0, |all| all.instances),
        "transfer_ns": section.get().map_or(Ns::ZERO, |all| all.transfer_ns),
        "unmatched_kernels": section.get().map_or(0, |all| all.totals().unmatched),
        "ranks": list(section.rows(|all| &all.ranks), |rank| rank_row(&report.analysis, rank)),
        "messages": list(section.rows(|all| &all.messages), message_row),
    })
}

fn rank_row(analysis: &Analysis, rank: &RankRow) -> Value {
    json!({
        "label": analysis.label(rank.gpu),
        "device_id": analysis.device_id(rank.gpu),
        "wait_ns": rank.totals.wait_ns,
        "times_late": rank.lateness.times_late,
        "late_because": rank.late_reason().map(LateReason::name),
    })
}

fn message_row(message: &MessageRow) -> Value {
    json!({
        "op_name": message.operation,
        "bytes": message.bytes,
        "count": message.count,
        "ranks": message.ranks,
        "median_ns": message.median_ns,
        "bus_gb_per_s": message.bus_bytes_per_s().map(to_gb),
        "includes_waiting": message.includes_waiting,
    })
}

pub fn nccl(report: &Report) -> Value {
    let analysis = &report.analysis;
    let section = &analysis.collectives;
    let operations = section.rows(|all| &all.operations);
    let windows = section.rows(|all| &all.windows);
    let notes =
        if windows.len() >= LISTED_WINDOWS { vec!["Only the first windows are listed."] } else { notes(section) };
    let mut by_name: Vec<_> = operations.iter().collect();
    by_name.sort_by_key(|row| &row.operation);
    json!({
        "present": section.is_present(),
        "source": section.is_present().then_some("kernel"),
        "event_count": section.get().map_or(0, |all| all.totals().kernels.count),
        "notes": notes,
        "windows": windows,
        "rank_rows": by_name.into_iter().flat_map(|operation| skew_rows(analysis, operation)).collect::<Value>(),
        "ops": list(operations, |operation| operation_row(analysis, operation)),
        "pids": process_rows(analysis, operations),
    })
}

/// Names a GPU by its rank or its process, as the original tool does, where that tells it from the others.
fn rank_label(analysis: &Analysis, id: GpuId) -> String {
    let Some(gpu) = analysis.gpu(id) else { return "unknown".into() };
    let with_same_rank = analysis.gpus.iter().filter(|other| other.rank == gpu.rank).count();
    let with_same_pid = analysis.gpus.iter().filter(|other| other.pid == gpu.pid).count();
    match (gpu.rank, gpu.pid) {
        (Some(rank), _) if with_same_rank == 1 => format!("rank:{rank}"),
        (_, Some(pid)) if with_same_pid == 1 => format!("pid:{pid}"),
        _ => gpu.label.to_string(),
    }
}

/// The ranks of one operation, with those furthest from the median first.
fn skew_rows(analysis: &Analysis, operation: &OperationRow) -> Vec<Value> {
    let median = median(operation.ranks.iter().map(|rank| rank.totals.kernels.total_ns)).unwrap_or_default();
    let skew = |rank: &RankRow| rank.totals.kernels.total_ns - median;
    let mut rows = Vec::new();
    for rank in ranked(&operation.ranks, usize::MAX, |rank| skew(rank).abs(), |rank| rank.gpu) {
        rows.push(json!({
            "op_name": operation.operation,
            "rank_label": rank_label(analysis, rank.gpu),
            "total_time_ms": rank.totals.kernels.total_ns.ms(),
            "max_duration_ms": rank.totals.kernels.max_ns.ms(),
            "skew_vs_median_pct": skew(rank).pct_of(median),
            "wait_ms": rank.totals.wait_ns.ms(),
            "times_late": rank.lateness.times_late,
        }));
    }
    rows
}

fn operation_row(analysis: &Analysis, row: &OperationRow) -> Value {
    let tally = row.totals.kernels;
    let straggler = row.straggler();
    json!({
        "op_name": row.operation,
        "raw_name_example": row.kernel,
        "source": "kernel",
        "count": tally.count,
        "total_time_ms": tally.total_ns.ms(),
        "max_duration_ms": tally.max_ns.ms(),
        "avg_duration_us": tally.mean_us(),
        "compute_overlap_ms": row.totals.overlap_ns.ms(),
        "compute_overlap_pct": row.totals.overlap_ns.pct_of(tally.total_ns),
        "straggler": straggler.map(|rank| rank_label(analysis, rank.gpu)),
        "straggler_total_ms": straggler.map(|rank| rank.totals.kernels.total_ns.ms()),
        "straggler_max_ms": straggler.map(|rank| rank.totals.kernels.max_ns.ms()),
        "instances": row.instances,
        "transfer_ms": row.transfer_ns.ms(),
        "wait_ms": row.totals.wait_ns.ms(),
    })
}

/// The collective kernels of one process.
#[derive(Default)]
struct ProcessTotals<'a> {
    all: Tally,
    by_operation: BTreeMap<&'a str, Tally>,
}

fn process_rows(analysis: &Analysis, operations: &[OperationRow]) -> Value {
    let mut by_pid = BTreeMap::<Option<i64>, ProcessTotals>::new();
    for row in operations {
        for rank in &row.ranks {
            let process = by_pid.entry(analysis.pid(rank.gpu)).or_default();
            process.all.merge(rank.totals.kernels);
            process.by_operation.entry(&row.operation).or_default().merge(rank.totals.kernels);
        }
    }
    let largest_first = ranked(by_pid, usize::MAX, |(_, process)| process.all.total_ns, |(pid, _)| *pid);
    list(largest_first, |(pid, process)| {
        let top = process.by_operation.iter().max_by_key(|(_, tally)| tally.total_ns);
        json!({
            "pid": pid,
            "total_nccl_time_ms": process.all.total_ns.ms(),
            "nccl_event_count": process.all.count,
            "max_duration_ms": process.all.max_ns.ms(),
            "top_nccl_op": top.map(|(operation, _)| operation),
        })
    })
}
