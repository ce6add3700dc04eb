//! NVLink during collectives, and the other GPU counters per kernel.

use super::kernel_cell;
use super::{choice, with};
use crate::knowledge::kernel_names::short_name;
use crate::report::Report;
use crate::report::counters::CounterRow;
use crate::report::nvlink::LinkRow;
use crate::trace::Category;
use crate::view::*;

/// Fewer samples than this say little about a kernel or a link.
const FEW_SAMPLES: u64 = 30;

pub fn page(report: &Report) -> Vec<Block> {
    let mut blocks = with(&report.analysis.nvlink, |rows| nvlink(report, rows));
    blocks.push(Block::Heading("SM, tensor and DRAM counters".into()));
    blocks.extend(with(&report.analysis.counters, |rows| per_kernel(rows)));
    blocks
}

fn unit(row: &LinkRow) -> Unit {
    if row.is_percent { Unit::Percent } else { Unit::Number }
}

fn nvlink(report: &Report, rows: &[LinkRow]) -> Vec<Block> {
    let label = |row: &LinkRow| {
        row.gpu
            .map_or_else(|| format!("Source {}", row.source_id.unwrap_or(0)), |gpu| report.analysis.label(gpu).into())
    };
    let chart = |own: &[LinkRow]| {
        let active = own[0]
            .series
            .iter()
            .filter(|_| own[0].is_percent)
            .map(|sample| point(sample.time_ns.as_f64(), 100.0 * sample.share_during));
        let lines = own.iter().enumerate().map(|(index, row)| {
            let points = row.series.iter().map(|sample| point(sample.time_ns.as_f64(), sample.value));
            series(row.direction.as_deref().unwrap_or("NVLink"), Tone::nth(2 * index), Mark::Line, points)
        });
        let series = [series("Share of samples in a collective", Category::Collective, Mark::Area, active)]
            .into_iter()
            .chain(lines)
            .collect();
        let about = "User data, requests plus responses. Each point is the mean of neighbouring samples.".into();
        let plot = Plot {
            title: "NVLink over time".into(),
            about,
            x: axis("Time", Unit::Moment),
            y: axis("Of peak", unit(&own[0])),
            series,
        };
        (label(&own[0]), vec![Block::Plot(plot)])
    };
    let mut blocks = choice(rows.chunk_by(|a, b| (a.gpu, a.source_id) == (b.gpu, b.source_id)).map(chart).collect());
    blocks.push(
        table(
            "NVLink during collectives",
            "Each GPU against its own collective kernels. Their waiting counts as during, which lowers the mean.",
            rows,
        )
        .column("GPU", |row| label(row))
        .column("Direction", |row| row.direction.clone())
        .column("Mean during", |row| unit(row).of(row.mean_during))
        .column("Mean outside", |row| unit(row).of(row.mean_outside))
        .column("Max during", |row| unit(row).of(row.max_during))
        .column("Protocol during", |row| unit(row).of(row.protocol_during))
        .column("Correlation", |row| Unit::Number.of(row.correlation))
        .column("Samples", |row| row.samples)
        .column("Samples during", |row| row.samples_during)
        .block(),
    );
    let few = "Few samples fall inside collectives, so the means are uncertain. Raise `--gpu-metrics-frequency`, or capture for longer.";
    blocks.extend(rows.iter().any(|row| row.samples_during < FEW_SAMPLES).then(|| Block::Text(few.into())));
    blocks
}

fn scatter(rows: &[CounterRow], place: impl Fn(&CounterRow) -> Option<(f64, f64)>) -> Vec<Series> {
    let dot = |row: &CounterRow| place(row).map(|(x, y)| Point { label: Some(short_name(&row.name)), ..point(x, y) });
    Category::ALL
        .map(|category| {
            series(
                category.title(),
                category,
                Mark::Dots,
                rows.iter().filter(|row| row.category == category).filter_map(dot),
            )
        })
        .into()
}

fn per_kernel(rows: &[CounterRow]) -> Vec<Block> {
    let has_roofline = rows.iter().any(|row| row.flops_per_byte.is_some());
    let plot = match has_roofline {
        true => Plot {
            title: "Roofline".into(),
            about: "From the trace's counters of operations and bytes.".into(),
            x: axis("FLOP per byte", Unit::Number).log(),
            y: axis("TFLOP/s", Unit::Number).log(),
            series: scatter(rows, |row| row.flops_per_byte.zip(row.flops_per_s.map(|rate| rate / 1e12))),
        },
        false => Plot {
            title: "What bounds each kernel".into(),
            about: "Far right is bound by memory, high up by the tensor cores. These counters hold no operation counts, so no roofline is drawn.".into(),
            x: axis("DRAM, of peak", Unit::Percent),
            y: axis("Tensor active", Unit::Percent),
            series: scatter(rows, |row| row.dram_pct.zip(row.tensor_pct)),
        },
    };
    let table = table("Counters per kernel", "The mean of the samples taken while the kernel ran alone. A kernel shorter than the sampling period shares its samples with its neighbours.", rows)
        .csv("kernel_counters")
        .column("Kernel", |row| kernel_cell(&row.name))
        .column("Time", |row| row.time_ns)
        .column("Samples", |row| row.samples)
        .column("SM active", |row| Unit::Percent.of(row.sm_pct))
        .column("Tensor active", |row| Unit::Percent.of(row.tensor_pct))
        .column("DRAM", |row| Unit::Percent.of(row.dram_pct))
        .column("DRAM rate", |row| Unit::BytesPerSecond.of(row.dram_bytes_per_s))
        .column("TFLOP/s", |row| Unit::Number.of(row.flops_per_s.map(|rate| rate / 1e12)))
        .column("FLOP per byte", |row| Unit::Number.of(row.flops_per_byte));
    vec![Block::Plot(plot), table.block()]
}
