//! The sections of report.md that the original tool also writes.
//!
//! They are drawn from `metrics` and not from the typed report, since an imported report must show that tool's own
//! figures, many of which our model has no place for.

use serde_json::Value;

use crate::knowledge::kernel_names::short_name;
use crate::pages::original_tables::{
    BarrierKey, BarrierPidKey, DeviceKey, GapKey, KernelKey, KernelPidKey, LinkKey, MetricKey, NcclOpKey, NcclPidKey,
    PerPidKey, PidKernelKey, PidRangeKey, PidSyncKey, StormKey, SyncCallKey, TinyKernelKey, metric_cell,
};
use crate::view::markdown::{Document, prose};
use crate::view::{Cell, TableOf, table};

const LISTED_PROCESSES: usize = 20;

const STORM_KEYS: [StormKey; 7] = [
    StormKey::total_launches,
    StormKey::launches_per_s,
    StormKey::p50_kernel_us,
    StormKey::p90_kernel_us,
    StormKey::p99_kernel_us,
    StormKey::pct_under_5us,
    StormKey::is_launch_storm,
];

pub fn collectives(document: &mut Document, metrics: &Value) {
    document.heading("Top NCCL ops");
    list(
        document,
        metrics,
        20,
        &[
            NcclOpKey::op_name,
            NcclOpKey::source,
            NcclOpKey::total_time_ms,
            NcclOpKey::max_duration_ms,
            NcclOpKey::count,
            NcclOpKey::compute_overlap_ms,
            NcclOpKey::compute_overlap_pct,
            NcclOpKey::straggler,
            NcclOpKey::transfer_ms,
            NcclOpKey::wait_ms,
        ],
    );
    document.heading("NVLink during NCCL");
    list(
        document,
        metrics,
        20,
        &[
            LinkKey::metric_source_id,
            LinkKey::metric_names,
            LinkKey::samples,
            LinkKey::samples_during_nccl,
            LinkKey::avg_metric_during_nccl,
            LinkKey::avg_metric_outside_nccl,
            LinkKey::max_metric_during_nccl,
            LinkKey::nccl_activity_correlation,
            LinkKey::gpu,
            LinkKey::direction,
        ],
    );
}

pub fn kernels(document: &mut Document, metrics: &Value) {
    document.heading("Global: top CUDA kernels (by total time)");
    // Here the original tool's headings differ from its keys.
    let columns = [
        ("kernel_name", KernelKey::kernel_name),
        ("device_id", KernelKey::device_id),
        ("total_ms", KernelKey::total_time_ms),
        ("calls", KernelKey::call_count),
        ("avg_us", KernelKey::avg_duration_us),
        ("p50_us", KernelKey::p50_duration_us),
        ("p90_us", KernelKey::p90_duration_us),
        ("pct_kernel_time", KernelKey::pct_total_kernel_time),
    ];
    list_with_headings(document, metrics, 30, columns);
}

pub fn processes(document: &mut Document, metrics: &Value) {
    document.heading("Per-process breakdown");
    write_table(document, process_breakdown(metrics));
    document.subheading("Top PIDs by GPU kernel time");
    list(
        document,
        metrics,
        LISTED_PROCESSES,
        &[
            KernelPidKey::pid,
            KernelPidKey::total_kernel_time_ms,
            KernelPidKey::kernel_count,
            KernelPidKey::pct_of_total_kernel_time,
        ],
    );
    document.subheading("Top kernels per PID");
    list(
        document,
        metrics,
        40,
        &[
            PidKernelKey::pid,
            PidKernelKey::kernel_name,
            PidKernelKey::device_id,
            PidKernelKey::call_count,
            PidKernelKey::total_time_ms,
            PidKernelKey::pct_of_pid_kernel_time,
        ],
    );
}

/// Joins each process's kernels, collectives and barriers.
fn process_breakdown(metrics: &Value) -> TableOf<&Value> {
    let nccl = |process: &Value| row_of_pid(metrics, NcclPidKey::pid, KernelPidKey::pid.value(process));
    let barriers = |process: &Value| row_of_pid(metrics, BarrierPidKey::pid, KernelPidKey::pid.value(process));
    table("", "", KernelPidKey::TABLE.rows(metrics).iter().take(LISTED_PROCESSES))
        .column("pid", |process| KernelPidKey::pid.cell(process))
        .column("kernel_time_ms", |process| KernelPidKey::total_kernel_time_ms.cell(process))
        .column("kernel_count", |process| KernelPidKey::kernel_count.cell(process))
        .column("nccl_time_ms", |process| NcclPidKey::total_nccl_time_ms.cell(nccl(process)))
        .column("barrier_time_ms", |process| BarrierPidKey::total_barrier_time_ms.cell(barriers(process)))
        .column("top_nccl_op", |process| NcclPidKey::top_nccl_op.cell(nccl(process)))
        .column("top_barrier", |process| BarrierPidKey::top_barrier.cell(barriers(process)))
}

/// Null where the table has no row of that process.
fn row_of_pid<'a, Key: MetricKey>(metrics: &'a Value, pid_key: Key, pid: &Value) -> &'a Value {
    Key::TABLE.rows(metrics).iter().find(|row| pid_key.value(row) == pid).unwrap_or(&Value::Null)
}

pub fn launches_and_syncs(document: &mut Document, metrics: &Value) {
    document.heading("Top CPU↔GPU barriers");
    list(
        document,
        metrics,
        30,
        &[
            BarrierKey::barrier_kind,
            BarrierKey::api_name,
            BarrierKey::total_time_ms,
            BarrierKey::count,
            BarrierKey::avg_duration_us,
            BarrierKey::max_duration_us,
            BarrierKey::gpu_idle_caused_ms,
        ],
    );

    document.heading("Launch storm per PID (best-effort)");
    let processes = PerPidKey::TABLE.rows(metrics).iter().take(LISTED_PROCESSES);
    let mut by_process = table("", "", processes).column("pid", |process| PerPidKey::pid.cell(process));
    for key in STORM_KEYS {
        by_process = by_process.column(key.name(), |process| key.cell(PerPidKey::launch_storm.value(process)));
    }
    write_table(document, by_process);

    document.heading("Sync indicators per PID");
    list(
        document,
        metrics,
        50,
        &[
            PidSyncKey::pid,
            PidSyncKey::api_name,
            PidSyncKey::call_count,
            PidSyncKey::total_time_ms,
            PidSyncKey::avg_duration_us,
        ],
    );

    document.heading("Global: launch storm");
    let mut overall = table("", "", [StormKey::TABLE.value(metrics)]);
    for key in STORM_KEYS {
        overall = overall.column(key.name(), |storm| key.cell(storm));
    }
    write_table(document, overall);
    list(
        document,
        metrics,
        10,
        &[TinyKernelKey::kernel_name, TinyKernelKey::call_count, TinyKernelKey::avg_duration_us],
    );

    document.heading("Global: CPU↔GPU synchronization (CUDA runtime/driver)");
    list(
        document,
        metrics,
        30,
        &[SyncCallKey::api_name, SyncCallKey::call_count, SyncCallKey::total_time_ms, SyncCallKey::avg_duration_us],
    );
}

pub fn idle(document: &mut Document, metrics: &Value) {
    document.heading("GPU idle estimate (from kernel timeline)");
    list(
        document,
        metrics,
        64,
        &[
            DeviceKey::device_id,
            DeviceKey::window_ms,
            DeviceKey::busy_ms,
            DeviceKey::idle_ms,
            DeviceKey::idle_pct_of_window,
        ],
    );
    list(
        document,
        metrics,
        20,
        &[GapKey::device_id, GapKey::gap_start_ns, GapKey::gap_end_ns, GapKey::gap_ms, GapKey::cause],
    );
}

pub fn ranges_by_process(document: &mut Document, metrics: &Value) {
    document.heading("NVTX per PID (best-effort)");
    list(
        document,
        metrics,
        60,
        &[
            PidRangeKey::pid,
            PidRangeKey::range_name,
            PidRangeKey::nvtx_count,
            PidRangeKey::nvtx_total_time_ms,
            PidRangeKey::attributed_kernel_time_ms,
            PidRangeKey::pid_attribution_coverage_pct,
        ],
    );
}

/// The largest item of one kind.
struct Suspect<'a> {
    kind: &'static str,
    name: String,
    total_ms: &'a Value,
    count: &'a Value,
    details: String,
}

pub fn suspects(document: &mut Document, metrics: &Value) {
    let candidates = [top_kernel(metrics), top_collective(metrics), top_barrier(metrics), idlest_gpu(metrics)];
    let mut suspects: Vec<_> = candidates.into_iter().flatten().collect();
    suspects.sort_by(|first, second| number(second.total_ms).total_cmp(&number(first.total_ms)));
    let table = table("", "", suspects)
        .column("kind", |suspect| Cell::name(suspect.kind))
        .column("name", |suspect| Cell::name(&suspect.name))
        .column("total_ms", |suspect| metric_cell("total_ms", suspect.total_ms))
        .column("count", |suspect| metric_cell("count", suspect.count))
        .column("details", |suspect| Cell::name(&suspect.details));
    document.heading("Global critical path suspects");
    write_table(document, table);
}

fn top_kernel(metrics: &Value) -> Option<Suspect<'_>> {
    let row = KernelKey::TABLE.rows(metrics).first()?;
    Some(Suspect {
        kind: "kernel",
        name: short_name(KernelKey::kernel_name.text(row)),
        total_ms: KernelKey::total_time_ms.value(row),
        count: KernelKey::call_count.value(row),
        details: format!("device {}", KernelKey::device_id.value(row)),
    })
}

fn top_collective(metrics: &Value) -> Option<Suspect<'_>> {
    let row = NcclOpKey::TABLE.rows(metrics).first()?;
    Some(Suspect {
        kind: "nccl",
        name: NcclOpKey::op_name.text(row).into(),
        total_ms: NcclOpKey::total_time_ms.value(row),
        count: NcclOpKey::count.value(row),
        details: milliseconds(NcclOpKey::wait_ms.value(row), "of it is waiting"),
    })
}

fn top_barrier(metrics: &Value) -> Option<Suspect<'_>> {
    let row = BarrierKey::TABLE.rows(metrics).first()?;
    Some(Suspect {
        kind: "barrier",
        name: BarrierKey::api_name.text(row).into(),
        total_ms: BarrierKey::total_time_ms.value(row),
        count: BarrierKey::count.value(row),
        details: milliseconds(BarrierKey::gpu_idle_caused_ms.value(row), "of GPU idle time caused"),
    })
}

fn idlest_gpu(metrics: &Value) -> Option<Suspect<'_>> {
    let idle_ms = |row: &Value| number(DeviceKey::idle_ms.value(row));
    let row =
        DeviceKey::TABLE.rows(metrics).iter().max_by(|first, second| idle_ms(first).total_cmp(&idle_ms(second)))?;
    Some(Suspect {
        kind: "gpu_idle",
        name: format!("device {}", DeviceKey::device_id.value(row)),
        total_ms: DeviceKey::idle_ms.value(row),
        count: &Value::Null,
        details: milliseconds(DeviceKey::window_ms.value(row), "window"),
    })
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

fn milliseconds(value: &Value, of_what: &str) -> String {
    match value.as_f64() {
        Some(ms) => format!("{ms:.3} ms {of_what}"),
        None => "-".into(),
    }
}

/// Writes the first rows of the table that the keys belong to, or its section's notes on why it has none.
fn list<Key: MetricKey>(document: &mut Document, metrics: &Value, most_rows: usize, keys: &[Key]) {
    list_with_headings(document, metrics, most_rows, keys.iter().map(|key| (key.name(), *key)));
}

fn list_with_headings<Key: MetricKey>(
    document: &mut Document,
    metrics: &Value,
    most_rows: usize,
    columns: impl IntoIterator<Item = (&'static str, Key)>,
) {
    let rows = Key::TABLE.rows(metrics);
    let notes = Key::TABLE.notes(metrics);
    if rows.is_empty() && !notes.is_empty() {
        document.paragraph(&prose(&notes.join(" ")));
        return;
    }
    let mut table = table("", "", rows.iter().take(most_rows));
    for (heading, key) in columns {
        table = table.column(heading, |row| key.cell(row));
    }
    write_table(document, table);
}

fn write_table<T>(document: &mut Document, table: TableOf<T>) {
    document.table(&table.finish(), usize::MAX);
}
