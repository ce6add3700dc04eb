//! Snapshots of what a reader sees: every page, and report.md, which is made of them.
//!
//! They notice change, and do not show that a figure is right. `INSTA_UPDATE=always cargo test` writes them anew.

use enum_map::EnumMap;
use serde_json::json;

use super::Page;
use crate::bundle::{Bundle, MARKDOWN};
use crate::compare::compare;
use crate::report::Report;
use crate::sample::Simulation;
use crate::testing::{GEMM, file, report_of, simulate};
use crate::view::{Alternative, Axis, Bars, Block, Cell, Plot, Table};

/// Of each table and bar chart. More would add length, and no other wording.
const SHOWN_ROWS: usize = 3;

/// Two GPUs. The second one's host is slow to launch, and both stop between steps.
fn short_run() -> Simulation {
    Simulation { steps: 12, layers: 4, launch_us: vec![12.0, 150.0], ..Simulation::sample() }
}

/// One row in each section that nsys-llm-explainer writes.
fn imported_report() -> Report {
    let kernel = json!({
        "kernel_name": GEMM, "device_id": 0, "call_count": 4, "total_time_ms": 6.0, "avg_duration_us": 1500.0,
        "p50_duration_us": 1400.0, "p90_duration_us": 1900.0, "max_duration_us": 2000.0, "pid": 7,
        "pct_total_kernel_time": 75.0,
    });
    let sync = json!({ "pid": 7, "api_name": "cudaDeviceSynchronize", "call_count": 2, "total_time_ms": 1.5 });
    let metrics = json!({
        "top_kernels": { "total_kernel_time_ns": 8_000_000, "kernels": [kernel] },
        "launch_storm": {
            "total_launches": 6, "p50_kernel_us": 1200.0, "pct_under_5us": 0.0, "is_launch_storm": false,
            "tiny_kernels": [{ "kernel_name": "fill", "call_count": 1, "avg_duration_us": 2.0 }],
        },
        "gpu_idle": {
            "devices": [{ "device_id": 0, "window_ms": 10.0, "busy_ms": 8.0, "idle_ms": 2.0 }],
            "gaps": [{ "device_id": 0, "gap_start_ns": 1_000_000, "gap_end_ns": 3_000_000, "gap_ms": 2.0 }],
        },
        "sync": { "sync_calls": [sync] },
        "nccl": {
            "ops": [{ "op_name": "allreduce", "count": 2, "total_time_ms": 2.0, "compute_overlap_ms": 0.5 }],
            "pids": [{ "pid": 7, "total_nccl_time_ms": 2.0, "top_nccl_op": "allreduce" }],
        },
        "nvtx": { "ranges": [{ "range_name": "forward", "count": 2, "total_time_ms": 9.0 }] },
        "launch_latency": {
            "summary": { "count": 6, "mean_us": 5.0, "p50_us": 4.0, "p95_us": 9.0, "p99_us": 9.5, "max_us": 10.0 },
            "histogram": [{ "bin_start_us": 0.0, "bin_end_us": 10.0, "count": 6 }],
        },
        "copy_engine": { "events": [{ "direction": "HtoD", "bytes": 4096, "start_ns": 0, "end_ns": 2000 }] },
        "nvlink_during_nccl": { "rows": [], "notes": ["NVLink counters not found."] },
        "by_pid": {
            "kernels": { "pids": [{ "pid": 7, "total_kernel_time_ms": 8.0, "kernel_count": 6 }], "kernels": [kernel] },
            "sync": { "sync_calls": [sync] },
        },
    });
    let finding =
        json!({ "severity": "high", "title": "One kernel dominates", "evidence": ["It is 75% of kernel time."] });
    let report = json!({
        "tool": { "name": "nsys-llm-explain", "version": "0.3.3" },
        "generated_at": "2026-01-02T03:04:05+00:00",
        "trace": { "path": "/data/trace.sqlite" },
        "findings": [finding],
        "metrics": metrics,
    });
    report_of(file(report.to_string()))
}

fn cell_text(cell: &Cell) -> String {
    match cell {
        Cell::Tag(text, tone) => format!("{text} <{}>", tone.0),
        other => other.text(),
    }
}

fn table_lines(table: &Table) -> Vec<String> {
    let mut lines = vec![
        format!("Table: {} ({} rows). {}", table.title, table.rows.len(), table.about),
        format!("  {}", table.columns.join(" | ")),
    ];
    for row in table.rows.iter().take(SHOWN_ROWS) {
        let cells: Vec<_> = row.cells.iter().map(cell_text).collect();
        let link = if row.place.is_some() { " -> timeline" } else { "" };
        lines.push(format!("  {}{link}", cells.join(" | ")));
    }
    lines
}

fn bars_lines(chart: &Bars) -> Vec<String> {
    let mut lines = vec![format!("Bars: {} ({} rows). {}", chart.title, chart.rows.len(), chart.about)];
    for bar in chart.rows.iter().take(SHOWN_ROWS) {
        lines.push(format!("  {}: {}", bar.label.text(), bar.note));
        for part in &bar.parts {
            lines.push(format!("    {} <{}> {}", part.name, part.tone.0, chart.unit.format(part.value)));
        }
    }
    lines
}

fn axis_text(axis: &Axis) -> String {
    if axis.is_log { format!("{} (log)", axis.title) } else { axis.title.clone() }
}

fn plot_lines(plot: &Plot) -> Vec<String> {
    let mut lines =
        vec![format!("Plot: {}, {} by {}. {}", plot.title, axis_text(&plot.y), axis_text(&plot.x), plot.about)];
    for series in &plot.series {
        let Some(first) = series.points.first() else { continue };
        lines.push(format!(
            "  {} <{}>: {} points from ({}, {}) {}",
            series.name,
            series.tone.0,
            series.points.len(),
            plot.x.unit.format(first.x),
            plot.y.unit.format(first.y),
            first.label.as_deref().unwrap_or_default()
        ));
    }
    lines
}

fn block_lines(block: &Block) -> Vec<String> {
    match block {
        Block::Heading(title) => vec![format!("Heading: {title}")],
        Block::Text(text) => vec![format!("Text: {text}")],
        Block::Command(command) => command.lines().map(|line| format!("$ {line}")).collect(),
        Block::Absent(absent) => {
            vec![format!("Absent: {} {}", absent.reason, absent.remedy.as_deref().unwrap_or_default())]
        }
        Block::Tiles(tiles) => {
            tiles.iter().map(|tile| format!("Tile: {} = {} {}", tile.label, tile.value.text(), tile.note)).collect()
        }
        Block::Bars(chart) => bars_lines(chart),
        Block::Flame(flame) => vec![format!("flame: {}", flame.title)],
        Block::Plot(plot) => plot_lines(plot),
        Block::Table(table) => table_lines(table),
        Block::Choice(options) => {
            let mut lines = Vec::new();
            for Alternative { name, blocks } in options {
                lines.push(format!("Choice: {name}"));
                lines.extend(blocks.iter().flat_map(block_lines).map(|line| format!("  {line}")));
            }
            lines
        }
    }
}

fn all_pages() -> Vec<Page> {
    EnumMap::from_fn(|page: Page| page).into_values().collect()
}

fn dump(report: &Report, pages: &[Page]) -> String {
    let mut lines = Vec::new();
    for page in pages {
        lines.push(format!("==== {page:?}"));
        lines.extend(page.blocks(report).iter().flat_map(block_lines));
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// Without the date and the version, which change by themselves.
fn markdown(mut report: Report) -> String {
    report.generated_at = "DATE".into();
    report.tool.version = "VERSION".into();
    Bundle::of(&report).file(MARKDOWN).unwrap().into()
}

#[test]
fn a_simulated_run_reads_as_before() {
    let report = simulate(&short_run());
    insta::assert_snapshot!("simulated_pages", dump(&report, &all_pages()));
    insta::assert_snapshot!("simulated_markdown", markdown(report));
}

#[test]
fn a_comparison_reads_as_before() {
    let mut report = simulate(&Simulation { gemm_factor: 1.5, ..short_run() });
    report.comparison = compare(&[simulate(&short_run())], &report);
    insta::assert_snapshot!("comparison_page", dump(&report, &[Page::Compare]));
    let text = markdown(report);
    let section = text.split("\n## ").find(|section| section.starts_with("Comparison")).unwrap();
    insta::assert_snapshot!("comparison_markdown", section);
}

#[test]
fn a_report_of_the_original_tool_reads_as_before() {
    let report = imported_report();
    insta::assert_snapshot!("imported_pages", dump(&report, &all_pages()));
    insta::assert_snapshot!("imported_markdown", markdown(report));
}
