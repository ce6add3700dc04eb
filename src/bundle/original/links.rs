//! The sections about collectives and NVLink.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{list, notes};
use crate::knowledge::capture::{Focus, guide};
use crate::report::Report;
use crate::report::collectives::LateReason;
use crate::report::collectives::{LISTED_WINDOWS, OperationRow};
use crate::report::tally::Tally;
use crate::stats::{median, ranked};
use crate::trace::{GpuId, Ns, TraceFormat};

pub fn sections(report: &Report) -> Value {
    json!({ "collectives": collectives(report), "nccl": nccl(report), "nvlink_during_nccl": nvlink(report) })
}

fn collectives(report: &Report) -> Value {
    let (analysis, all) = (&report.analysis, report.analysis.collectives.get());
    json!({
        "present": all.is_some(),
        "notes": notes(&analysis.collectives),
        "instances": all.map_or(0, |all| all.instances),
        "transfer_ns": all.map_or(Ns::ZERO, |all| all.transfer_ns),
        "unmatched_kernels": all.map_or(0, |all| all.totals().unmatched),
        "ranks": list(all.into_iter().flat_map(|all| &all.ranks), |rank| json!({
            "label": analysis.label(rank.gpu), "device_id": analysis.gpu(rank.gpu).map(|gpu| gpu.device_id),
            "wait_ns": rank.totals.wait_ns, "times_late": rank.lateness.times_late, "late_because": rank.lateness.reason().map(LateReason::name),
        })),
        "messages": list(all.into_iter().flat_map(|all| &all.messages), |row| json!({
            "op_name": row.operation, "bytes": row.bytes, "count": row.count, "ranks": row.ranks, "median_ns": row.median_ns,
            "bus_gb_per_s": row.bus_bytes_per_s().map(|rate| rate / 1e9), "includes_waiting": row.includes_waiting,
        })),
    })
}

/// As the original tool writes it, unless one process has several GPUs.
fn rank_label(report: &Report, id: GpuId) -> String {
    let gpus = &report.analysis.gpus;
    let Some(gpu) = report.analysis.gpu(id) else { return "unknown".into() };
    match (gpu.rank, gpu.pid) {
        (Some(rank), _) if gpus.iter().filter(|other| other.rank == gpu.rank).count() == 1 => format!("rank:{rank}"),
        (_, Some(pid)) if gpus.iter().filter(|other| other.pid == gpu.pid).count() == 1 => format!("pid:{pid}"),
        _ => gpu.label.to_string(),
    }
}

fn skews(report: &Report, operation: &OperationRow) -> Vec<Value> {
    let middle = median(operation.ranks.iter().map(|rank| rank.totals.kernels.total_ns)).unwrap_or_default();
    let ranks =
        ranked(&operation.ranks, usize::MAX, |rank| (rank.totals.kernels.total_ns - middle).abs(), |rank| rank.gpu);
    let rows = ranks.into_iter().map(|rank| {
        let tally = rank.totals.kernels;
        json!({
            "op_name": operation.operation, "rank_label": rank_label(report, rank.gpu), "total_time_ms": tally.total_ns.ms(),
            "max_duration_ms": tally.max_ns.ms(), "skew_vs_median_pct": (tally.total_ns - middle).pct_of(middle),
            "wait_ms": rank.totals.wait_ns.ms(), "times_late": rank.lateness.times_late,
        })
    });
    rows.collect()
}

fn nccl(report: &Report) -> Value {
    let (analysis, all) = (&report.analysis, report.analysis.collectives.get());
    let operations = all.map_or(&[][..], |all| &all.operations);
    let mut processes = BTreeMap::<_, BTreeMap<&str, Tally>>::new();
    for (operation, rank) in
        operations.iter().flat_map(|operation| operation.ranks.iter().map(move |rank| (operation, rank)))
    {
        let pid = analysis.gpu(rank.gpu).and_then(|gpu| gpu.pid);
        processes.entry(pid).or_default().entry(&operation.operation).or_default().merge(rank.totals.kernels);
    }
    let processes = processes.iter().map(|(pid, own)| {
        (pid, own.values().copied().sum::<Tally>(), own.iter().max_by_key(|(_, tally)| tally.total_ns))
    });
    let is_capped = all.is_some_and(|all| all.windows.len() >= LISTED_WINDOWS);
    json!({
        "present": all.is_some(),
        "source": all.map(|_| "kernel"),
        "event_count": all.map_or(0, |all| all.totals().kernels.count),
        "notes": if is_capped { vec!["Only the first windows are listed."] } else { notes(&analysis.collectives) },
        "windows": all.map_or(&[][..], |all| &all.windows),
        "rank_rows": ranked(operations, usize::MAX, |_| Ns::ZERO, |row| &row.operation).into_iter().flat_map(|row| skews(report, row)).collect::<Value>(),
        "ops": list(operations, |row| {
            let (tally, straggler) = (row.totals.kernels, row.straggler());
            json!({
                "op_name": row.operation, "raw_name_example": row.kernel, "source": "kernel", "count": tally.count,
                "total_time_ms": tally.total_ns.ms(), "max_duration_ms": tally.max_ns.ms(), "avg_duration_us": tally.mean_us(),
                "compute_overlap_ms": row.totals.overlap_ns.ms(), "compute_overlap_pct": row.totals.overlap_ns.pct_of(tally.total_ns),
                "straggler": straggler.map(|rank| rank_label(report, rank.gpu)),
                "straggler_total_ms": straggler.map(|rank| rank.totals.kernels.total_ns.ms()),
                "straggler_max_ms": straggler.map(|rank| rank.totals.kernels.max_ns.ms()),
                "instances": row.instances, "transfer_ms": row.transfer_ns.ms(), "wait_ms": row.totals.wait_ns.ms(),
            })
        }),
        "pids": list(ranked(processes, usize::MAX, |(_, all, _)| all.total_ns, |(pid, ..)| **pid), |(pid, all, top)| json!({
            "pid": pid, "total_nccl_time_ms": all.total_ns.ms(), "nccl_event_count": all.count,
            "max_duration_ms": all.max_ns.ms(), "top_nccl_op": top.map(|(name, _)| name),
        })),
    })
}

fn nvlink(report: &Report) -> Value {
    let analysis = &report.analysis;
    let has_collectives = analysis.collectives.get().is_some();
    let rows = analysis.nvlink.get().filter(|_| has_collectives).map_or(&[][..], Vec::as_slice);
    let is_missing = has_collectives && rows.is_empty();
    let instructions =
        guide(report.trace.engine, TraceFormat::Nsight, Focus::INTERCONNECT).into_iter().map(|step| step.command);
    let lack = [
        "NVLink counters were not recorded.".to_owned(),
        "nsys profile --gpu-metrics-devices=all --gpu-metrics-set=help".into(),
    ];
    let points = rows.iter().flat_map(|row| row.series.iter().map(move |point| (row, point)));
    let gpu = |id: Option<GpuId>| id.map(|id| analysis.label(id));
    json!({
        "present": !rows.is_empty(),
        "missing_counters": is_missing,
        "notes": if has_collectives { notes(&analysis.nvlink) } else { notes(&analysis.collectives) },
        "capture_instructions": lack.into_iter().chain(instructions).filter(|_| is_missing).collect::<Value>(),
        "rows": list(rows, |row| json!({
            "metric_source_id": row.source_id, "metric_names": row.metrics.join(", "), "samples": row.samples,
            "samples_during_nccl": row.samples_during, "avg_metric_during_nccl": row.mean_during, "avg_metric_outside_nccl": row.mean_outside,
            "max_metric_during_nccl": row.max_during, "nccl_activity_correlation": row.correlation.unwrap_or(0.0),
            "gpu": gpu(row.gpu), "direction": row.direction,
        })),
        "timeseries": list(ranked(points, usize::MAX, |(_, point)| Ns::ZERO - point.time_ns, |(row, _)| (&row.direction, row.gpu)), |(row, point)| json!({
            "metric_source_id": row.source_id, "metric_name": format!("NVLink {}", row.direction.as_deref().unwrap_or_default()),
            "timestamp_ns": point.time_ns, "timestamp_ms": point.time_ns.ms(), "metric_value": point.value,
            "nccl_active": point.share_during >= 0.5, "gpu": gpu(row.gpu),
        })),
    })
}
