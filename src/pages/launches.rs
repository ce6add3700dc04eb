//! Launch latency.

use super::common::{blocks_of, id, kernel_cell, moment};
use crate::knowledge::calls::plain_name;
use crate::report::Report;
use crate::report::launches::{Bin, LaunchRow, Launches};
use crate::text::{counted, duration};
use crate::trace::{Ns, Span};
use crate::view::{Axis, Block, Cell, Mark, Plot, Point, Unit, axis, point, series, table};

/// A logarithmic axis has no zero, so the first bin is drawn from here.
const AXIS_START: Ns = Ns(560);

pub fn page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.launches, |launches| {
        let (queued, onto_idle): (Vec<_>, Vec<_>) = launches.worst.iter().partition(|row| row.queued == Some(true));
        let title = if report.is_imported() { "Worst launches" } else { "Worst launches onto an idle GPU" };
        let about_queued = "These show how far the host runs ahead, and are no problem in themselves.";
        vec![
            histogram(launches),
            percentiles(launches),
            launch_list(report, title, "", onto_idle),
            launch_list(report, "Longest queued launches", about_queued, queued),
        ]
    })
}

fn percentiles(launches: &Launches) -> Block {
    let about =
        "From the launch call's end to the kernel's start; for a graph, its first kernel. A long queue is healthy.";
    let kinds = [
        ("Onto an idle GPU", launches.onto_idle),
        ("Queued behind other work", launches.queued),
        ("All", Some(launches.all)),
    ];
    table("Latency", about, kinds.into_iter().filter_map(|(name, latency)| Some((name, latency?))))
        .column("Launches", |(name, _)| *name)
        .column("Count", |(_, latency)| latency.tally.count)
        .column("p50", |(_, latency)| Unit::Time.of(latency.p50_ns))
        .column("p95", |(_, latency)| Unit::Time.of(latency.p95_ns))
        .column("p99", |(_, latency)| Unit::Time.of(latency.p99_ns))
        .column("Max", |(_, latency)| latency.tally.max_ns)
        .block()
}

fn launch_list(report: &Report, title: &str, about: &str, rows: Vec<&LaunchRow>) -> Block {
    table(title, about, rows)
        .column("Kernel", |row| kernel_cell(&row.kernel))
        .column("Call", |row| Cell::name(plain_name(&row.api)))
        .column("GPU", |row| row.gpu.map(|gpu| report.analysis.label(gpu)))
        .column("Stream", |row| id(row.stream))
        .column("Launched", |row| moment(row.call.end))
        .column("Latency", |row| row.latency())
        .places(|row| Span::new(row.call.start, row.work.end))
        .block()
}

/// Our bins are logarithmic and count the launches onto an idle GPU. The original tool's do neither.
fn histogram(launches: &Launches) -> Block {
    let is_ours = launches.histogram.iter().all(|bin| bin.onto_idle.is_some());
    let mut queued = Vec::new();
    let mut onto_idle = Vec::new();
    for bin in &launches.histogram {
        let start = if is_ours { bin.latency.start.max(AXIS_START) } else { bin.latency.start };
        // The queued column has the bin's whole height, and the other is drawn over its foot.
        queued.push(bin_column(bin, start, bin.count, bin.count.saturating_sub(bin.onto_idle.unwrap_or(0))));
        if let Some(launches) = bin.onto_idle {
            onto_idle.push(bin_column(bin, start, launches, launches));
        }
    }
    Block::Plot(Plot {
        title: "Launch latency".into(),
        about: if is_ours { "The first column holds everything under 1 µs.".into() } else { String::new() },
        x: Axis { is_log: is_ours, ..axis("Latency", Unit::Time) },
        y: axis("Launches", Unit::Count),
        series: vec![
            series(if is_ours { "Queued behind other work" } else { "All" }, "compute", Mark::Columns, queued),
            series("Onto an idle GPU", "launching", Mark::Columns, onto_idle),
        ],
    })
}

fn bin_column(bin: &Bin, start: Ns, height: u64, launches: u64) -> Point {
    let range = format!("from {} to {}", duration(bin.latency.start), duration(bin.latency.end));
    Point {
        to_x: Some(bin.latency.end.as_f64()),
        label: Some(format!("{} {range}", counted(launches, "launch"))),
        ..point(start.as_f64(), height as f64)
    }
}
