//! Opens a report of the original tool. Its three shapes differ in which sections they have, so each is optional.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::error::Problem;
use crate::import::privacy::{self, Paths};
use crate::knowledge::kernels::category;
use crate::pages::original_tables::rows_at;
use crate::report::analysis::Analysis;
use crate::report::barriers::{BarrierKind, BarrierRow, Barriers};
use crate::report::budget::{Budget, GpuRow};
use crate::report::collectives::{Collectives, OperationRow, Totals};
use crate::report::copies::{Copies, CopyRow};
use crate::report::finding::Finding;
use crate::report::idle::{GapRow, Idle};
use crate::report::kernels::{Durations, KernelRow, Kernels, Sizes, TinyRow};
use crate::report::kernels::{GpuDurations, SmallShares};
use crate::report::launches::{Bin, Latency, LaunchRow, Launches};
use crate::report::nvlink::{LinkPoint, LinkRow};
use crate::report::ranges::{Launched, PhaseRow, RangeInstance, RangeReport, RangeRow, RangeTotals};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::report::window::Window;
use crate::report::{DEFAULT_KERNEL_LIMIT, FORMAT_VERSION, Report, Tool, TraceInfo};
use crate::stats::ranked;
use crate::trace::{Direction, GpuId, Id, MemoryKind, Ns, Route, Span};

const UNCORRECTED: &str = "These figures are nsys-llm-explainer's, as it wrote them. It counts start-up and CUDA graph replays as idle, mixes up processes, and cannot tell waiting from transfer. Drop the trace itself for corrected ones.";

pub fn import(mut json: Value) -> Result<Report, Problem> {
    if !json["metrics"].is_object() {
        return Err(Problem::BadReport("its `metrics` is missing or is not an object".into()));
    }
    clean(&mut json);
    let part = |key: &str| Some(json[key].clone()).filter(|part| !part.is_null()).unwrap_or(Value::Array(Vec::new()));
    let altered = |error| Problem::BadReport(format!("its findings or warnings are malformed ({error})"));
    let mut findings: Vec<Finding> = serde_json::from_value(part("findings")).map_err(altered)?;
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let mut warnings: Vec<String> = serde_json::from_value(part("warnings")).map_err(altered)?;
    warnings.insert(0, UNCORRECTED.into());
    let analysis = analysis(&json["metrics"]);
    let span = Span::new(Ns::ZERO, analysis.gpus.iter().map(|gpu| gpu.budget.total()).max().unwrap_or_default());
    Ok(Report {
        format_version: FORMAT_VERSION,
        tool: Tool::ours(),
        generated_at: text(&json, "generated_at").into(),
        trace: TraceInfo { path: text(&json["trace"], "path").into(), ..TraceInfo::default() },
        window: Window {
            span,
            capture: span,
            reason: "From the first kernel to the last, start-up included. The report gives only the length.".into(),
        },
        summary: findings.first().map_or("This report of nsys-llm-explainer has no findings.".into(), |top| {
            format!("nsys-llm-explainer's top finding: {}.", top.title).into()
        }),
        warnings: warnings.into_iter().map(Into::into).collect(),
        findings,
        analysis,
        kernel_limit: DEFAULT_KERNEL_LIMIT,
        advice_as_of: None,
        comparison: None,
        imported_from: Some(serde_json::from_value(json["tool"].take()).unwrap_or_default()),
        original_metrics: Some(json["metrics"].take()),
        schema: json["schema"].take(),
    })
}

/// Drops the SQL, and the folders of every path.
fn clean(json: &mut Value) {
    match json {
        Value::String(text) => *text = privacy::without_folders(text, Paths::Evident).into(),
        Value::Array(items) => items.iter_mut().for_each(clean),
        Value::Object(fields) => {
            fields.shift_remove("sql");
            if let Some(Value::String(path)) = fields.get_mut("path") {
                *path = privacy::file_name(path);
            }
            fields.values_mut().for_each(clean);
        }
        _ => {}
    }
}

fn text(row: &Value, key: &str) -> String {
    row[key].as_str().unwrap_or_default().into()
}

fn count(row: &Value, key: &str) -> u64 {
    row[key].as_u64().unwrap_or(0)
}

/// In nanoseconds, by the unit that ends the key.
fn nanoseconds(row: &Value, key: &str) -> Option<f64> {
    let unit = if key.ends_with("_ms") {
        1e6
    } else if key.ends_with("_us") {
        1e3
    } else {
        1.0
    };
    row[key].as_f64().map(|value| (value * unit).clamp(-4e15, 4e15))
}

fn time(row: &Value, key: &str) -> Ns {
    Ns::rounded(nanoseconds(row, key).unwrap_or(0.0))
}

fn span(row: &Value, prefix: &str) -> Span {
    Span::new(time(row, &format!("{prefix}start_ns")), time(row, &format!("{prefix}end_ns")))
}

fn tally(row: &Value) -> Tally {
    let max_ns = time(row, "max_duration_us").max(time(row, "max_duration_ms"));
    let total_ns = time(row, if row["total_time_ns"].is_number() { "total_time_ns" } else { "total_time_ms" });
    Tally { count: count(row, "count").max(count(row, "call_count")), total_ns, max_ns }
}

fn section<T>(is_present: bool, value: T) -> Section<T> {
    if is_present { Section::Present(value) } else { Section::default() }
}

fn analysis(metrics: &Value) -> Analysis {
    let devices = rows_at(metrics, "/gpu_idle/devices");
    let gpu = |row: &Value| {
        GpuId::from_index(devices.iter().position(|device| device["device_id"] == row["device_id"]).unwrap_or(0))
    };
    let gpus = devices.iter().map(|device| {
        let (device_id, busy_ns) = (device["device_id"].as_i64().unwrap_or(-1), time(device, "busy_ms"));
        let budget = Budget { compute_ns: busy_ns, idle_ns: time(device, "idle_ms"), ..Budget::default() };
        GpuRow { label: format!("GPU {device_id}").into(), device_id, busy_ns, budget, ..GpuRow::default() }
    });
    let gaps = rows_at(metrics, "/gpu_idle/gaps").iter().map(|row| GapRow {
        gpu: gpu(row),
        span: span(row, "gap_"),
        cause: None,
        doing: None,
    });
    let copies = rows_at(metrics, "/copy_engine/events").iter().map(|row| {
        let direction = serde_json::from_value(row["direction"].clone()).unwrap_or(Direction::Memcpy);
        let route = Route { direction, from: MemoryKind::Unknown, to: MemoryKind::Unknown };
        CopyRow {
            gpu: Some(gpu(row)),
            stream: row["stream_id"].as_i64(),
            route,
            bytes: row["bytes"].as_u64(),
            span: span(row, ""),
        }
    });
    let longest: Vec<_> = copies.collect();
    Analysis {
        gpus: gpus.collect(),
        idle: section(!devices.is_empty(), Idle { gaps: gaps.collect(), ..Idle::default() }),
        kernels: kernels(metrics, &gpu),
        collectives: collectives(metrics),
        barriers: barriers(metrics),
        launches: launches(&metrics["launch_latency"]),
        copies: section(!longest.is_empty(), Copies { routes: Vec::new(), longest }),
        ranges: ranges(metrics),
        nvlink: nvlink(&metrics["nvlink_during_nccl"]),
        ..Analysis::default()
    }
}

fn kernels(metrics: &Value, gpu: &dyn Fn(&Value) -> GpuId) -> Section<Kernels> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for row in rows_at(metrics, "/top_kernels/kernels") {
        let [p50_ns, p90_ns] = ["p50_duration_us", "p90_duration_us"].map(|key| nanoseconds(row, key));
        let durations =
            Durations { tally: tally(row), min_ns: time(row, "min_duration_us"), p50_ns, p90_ns, p99_ns: None };
        by_name.entry(text(row, "kernel_name")).or_default().push((gpu(row), durations));
    }
    let rows = by_name.into_iter().map(|(name, gpus)| {
        let min_ns = gpus.iter().map(|(_, own)| own.min_ns).min().unwrap_or_default();
        let summed = Durations { tally: gpus.iter().map(|(_, own)| own.tally).sum(), min_ns, ..Durations::default() };
        let durations = if let [(_, only)] = gpus[..] { only } else { summed };
        KernelRow {
            category: category(&name),
            name: name.into(),
            durations,
            own_ns: Ns::ZERO,
            longest: Span::default(),
            gpus: gpus.into_iter().map(|(gpu, durations)| GpuDurations { gpu, durations }).collect(),
            processes: Vec::new(),
        }
    });
    let rows = ranked(rows, usize::MAX, |row| row.durations.tally.total_ns, |row| row.name.clone());
    let storm = &metrics["launch_storm"];
    let [p50_ns, p90_ns, p99_ns] =
        ["p50_kernel_us", "p90_kernel_us", "p99_kernel_us"].map(|key| nanoseconds(storm, key));
    let all = Tally {
        count: count(storm, "total_launches"),
        total_ns: time(&metrics["top_kernels"], "total_kernel_time_ns"),
        max_ns: Ns::ZERO,
    };
    let tiny = rows_at(storm, "/tiny_kernels").iter().map(|row| {
        let count = count(row, "call_count");
        TinyRow {
            name: text(row, "kernel_name").into(),
            tally: Tally { count, total_ns: time(row, "avg_duration_us").scaled(count as f64), max_ns: Ns::ZERO },
        }
    });
    let sizes = Sizes {
        durations: Durations { tally: all, min_ns: Ns::ZERO, p50_ns, p90_ns, p99_ns },
        small: SmallShares {
            under_5_us_pct: storm["pct_under_5us"].as_f64().unwrap_or(0.0),
            under_10_us_pct: storm["pct_under_10us"].as_f64().unwrap_or(0.0),
            under_20_us_pct: storm["pct_under_20us"].as_f64().unwrap_or(0.0),
        },
        tiny: tiny.collect(),
    };
    section(!rows.is_empty(), Kernels { distinct: rows.len() as u64, sizes, rows, ..Kernels::default() })
}

fn collectives(metrics: &Value) -> Section<Collectives> {
    let operations = rows_at(metrics, "/nccl/ops").iter().map(|row| {
        let (kernels, overlap_ns) = (tally(row), time(row, "compute_overlap_ms"));
        let totals = Totals {
            kernels,
            unmatched: kernels.count,
            overlap_ns,
            exposed_ns: kernels.total_ns - overlap_ns,
            ..Totals::default()
        };
        OperationRow {
            operation: text(row, "op_name").into(),
            kernel: text(row, "raw_name_example").into(),
            totals,
            ..OperationRow::default()
        }
    });
    let operations: Vec<_> = operations.collect();
    section(!operations.is_empty(), Collectives { operations, ..Collectives::default() })
}

fn barriers(metrics: &Value) -> Section<Barriers> {
    let rows = Some(rows_at(metrics, "/barriers/barriers"))
        .filter(|rows| !rows.is_empty())
        .unwrap_or_else(|| rows_at(metrics, "/sync/sync_calls"));
    let row = |row: &Value| {
        let kind = serde_json::from_value(row["barrier_kind"].clone()).unwrap_or(BarrierKind::SyncApi);
        BarrierRow { kind, api: text(row, "api_name").into(), tally: tally(row), idle_ns: None }
    };
    section(!rows.is_empty(), Barriers { rows: rows.iter().map(row).collect(), ..Barriers::default() })
}

fn launches(latency: &Value) -> Section<Launches> {
    let (summary, count) = (&latency["summary"], count(&latency["summary"], "count"));
    let [p50_ns, p95_ns, p99_ns] = ["p50_us", "p95_us", "p99_us"].map(|key| nanoseconds(summary, key).unwrap_or(0.0));
    let tally =
        Tally { count, total_ns: time(summary, "mean_us").scaled(count as f64), max_ns: time(summary, "max_us") };
    let bin = |row: &Value| Bin {
        latency: Span::new(time(row, "bin_start_us"), time(row, "bin_end_us")),
        count: self::count(row, "count"),
        onto_idle: None,
    };
    let row = |row: &Value| LaunchRow {
        gpu: None,
        stream: row["stream_id"].as_i64(),
        api: text(row, "api_name").into(),
        kernel: text(row, "kernel_name").into(),
        call: span(row, "launch_"),
        work: span(row, "kernel_"),
        queued: None,
    };
    let (histogram, worst) =
        (rows_at(latency, "/histogram").iter().map(bin).collect(), rows_at(latency, "/rows").iter().map(row).collect());
    section(
        count > 0,
        Launches { all: Latency { tally, p50_ns, p95_ns, p99_ns }, onto_idle: None, queued: None, histogram, worst },
    )
}

fn ranges(metrics: &Value) -> Section<RangeReport> {
    let attributed = &metrics["nvtx_kernel_time"];
    let find = |pointer, key: &str, row: &Value| rows_at(metrics, pointer).iter().find(|other| other[key] == row[key]);
    let rows = rows_at(metrics, "/nvtx/ranges").iter().map(|row| RangeRow {
        name: text(row, "range_name").into(),
        count: count(row, "count"),
        host_ns: time(row, "total_time_ms"),
        gpu_self_ns: find("/nvtx_kernel_time/ranges", "range_name", row).map(|own| time(own, "total_kernel_time_ms")),
        ..RangeRow::default()
    });
    let phases = rows_at(metrics, "/nvtx_phases/phases").iter().map(|row| PhaseRow {
        phase: text(row, "phase").into(),
        host_ns: time(row, "total_time_ms"),
        gpu_ns: find("/nvtx_kernel_phases/phases", "phase", row)
            .map_or(Ns::ZERO, |own| time(own, "total_kernel_time_ms")),
    });
    let overall = RangeTotals {
        rows: rows.collect(),
        all: Launched { count: 0, time_ns: time(attributed, "total_kernel_time_ns") },
        covered: Launched {
            count: count(attributed, "mapped_kernel_count"),
            time_ns: time(attributed, "mapped_kernel_time_ns"),
        },
        phases: Some(phases.collect::<Vec<_>>()).filter(|phases| !phases.is_empty()),
        worded_phases: Vec::new(),
    };
    let instance = |row: &Value| RangeInstance {
        name: text(row, "range_name").into(),
        span: span(row, ""),
        pid: row["pid"].as_i64(),
        tid: row["tid"].as_i64(),
    };
    let longest = rows_at(metrics, "/nvtx/instances").iter().map(instance).collect();
    section(!overall.rows.is_empty(), RangeReport { overall, processes: Vec::new(), longest })
}

fn nvlink(links: &Value) -> Section<Vec<LinkRow>> {
    let row = |row: &Value| {
        let own =
            rows_at(links, "/timeseries").iter().filter(|point| point["metric_source_id"] == row["metric_source_id"]);
        let point = |point: &Value| LinkPoint {
            time_ns: time(point, "timestamp_ns"),
            value: point["metric_value"].as_f64().unwrap_or(0.0),
            share_during: f64::from(point["nccl_active"] == true),
        };
        LinkRow {
            source_id: row["metric_source_id"].as_i64(),
            metrics: vec![text(row, "metric_names").into()],
            samples: count(row, "samples"),
            samples_during: count(row, "samples_during_nccl"),
            mean_during: row["avg_metric_during_nccl"].as_f64(),
            mean_outside: row["avg_metric_outside_nccl"].as_f64(),
            max_during: row["max_metric_during_nccl"].as_f64(),
            correlation: row["nccl_activity_correlation"].as_f64(),
            series: own.map(point).collect(),
            ..LinkRow::default()
        }
    };
    let rows = rows_at(links, "/rows");
    section(!rows.is_empty(), rows.iter().map(row).collect())
}
