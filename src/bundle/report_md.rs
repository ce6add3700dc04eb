//! report.md: the original tool's sections under its headings and in its order, with ours between them.

use serde_json::{Value, json};

use crate::pages::original_tables::rows_at;
use crate::pages::{Page, json_table};
use crate::report::Report;
use crate::text::{duration, percent};
use crate::view::Block;
use crate::view::markdown::{Document, name, prose};

struct Writer<'a> {
    document: Document,
    metrics: &'a Value,
    pages: &'a [(Page, Vec<Block>)],
}

impl Writer<'_> {
    fn heading(&mut self, title: &str) -> &mut Self {
        self.document.paragraph(&format!("## {title}"));
        self
    }

    fn page(&mut self, page: Page, most_rows: usize) {
        self.pages
            .iter()
            .filter(|(own, _)| *own == page)
            .for_each(|(_, blocks)| self.document.blocks(blocks, most_rows));
    }

    /// `columns` are keys, or `heading=key` where the original tool's heading differs.
    fn rows(&mut self, rows: &[Value], columns: &str, most_rows: usize) {
        let columns: Vec<_> =
            columns.split_whitespace().map(|column| column.split_once('=').unwrap_or((column, column))).collect();
        if let Block::Table(mut table) =
            json_table("", &rows[..rows.len().min(most_rows)], columns.iter().map(|(_, key)| *key))
        {
            table.columns = columns.iter().map(|(heading, _)| (*heading).into()).collect();
            self.document.table(&table, most_rows);
        }
    }

    /// The rows at `section/list`, or the section's notes on why there are none.
    fn metric(&mut self, pointer: &str, columns: &str, most_rows: usize) {
        let section = pointer.rsplit_once('/').map_or(pointer, |(section, _)| section);
        let notes: Vec<_> =
            rows_at(self.metrics, &format!("{section}/notes")).iter().filter_map(Value::as_str).collect();
        match rows_at(self.metrics, pointer) {
            [] if !notes.is_empty() => self.document.paragraph(&prose(&notes.join(" "))),
            rows => self.rows(rows, columns, most_rows),
        }
    }
}

pub fn write(report: &Report, metrics: &Value, pages: &[(Page, Vec<Block>)]) -> String {
    let mut out = Writer { document: Document::default(), metrics, pages };
    opening(&mut out.document, report);
    if let Some(comparison) = &report.comparison {
        out.heading("Comparison").document.paragraph(&format!(
            "**{}.** {}",
            crate::text::capitalised(comparison.verdict.name()),
            prose(&comparison.summary)
        ));
        out.page(Page::Compare, 20);
    }
    out.heading("Where the time goes").page(Page::Budget, 64);
    out.heading("Steps").page(Page::Steps, 12);
    out.heading("Global critical path suspects").rows(&suspects(metrics), "kind name total_ms count details", 4);
    out.heading("Top NCCL ops").metric("/nccl/ops", "op_name source total_time_ms max_duration_ms count compute_overlap_ms compute_overlap_pct straggler transfer_ms wait_ms", 20);
    out.heading("NVLink during NCCL").metric(
        "/nvlink_during_nccl/rows",
        "metric_source_id metric_names samples samples_during_nccl avg_metric_during_nccl avg_metric_outside_nccl max_metric_during_nccl nccl_activity_correlation gpu direction",
        20,
    );
    out.heading("Global: top CUDA kernels (by total time)").metric(
        "/top_kernels/kernels",
        "kernel_name device_id total_ms=total_time_ms calls=call_count avg_us=avg_duration_us p50_us=p50_duration_us p90_us=p90_duration_us pct_kernel_time=pct_total_kernel_time",
        30,
    );
    out.heading("Per-process breakdown").rows(
        &processes(metrics),
        "pid kernel_time_ms kernel_count nccl_time_ms barrier_time_ms top_nccl_op top_barrier",
        20,
    );
    out.document.paragraph("### Top PIDs by GPU kernel time");
    out.metric("/by_pid/kernels/pids", "pid total_kernel_time_ms kernel_count pct_of_total_kernel_time", 20);
    out.document.paragraph("### Top kernels per PID");
    out.metric(
        "/by_pid/kernels/kernels",
        "pid kernel_name device_id call_count total_time_ms pct_of_pid_kernel_time",
        40,
    );
    out.heading("Top CPU↔GPU barriers").metric(
        "/barriers/barriers",
        "barrier_kind api_name total_time_ms count avg_duration_us max_duration_us gpu_idle_caused_ms",
        30,
    );
    const STORM: &str =
        "total_launches launches_per_s p50_kernel_us p90_kernel_us p99_kernel_us pct_under_5us is_launch_storm";
    let storm = |process: &Value| {
        process["launch_storm"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()))
            .chain([("pid".into(), process["pid"].clone())])
            .collect()
    };
    out.heading("Launch storm per PID (best-effort)").rows(
        &rows_at(metrics, "/per_pid/pids").iter().map(storm).collect::<Vec<_>>(),
        &format!("pid {STORM}"),
        20,
    );
    out.heading("Sync indicators per PID").metric(
        "/by_pid/sync/sync_calls",
        "pid api_name call_count total_time_ms avg_duration_us",
        50,
    );
    out.heading("Global: launch storm").rows(std::slice::from_ref(&metrics["launch_storm"]), STORM, 1);
    out.metric("/launch_storm/tiny_kernels", "kernel_name call_count avg_duration_us", 10);
    out.heading("Global: CPU↔GPU synchronization (CUDA runtime/driver)").metric(
        "/sync/sync_calls",
        "api_name call_count total_time_ms avg_duration_us",
        30,
    );
    out.heading("GPU idle estimate (from kernel timeline)").metric(
        "/gpu_idle/devices",
        "device_id window_ms busy_ms idle_ms idle_pct_of_window",
        64,
    );
    out.metric("/gpu_idle/gaps", "device_id gap_start_ns gap_end_ns gap_ms cause", 20);
    out.heading("NVTX ranges").page(Page::Ranges, 30);
    out.heading("NVTX per PID (best-effort)").metric(
        "/by_pid/nvtx/ranges",
        "pid range_name nvtx_count nvtx_total_time_ms attributed_kernel_time_ms pid_attribution_coverage_pct",
        60,
    );
    out.heading("Collectives: transfer and waiting").page(Page::Collectives, 20);
    out.heading("Launch latency").page(Page::Launches, 5);
    out.heading("Copies and memory").page(Page::Memory, 10);
    out.heading("Triage").page(Page::Triage, 15);
    out.heading("Capture quality").page(Page::Capture, 15);
    out.heading("Derivation & assumptions").document.bullets(&[
        "Wall times are unions of intervals on one GPU; a total of durations can exceed them, since kernels overlap."
            .into(),
        "Kernels are joined to launches by process and correlation id, and belong to the ranges around the launch."
            .into(),
        "A collective's transfer is its shortest kernel on any rank; the rest is waiting.".into(),
        "A finding's impact is the most exposed time that fixing it could recover, as the mean over GPUs.".into(),
        report.advice_as_of.as_ref().map_or("The figures are nsys-llm-explainer's own.".into(), |month| {
            format!("Engine flags are those of {month}; check them against your release.")
        }),
    ]);
    out.document.0.trim_end().to_owned() + "\n"
}

fn opening(document: &mut Document, report: &Report) {
    let window = report.window.span.duration();
    document.paragraph("# Nsight Systems LLM Hotspot Report");
    let marks = [(report.trace.synthetic, " (synthetic)"), (report.trace.partial, " (partial)")];
    let marks: String = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
    let facts = [
        format!("- Generated at: {}", name(&report.generated_at)),
        format!("- Trace: {}{marks}", name(&report.trace.path)),
        format!("- Tool: {}", name(&format!("{} {}", report.tool.name, report.tool.version))),
        format!("- Window: {}. {}", duration(window), prose(&report.window.reason)),
    ];
    document.paragraph(&facts.join("\n"));
    document.paragraph(&prose(&report.summary));
    if !report.warnings.is_empty() {
        document.paragraph("## Warnings");
        document.bullets(&report.warnings);
    }
    document.paragraph("## What to do next");
    for finding in &report.findings {
        let impact = finding
            .impact()
            .map(|impact| format!(" (up to {}, {} of the window)", duration(impact), percent(impact.pct_of(window))));
        let nested = |title: &str, items: Vec<&str>| {
            items.iter().fold(format!("\n  - {title}"), |text, item| format!("{text}\n    - {}", prose(item)))
        };
        let (evidence, advice) = (
            nested("Evidence", finding.evidence.iter().map(|line| line.as_str()).collect()),
            nested("Recommendation", finding.recommendation.iter().map(|line| line.as_str()).collect()),
        );
        document.paragraph(&format!(
            "- **{}**: {}{}{evidence}{advice}",
            finding.severity.name(),
            prose(&finding.title),
            impact.unwrap_or_default()
        ));
    }
    if report.findings.is_empty() {
        document.paragraph(if report.analysis.kernels.get().is_some() {
            "No finding reaches 1% of the window."
        } else {
            "Capture again: the command is under Capture quality."
        });
    }
}

fn suspects(metrics: &Value) -> Vec<Value> {
    let idlest = rows_at(metrics, "/gpu_idle/devices")
        .iter()
        .max_by(|a, b| number(&a["idle_ms"]).total_cmp(&number(&b["idle_ms"])));
    let first = |pointer| rows_at(metrics, pointer).first();
    let row = |kind, name: String, row: &Value, details: String| json!({ "kind": kind, "name": name, "total_ms": row.get("total_time_ms").unwrap_or(&row["idle_ms"]), "count": row.get("call_count").unwrap_or(&row["count"]), "details": details });
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let part =
        |value: &Value, what: &str| value.as_f64().map(|ms| format!("{ms:.3} ms {what}")).unwrap_or_else(|| "-".into());
    let mut rows: Vec<_> = [
        first("/top_kernels/kernels").map(|own| {
            row(
                "kernel",
                crate::knowledge::kernel_names::short_name(&text(&own["kernel_name"])),
                own,
                format!("device {}", own["device_id"]),
            )
        }),
        first("/nccl/ops")
            .map(|own| row("nccl", text(&own["op_name"]), own, part(&own["wait_ms"], "of it is waiting"))),
        first("/barriers/barriers").map(|own| {
            row("barrier", text(&own["api_name"]), own, part(&own["gpu_idle_caused_ms"], "of GPU idle time caused"))
        }),
        idlest
            .map(|own| row("gpu_idle", format!("device {}", own["device_id"]), own, part(&own["window_ms"], "window"))),
    ]
    .into_iter()
    .flatten()
    .collect();
    rows.sort_by(|a, b| number(&b["total_ms"]).total_cmp(&number(&a["total_ms"])));
    rows
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

fn processes(metrics: &Value) -> Vec<Value> {
    let row = |process: &Value| {
        let own =
            |pointer| rows_at(metrics, pointer).iter().find(|row| row["pid"] == process["pid"]).unwrap_or(&Value::Null);
        let (nccl, barriers) = (own("/nccl/pids"), own("/barriers/pids"));
        json!({
            "pid": process["pid"], "kernel_time_ms": process["total_kernel_time_ms"], "kernel_count": process["kernel_count"],
            "nccl_time_ms": nccl["total_nccl_time_ms"], "barrier_time_ms": barriers["total_barrier_time_ms"],
            "top_nccl_op": nccl["top_nccl_op"], "top_barrier": barriers["top_barrier"],
        })
    };
    rows_at(metrics, "/by_pid/kernels/pids").iter().map(row).collect()
}
