//! The sections about the rate and the latency of launches.

use serde_json::{Value, json};

use super::json::{list, merged, notes, ns_to_us};
use crate::report::Report;
use crate::report::analysis::Analysis;
use crate::report::kernels::{Sizes, TINY};
use crate::report::launches::{Bin, Latency, LaunchRow};
use crate::stats::ranked;
use crate::trace::{GpuId, ratio};

/// The original tool sees a launch storm where launches are this frequent and the median kernel this short.
struct StormThreshold {
    launches_per_s: f64,
    median_us: f64,
}

const FIRST_THRESHOLD: StormThreshold = StormThreshold { launches_per_s: 50_000.0, median_us: 10.0 };
const SECOND_THRESHOLD: StormThreshold = StormThreshold { launches_per_s: 100_000.0, median_us: 20.0 };

pub fn launch_storm(report: &Report) -> Value {
    let section = &report.analysis.kernels;
    let processes = section.rows(|kernels| &kernels.processes);
    let gpus: Vec<_> = processes.iter().flat_map(|process| &process.gpus).copied().collect();
    let sizes = section.get().map(|kernels| kernels.sizes.clone()).unwrap_or_default();
    let tiny = json!({ "tiny_kernel_us": TINY.us(), "tiny_kernels": tiny_kernels(&sizes), "notes": notes(section) });
    merged(storm_of(report, &gpus, &sizes), tiny)
}

pub fn tiny_kernels(sizes: &Sizes) -> Value {
    list(
        &sizes.tiny,
        |row| json!({ "kernel_name": row.name, "call_count": row.tally.count, "avg_duration_us": row.tally.mean_us() }),
    )
}

/// Rates are per GPU, and a graph replay is one launch.
pub fn storm_of(report: &Report, gpus: &[GpuId], sizes: &Sizes) -> Value {
    let window_s = report.window.span.duration().seconds();
    let gpu_seconds = window_s * gpus.len() as f64;
    let durations = sizes.durations;
    let launch_counts = gpus.iter().filter_map(|id| report.analysis.gpu(*id)).map(|gpu| gpu.launch_count);
    let launches = launch_counts.fold(0, u64::saturating_add);
    let launches_per_s = ratio(launches as f64, gpu_seconds);
    let median_us = durations.p50_ns.map(ns_to_us);
    let counts = json!({
        "total_launches": launches,
        "window_s": window_s,
        "launches_per_s": launches_per_s,
        "median_kernel_us": median_us,
        "total_kernels": durations.tally.count,
        "kernels_per_s": ratio(durations.tally.count as f64, gpu_seconds),
    });
    let Some(median_us) = median_us else { return counts };
    let is_storm = [FIRST_THRESHOLD, SECOND_THRESHOLD]
        .iter()
        .any(|threshold| launches_per_s >= threshold.launches_per_s && median_us <= threshold.median_us);
    let distribution = json!({
        "p50_kernel_us": median_us,
        "p90_kernel_us": durations.p90_ns.map(ns_to_us),
        "p99_kernel_us": durations.p99_ns.map(ns_to_us),
        "pct_under_5us": sizes.small.under_5_us_pct,
        "pct_under_10us": sizes.small.under_10_us_pct,
        "pct_under_20us": sizes.small.under_20_us_pct,
        "is_launch_storm": is_storm,
        "storm_thresholds": {
            "launches_per_s_threshold_1": FIRST_THRESHOLD.launches_per_s,
            "p50_kernel_us_threshold_1": FIRST_THRESHOLD.median_us,
            "launches_per_s_threshold_2": SECOND_THRESHOLD.launches_per_s,
            "p50_kernel_us_threshold_2": SECOND_THRESHOLD.median_us,
        },
    });
    merged(counts, distribution)
}

pub fn launch_latency(report: &Report) -> Value {
    let section = &report.analysis.launches;
    let worst =
        ranked(section.rows(|launches| &launches.worst), usize::MAX, |row| row.latency(), |row| (row.call, row.gpu));
    json!({
        "present": section.is_present(),
        "notes": notes(section),
        "summary": latency_summary(section.get().map(|launches| launches.all)),
        "onto_idle_gpu": latency_summary(section.get().and_then(|launches| launches.onto_idle)),
        "queued": latency_summary(section.get().and_then(|launches| launches.queued)),
        "histogram": list(section.rows(|launches| &launches.histogram), bin_row),
        "rows": list(worst, |launch| launch_row(&report.analysis, launch)),
    })
}

fn latency_summary(latency: Option<Latency>) -> Value {
    let Some(latency) = latency else { return json!({}) };
    json!({
        "count": latency.tally.count,
        "mean_us": latency.tally.mean_us(),
        "p50_us": ns_to_us(latency.p50_ns),
        "p95_us": ns_to_us(latency.p95_ns),
        "p99_us": ns_to_us(latency.p99_ns),
        "max_us": latency.tally.max_ns.us(),
    })
}

fn bin_row(bin: &Bin) -> Value {
    json!({
        "bin_start_us": bin.latency.start.us(),
        "bin_end_us": bin.latency.end.us(),
        "count": bin.count,
        "count_onto_idle_gpu": bin.onto_idle,
    })
}

fn launch_row(analysis: &Analysis, launch: &LaunchRow) -> Value {
    json!({
        "pid": launch.gpu.and_then(|gpu| analysis.pid(gpu)),
        "stream_id": launch.stream,
        "api_name": launch.api,
        "kernel_name": launch.kernel,
        "launch_start_ns": launch.call.start,
        "launch_end_ns": launch.call.end,
        "kernel_start_ns": launch.work.start,
        "kernel_end_ns": launch.work.end,
        "latency_us": launch.latency().us(),
        "queued": launch.queued,
    })
}
