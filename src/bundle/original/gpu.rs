//! The sections about the GPUs' time.

use serde_json::{Value, json};

use super::{list, merged, notes};
use crate::report::Report;
use crate::report::budget::GpuRow;
use crate::report::copies::bytes_per_s;
use crate::trace::{Category, Ns};

pub fn sections(report: &Report) -> Value {
    json!({
        "gpus": list(&report.analysis.gpus, |gpu| describe(report, gpu)),
        "gpu_idle": idle(report),
        "steps": steps(report),
        "copy_engine": copies(report),
        "stream_overlap": overlap(report),
        "timeline": timeline(report),
    })
}

fn describe(report: &Report, gpu: &GpuRow) -> Value {
    let mut row = json!(gpu);
    // The original tool knows only whether a kernel ran.
    let known = ["label", "pid", "device_id", "busy_ns", "idle_ns"];
    let unknown = row
        .as_object_mut()
        .into_iter()
        .flatten()
        .filter(|(key, _)| report.is_imported() && !known.contains(&key.as_str()));
    unknown.for_each(|(_, value)| *value = Value::Null);
    row
}

fn idle(report: &Report) -> Value {
    let analysis = &report.analysis;
    let is_known = !analysis.idle_is_unknown();
    json!({
        "table": report.schema["kernel_table"],
        "notes": notes(&analysis.idle),
        "devices": list(&analysis.gpus, |gpu| json!({
            "device_id": gpu.device_id, "window_ms": gpu.budget.total().ms(), "busy_ms": gpu.busy_ns.ms(),
            "idle_ms": is_known.then(|| gpu.budget.idle_ns.ms()),
            "idle_pct_of_window": is_known.then(|| gpu.budget.idle_ns.pct_of(gpu.budget.total())), "gpu": gpu.label,
        })),
        "gaps": list(analysis.idle.get().into_iter().flat_map(|idle| &idle.gaps), |gap| json!({
            "device_id": analysis.gpu(gap.gpu).map(|gpu| gpu.device_id), "gap_start_ns": gap.span.start, "gap_end_ns": gap.span.end,
            "gap_ms": gap.span.duration().ms(), "gpu": analysis.label(gap.gpu), "cause": gap.cause,
            "host_activity": gap.doing.as_ref().map(|doing| doing.describe()),
        })),
    })
}

fn steps(report: &Report) -> Value {
    let (analysis, steps) = (&report.analysis, report.analysis.steps.get());
    let rows = steps.into_iter().flat_map(|steps| &steps.rows);
    json!({
        "present": steps.is_some(),
        "inferred": steps.is_some_and(|steps| steps.inferred),
        "count": steps.map_or(0, |steps| steps.count),
        "notes": notes(&analysis.steps),
        "rows": list(rows, |row| merged(json!(row), json!({ "gpu": analysis.label(row.gpu), "device_id": analysis.gpu(row.gpu).map(|gpu| gpu.device_id) }))),
    })
}

fn copies(report: &Report) -> Value {
    let (analysis, copies) = (&report.analysis, report.analysis.copies.get());
    json!({
        "present": copies.is_some(),
        "notes": notes(&analysis.copies),
        "events": list(copies.into_iter().flat_map(|copies| &copies.longest), |copy| json!({
            "event_name": copy.route.event_name(), "direction": copy.route.direction, "event_class": "memcpy",
            "lane": copy.stream.map_or("Copy".into(), |stream| format!("Copy stream {stream}")), "stream_id": copy.stream,
            "device_id": copy.gpu.and_then(|gpu| analysis.gpu(gpu)).map(|gpu| gpu.device_id), "bytes": copy.bytes,
            "start_ns": copy.span.start, "end_ns": copy.span.end, "duration_ns": copy.span.duration(),
            "duration_ms": copy.span.duration().ms(), "memory": copy.route.memory(),
            "gb_per_s": bytes_per_s(copy.bytes, copy.span.duration()).map(|rate| rate / 1e9),
        })),
    })
}

fn overlap(report: &Report) -> Value {
    let section = &report.analysis.concurrency;
    let all = section.get().cloned().unwrap_or_default();
    let classes = [
        ("Compute", all.compute_ns, all.compute_beside_either_ns),
        ("NCCL", all.collective_ns, all.collective_beside_either_ns),
        ("Memcpy", all.copy_ns, all.copy_beside_either_ns),
    ];
    json!({
        "present": section.get().is_some(),
        "notes": notes(section),
        "summary": list(classes.into_iter().filter(|_| section.get().is_some()), |(label, total, beside)| json!({
            "label": label, "total_time_ms": total.ms(), "overlap_pct": beside.pct_of(total),
        })),
        "pairwise": {
            "compute_nccl_overlap_ms": all.compute_and_collective_ns.ms(), "compute_memcpy_overlap_ms": all.compute_and_copy_ns.ms(),
            "nccl_memcpy_overlap_ms": all.collective_and_copy_ns.ms(), "max_concurrent_gpu_ops": all.most_at_once,
        },
    })
}

fn timeline(report: &Report) -> Value {
    let analysis = &report.analysis;
    let work = analysis.concurrency.get().into_iter().flat_map(|all| &all.longest).map(|event| {
        let class = match event.category {
            Category::Collective => "nccl",
            Category::Copy => "memcpy",
            _ => "cuda_kernel",
        };
        (event.name.as_str(), class, event.gpu, Some(event.stream), event.span)
    });
    let gaps = analysis
        .idle
        .get()
        .into_iter()
        .flat_map(|idle| &idle.gaps)
        .map(|gap| ("GPU idle gap", "idle", gap.gpu, None, gap.span));
    let events =
        crate::stats::ranked(work.chain(gaps), 50, |event| event.4.duration(), |event| (event.4, event.0, event.2));
    let origin = events.iter().map(|event| event.4.start).min().unwrap_or_default();
    json!({
        "present": !events.is_empty(),
        "notes": notes(&analysis.concurrency),
        "t0_ns": origin,
        "total_gpu_time_ms": analysis.gpus.iter().map(|gpu| gpu.kernel_time_ns).sum::<Ns>().ms(),
        "total_cpu_time_ms": analysis.barriers.get().map_or(0.0, |barriers| barriers.call_time_ns.ms()),
        "events": list(events, |(name, class, gpu, stream, span)| json!({
            "event_name": name, "event_class": class, "pid": analysis.gpu(gpu).and_then(|gpu| gpu.pid), "stream_id": stream,
            "lane": stream.map_or_else(|| analysis.label(gpu).into(), |stream| format!("{} stream {stream}", analysis.label(gpu))),
            "start_ns": span.start, "end_ns": span.end, "duration_ns": span.duration(), "duration_ms": span.duration().ms(),
            "start_ms": (span.start - origin).ms(), "end_ms": (span.end - origin).ms(),
        })),
    })
}
