//! The summaries that the original tool's report.md has too, under its titles and in the style of our own tables.
//!
//! They are drawn from `metrics` and not from the typed report, since an imported report must show that tool's own
//! figures, many of which our model has no place for.

use serde_json::Value;

use crate::knowledge::kernel_names::short_name;
use crate::pages::original_tables::{
    BarrierKey, BarrierPidKey, CSV_TABLES, DeviceKey, GapKey, KernelKey, KernelPidKey, LinkKey, MetricKey, NcclOpKey,
    NcclPidKey, PerPidKey, PidKernelKey, PidRangeKey, PidSyncKey, StormKey, SyncCallKey, TinyKernelKey, metric_cell,
};
use crate::report::Report;
use crate::text::{count, counted};
use crate::view::{Block, Cell, TableOf, Unit, table};

const NS_PER_MS: f64 = 1e6;
const NS_PER_US: f64 = 1e3;

/// A key's name gives its unit.
fn cell(key: &str, value: &Value) -> Cell {
    let number = match value {
        Value::Bool(is_so) => return if *is_so { "yes" } else { "no" }.into(),
        Value::String(words) if ["gpu", "cause", "direction", "barrier_kind"].contains(&key) => {
            return words.replace('_', " ").into();
        }
        Value::Number(number) => number.as_f64().unwrap_or(0.0),
        _ => return metric_cell(key, value),
    };
    match key.rsplit('_').next().unwrap_or(key) {
        _ if key.contains("pct") => Unit::Percent.of(number),
        "ms" => Unit::Time.of(number * NS_PER_MS),
        "us" => Unit::Time.of(number * NS_PER_US),
        "ns" => Unit::Moment.of(number),
        "id" | "pid" => Unit::Id.of(number),
        _ if value.is_f64() => Unit::Number.of(number),
        _ => Unit::Count.of(number),
    }
}

fn cell_of(key: impl MetricKey, row: &Value) -> Cell {
    cell(key.name(), key.value(row))
}

/// The table that the keys belong to, each under its heading, or else its section's notes on why it has no rows.
fn list<Key: MetricKey>(title: &str, metrics: &Value, columns: &[(&str, Key)]) -> Vec<Block> {
    let rows = Key::TABLE.rows(metrics);
    if rows.is_empty() {
        let notes = Key::TABLE.notes(metrics).join(" ");
        return vec![Block::Heading(title.into()), Block::Text(if notes.is_empty() { "None.".into() } else { notes })];
    }
    let mut listed = table(title, "", rows);
    if CSV_TABLES.iter().any(|file| file.name == Key::TABLE.name) {
        listed = listed.csv(Key::TABLE.name);
    }
    for (heading, key) in columns {
        listed = listed.column(heading, |row| cell_of(*key, row));
    }
    vec![listed.block()]
}

pub fn collectives(metrics: &Value) -> Vec<Block> {
    let operations = [
        ("Operation", NcclOpKey::op_name),
        ("Kernels", NcclOpKey::count),
        ("Total", NcclOpKey::total_time_ms),
        ("Longest", NcclOpKey::max_duration_ms),
        ("Beside compute", NcclOpKey::compute_overlap_pct),
        ("Straggler", NcclOpKey::straggler),
    ];
    let links = [
        ("GPU", LinkKey::gpu),
        ("Counter", LinkKey::metric_names),
        ("Samples", LinkKey::samples),
        ("In collectives", LinkKey::samples_during_nccl),
        ("Mean in them", LinkKey::avg_metric_during_nccl),
        ("Mean outside", LinkKey::avg_metric_outside_nccl),
        ("Peak in them", LinkKey::max_metric_during_nccl),
        ("Correlation", LinkKey::nccl_activity_correlation),
    ];
    [list("Top NCCL ops", metrics, &operations), list("NVLink during NCCL", metrics, &links)].concat()
}

pub fn kernels(report: &Report, metrics: &Value) -> Vec<Block> {
    let columns = [
        ("Kernel", KernelKey::kernel_name),
        ("Device", KernelKey::device_id),
        ("Total", KernelKey::total_time_ms),
        ("Runs", KernelKey::call_count),
        ("Mean", KernelKey::avg_duration_us),
        ("p50", KernelKey::p50_duration_us),
        ("p90", KernelKey::p90_duration_us),
        ("Share", KernelKey::pct_total_kernel_time),
    ];
    let mut blocks = list("Global: top CUDA kernels (by total time)", metrics, &columns);
    if let [Block::Table(listed)] = &mut blocks[..]
        && let Some(kernels) = report.analysis.kernels.get().filter(|kernels| kernels.distinct > 0)
    {
        listed.about = format!(
            "The run has {}. The bundle lists the {} largest totals of one kernel on one GPU.",
            counted(kernels.distinct, "distinct kernel"),
            count(listed.rows.len() as u64)
        );
    }
    blocks
}

/// With one process, the tables for each would only repeat those for all.
pub fn processes(metrics: &Value) -> Vec<Block> {
    let mut blocks = vec![process_breakdown(metrics)];
    let processes = PerPidKey::TABLE.rows(metrics);
    if KernelPidKey::TABLE.rows(metrics).len() < 2 {
        return blocks;
    }
    let kernels = [
        ("Process", PidKernelKey::pid),
        ("Kernel", PidKernelKey::kernel_name),
        ("Device", PidKernelKey::device_id),
        ("Runs", PidKernelKey::call_count),
        ("Total", PidKernelKey::total_time_ms),
        ("Share", PidKernelKey::pct_of_pid_kernel_time),
    ];
    let syncs = [
        ("Process", PidSyncKey::pid),
        ("Call", PidSyncKey::api_name),
        ("Count", PidSyncKey::call_count),
        ("Total", PidSyncKey::total_time_ms),
        ("Mean", PidSyncKey::avg_duration_us),
    ];
    let ranges = [
        ("Process", PidRangeKey::pid),
        ("Range", PidRangeKey::range_name),
        ("Count", PidRangeKey::nvtx_count),
        ("Host time", PidRangeKey::nvtx_total_time_ms),
        ("GPU time", PidRangeKey::attributed_kernel_time_ms),
        ("Coverage", PidRangeKey::pid_attribution_coverage_pct),
    ];
    let storms = table("Launch storm per PID (best-effort)", "", processes)
        .column("Process", |row| cell_of(PerPidKey::pid, row));
    blocks.extend(list("Top kernels per PID", metrics, &kernels));
    blocks.push(with_storm(storms, |process| PerPidKey::launch_storm.value(process)));
    blocks.extend(list("Sync indicators per PID", metrics, &syncs));
    blocks.extend(list("NVTX per PID (best-effort)", metrics, &ranges));
    blocks
}

/// Joins each process's kernels, collectives and barriers.
fn process_breakdown(metrics: &Value) -> Block {
    let nccl = |process: &Value| row_of_pid(metrics, NcclPidKey::pid, KernelPidKey::pid.value(process));
    let barriers = |process: &Value| row_of_pid(metrics, BarrierPidKey::pid, KernelPidKey::pid.value(process));
    table("Top PIDs by GPU kernel time", "", KernelPidKey::TABLE.rows(metrics))
        .column("Process", |process| cell_of(KernelPidKey::pid, process))
        .column("Kernel time", |process| cell_of(KernelPidKey::total_kernel_time_ms, process))
        .column("Share", |process| cell_of(KernelPidKey::pct_of_total_kernel_time, process))
        .column("Kernels", |process| cell_of(KernelPidKey::kernel_count, process))
        .column("In collectives", |process| cell_of(NcclPidKey::total_nccl_time_ms, nccl(process)))
        .column("In barriers", |process| cell_of(BarrierPidKey::total_barrier_time_ms, barriers(process)))
        .column("Top collective", |process| cell_of(NcclPidKey::top_nccl_op, nccl(process)))
        .column("Top barrier", |process| cell_of(BarrierPidKey::top_barrier, barriers(process)))
        .block()
}

/// Null where the table has no row of that process.
fn row_of_pid<'a, Key: MetricKey>(metrics: &'a Value, pid_key: Key, pid: &Value) -> &'a Value {
    Key::TABLE.rows(metrics).iter().find(|row| pid_key.value(row) == pid).unwrap_or(&Value::Null)
}

fn with_storm(mut rows: TableOf<&Value>, storm_of: fn(&Value) -> &Value) -> Block {
    let columns = [
        ("Launches", StormKey::total_launches),
        ("Per second", StormKey::launches_per_s),
        ("Kernel p50", StormKey::p50_kernel_us),
        ("p90", StormKey::p90_kernel_us),
        ("p99", StormKey::p99_kernel_us),
        ("Under 5 µs", StormKey::pct_under_5us),
        ("A storm", StormKey::is_launch_storm),
    ];
    for (heading, key) in columns {
        rows = rows.column(heading, |row| cell_of(key, storm_of(row)));
    }
    rows.block()
}

pub fn launches_and_syncs(metrics: &Value) -> Vec<Block> {
    let barriers = [
        ("Kind", BarrierKey::barrier_kind),
        ("Call", BarrierKey::api_name),
        ("Total", BarrierKey::total_time_ms),
        ("Count", BarrierKey::count),
        ("Mean", BarrierKey::avg_duration_us),
        ("Longest", BarrierKey::max_duration_us),
        ("GPU idle time caused", BarrierKey::gpu_idle_caused_ms),
    ];
    let syncs = [
        ("Call", SyncCallKey::api_name),
        ("Count", SyncCallKey::call_count),
        ("Total", SyncCallKey::total_time_ms),
        ("Mean", SyncCallKey::avg_duration_us),
    ];
    let tiny = [
        ("Kernel", TinyKernelKey::kernel_name),
        ("Runs", TinyKernelKey::call_count),
        ("Mean", TinyKernelKey::avg_duration_us),
    ];
    let mut blocks = list("Top CPU↔GPU barriers", metrics, &barriers);
    blocks.extend(list("Global: CPU↔GPU synchronization (CUDA runtime/driver)", metrics, &syncs));
    blocks.push(with_storm(table("Global: launch storm", "", [StormKey::TABLE.value(metrics)]), |storm| storm));
    blocks.extend(list("The most frequent tiny kernels", metrics, &tiny));
    blocks
}

pub fn idle(metrics: &Value) -> Vec<Block> {
    let devices = [
        ("Device", DeviceKey::device_id),
        ("Window", DeviceKey::window_ms),
        ("Busy", DeviceKey::busy_ms),
        ("Idle", DeviceKey::idle_ms),
        ("Idle share", DeviceKey::idle_pct_of_window),
    ];
    let gaps = [
        ("Device", GapKey::device_id),
        ("Start", GapKey::gap_start_ns),
        ("Length", GapKey::gap_ms),
        ("Cause", GapKey::cause),
    ];
    [list("GPU idle estimate (from kernel timeline)", metrics, &devices), list("The longest gaps", metrics, &gaps)]
        .concat()
}

/// The largest item of one kind.
struct Suspect<'a> {
    kind: &'static str,
    name: Cell,
    total_ms: &'a Value,
    count: &'a Value,
    details: Option<String>,
}

pub fn suspects(metrics: &Value) -> Block {
    let candidates = [top_kernel(metrics), top_collective(metrics), top_barrier(metrics), idlest_gpu(metrics)];
    let mut suspects: Vec<_> = candidates.into_iter().flatten().collect();
    suspects.sort_by(|first, second| number(second.total_ms).total_cmp(&number(first.total_ms)));
    let about = "The largest item of each kind. A large total is no fault in itself: the findings say what is.";
    table("Global critical path suspects", about, suspects)
        .column("Kind", |suspect| suspect.kind)
        .column("Name", |suspect| suspect.name.clone())
        .column("Total", |suspect| cell("total_ms", suspect.total_ms))
        .column("Count", |suspect| cell("count", suspect.count))
        .column("Details", |suspect| suspect.details.clone())
        .block()
}

fn top_kernel(metrics: &Value) -> Option<Suspect<'_>> {
    let row = KernelKey::TABLE.rows(metrics).first()?;
    Some(Suspect {
        kind: "Kernel",
        name: Cell::name(&short_name(KernelKey::kernel_name.text(row))),
        total_ms: KernelKey::total_time_ms.value(row),
        count: KernelKey::call_count.value(row),
        details: Some(format!("On device {}", KernelKey::device_id.value(row))),
    })
}

fn top_collective(metrics: &Value) -> Option<Suspect<'_>> {
    let row = NcclOpKey::TABLE.rows(metrics).first()?;
    Some(Suspect {
        kind: "Collective",
        name: cell_of(NcclOpKey::op_name, row),
        total_ms: NcclOpKey::total_time_ms.value(row),
        count: NcclOpKey::count.value(row),
        details: time_and_words(cell_of(NcclOpKey::wait_ms, row), "of it is waiting"),
    })
}

fn top_barrier(metrics: &Value) -> Option<Suspect<'_>> {
    let row = BarrierKey::TABLE.rows(metrics).first()?;
    Some(Suspect {
        kind: "Barrier",
        name: cell_of(BarrierKey::api_name, row),
        total_ms: BarrierKey::total_time_ms.value(row),
        count: BarrierKey::count.value(row),
        details: time_and_words(cell_of(BarrierKey::gpu_idle_caused_ms, row), "of GPU idle time caused"),
    })
}

fn idlest_gpu(metrics: &Value) -> Option<Suspect<'_>> {
    let idle_ms = |row: &Value| number(DeviceKey::idle_ms.value(row));
    let row =
        DeviceKey::TABLE.rows(metrics).iter().max_by(|first, second| idle_ms(first).total_cmp(&idle_ms(second)))?;
    Some(Suspect {
        kind: "Idle GPU",
        name: format!("Device {}", DeviceKey::device_id.value(row)).into(),
        total_ms: DeviceKey::idle_ms.value(row),
        count: &Value::Null,
        details: time_and_words(cell_of(DeviceKey::window_ms, row), "in the window"),
    })
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

fn time_and_words(time: Cell, words: &str) -> Option<String> {
    if time == Cell::Empty { None } else { Some(format!("{} {words}", time.text())) }
}
