//! The tables in `metrics`, which has the original tool's layout. The CSV files, report.md and the pages of an imported
//! report all take their keys from here.
//!
//! Each table is an enum of its keys, so a key that is mistyped, or that belongs to another table, does not compile.

use serde_json::Value;

use super::common::kernel_cell;
use crate::view::{Block, Cell, table};

pub struct MetricsTable {
    /// The name of its CSV file, if it has one.
    pub name: &'static str,
    /// The keys that lead from `metrics` to its rows.
    path: &'static [&'static str],
    pub keys: &'static [&'static str],
}

fn follow<'a>(json: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(json, |json, key| &json[key])
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl MetricsTable {
    pub fn value<'a>(&self, metrics: &'a Value) -> &'a Value {
        follow(metrics, self.path)
    }

    pub fn rows<'a>(&self, metrics: &'a Value) -> &'a [Value] {
        items(self.value(metrics))
    }

    /// The notes of the section that holds the table.
    pub fn notes<'a>(&self, metrics: &'a Value) -> Vec<&'a str> {
        let Some((_, section)) = self.path.split_last() else { return Vec::new() };
        items(&follow(metrics, section)["notes"]).iter().filter_map(Value::as_str).collect()
    }

    /// The whole table, with its keys for headings.
    pub fn block(&self, metrics: &Value) -> Block {
        let mut table = table(&format!("{}.csv", self.name), "", self.rows(metrics));
        for key in self.keys {
            table = table.column(key, |row| metric_cell(key, &row[key]));
        }
        table.block()
    }
}

/// A key of the rows of one table.
pub trait MetricKey: Copy {
    const TABLE: &'static MetricsTable;

    fn name(self) -> &'static str;

    fn value(self, row: &Value) -> &Value {
        &row[self.name()]
    }

    fn text(self, row: &Value) -> &str {
        self.value(row).as_str().unwrap_or_default()
    }
}

/// Shows a value as the original tool does: percentages with one decimal, and other fractions with three.
pub fn metric_cell(key: &str, value: &Value) -> Cell {
    match value {
        Value::Null => Cell::Empty,
        Value::String(name) if key == KernelKey::kernel_name.name() => kernel_cell(name),
        Value::String(name) => Cell::name(name),
        Value::Number(number) if number.is_f64() => {
            let decimals = if key.contains("pct") { 1 } else { 3 };
            Cell::Text(format!("{:.decimals$}", number.as_f64().unwrap_or(0.0)))
        }
        other => Cell::Text(other.to_string()),
    }
}

/// Defines an enum of keys for each table, and a list of all the tables.
macro_rules! metrics_tables {
    ($(#[$meta:meta])* $list:ident = $($enum:ident: $name:ident at $($path:ident).+ { $($key:ident,)+ })+) => {
        $(#[$meta])*
        pub const $list: &[&MetricsTable] = &[$($enum::TABLE),+];
        $(
            // The variants are spelled as the keys are. Many are only ever read as part of the whole table.
            #[allow(non_camel_case_types, dead_code)]
            #[derive(Clone, Copy)]
            pub enum $enum {
                $($key),+
            }

            impl MetricKey for $enum {
                const TABLE: &'static MetricsTable = &MetricsTable {
                    name: stringify!($name),
                    path: &[$(stringify!($path)),+],
                    keys: &[$(stringify!($key)),+],
                };

                fn name(self) -> &'static str {
                    match self {
                        $(Self::$key => stringify!($key)),+
                    }
                }
            }
        )+
    };
}

metrics_tables! {
    /// The original tool's columns come first and stay in their order, since scripts may count them.
    CSV_TABLES =
    KernelKey: kernels at top_kernels.kernels {
        kernel_name, device_id, call_count, total_time_ns, total_time_ms, avg_duration_us, min_duration_us,
        max_duration_us, p50_duration_us, p90_duration_us, pct_total_kernel_time,
        // Ours:
        p99_duration_us, pid, gpu, category, grid, block, registers_per_thread, shared_bytes, occupancy_pct,
        occupancy_limit, waves,
    }
    GapKey: gpu_idle_gaps at gpu_idle.gaps {
        device_id, gap_start_ns, gap_end_ns, gap_ms,
        // Ours:
        gpu, cause, host_activity,
    }
    NvtxRangeKey: nvtx_ranges at nvtx.ranges {
        range_name, count, total_time_ms, avg_duration_us,
        // Ours:
        self_time_ms, gpu_time_ms, gpu_self_time_ms,
    }
    PidKernelKey: kernels_by_pid at by_pid.kernels.kernels {
        pid, pid_total_kernel_time_ms, pid_pct_of_total_kernel_time, kernel_name, device_id, call_count, total_time_ms,
        avg_duration_us, pct_of_pid_kernel_time, pct_of_total_kernel_time,
    }
    PidSyncKey: sync_by_pid at by_pid.sync.sync_calls {
        pid, api_name, call_count, total_time_ms, avg_duration_us,
    }
    PidRangeKey: nvtx_by_pid at by_pid.nvtx.ranges {
        pid, range_name, nvtx_count, nvtx_total_time_ms, attributed_kernel_time_ms, attributed_kernel_count,
        pid_attribution_coverage_pct,
    }
    BarrierKey: barriers at barriers.barriers {
        barrier_kind, api_name, count, total_time_ms, avg_duration_us, max_duration_us,
        // Ours:
        gpu_idle_caused_ms,
    }
    NcclOpKey: nccl_ops at nccl.ops {
        op_name, raw_name_example, source, count, total_time_ms, max_duration_ms, avg_duration_us, compute_overlap_ms,
        compute_overlap_pct, straggler, straggler_total_ms, straggler_max_ms,
        // Ours:
        instances, transfer_ms, wait_ms,
    }
    NcclRankKey: nccl_rank_skew at nccl.rank_rows {
        op_name, rank_label, total_time_ms, max_duration_ms, skew_vs_median_pct,
        // Ours:
        wait_ms, times_late,
    }
    NcclPidKey: nccl_by_pid at nccl.pids {
        pid, total_nccl_time_ms, nccl_event_count, max_duration_ms, top_nccl_op,
    }
    LinkKey: nvlink_during_nccl at nvlink_during_nccl.rows {
        metric_source_id, metric_names, samples, samples_during_nccl, avg_metric_during_nccl, avg_metric_outside_nccl,
        max_metric_during_nccl, nccl_activity_correlation,
        // Ours:
        gpu, direction,
    }
    LinkSampleKey: nvlink_timeseries at nvlink_during_nccl.timeseries {
        metric_source_id, metric_name, timestamp_ns, timestamp_ms, metric_value, nccl_active,
        // Ours:
        gpu,
    }
    TimelineEventKey: timeline_events at timeline.events {
        event_name, event_class, lane, pid, stream_id, start_ns, end_ns, duration_ns, duration_ms, start_ms, end_ms,
    }
    CopyEventKey: copy_engine_events at copy_engine.events {
        event_name, direction, event_class, lane, stream_id, device_id, bytes, start_ns, end_ns, duration_ns,
        duration_ms,
        // Ours:
        memory, gb_per_s,
    }
    LaunchKey: launch_latency_rows at launch_latency.rows {
        pid, stream_id, api_name, kernel_name, launch_start_ns, launch_end_ns, kernel_start_ns, kernel_end_ns,
        latency_us,
        // Ours:
        queued,
    }
    LatencyBinKey: launch_latency_histogram at launch_latency.histogram {
        bin_start_us, bin_end_us, count,
        // Ours:
        count_onto_idle_gpu,
    }
    OverlapKey: stream_overlap at stream_overlap.summary {
        label, total_time_ms, overlap_pct,
    }
    PhaseSplitKey: phase_split at phase_split.rows {
        phase, total_time_ms, pct_of_total,
    }
    RooflineKey: roofline at roofline.rows {
        kernel_name, total_time_ms, call_count, flops, bytes, arithmetic_intensity, achieved_tflops,
    }
    StepKey: steps at steps.rows {
        // Ours:
        gpu, number, phase, batch_size, tokens, kernel_count, graph_launches, start_ns, end_ns, period_ns, idle_ns,
        wait_ns,
    }
}

metrics_tables! {
    /// Only report.md shows these.
    #[cfg(test)]
    MARKDOWN_TABLES =
    KernelPidKey: kernel_pids at by_pid.kernels.pids {
        pid, total_kernel_time_ms, kernel_count, pct_of_total_kernel_time,
    }
    BarrierPidKey: barrier_pids at barriers.pids {
        pid, total_barrier_time_ms, top_barrier,
    }
    PerPidKey: per_pid at per_pid.pids {
        pid, launch_storm,
    }
    StormKey: launch_storm at launch_storm {
        total_launches, launches_per_s, p50_kernel_us, p90_kernel_us, p99_kernel_us, pct_under_5us, is_launch_storm,
    }
    TinyKernelKey: tiny_kernels at launch_storm.tiny_kernels {
        kernel_name, call_count, avg_duration_us,
    }
    SyncCallKey: sync_calls at sync.sync_calls {
        api_name, call_count, total_time_ms, avg_duration_us,
    }
    DeviceKey: devices at gpu_idle.devices {
        device_id, window_ms, busy_ms, idle_ms, idle_pct_of_window,
    }
}
