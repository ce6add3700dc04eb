//! The sections about each GPU's time: its budget, idle gaps, steps and copies.

use serde_json::{Value, json};

use super::json::{list, merged, notes, to_gb};
use crate::report::Report;
use crate::report::analysis::Analysis;
use crate::report::budget::GpuRow;
use crate::report::copies::{CopyRow, bytes_per_s};
use crate::report::idle::{GapRow, HostActivity};
use crate::report::steps::StepRow;

pub fn gpus(report: &Report) -> Value {
    list(&report.analysis.gpus, |gpu| if report.is_imported() { imported_gpu(gpu) } else { json!(gpu) })
}

/// The original tool knows only whether a kernel ran, so the other figures are null and not zero.
fn imported_gpu(gpu: &GpuRow) -> Value {
    let mut unknown = json!(gpu);
    if let Value::Object(fields) = &mut unknown {
        for value in fields.values_mut() {
            *value = Value::Null;
        }
    }
    let known = json!({
        "label": gpu.label,
        "pid": gpu.pid,
        "device_id": gpu.device_id,
        "busy_ns": gpu.busy_ns,
        "idle_ns": gpu.budget.idle_ns,
    });
    merged(unknown, known)
}

pub fn gpu_idle(report: &Report) -> Value {
    let analysis = &report.analysis;
    let is_idle_known = !analysis.idle_is_unknown();
    json!({
        "table": report.schema["kernel_table"],
        "notes": notes(&analysis.idle),
        "devices": list(&analysis.gpus, |gpu| device_row(gpu, is_idle_known)),
        "gaps": list(analysis.idle.rows(|idle| &idle.gaps), |gap| gap_row(analysis, gap)),
    })
}

fn device_row(gpu: &GpuRow, is_idle_known: bool) -> Value {
    let budget = gpu.budget;
    json!({
        "device_id": gpu.device_id,
        "window_ms": budget.total().ms(),
        "busy_ms": gpu.busy_ns.ms(),
        "idle_ms": is_idle_known.then(|| budget.idle_ns.ms()),
        "idle_pct_of_window": is_idle_known.then(|| budget.idle_ns.pct_of(budget.total())),
        "gpu": gpu.label,
    })
}

fn gap_row(analysis: &Analysis, gap: &GapRow) -> Value {
    json!({
        "device_id": analysis.device_id(gap.gpu),
        "gap_start_ns": gap.span.start,
        "gap_end_ns": gap.span.end,
        "gap_ms": gap.span.duration().ms(),
        "gpu": analysis.label(gap.gpu),
        "cause": gap.cause,
        "host_activity": gap.doing.as_ref().map(HostActivity::describe),
    })
}

pub fn steps(report: &Report) -> Value {
    let section = &report.analysis.steps;
    json!({
        "present": section.is_present(),
        "inferred": section.get().is_some_and(|steps| steps.inferred),
        "count": section.get().map_or(0, |steps| steps.count),
        "notes": notes(section),
        "rows": list(section.rows(|steps| &steps.rows), |step| step_row(&report.analysis, step)),
    })
}

fn step_row(analysis: &Analysis, step: &StepRow) -> Value {
    merged(json!(step), json!({ "gpu": analysis.label(step.gpu), "device_id": analysis.device_id(step.gpu) }))
}

pub fn copy_engine(report: &Report) -> Value {
    let section = &report.analysis.copies;
    json!({
        "present": section.is_present(),
        "notes": notes(section),
        "events": list(section.rows(|copies| &copies.longest), |copy| copy_row(&report.analysis, copy)),
    })
}

fn copy_row(analysis: &Analysis, copy: &CopyRow) -> Value {
    let duration = copy.span.duration();
    let lane = match copy.stream {
        Some(stream) => format!("Copy stream {stream}"),
        None => "Copy".into(),
    };
    json!({
        "event_name": copy.route.event_name(),
        "direction": copy.route.direction,
        "event_class": "memcpy",
        "lane": lane,
        "stream_id": copy.stream,
        "device_id": copy.gpu.and_then(|gpu| analysis.device_id(gpu)),
        "bytes": copy.bytes,
        "start_ns": copy.span.start,
        "end_ns": copy.span.end,
        "duration_ns": duration,
        "duration_ms": duration.ms(),
        "memory": copy.route.memory(),
        "gb_per_s": bytes_per_s(copy.bytes, duration).map(to_gb),
    })
}
