//! Copies, and GPU memory over time.

use super::{moment, with};
use crate::report::Report;
use crate::report::copies::bytes_per_s;
use crate::text::duration;
use crate::trace::{Category, Id};
use crate::view::*;

pub fn page(report: &Report) -> Vec<Block> {
    let analysis = &report.analysis;
    let size = |bytes: Option<u64>| Unit::Bytes.of(bytes.map(|bytes| bytes as f64));
    let mut blocks = with(&analysis.copies, |copies| {
        let rows = copies.routes.iter().map(|row| {
            let parts = [
                part("Exposed", Category::Copy, row.exposed_ns),
                part("Beside other work", "idle", row.tally.total_ns - row.exposed_ns),
            ];
            bar(row.route.name(), parts, duration(row.tally.total_ns))
        });
        vec![
            Block::Bars(bars("Time in copies", "Summed over GPUs. Only the exposed part lengthens the run.", rows)),
            table(
                "By direction and memory",
                "Bandwidth is bytes over time, so small copies show their latency rather than the link's rate.",
                &copies.routes,
            )
            .csv("copies")
            .column("Direction", |row| row.route.event_name())
            .column("Memory", |row| row.route.memory())
            .column("Count", |row| row.tally.count)
            .column("Size", |row| size(row.bytes))
            .column("Time", |row| row.tally.total_ns)
            .column("Exposed", |row| row.exposed_ns)
            .column("Bandwidth", |row| Unit::BytesPerSecond.of(bytes_per_s(row.bytes, row.tally.total_ns)))
            .block(),
            table("Longest copies", "", &copies.longest)
                .column("Copy", |row| row.route.name())
                .column("GPU", |row| row.gpu.map(|gpu| analysis.label(gpu)))
                .column("Start", |row| moment(row.span.start))
                .column("Size", |row| size(row.bytes))
                .column("Time", |row| row.span.duration())
                .column("Bandwidth", |row| Unit::BytesPerSecond.of(bytes_per_s(row.bytes, row.span.duration())))
                .places(|row| row.span)
                .block(),
        ]
    });
    blocks.push(Block::Heading("GPU memory".into()));
    blocks.extend(with(&analysis.memory, |rows| {
        let lines = rows.iter().map(|row| {
            series(
                analysis.label(row.gpu),
                Tone::nth(row.gpu.index()),
                Mark::Line,
                row.series.iter().map(|sample| point(sample.time.as_f64(), sample.value)),
            )
        });
        let about = "Nsight counts what was allocated while it recorded; PyTorch counts its tensors.".into();
        vec![
            Block::Plot(Plot {
                title: "Memory in use".into(),
                about,
                x: axis("Time", Unit::Moment),
                y: axis("In use", Unit::Bytes),
                series: lines.collect(),
            }),
            table("Peak memory", "", rows)
                .csv("memory")
                .column("GPU", |row| analysis.label(row.gpu))
                .column("Peak", |row| Unit::Bytes.of(row.peak_bytes))
                .column("At the end", |row| Unit::Bytes.of(row.final_bytes))
                .column("Capacity", |row| size(analysis.gpu(row.gpu).and_then(|gpu| gpu.memory_bytes)))
                .block(),
        ]
    }));
    blocks
}
