//! The sections about overlap and the longest events.

use serde_json::{Value, json};

use super::json::{LISTED_ROWS, list, notes};
use crate::report::Report;
use crate::report::analysis::Analysis;
use crate::report::concurrency::LongEvent;
use crate::report::idle::GapRow;
use crate::stats::ranked;
use crate::trace::{Category, GpuId, Ns, Span};

pub fn stream_overlap(report: &Report) -> Value {
    let section = &report.analysis.concurrency;
    let summary = match section.get() {
        Some(times) => vec![
            overlap_row("Compute", times.compute_ns, times.compute_beside_either_ns),
            overlap_row("NCCL", times.collective_ns, times.collective_beside_either_ns),
            overlap_row("Memcpy", times.copy_ns, times.copy_beside_either_ns),
        ],
        None => Vec::new(),
    };
    let times = section.get().cloned().unwrap_or_default();
    json!({
        "present": section.is_present(),
        "notes": notes(section),
        "summary": summary,
        "pairwise": {
            "compute_nccl_overlap_ms": times.compute_and_collective_ns.ms(),
            "compute_memcpy_overlap_ms": times.compute_and_copy_ns.ms(),
            "nccl_memcpy_overlap_ms": times.collective_and_copy_ns.ms(),
            "max_concurrent_gpu_ops": times.most_at_once,
        },
    })
}

fn overlap_row(label: &str, total: Ns, beside_other_work: Ns) -> Value {
    json!({ "label": label, "total_time_ms": total.ms(), "overlap_pct": beside_other_work.pct_of(total) })
}

/// A piece of work or an idle gap.
struct Event<'a> {
    name: &'a str,
    class: &'static str,
    gpu: GpuId,
    stream: Option<i64>,
    span: Span,
}

impl<'a> Event<'a> {
    fn of_work(work: &'a LongEvent) -> Self {
        let class = match work.category {
            Category::Collective => "nccl",
            Category::Copy => "memcpy",
            _ => "cuda_kernel",
        };
        Self { name: &work.name, class, gpu: work.gpu, stream: Some(work.stream), span: work.span }
    }

    fn of_gap(gap: &GapRow) -> Self {
        Self { name: "GPU idle gap", class: "idle", gpu: gap.gpu, stream: None, span: gap.span }
    }
}

pub fn timeline(report: &Report) -> Value {
    let analysis = &report.analysis;
    let work = analysis.concurrency.rows(|concurrency| &concurrency.longest).iter().map(Event::of_work);
    let gaps = analysis.idle.rows(|idle| &idle.gaps).iter().map(Event::of_gap);
    let events = ranked(
        work.chain(gaps),
        LISTED_ROWS,
        |event| event.span.duration(),
        |event| (event.span, event.name, event.gpu),
    );
    let origin = events.iter().map(|event| event.span.start).min().unwrap_or_default();
    json!({
        "present": !events.is_empty(),
        "notes": notes(&analysis.concurrency),
        "t0_ns": origin,
        "total_gpu_time_ms": analysis.gpus.iter().map(|gpu| gpu.kernel_time_ns).sum::<Ns>().ms(),
        "total_cpu_time_ms": analysis.barriers.get().map_or(0.0, |barriers| barriers.call_time_ns.ms()),
        "events": list(&events, |event| event_row(analysis, event, origin)),
    })
}

fn event_row(analysis: &Analysis, event: &Event, origin: Ns) -> Value {
    let gpu = analysis.label(event.gpu);
    let lane = match event.stream {
        Some(stream) => format!("{gpu} stream {stream}"),
        None => gpu.into(),
    };
    json!({
        "event_name": event.name,
        "event_class": event.class,
        "pid": analysis.pid(event.gpu),
        "stream_id": event.stream,
        "lane": lane,
        "start_ns": event.span.start,
        "end_ns": event.span.end,
        "duration_ns": event.span.duration(),
        "duration_ms": event.span.duration().ms(),
        "start_ms": (event.span.start - origin).ms(),
        "end_ms": (event.span.end - origin).ms(),
    })
}
