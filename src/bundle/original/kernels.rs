//! The sections about kernels and their launches.

use serde_json::{Value, json};

use super::{host, list, merged, notes};
use crate::report::Report;
use crate::report::kernels::SmallShares;
use crate::report::kernels::{Durations, KernelRow, ProcessKernels, Sizes, TINY};
use crate::report::launches::Latency;
use crate::stats::ranked;
use crate::trace::{GpuId, Ns, ratio};

const KERNELS_PER_PROCESS: usize = 10;

pub fn sections(report: &Report) -> Value {
    let (analysis, kernels) = (&report.analysis, report.analysis.kernels.get());
    let all_gpus: Vec<_> =
        kernels.into_iter().flat_map(|kernels| &kernels.processes).flat_map(|process| process.gpus.clone()).collect();
    let sizes = kernels.map(|kernels| kernels.sizes.clone()).unwrap_or_default();
    json!({
        "top_kernels": top_kernels(report),
        "launch_storm": merged(storm(report, &all_gpus, &sizes), json!({
            "tiny_kernel_us": TINY.us(), "tiny_kernels": tiny(&sizes), "notes": notes(&analysis.kernels),
        })),
        "launch_latency": latency(report),
        "per_pid": per_process(report),
        "roofline": roofline(report),
    })
}

fn total_time(report: &Report) -> Ns {
    report.analysis.kernels.get().map_or(Ns::ZERO, |kernels| kernels.sizes.durations.tally.total_ns)
}

/// A row for each GPU that ran the kernel.
fn on_gpus<'a>(
    rows: impl Iterator<Item = &'a KernelRow>,
    gpus: Option<&[GpuId]>,
    most: usize,
) -> Vec<(&'a KernelRow, GpuId, &'a Durations)> {
    let rows = rows.flat_map(|row| row.gpus.iter().map(move |on_gpu| (row, on_gpu.gpu, &on_gpu.durations)));
    let rows = rows.filter(|(_, gpu, _)| gpus.is_none_or(|gpus| gpus.contains(gpu)));
    ranked(rows, most, |(.., durations)| durations.tally.total_ns, |(row, gpu, _)| (&row.name, *gpu))
}

fn basics(report: &Report, (row, gpu, durations): (&KernelRow, GpuId, &Durations)) -> Value {
    json!({
        "kernel_name": row.name, "device_id": report.analysis.gpu(gpu).map(|gpu| gpu.device_id), "call_count": durations.tally.count,
        "total_time_ms": durations.tally.total_ns.ms(), "avg_duration_us": durations.tally.mean_us(),
    })
}

fn us(ns: Option<f64>) -> Option<f64> {
    ns.map(|ns| ns / 1e3)
}

fn top_kernels(report: &Report) -> Value {
    let analysis = &report.analysis;
    let listed = analysis.kernels.get().into_iter().flat_map(|kernels| &kernels.rows).take(report.kernel_limit);
    json!({
        "table": report.schema["kernel_table"],
        "total_kernel_time_ns": total_time(report),
        "notes": notes(&analysis.kernels),
        "kernels": list(on_gpus(listed, None, usize::MAX), |(row, gpu, durations)| merged(basics(report, (row, gpu, durations)), json!({
            "total_time_ns": durations.tally.total_ns, "min_duration_us": durations.min_ns.us(), "max_duration_us": durations.tally.max_ns.us(),
            "p50_duration_us": us(durations.p50_ns), "p90_duration_us": us(durations.p90_ns), "p99_duration_us": us(durations.p99_ns),
            "pct_total_kernel_time": analysis.gpu(gpu).map(|gpu| durations.tally.total_ns.pct_of(gpu.kernel_time_ns)),
            "pid": analysis.gpu(gpu).and_then(|gpu| gpu.pid), "gpu": analysis.label(gpu), "category": row.category,
        }))),
    })
}

fn tiny(sizes: &Sizes) -> Value {
    list(
        &sizes.tiny,
        |row| json!({ "kernel_name": row.name, "call_count": row.tally.count, "avg_duration_us": row.tally.mean_us() }),
    )
}

/// Rates are per GPU, and a graph replay is one launch.
fn storm(report: &Report, gpus: &[GpuId], sizes: &Sizes) -> Value {
    let (seconds, durations) = (report.window.span.duration().seconds(), sizes.durations);
    let launches = gpus
        .iter()
        .filter_map(|gpu| report.analysis.gpu(*gpu))
        .fold(0, |sum, gpu| gpu.launch_count.saturating_add(sum));
    let rate = |count: u64| ratio(count as f64, seconds * gpus.len() as f64);
    let counts = json!({
        "total_launches": launches, "window_s": seconds, "launches_per_s": rate(launches), "median_kernel_us": us(durations.p50_ns),
        "total_kernels": durations.tally.count, "kernels_per_s": rate(durations.tally.count),
    });
    let Some(median) = us(durations.p50_ns) else { return counts };
    let SmallShares { under_5_us_pct: under_5, under_10_us_pct: under_10, under_20_us_pct: under_20 } = sizes.small;
    let [(rate_1, median_1), (rate_2, median_2)] = [(50_000.0, 10.0), (100_000.0, 20.0)];
    merged(
        counts,
        json!({
            "p50_kernel_us": median, "p90_kernel_us": us(durations.p90_ns), "p99_kernel_us": us(durations.p99_ns),
            "pct_under_5us": under_5, "pct_under_10us": under_10, "pct_under_20us": under_20,
            "is_launch_storm": rate(launches) >= rate_1 && median <= median_1 || rate(launches) >= rate_2 && median <= median_2,
            "storm_thresholds": {
                "launches_per_s_threshold_1": rate_1, "p50_kernel_us_threshold_1": median_1,
                "launches_per_s_threshold_2": rate_2, "p50_kernel_us_threshold_2": median_2,
            },
        }),
    )
}

fn latency(report: &Report) -> Value {
    let (analysis, launches) = (&report.analysis, report.analysis.launches.get());
    let summary = |latency: Option<Latency>| {
        latency.map_or(json!({}), |Latency { tally, p50_ns, p95_ns, p99_ns }| {
            json!({
                "count": tally.count, "mean_us": tally.mean_us(), "p50_us": p50_ns / 1e3, "p95_us": p95_ns / 1e3,
                "p99_us": p99_ns / 1e3, "max_us": tally.max_ns.us(),
            })
        })
    };
    let rows = launches.into_iter().flat_map(|launches| &launches.worst);
    json!({
        "present": launches.is_some(),
        "notes": notes(&analysis.launches),
        "summary": summary(launches.map(|launches| launches.all)),
        "onto_idle_gpu": summary(launches.and_then(|launches| launches.onto_idle)),
        "queued": summary(launches.and_then(|launches| launches.queued)),
        "histogram": list(launches.into_iter().flat_map(|launches| &launches.histogram), |bin| json!({
            "bin_start_us": bin.latency.start.us(), "bin_end_us": bin.latency.end.us(), "count": bin.count, "count_onto_idle_gpu": bin.onto_idle,
        })),
        "rows": list(ranked(rows, usize::MAX, |row| row.latency(), |row| (row.call, row.gpu)), |row| json!({
            "pid": row.gpu.and_then(|gpu| analysis.gpu(gpu)?.pid), "stream_id": row.stream, "api_name": row.api, "kernel_name": row.kernel,
            "launch_start_ns": row.call.start, "launch_end_ns": row.call.end, "kernel_start_ns": row.work.start,
            "kernel_end_ns": row.work.end, "latency_us": row.latency().us(), "queued": row.queued,
        })),
    })
}

fn processes(report: &Report) -> Vec<&ProcessKernels> {
    let all = report.analysis.kernels.get().into_iter().flat_map(|kernels| &kernels.processes);
    ranked(all, usize::MAX, |process| process.sizes.durations.tally.total_ns, |process| (process.pid, &process.gpus))
}

fn kernels_of<'a>(report: &'a Report, process: &ProcessKernels) -> Vec<(&'a KernelRow, GpuId, &'a Durations)> {
    on_gpus(
        report.analysis.kernels.get().into_iter().flat_map(|kernels| &kernels.rows),
        Some(&process.gpus),
        KERNELS_PER_PROCESS,
    )
}

fn process_totals(report: &Report, count_key: &str) -> Value {
    list(processes(report), |process| {
        let tally = process.sizes.durations.tally;
        json!({
            "pid": process.pid, "total_kernel_time_ns": tally.total_ns, "total_kernel_time_ms": tally.total_ns.ms(),
            count_key: tally.count, "pct_of_total_kernel_time": tally.total_ns.pct_of(total_time(report)),
        })
    })
}

fn per_process(report: &Report) -> Value {
    let section = &report.analysis.kernels;
    let all = json!({
        "present": section.get().is_some(),
        "pid_source": report.schema["kernel_pid_source"],
        "notes": notes(section),
        "top_pids": process_totals(report, "kernel_launches"),
        "pids": list(processes(report), |process| merged(host::of_process(report, process.pid), json!({
            "pid": process.pid,
            "launch_storm": storm(report, &process.gpus, &process.sizes),
            "top_kernels": {
                "table": report.schema["kernel_table"], "tiny_kernels": tiny(&process.sizes),
                "kernels": list(kernels_of(report, process), |row| basics(report, row)),
            },
        }))),
    });
    if section.get().is_some() { all } else { merged(all, json!({ "reason": "no_kernel_table" })) }
}

pub fn by_process(report: &Report) -> Value {
    let section = &report.analysis.kernels;
    let count = |test: fn(i64) -> bool| {
        let matching = processes(report).into_iter().filter(|process| process.pid.is_some_and(test));
        matching.fold(0, |sum, process| process.sizes.durations.tally.count.saturating_add(sum))
    };
    let (all, zero, huge) = (count(|_| true), count(|pid| pid == 0), count(|pid| pid >= 10_000_000));
    let rows = processes(report)
        .into_iter()
        .flat_map(|process| kernels_of(report, process).into_iter().map(move |row| (process, row)));
    json!({
        "present": section.get().is_some(),
        "notes": notes(section),
        "kernel_table": report.schema["kernel_table"],
        "pid_source": report.schema["kernel_pid_source"],
        "pids": process_totals(report, "kernel_count"),
        "pid_quality": {
            "present": all > 0, "rows_with_pid": all, "pid0_rows": zero, "pid_ge_10m_rows": huge,
            "pid0_fraction": ratio(zero as f64, all as f64), "pid_ge_10m_fraction": ratio(huge as f64, all as f64),
        },
        "kernels": list(rows, |(process, row)| {
            let (own, time) = (process.sizes.durations.tally.total_ns, row.2.tally.total_ns);
            merged(basics(report, row), json!({
                "pid": process.pid, "pid_total_kernel_time_ms": own.ms(), "pid_pct_of_total_kernel_time": own.pct_of(total_time(report)),
                "pct_of_pid_kernel_time": time.pct_of(own), "pct_of_total_kernel_time": time.pct_of(total_time(report)),
            }))
        }),
    })
}

fn roofline(report: &Report) -> Value {
    let rows = report.analysis.counters.get().into_iter().flatten().filter_map(|row| {
        let (rate, intensity) = (row.flops_per_s?, row.flops_per_byte?);
        let flops = rate * row.time_ns.seconds();
        Some(json!({
            "kernel_name": row.name, "total_time_ms": row.time_ns.ms(), "call_count": row.count, "flops": flops,
            "bytes": ratio(flops, intensity), "arithmetic_intensity": intensity, "achieved_tflops": rate / 1e12,
        }))
    });
    let rows: Vec<_> = rows.collect();
    let notes =
        rows.is_empty().then_some("A roofline needs counters of operations and of bytes, and the trace has none.");
    json!({ "present": !rows.is_empty(), "rows": rows, "notes": Vec::from_iter(notes) })
}
