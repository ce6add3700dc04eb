//! Reads the sections about the host: its barriers, launches and ranges.

use super::fields::{Fields, present_if};
use crate::report::barriers::{BarrierKind, BarrierRow, Barriers};
use crate::report::launches::{Bin, Latency, LaunchRow, Launches};
use crate::report::ranges::{Launched, PhaseRow, RangeInstance, RangeReport, RangeRow, RangeTotals};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::trace::Ns;

/// Early releases list only syncs.
pub fn barriers(metrics: Fields) -> Section<Barriers> {
    let mut rows: Vec<_> = metrics.object("barriers").rows("barriers").map(barrier_row).collect();
    if rows.is_empty() {
        rows = metrics.object("sync").rows("sync_calls").map(barrier_row).collect();
    }
    present_if(!rows.is_empty(), Barriers { rows, ..Barriers::default() })
}

fn barrier_row(row: Fields) -> BarrierRow {
    let kind = row.parsed("barrier_kind").unwrap_or(BarrierKind::SyncApi);
    BarrierRow { kind, api: row.text("api_name"), tally: row.tally(), idle_ns: None }
}

pub fn launches(metrics: Fields) -> Section<Launches> {
    let section = metrics.object("launch_latency");
    let summary = section.object("summary");
    let count = summary.count("count");
    let all = Latency {
        tally: Tally { count, total_ns: summary.time("mean_us").scaled(count as f64), max_ns: summary.time("max_us") },
        p50_ns: summary.nanoseconds("p50_us").unwrap_or(0.0),
        p95_ns: summary.nanoseconds("p95_us").unwrap_or(0.0),
        p99_ns: summary.nanoseconds("p99_us").unwrap_or(0.0),
    };
    let histogram = section.rows("histogram").map(bin).collect();
    let worst = section.rows("rows").map(launch_row).collect();
    present_if(count > 0, Launches { all, onto_idle: None, queued: None, histogram, worst })
}

fn bin(row: Fields) -> Bin {
    Bin { latency: row.span("bin_start_us", "bin_end_us"), count: row.count("count"), onto_idle: None }
}

fn launch_row(row: Fields) -> LaunchRow {
    LaunchRow {
        gpu: None,
        stream: row.id("stream_id"),
        api: row.text("api_name"),
        kernel: row.text("kernel_name"),
        call: row.span("launch_start_ns", "launch_end_ns"),
        work: row.span("kernel_start_ns", "kernel_end_ns"),
        queued: None,
    }
}

pub fn ranges(metrics: Fields) -> Section<RangeReport> {
    let on_host = metrics.object("nvtx");
    let on_gpu = metrics.object("nvtx_kernel_time");
    let overall = RangeTotals {
        rows: on_host.rows("ranges").map(|row| range_row(row, on_gpu)).collect(),
        all: Launched { count: 0, time_ns: on_gpu.time("total_kernel_time_ns") },
        covered: Launched { count: on_gpu.count("mapped_kernel_count"), time_ns: on_gpu.time("mapped_kernel_time_ns") },
        phases: phases(metrics),
        worded_phases: Vec::new(),
    };
    let longest = on_host.rows("instances").map(range_instance).collect();
    present_if(!overall.rows.is_empty(), RangeReport { overall, processes: Vec::new(), longest })
}

fn range_row(row: Fields, on_gpu: Fields) -> RangeRow {
    let gpu_row = on_gpu.rows("ranges").find(|other| other.agrees_on("range_name", row));
    RangeRow {
        name: row.text("range_name"),
        count: row.count("count"),
        host_ns: row.time("total_time_ms"),
        gpu_self_ns: gpu_row.map(|row| row.time("total_kernel_time_ms")),
        ..RangeRow::default()
    }
}

fn phases(metrics: Fields) -> Option<Vec<PhaseRow>> {
    let mut phases = Vec::new();
    for row in metrics.object("nvtx_phases").rows("phases") {
        let gpu_row = metrics.object("nvtx_kernel_phases").rows("phases").find(|other| other.agrees_on("phase", row));
        phases.push(PhaseRow {
            phase: row.text("phase"),
            host_ns: row.time("total_time_ms"),
            gpu_ns: gpu_row.map_or(Ns::ZERO, |row| row.time("total_kernel_time_ms")),
        });
    }
    if phases.is_empty() { None } else { Some(phases) }
}

fn range_instance(row: Fields) -> RangeInstance {
    let span = row.span("start_ns", "end_ns");
    RangeInstance { name: row.text("range_name"), span, pid: row.id("pid"), tid: row.id("tid") }
}
