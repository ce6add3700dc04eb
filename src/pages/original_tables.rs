//! The original tool's CSV files. Its columns come first and stay in order; ours follow the `|`.

use serde_json::Value;

pub struct CsvTable {
    pub name: &'static str,
    /// Where its rows are in `metrics`.
    pointer: &'static str,
    columns: &'static str,
}

impl CsvTable {
    pub fn columns(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.columns.split_whitespace().filter(|column| *column != "|")
    }

    pub fn rows<'a>(&self, metrics: &'a Value) -> &'a [Value] {
        rows_at(metrics, self.pointer)
    }
}

pub fn rows_at<'a>(json: &'a Value, pointer: &str) -> &'a [Value] {
    json.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

const fn table(name: &'static str, pointer: &'static str, columns: &'static str) -> CsvTable {
    CsvTable { name, pointer, columns }
}

pub const TABLES: [CsvTable; 20] = [
    table("kernels", "/top_kernels/kernels", "kernel_name device_id call_count total_time_ns total_time_ms avg_duration_us min_duration_us
         max_duration_us p50_duration_us p90_duration_us pct_total_kernel_time | p99_duration_us pid gpu category"),
    table("gpu_idle_gaps", "/gpu_idle/gaps", "device_id gap_start_ns gap_end_ns gap_ms | gpu cause host_activity"),
    table("nvtx_ranges", "/nvtx/ranges", "range_name count total_time_ms avg_duration_us | self_time_ms gpu_time_ms gpu_self_time_ms"),
    table("kernels_by_pid", "/by_pid/kernels/kernels", "pid pid_total_kernel_time_ms pid_pct_of_total_kernel_time kernel_name device_id call_count
         total_time_ms avg_duration_us pct_of_pid_kernel_time pct_of_total_kernel_time"),
    table("sync_by_pid", "/by_pid/sync/sync_calls", "pid api_name call_count total_time_ms avg_duration_us"),
    table("nvtx_by_pid", "/by_pid/nvtx/ranges", "pid range_name nvtx_count nvtx_total_time_ms attributed_kernel_time_ms attributed_kernel_count
         pid_attribution_coverage_pct"),
    table("barriers", "/barriers/barriers", "barrier_kind api_name count total_time_ms avg_duration_us max_duration_us | gpu_idle_caused_ms"),
    table("nccl_ops", "/nccl/ops", "op_name raw_name_example source count total_time_ms max_duration_ms avg_duration_us
         compute_overlap_ms compute_overlap_pct straggler straggler_total_ms straggler_max_ms | instances transfer_ms wait_ms"),
    table("nccl_rank_skew", "/nccl/rank_rows", "op_name rank_label total_time_ms max_duration_ms skew_vs_median_pct | wait_ms times_late"),
    table("nccl_by_pid", "/nccl/pids", "pid total_nccl_time_ms nccl_event_count max_duration_ms top_nccl_op"),
    table("nvlink_during_nccl", "/nvlink_during_nccl/rows", "metric_source_id metric_names samples samples_during_nccl avg_metric_during_nccl
         avg_metric_outside_nccl max_metric_during_nccl nccl_activity_correlation | gpu direction"),
    table("nvlink_timeseries", "/nvlink_during_nccl/timeseries", "metric_source_id metric_name timestamp_ns timestamp_ms metric_value nccl_active | gpu"),
    table("timeline_events", "/timeline/events", "event_name event_class lane pid stream_id start_ns end_ns duration_ns duration_ms start_ms end_ms"),
    table("copy_engine_events", "/copy_engine/events", "event_name direction event_class lane stream_id device_id bytes start_ns end_ns duration_ns
         duration_ms | memory gb_per_s"),
    table("launch_latency_rows", "/launch_latency/rows", "pid stream_id api_name kernel_name launch_start_ns launch_end_ns kernel_start_ns
         kernel_end_ns latency_us | queued"),
    table("launch_latency_histogram", "/launch_latency/histogram", "bin_start_us bin_end_us count | count_onto_idle_gpu"),
    table("stream_overlap", "/stream_overlap/summary", "label total_time_ms overlap_pct"),
    table("phase_split", "/phase_split/rows", "phase total_time_ms pct_of_total"),
    table("roofline", "/roofline/rows", "kernel_name total_time_ms call_count flops bytes arithmetic_intensity achieved_tflops"),
    table("steps", "/steps/rows", "| gpu number phase batch_size tokens kernel_count graph_launches start_ns end_ns period_ns idle_ns wait_ns"),
];
