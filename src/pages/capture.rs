//! What the capture has and lacks.

use super::{unless_zero, with};
use crate::report::Report;
use crate::trace::{DiagnosticSeverity, TraceFormat};
use crate::view::*;

pub fn page(report: &Report) -> Vec<Block> {
    let analysis = &report.analysis;
    with(&analysis.capture, |capture| {
        let (kernels, linked) = analysis.gpus.iter().fold((0.0, 0.0), |(all, linked), gpu| {
            (all + gpu.kernel_count as f64, linked + gpu.kernels_with_launch as f64)
        });
        let tiles = vec![
            tile("Kernels with a launch", Unit::Count.of(linked), format!("of {}", Unit::Count.format(kernels))),
            tile(
                "Launches without work",
                capture.launches_without_work.saturating_add(capture.graph_launches_without_work),
                "in the window",
            ),
            tile(
                "Records left out",
                Unit::Count.of(capture
                    .skipped
                    .iter()
                    .filter(|row| row.loses_data)
                    .fold(0.0, |sum, row| sum + row.count as f64)),
                "in all files",
            ),
            tile("Profiler overhead", capture.profiler_overhead_ns, "in the window, as it reports itself"),
        ];
        let mut blocks = vec![Block::Tiles(tiles)];
        blocks.extend(capture.missing_ranks.as_ref().map(|ranks| Block::Text(ranks.to_string())));
        blocks.extend([
            table("What the capture holds", "", &capture.contents)
                .csv("capture_contents")
                .column("Data", |row| row.what.title())
                .column("Status", |row| {
                    if row.count > 0 {
                        Cell::Tag("recorded".into(), "good".into())
                    } else {
                        Cell::Tag("missing".into(), "idle".into())
                    }
                })
                .column("Events", |row| (row.count > 0).then_some(row.count))
                .column("Recorded by", |row| Cell::name(&row.needs))
                .block(),
            Block::Heading("To capture what is missing".into()),
            Block::Command(capture.command.to_string()),
            table("Skipped or repaired", "", &capture.skipped)
                .column("What", |row| Cell::Prose(row.what.to_string()))
                .column("Count", |row| row.count)
                .block(),
            table("Files", "", &capture.files)
                .column("File", |row| Cell::name(&row.name))
                .column(
                    "Format",
                    |row| if row.format == TraceFormat::Nsight { "Nsight Systems" } else { "PyTorch profiler" },
                )
                .column("Version", |row| row.version.as_deref().map(Cell::name))
                .column("GPUs", |row| {
                    Cell::Prose(row.gpus.iter().map(|gpu| analysis.label(*gpu)).collect::<Vec<_>>().join(", "))
                })
                .column("Clock moved by", |row| {
                    Unit::TimeChange.of(unless_zero(row.clock_correction_ns).map(|by| by.as_f64()))
                })
                .column("Lost", |row| (!row.losses.is_empty()).then(|| Cell::Prose(row.losses.join("; "))))
                .block(),
            table("Nsight's diagnostics", "", &capture.diagnostics)
                .csv("diagnostics")
                .column("Severity", |row| match row.severity {
                    DiagnosticSeverity::Error => Cell::Tag("error".into(), "high".into()),
                    DiagnosticSeverity::Warning => Cell::Tag("warning".into(), "medium".into()),
                    DiagnosticSeverity::Info => Cell::Tag("info".into(), "idle".into()),
                })
                .column("Message", |row| Cell::Prose(row.text.replace('`', "'")))
                .column("Times", |row| row.count)
                .block(),
        ]);
        blocks
    })
}
