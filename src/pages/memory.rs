//! Copies, and GPU memory over time.

use super::common::{blocks_of, moment, summed};
use crate::report::Report;
use crate::report::copies::{CopyRow, RouteRow, bytes_per_s};
use crate::report::memory::MemoryRow;
use crate::text::duration;
use crate::trace::{Category, Id};
use crate::view::{Block, Cell, Mark, Plot, Tone, Unit, axis, bar, bars, part, point, series, table};

pub fn page(report: &Report) -> Vec<Block> {
    let mut blocks = blocks_of(&report.analysis.copies, |copies| {
        vec![route_chart(report, &copies.routes), routes(&copies.routes), longest(report, &copies.longest)]
    });
    blocks.push(Block::Heading("GPU memory".into()));
    blocks.extend(blocks_of(&report.analysis.memory, |rows| vec![memory_plot(report, rows), peaks(report, rows)]));
    blocks
}

fn size(bytes: Option<u64>) -> Cell {
    Unit::Bytes.of(bytes.map(|bytes| bytes as f64))
}

fn route_chart(report: &Report, routes: &[RouteRow]) -> Block {
    let rows = routes.iter().map(|row| {
        let parts = [
            part("Exposed", Category::Copy, row.exposed_ns),
            part("Beside other work", "idle", row.tally.total_ns - row.exposed_ns),
        ];
        bar(row.route.name(), parts, duration(row.tally.total_ns))
    });
    Block::Bars(bars("Time in copies", summed(report, "Only the exposed part lengthens the run."), rows))
}

fn routes(rows: &[RouteRow]) -> Block {
    let about = "Bandwidth is bytes over time, so small copies show their latency rather than the link's rate.";
    table("By direction and memory", about, rows)
        .csv("copies")
        .keyed("direction", "Direction", |row| row.route.event_name())
        .keyed("memory", "Memory", |row| row.route.memory())
        .keyed("count", "Count", |row| row.tally.count)
        .keyed("size", "Total size", |row| size(row.bytes))
        .keyed("time", "Time", |row| row.tally.total_ns)
        .keyed("exposed", "Exposed", |row| row.exposed_ns)
        .keyed("bandwidth", "Bandwidth", |row| Unit::BytesPerSecond.of(bytes_per_s(row.bytes, row.tally.total_ns)))
        .block()
}

fn longest(report: &Report, rows: &[CopyRow]) -> Block {
    table("Longest copies", "", rows)
        .column("Copy", |row| row.route.name())
        .column("GPU", |row| row.gpu.map(|gpu| report.analysis.label(gpu)))
        .column("Start", |row| moment(row.span.start))
        .column("Size", |row| size(row.bytes))
        .column("Time", |row| row.span.duration())
        .column("Bandwidth", |row| Unit::BytesPerSecond.of(bytes_per_s(row.bytes, row.span.duration())))
        .places(|row| row.span)
        .block()
}

fn memory_plot(report: &Report, rows: &[MemoryRow]) -> Block {
    let lines = rows.iter().map(|row| {
        let points = row.series.iter().map(|sample| point(sample.time.as_f64(), sample.value));
        series(report.analysis.label(row.gpu), Tone::nth(row.gpu.index()), Mark::Line, points)
    });
    Block::Plot(Plot {
        title: "Memory in use".into(),
        about: "Nsight counts what was allocated while it recorded; PyTorch counts its tensors.".into(),
        x: axis("Time", Unit::Moment),
        y: axis("In use", Unit::Bytes),
        series: lines.collect(),
    })
}

fn peaks(report: &Report, rows: &[MemoryRow]) -> Block {
    table("Peak memory", "", rows)
        .csv("memory")
        .keyed("gpu", "GPU", |row| report.analysis.label(row.gpu))
        .keyed("peak", "Peak", |row| Unit::Bytes.of(row.peak_bytes))
        .keyed("at_the_end", "At the end", |row| Unit::Bytes.of(row.final_bytes))
        .keyed("capacity", "Capacity", |row| size(report.analysis.gpu(row.gpu).and_then(|gpu| gpu.memory_bytes)))
        .block()
}
