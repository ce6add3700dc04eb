//! The three triage tables.

use super::kernel_cell;
use super::with;
use crate::knowledge::kernel_names::short_name;
use crate::knowledge::labels::short_frame;
use crate::report::Report;
use crate::report::triage::{OriginRow, OverlapRow};
use crate::text::{duration, quoted};
use crate::trace::{Category, Ns};
use crate::view::*;

pub fn page(report: &Report) -> Vec<Block> {
    let analysis = &report.analysis;
    with(&analysis.triage, |triage| {
        let categories = analysis.kernels.get().into_iter().flat_map(|kernels| &kernels.categories);
        let rows = categories.map(|row| {
            bar(
                row.category.title(),
                [part(row.category.title(), row.category, row.tally.total_ns)],
                duration(row.tally.total_ns),
            )
        });
        let source = |row: &OriginRow| {
            row.source.as_deref().map(|line| Cell::Name { short: short_frame(line).into(), full: line.into() })
        };
        let has_sources = triage.origins.iter().any(|row| row.source.is_some());
        let about = match has_sources {
            true => {
                "The place that launches most of each kernel's time. For a graph replay, that is where the graph is launched."
            }
            false => {
                "Operators need a PyTorch trace or NVTX ranges, and source lines a PyTorch trace with `with_stack=True`."
            }
        };
        let none = |is_empty: bool, text: &str| is_empty.then(|| Block::Text(text.into()));
        let blocks = [
            Some(Block::Bars(bars("Kernel time by category", "Summed over GPUs.", rows))),
            Some(
                table("Hot kernels and where they come from", about, &triage.origins)
                    .csv("triage_kernels")
                    .column("Kernel", |row| kernel_cell(&row.kernel))
                    .column("Category", |row| row.category)
                    .column("Total", |row| row.time_ns)
                    .column("Operator", |row| {
                        if row.in_graph {
                            "graph replay".into()
                        } else {
                            Cell::from(row.operator.as_deref().map(Cell::name))
                        }
                    })
                    .column("Source line", |row| source(row))
                    .column("From there", |row| {
                        Unit::Percent
                            .of((row.operator.is_some() || row.source.is_some() || row.in_graph)
                                .then_some(row.share_pct))
                    })
                    .block(),
            ),
            Some(
                table(
                    "Exposed work that could overlap",
                    "Collectives and copies beside which no compute runs, summed over GPUs.",
                    &triage.overlap,
                )
                .csv("triage_overlap")
                .column("Work", |row| {
                    if row.category == Category::Copy { Cell::name(&row.name) } else { kernel_cell(&row.name) }
                })
                .column("Runs", |row| row.tally.count)
                .column("Exposed", |row| row.exposed_ns)
                .column("Of that, waiting", |row| (row.waiting_ns > Ns::ZERO).then_some(row.waiting_ns))
                .column("On the compute stream", |row| Unit::Percent.of(row.on_compute_stream_pct))
                .column("What it would take", |row| Cell::Prose(obstacle(row).into()))
                .block(),
            ),
            none(triage.overlap.is_empty(), "No collective or copy is exposed."),
            Some(
                table(
                    "Runs of small kernels that could fuse",
                    "The saving assumes that a run would take as long as its longest kernel. Summed over GPUs.",
                    &triage.fusions,
                )
                .csv("triage_fusion")
                .column("Run", |row| {
                    Cell::Prose(
                        row.kernels.iter().map(|name| quoted(&short_name(name))).collect::<Vec<_>>().join(" → "),
                    )
                })
                .column("Repeats", |row| row.count)
                .column("Time", |row| row.time_ns)
                .column("Saving", |row| row.saving_ns)
                .column("Known fusion", |row| (!row.known.is_empty()).then(|| Cell::Prose(row.known.join("; "))))
                .places(|row| row.first)
                .block(),
            ),
            none(triage.fusions.is_empty(), "No run of small kernels repeats often enough to fuse."),
        ];
        blocks.into_iter().flatten().collect()
    })
}

fn obstacle(row: &OverlapRow) -> &'static str {
    match () {
        () if row.waiting_ns.share_of(row.exposed_ns) > 0.5 => "Mostly waiting: fix the late rank first",
        () if row.is_pageable => "Pinned memory, and a stream of its own",
        () if row.on_compute_stream_pct > 50.0 => "A stream of its own, and independent work",
        () => "Independent work: its stream is already separate",
    }
}
