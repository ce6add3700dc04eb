//! Launch latency.

use super::kernel_cell;
use super::{id, moment, with};
use crate::knowledge::calls::plain_name;
use crate::report::Report;
use crate::report::launches::{Bin, LaunchRow, Launches};
use crate::text::{counted, duration};
use crate::trace::{Ns, Span};
use crate::view::*;

/// A logarithmic axis has no zero, so the first bin is drawn from here.
const AXIS_START: Ns = Ns(560);

pub fn page(report: &Report) -> Vec<Block> {
    with(&report.analysis.launches, |launches| {
        let kinds = [
            ("Onto an idle GPU", launches.onto_idle),
            ("Queued behind other work", launches.queued),
            ("All", Some(launches.all)),
        ];
        let worst = |title, about, queued: bool| {
            let rows = launches.worst.iter().filter(|row| row.queued.unwrap_or(false) == queued);
            list(report, table(title, about, rows))
        };
        vec![
            histogram(launches),
            table("Latency", "From the launch call's end to the kernel's start; for a graph, its first kernel. A long queue is healthy.", kinds.into_iter().filter_map(|(name, latency)| Some((name, latency?))))
                .column("Launches", |(name, _)| *name)
                .column("Count", |(_, latency)| latency.tally.count)
                .column("p50", |(_, latency)| Unit::Time.of(latency.p50_ns))
                .column("p95", |(_, latency)| Unit::Time.of(latency.p95_ns))
                .column("p99", |(_, latency)| Unit::Time.of(latency.p99_ns))
                .column("Max", |(_, latency)| latency.tally.max_ns)
                .block(),
            worst(if report.is_imported() { "Worst launches" } else { "Worst launches onto an idle GPU" }, "", false),
            worst("Longest queued launches", "These show how far the host runs ahead, and are no problem in themselves.", true),
        ]
    })
}

fn list(report: &Report, table: TableOf<&LaunchRow>) -> Block {
    table
        .column("Kernel", |row| kernel_cell(&row.kernel))
        .column("Call", |row| Cell::name(plain_name(&row.api)))
        .column("GPU", |row| row.gpu.map(|gpu| report.analysis.label(gpu)))
        .column("Stream", |row| id(row.stream))
        .column("Launched", |row| moment(row.call.end))
        .column("Latency", |row| row.latency())
        .places(|row| Span::new(row.call.start, row.work.end))
        .block()
}

fn histogram(launches: &Launches) -> Block {
    let is_ours = launches.histogram.iter().all(|bin| bin.onto_idle.is_some());
    let column = |bin: &Bin, height: u64, count: u64| Point {
        to_x: Some(bin.latency.end.as_f64()),
        label: Some(format!(
            "{} from {} to {}",
            counted(count, "launch"),
            duration(bin.latency.start),
            duration(bin.latency.end)
        )),
        ..point(if is_ours { bin.latency.start.max(AXIS_START) } else { bin.latency.start }.as_f64(), height as f64)
    };
    let bins = || launches.histogram.iter();
    let queued = bins().map(|bin| column(bin, bin.count, bin.count.saturating_sub(bin.onto_idle.unwrap_or(0))));
    let onto_idle = bins().filter_map(|bin| bin.onto_idle.map(|count| column(bin, count, count)));
    Block::Plot(Plot {
        title: "Launch latency".into(),
        about: if is_ours { "The first column holds everything under 1 µs.".into() } else { String::new() },
        x: Axis { is_log: is_ours, ..axis("Latency", Unit::Time) },
        y: axis("Launches", Unit::Count),
        series: vec![
            series(if is_ours { "Queued behind other work" } else { "All" }, "compute", Mark::Columns, queued),
            series("Onto an idle GPU", "wait", Mark::Columns, onto_idle),
        ],
    })
}
