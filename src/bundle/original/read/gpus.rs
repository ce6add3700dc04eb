//! Reads the sections about the GPUs: their idle time, kernels and copies.

use std::collections::BTreeMap;

use super::fields::{Fields, present_if};
use crate::knowledge::kernels::category;
use crate::report::budget::{Budget, GpuRow};
use crate::report::copies::{Copies, CopyRow};
use crate::report::idle::{GapRow, Idle};
use crate::report::kernels::{Durations, GpuDurations, KernelRow, Kernels, Sizes, SmallShares, TinyRow};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::report::text::KernelName;
use crate::stats::ranked;
use crate::trace::{Direction, GpuId, Id, MemoryKind, Ns, Route, Span};

const UNKNOWN_DEVICE: i64 = -1;

fn devices(metrics: Fields<'_>) -> impl Iterator<Item = Fields<'_>> {
    metrics.object("gpu_idle").rows("devices")
}

/// A row of a device that is not listed goes to the first.
fn gpu_of(metrics: Fields, row: Fields) -> GpuId {
    GpuId::from_index(devices(metrics).position(|device| device.agrees_on("device_id", row)).unwrap_or(0))
}

pub fn gpus(metrics: Fields) -> Vec<GpuRow> {
    devices(metrics).map(gpu_row).collect()
}

fn gpu_row(device: Fields) -> GpuRow {
    let device_id = device.id("device_id").unwrap_or(UNKNOWN_DEVICE);
    let busy_ns = device.time("busy_ms");
    let budget = Budget { compute_ns: busy_ns, idle_ns: device.time("idle_ms"), ..Budget::default() };
    GpuRow { label: format!("GPU {device_id}").into(), device_id, busy_ns, budget, ..GpuRow::default() }
}

pub fn idle(metrics: Fields) -> Section<Idle> {
    let gaps = metrics.object("gpu_idle").rows("gaps").map(|row| GapRow {
        gpu: gpu_of(metrics, row),
        span: row.span("gap_start_ns", "gap_end_ns"),
        cause: None,
        doing: None,
    });
    present_if(devices(metrics).next().is_some(), Idle { gaps: gaps.collect(), ..Idle::default() })
}

pub fn copies(metrics: Fields) -> Section<Copies> {
    let mut longest = Vec::new();
    for row in metrics.object("copy_engine").rows("events") {
        let direction = row.parsed("direction").unwrap_or(Direction::Memcpy);
        longest.push(CopyRow {
            gpu: Some(gpu_of(metrics, row)),
            stream: row.id("stream_id"),
            route: Route { direction, from: MemoryKind::Unknown, to: MemoryKind::Unknown },
            bytes: row.parsed("bytes"),
            span: row.span("start_ns", "end_ns"),
        });
    }
    present_if(!longest.is_empty(), Copies { routes: Vec::new(), longest })
}

pub fn kernels(metrics: Fields) -> Section<Kernels> {
    let mut by_name = BTreeMap::<KernelName, Vec<GpuDurations>>::new();
    for row in metrics.object("top_kernels").rows("kernels") {
        let durations = Durations {
            blocked_ns: Ns::ZERO,
            tally: row.tally(),
            min_ns: row.time("min_duration_us"),
            p50_ns: row.nanoseconds("p50_duration_us"),
            p90_ns: row.nanoseconds("p90_duration_us"),
            p99_ns: None,
        };
        by_name.entry(row.text("kernel_name")).or_default().push(GpuDurations { gpu: gpu_of(metrics, row), durations });
    }
    let rows = by_name.into_iter().map(|(name, gpus)| kernel_row(name, gpus));
    let rows = ranked(rows, usize::MAX, |row| row.durations.tally.total_ns, |row| row.name.clone());
    let distinct = rows.len() as u64;
    present_if(distinct > 0, Kernels { distinct, sizes: sizes(metrics), rows, ..Kernels::default() })
}

fn kernel_row(name: KernelName, gpus: Vec<GpuDurations>) -> KernelRow {
    let durations = match &gpus[..] {
        [only] => only.durations,
        // The percentiles of several GPUs cannot be combined.
        several => Durations {
            tally: several.iter().map(|gpu| gpu.durations.tally).sum(),
            min_ns: several.iter().map(|gpu| gpu.durations.min_ns).min().unwrap_or_default(),
            ..Durations::default()
        },
    };
    KernelRow {
        category: category(&name),
        purposes: Vec::new(),
        shapes: Vec::new(),
        name,
        durations,
        own_ns: Ns::ZERO,
        longest: Span::default(),
        gpus,
        processes: Vec::new(),
    }
}

fn sizes(metrics: Fields) -> Sizes {
    let storm = metrics.object("launch_storm");
    let total_ns = metrics.object("top_kernels").time("total_kernel_time_ns");
    Sizes {
        durations: Durations {
            blocked_ns: Ns::ZERO,
            tally: Tally { count: storm.count("total_launches"), total_ns, max_ns: Ns::ZERO },
            min_ns: Ns::ZERO,
            p50_ns: storm.nanoseconds("p50_kernel_us"),
            p90_ns: storm.nanoseconds("p90_kernel_us"),
            p99_ns: storm.nanoseconds("p99_kernel_us"),
        },
        small: SmallShares {
            under_5_us_pct: storm.number("pct_under_5us").unwrap_or(0.0),
            under_10_us_pct: storm.number("pct_under_10us").unwrap_or(0.0),
            under_20_us_pct: storm.number("pct_under_20us").unwrap_or(0.0),
        },
        tiny: storm.rows("tiny_kernels").map(tiny_row).collect(),
    }
}

fn tiny_row(row: Fields) -> TinyRow {
    let count = row.count("call_count");
    let total_ns = row.time("avg_duration_us").scaled(count as f64);
    TinyRow { name: row.text("kernel_name"), tally: Tally { count, total_ns, max_ns: Ns::ZERO } }
}
