//! The GPUs' counters: over time, per kernel, and NVLink's during collectives.

use std::collections::BTreeSet;

use super::common::{blocks_of, choice, kernel_cell};
use crate::knowledge::kernel_names::short_name;
use crate::report::Report;
use crate::report::counters::{CounterMean, CounterRow, GpuCounterRow};
use crate::report::nvlink::LinkRow;
use crate::trace::{Category, CounterUnit};
use crate::view::{Alternative, Block, Cell, Mark, Plot, Point, Series, Tone, Unit, axis, point, series, table};

/// Fewer samples than this say little about a link.
const FEW_SAMPLES: u64 = 30;

const PLOTTED_COUNTERS: usize = 6;

const TOO_FEW_SAMPLES: &str = "Few samples fall inside collectives, so the means are uncertain. Raise \
    `--gpu-metrics-frequency`, or capture for longer.";

pub fn page(report: &Report) -> Vec<Block> {
    let mut blocks = report.analysis.gpu_counters.get().map_or_else(Vec::new, |rows| over_time(report, rows));
    blocks.extend(blocks_of(&report.analysis.counters, |rows| vec![kernel_plot(rows), kernel_list(rows)]));
    blocks
}

pub fn nvlink_page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.nvlink, |links| nvlink(report, links))
}

/// A clock is shown in MHz, which its heading then says.
fn reading(unit: CounterUnit, value: impl Into<Option<f64>>) -> Cell {
    match unit {
        CounterUnit::Percent => Unit::Percent.of(value),
        CounterUnit::Hertz => Unit::Count.of(value.into().map(|hertz| hertz / 1e6)),
        CounterUnit::Plain => Unit::Number.of(value),
    }
}

fn heading(counter: &CounterMean) -> String {
    if counter.unit == CounterUnit::Hertz { format!("{}, MHz", counter.name) } else { counter.name.to_string() }
}

fn over_time(report: &Report, rows: &[GpuCounterRow]) -> Vec<Block> {
    let by_gpu = rows.chunk_by(|row, next| row.gpu == next.gpu);
    let plots = by_gpu.map(|rows| Alternative::new(report.analysis.label(rows[0].gpu), vec![gpu_plot(rows)]));
    let mut blocks = choice(plots.collect());
    let about = "Every sampled counter over the window, but for those that stay at zero.";
    let list = table("Counters per GPU", about, rows)
        .csv("gpu_counters")
        .keyed("gpu", "GPU", |row| report.analysis.label(row.gpu))
        .keyed("counter", "Counter", |row| heading(&row.overall))
        .keyed("mean", "Mean", |row| reading(row.overall.unit, row.overall.mean))
        .keyed("mean_in_kernels", "During kernels", |row| reading(row.overall.unit, row.mean_in_kernels))
        .keyed("mean_in_copies", "During copies", |row| reading(row.overall.unit, row.mean_in_copies))
        .keyed("max", "Max", |row| reading(row.overall.unit, row.max))
        .keyed("samples", "Samples", |row| row.samples);
    blocks.push(list.block());
    blocks
}

fn gpu_plot(rows: &[GpuCounterRow]) -> Block {
    let mut shares: Vec<_> = rows.iter().filter(|row| row.overall.unit == CounterUnit::Percent).collect();
    shares.sort_by(|left, right| right.overall.mean.total_cmp(&left.overall.mean));
    let lines = shares.iter().take(PLOTTED_COUNTERS).enumerate().map(|(index, row)| {
        let points = row.series.iter().map(|sample| point(sample.time.as_f64(), sample.value));
        series(&row.overall.name, Tone::nth(index), Mark::Line, points)
    });
    Block::Plot(Plot {
        title: "Counters over time".into(),
        about: "Those with the highest means. Each point is the mean of neighbouring samples.".into(),
        x: axis("Time", Unit::Moment),
        y: axis("Of peak", Unit::Percent),
        series: lines.collect(),
    })
}

fn nvlink(report: &Report, links: &[LinkRow]) -> Vec<Block> {
    let by_gpu = links.chunk_by(|link, next| link.gpu == next.gpu && link.source_id == next.source_id);
    let mut blocks = choice(by_gpu.filter_map(|directions| link_plot(report, directions)).collect());
    blocks.push(link_list(report, links));
    if links.iter().any(|link| link.samples_during < FEW_SAMPLES) {
        blocks.push(Block::Text(TOO_FEW_SAMPLES.into()));
    }
    blocks
}

fn unit(link: &LinkRow) -> Unit {
    if link.is_percent { Unit::Percent } else { Unit::Number }
}

fn gpu_name(report: &Report, link: &LinkRow) -> String {
    match link.gpu {
        Some(gpu) => report.analysis.label(gpu).into(),
        None => format!("Source {}", link.source_id.unwrap_or(0)),
    }
}

/// Draws the directions of one GPU's link.
fn link_plot(report: &Report, directions: &[LinkRow]) -> Option<Alternative> {
    let first = directions.first()?;
    let mut in_collective = Vec::new();
    // A share can be drawn on the same axis only if that is in percent.
    if first.is_percent {
        in_collective.extend(first.series.iter().map(|at| point(at.time_ns.as_f64(), 100.0 * at.share_during)));
    }
    let mut lines = vec![series("Share of samples in a collective", Category::Collective, Mark::Area, in_collective)];
    for (index, link) in directions.iter().enumerate() {
        let points = link.series.iter().map(|at| point(at.time_ns.as_f64(), at.value));
        lines.push(series(link.direction.as_deref().unwrap_or("NVLink"), Tone::nth(2 * index), Mark::Line, points));
    }
    let plot = Plot {
        title: "NVLink over time".into(),
        about: "User data, requests plus responses. Each point is the mean of neighbouring samples.".into(),
        x: axis("Time", Unit::Moment),
        y: axis("Of peak", unit(first)),
        series: lines,
    };
    Some(Alternative { name: gpu_name(report, first), blocks: vec![Block::Plot(plot)] })
}

fn link_list(report: &Report, links: &[LinkRow]) -> Block {
    let about = "Each GPU against its own collective kernels. Their waiting counts as during, which lowers the mean.";
    table("NVLink during collectives", about, links)
        .column("GPU", |link| gpu_name(report, link))
        .column("Direction", |link| link.direction.clone())
        .column("Mean during", |link| unit(link).of(link.mean_during))
        .column("Mean outside", |link| unit(link).of(link.mean_outside))
        .column("Max during", |link| unit(link).of(link.max_during))
        .column("Protocol during", |link| unit(link).of(link.protocol_during))
        .column("Correlation", |link| Unit::Number.of(link.correlation))
        .column("Samples", |link| link.samples)
        .column("Samples during", |link| link.samples_during)
        .block()
}

fn kernel_plot(rows: &[CounterRow]) -> Block {
    if rows.iter().any(|row| row.flops_per_byte.is_some()) {
        return Block::Plot(Plot {
            title: "Roofline".into(),
            about: "From the trace's counters of operations and bytes.".into(),
            x: axis("FLOP per byte", Unit::Number).log(),
            y: axis("TFLOP/s", Unit::Number).log(),
            series: dots_by_category(rows, |row| Some(point(row.flops_per_byte?, row.tflops_per_s()?))),
        });
    }
    let about = "Far right is bound by memory, high up by the tensor cores. These counters hold no operation counts, \
        so no roofline is drawn.";
    Block::Plot(Plot {
        title: "What bounds each kernel".into(),
        about: about.into(),
        x: axis("DRAM, of peak", Unit::Percent),
        y: axis("Tensor active", Unit::Percent),
        series: dots_by_category(rows, |row| Some(point(row.dram_pct?, row.tensor_pct?))),
    })
}

fn dots_by_category(rows: &[CounterRow], position: fn(&CounterRow) -> Option<Point>) -> Vec<Series> {
    let mut by_category = Vec::new();
    for category in Category::ALL {
        let kernels = rows.iter().filter(|row| row.category == category);
        let dots = kernels.filter_map(|row| Some(Point { label: Some(short_name(&row.name)), ..position(row)? }));
        by_category.push(series(category.title(), category, Mark::Dots, dots));
    }
    by_category
}

fn kernel_list(rows: &[CounterRow]) -> Block {
    let about = "The mean of the samples taken while the kernel ran alone. A kernel shorter than the sampling period \
        shares its samples with its neighbours.";
    let mut list = table("Counters per kernel", about, rows)
        .csv("kernel_counters")
        .keyed("kernel", "Kernel", |row| kernel_cell(&row.name))
        .keyed("time", "Time", |row| row.time_ns)
        .keyed("samples", "Samples", |row| row.samples)
        .keyed("sm_active", "SM active", |row| Unit::Percent.of(row.sm_pct))
        .keyed("tensor_active", "Tensor active", |row| Unit::Percent.of(row.tensor_pct))
        .keyed("dram", "DRAM", |row| Unit::Percent.of(row.dram_pct))
        .keyed("dram_rate", "DRAM rate", |row| Unit::BytesPerSecond.of(row.dram_bytes_per_s))
        .keyed("tflop_per_s", "TFLOP/s", |row| Unit::Number.of(row.tflops_per_s()))
        .keyed("flop_per_byte", "FLOP per byte", |row| Unit::Number.of(row.flops_per_byte));
    let mut seen = BTreeSet::new();
    for counter in rows.iter().flat_map(|row| &row.others).filter(|counter| seen.insert(&counter.name)) {
        list = list.column(&heading(counter), |row| {
            reading(counter.unit, row.others.iter().find(|other| other.name == counter.name).map(|other| other.mean))
        });
    }
    list.block()
}
