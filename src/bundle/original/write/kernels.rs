//! The sections about single kernels.

use serde_json::{Value, json};

use super::json::{list, merged, notes, ns_to_us};
use crate::report::Report;
use crate::report::analysis::Analysis;
use crate::report::counters::CounterRow;
use crate::report::kernels::{Durations, KernelRow, ShapeRow};
use crate::stats::ranked;
use crate::trace::{GpuId, Ns, ratio};

/// The original tool has a row for each GPU that ran a kernel.
pub struct KernelOnGpu<'a> {
    kernel: &'a KernelRow,
    pub gpu: GpuId,
    pub durations: &'a Durations,
}

impl<'a> KernelOnGpu<'a> {
    pub fn largest_first(kernels: impl IntoIterator<Item = &'a KernelRow>) -> Vec<Self> {
        let mut rows = Vec::new();
        for kernel in kernels {
            rows.extend(kernel.gpus.iter().map(|row| Self { kernel, gpu: row.gpu, durations: &row.durations }));
        }
        ranked(rows, usize::MAX, |row| row.durations.tally.total_ns, |row| (&row.kernel.name, row.gpu))
    }

    pub fn short_row(&self, analysis: &Analysis) -> Value {
        let tally = self.durations.tally;
        json!({
            "kernel_name": self.kernel.name,
            "device_id": analysis.device_id(self.gpu),
            "call_count": tally.count,
            "total_time_ms": tally.total_ns.ms(),
            "avg_duration_us": tally.mean_us(),
        })
    }

    fn full_row(&self, analysis: &Analysis) -> Value {
        let Durations { tally, min_ns, p50_ns, p90_ns, p99_ns, blocked_ns } = *self.durations;
        let details = json!({
            "total_time_ns": tally.total_ns,
            "min_duration_us": min_ns.us(),
            "max_duration_us": tally.max_ns.us(),
            "p50_duration_us": p50_ns.map(ns_to_us),
            "p90_duration_us": p90_ns.map(ns_to_us),
            "p99_duration_us": p99_ns.map(ns_to_us),
            "pct_total_kernel_time": analysis.gpu(self.gpu).map(|gpu| tally.total_ns.pct_of(gpu.kernel_time_ns)),
            "pid": analysis.pid(self.gpu),
            "gpu": analysis.label(self.gpu),
            "category": self.kernel.category,
            "blocked_ns": blocked_ns,
        });
        merged(merged(self.short_row(analysis), details), launch(self.kernel.shapes.first()))
    }
}

/// How the kernel was launched for most of its time.
fn launch(row: Option<&ShapeRow>) -> Value {
    let shape = row.map(|row| row.shape);
    let occupancy = row.and_then(|row| row.occupancy);
    json!({
        "grid": shape.map(|shape| shape.grid.to_string()),
        "block": shape.map(|shape| shape.block.to_string()),
        "registers_per_thread": shape.and_then(|shape| shape.registers_per_thread),
        "shared_bytes": shape.and_then(|shape| shape.shared_bytes),
        "occupancy_pct": occupancy.map(|found| found.pct),
        "occupancy_limit": occupancy.map(|found| found.limit),
        "waves": occupancy.map(|found| found.waves),
    })
}

pub fn total_kernel_time(analysis: &Analysis) -> Ns {
    analysis.kernels.get().map_or(Ns::ZERO, |kernels| kernels.sizes.durations.tally.total_ns)
}

pub fn top_kernels(report: &Report) -> Value {
    let analysis = &report.analysis;
    let listed = analysis.kernels.rows(|kernels| &kernels.rows).iter().take(report.kernel_limit);
    json!({
        "table": report.schema["kernel_table"],
        "total_kernel_time_ns": total_kernel_time(analysis),
        "notes": notes(&analysis.kernels),
        "kernels": list(KernelOnGpu::largest_first(listed), |kernel| kernel.full_row(analysis)),
    })
}

pub fn roofline(report: &Report) -> Value {
    let rows: Vec<_> = report.analysis.counters.rows(|rows| rows).iter().filter_map(roofline_row).collect();
    let mut notes = Vec::new();
    if rows.is_empty() {
        notes.push("A roofline needs counters of operations and of bytes, and the trace has none.");
    }
    json!({ "present": !rows.is_empty(), "rows": rows, "notes": notes })
}

fn roofline_row(kernel: &CounterRow) -> Option<Value> {
    let flops_per_s = kernel.flops_per_s?;
    let flops_per_byte = kernel.flops_per_byte?;
    let flops = flops_per_s * kernel.time_ns.seconds();
    Some(json!({
        "kernel_name": kernel.name,
        "total_time_ms": kernel.time_ns.ms(),
        "call_count": kernel.count,
        "flops": flops,
        "bytes": ratio(flops, flops_per_byte),
        "arithmetic_intensity": flops_per_byte,
        "achieved_tflops": kernel.tflops_per_s(),
    }))
}
