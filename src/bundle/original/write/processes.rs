//! The sections that break the others down by process, in both of the original tool's layouts.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::json::{list, merged, notes};
use super::kernels::{KernelOnGpu, total_kernel_time};
use super::{barriers, launches, ranges};
use crate::report::Report;
use crate::report::analysis::Analysis;
use crate::report::kernels::ProcessKernels;
use crate::stats::ranked;
use crate::trace::{Ns, ratio};

const KERNELS_PER_PROCESS: usize = 10;

const SAMPLED_PIDS: usize = 10;

/// The original tool takes a pid from here up for one that was decoded wrongly.
const IMPLAUSIBLE_PID: i64 = 10_000_000;

fn kernel_time(process: &ProcessKernels) -> Ns {
    process.sizes.durations.tally.total_ns
}

fn busiest_first(analysis: &Analysis) -> Vec<&ProcessKernels> {
    let processes = analysis.kernels.rows(|kernels| &kernels.processes);
    ranked(processes, usize::MAX, |process| kernel_time(process), |process| (process.pid, &process.gpus))
}

/// Takes the rows of all processes, largest first.
fn top_kernels_of<'a>(
    process: &ProcessKernels,
    kernels: &'a [KernelOnGpu<'a>],
) -> impl Iterator<Item = &'a KernelOnGpu<'a>> {
    kernels.iter().filter(|kernel| process.gpus.contains(&kernel.gpu)).take(KERNELS_PER_PROCESS)
}

fn all_kernels(analysis: &Analysis) -> Vec<KernelOnGpu<'_>> {
    KernelOnGpu::largest_first(analysis.kernels.rows(|kernels| &kernels.rows))
}

/// The two layouts differ in the key of the count.
fn process_totals(analysis: &Analysis, count_key: &str) -> Value {
    list(busiest_first(analysis), |process| {
        json!({
            "pid": process.pid,
            "total_kernel_time_ns": kernel_time(process),
            "total_kernel_time_ms": kernel_time(process).ms(),
            count_key: process.sizes.durations.tally.count,
            "pct_of_total_kernel_time": kernel_time(process).pct_of(total_kernel_time(analysis)),
        })
    })
}

/// One entry for each process, which holds its sections.
pub fn per_pid(report: &Report) -> Value {
    let analysis = &report.analysis;
    let kernels = all_kernels(analysis);
    let mut section = json!({
        "present": analysis.kernels.is_present(),
        "pid_source": report.schema["kernel_pid_source"],
        "notes": notes(&analysis.kernels),
        "top_pids": process_totals(analysis, "kernel_launches"),
        "pids": list(busiest_first(analysis), |process| process_entry(report, process, &kernels)),
    });
    if !analysis.kernels.is_present() {
        section["reason"] = json!("no_kernel_table");
    }
    section
}

fn process_entry(report: &Report, process: &ProcessKernels, kernels: &[KernelOnGpu]) -> Value {
    json!({
        "pid": process.pid,
        "sync": barriers::sync_of_process(report, process.pid),
        "nvtx": ranges::nvtx_of_process(report, process.pid),
        "launch_storm": launches::storm_of(report, &process.gpus, &process.sizes),
        "top_kernels": {
            "table": report.schema["kernel_table"],
            "tiny_kernels": launches::tiny_kernels(&process.sizes),
            "kernels": list(top_kernels_of(process, kernels), |kernel| kernel.short_row(&report.analysis)),
        },
    })
}

/// One entry for each section, whose rows name their process.
pub fn by_pid(report: &Report) -> Value {
    json!({
        "kernels": kernels_by_pid(report),
        "sync": barriers::sync_by_pid(report),
        "nvtx": ranges::nvtx_by_pid(report),
        "nvtx_kernel_phases": ranges::kernel_phases_by_pid(report),
    })
}

fn kernels_by_pid(report: &Report) -> Value {
    let analysis = &report.analysis;
    let kernels = all_kernels(analysis);
    let total = total_kernel_time(analysis);
    let mut rows = Vec::new();
    for process in busiest_first(analysis) {
        for kernel in top_kernels_of(process, &kernels) {
            let time = kernel.durations.tally.total_ns;
            let shares = json!({
                "pid": process.pid,
                "pid_total_kernel_time_ms": kernel_time(process).ms(),
                "pid_pct_of_total_kernel_time": kernel_time(process).pct_of(total),
                "pct_of_pid_kernel_time": time.pct_of(kernel_time(process)),
                "pct_of_total_kernel_time": time.pct_of(total),
            });
            rows.push(merged(kernel.short_row(analysis), shares));
        }
    }
    json!({
        "present": analysis.kernels.is_present(),
        "notes": notes(&analysis.kernels),
        "kernel_table": report.schema["kernel_table"],
        "pid_source": report.schema["kernel_pid_source"],
        "pids": process_totals(analysis, "kernel_count"),
        "pid_quality": pid_quality(analysis.kernels.rows(|kernels| &kernels.processes)),
        "kernels": rows,
    })
}

fn pid_quality(processes: &[ProcessKernels]) -> Value {
    let with_pid = count_kernels(processes, |_| true);
    let zero = count_kernels(processes, |pid| pid == 0);
    let implausible = count_kernels(processes, |pid| pid >= IMPLAUSIBLE_PID);
    json!({
        "present": with_pid > 0,
        "rows_with_pid": with_pid,
        "pid0_rows": zero,
        "pid_ge_10m_rows": implausible,
        "pid0_fraction": ratio(zero as f64, with_pid as f64),
        "pid_ge_10m_fraction": ratio(implausible as f64, with_pid as f64),
    })
}

fn count_kernels(processes: &[ProcessKernels], is_wanted_pid: fn(i64) -> bool) -> u64 {
    let wanted = processes.iter().filter(|process| process.pid.is_some_and(is_wanted_pid));
    wanted.map(|process| process.sizes.durations.tally.count).fold(0, u64::saturating_add)
}

pub fn pid_attribution(report: &Report) -> Value {
    let with_kernels = report.analysis.kernels.rows(|kernels| &kernels.processes);
    let with_calls = report.analysis.barriers.rows(|barriers| &barriers.processes);
    let kernel_pids: BTreeSet<_> = with_kernels.iter().filter_map(|process| process.pid).collect();
    let runtime_pids: BTreeSet<_> = with_calls.iter().map(|process| process.pid).collect();
    let nvtx_pids: BTreeSet<_> = ranges::processes_with_kernels(report).map(|process| process.pid).collect();
    let sample = |pids: &BTreeSet<i64>| list(pids.iter().take(SAMPLED_PIDS), |pid| json!(pid));
    json!({
        "kernel_pid_count": kernel_pids.len(),
        "kernel_pids_sample": sample(&kernel_pids),
        "kernel_pid_source": report.schema["kernel_pid_source"],
        "runtime_pid_count": runtime_pids.len(),
        "runtime_pids_sample": sample(&runtime_pids),
        "runtime_pid_source": report.schema["runtime_pid_source"],
        "nvtx_pid_count": nvtx_pids.len(),
        "nvtx_pids_sample": sample(&nvtx_pids),
        "nvtx_pid_source": report.schema["nvtx_pid_source"],
    })
}
