//! Where hot kernels come from, what could overlap, and what could fuse.

use super::common::{blocks_of, kernel_cell, summed, unless_zero};
use super::kernels::BLOCKED;
use crate::knowledge::kernel_names::short_name;
use crate::knowledge::labels::short_frame;
use crate::report::Report;
use crate::report::triage::{FusionRow, OriginRow, OverlapRow};
use crate::text::{duration, quoted};
use crate::trace::{Category, Ns};
use crate::view::{Block, Cell, Unit, bar, bars, part, table};

pub fn page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.triage, |triage| {
        let mut blocks = vec![category_chart(report), origins(&triage.origins), overlap(report, &triage.overlap)];
        if triage.overlap.is_empty() {
            blocks.push(Block::Text("No collective or copy is exposed.".into()));
        }
        blocks.push(fusions(report, &triage.fusions));
        if triage.fusions.is_empty() {
            blocks.push(Block::Text("No run of small kernels repeats often enough to fuse.".into()));
        }
        blocks
    })
}

fn category_chart(report: &Report) -> Block {
    let categories = report.analysis.kernels.rows(|kernels| &kernels.categories);
    let rows = categories.iter().map(|row| {
        let title = row.category.title();
        bar(title, [part(title, row.category, row.running_ns())], duration(row.running_ns()))
    });
    let blocked = unless_zero(categories.iter().map(|row| row.blocked_ns).sum());
    let rows = rows.chain(blocked.map(|time| bar(BLOCKED, [part(BLOCKED, "blocked", time)], duration(time))));
    Block::Bars(bars("Kernel time by category", summed(report, ""), rows))
}

fn origins(rows: &[OriginRow]) -> Block {
    let about = if rows.iter().any(|row| row.source.is_some()) {
        "The place that launches most of each kernel's time. For a graph replay, that is where the graph is launched."
    } else {
        "Operators need a PyTorch trace or NVTX ranges, and source lines a PyTorch trace with `with_stack=True`."
    };
    table("Hot kernels and where they come from", about, rows)
        .csv("triage_kernels")
        .keyed("kernel", "Kernel", |row| kernel_cell(&row.kernel))
        .keyed("category", "Category", |row| row.category)
        .keyed("total", "Total", |row| row.time_ns)
        .keyed("operator", "Operator", |row| operator_cell(row))
        .keyed("source_line", "Source line", |row| row.source.as_deref().map(source_cell))
        .keyed("from_there", "Launched here", |row| {
            let has_origin = row.operator.is_some() || row.source.is_some() || row.in_graph;
            has_origin.then(|| Unit::Percent.of(row.share_pct))
        })
        .block()
}

fn operator_cell(row: &OriginRow) -> Cell {
    match &row.operator {
        _ if row.in_graph => "graph replay".into(),
        Some(operator) => Cell::name(operator),
        None => Cell::Empty,
    }
}

fn source_cell(line: &str) -> Cell {
    Cell::Name { short: short_frame(line).into(), full: line.into() }
}

fn overlap(report: &Report, rows: &[OverlapRow]) -> Block {
    let about =
        summed(report, "Collectives and copies beside which no compute runs, ranked by the time in which data moves.");
    table("Exposed work that could overlap", about, rows)
        .csv("triage_overlap")
        .keyed("work", "Work", |row| {
            if row.category == Category::Copy { Cell::name(&row.name) } else { kernel_cell(&row.name) }
        })
        .keyed("runs", "Runs", |row| row.tally.count)
        .keyed("exposed", "Exposed", |row| row.exposed_ns)
        .keyed("of_that_waiting", "Of that, waiting", |row| (row.waiting_ns > Ns::ZERO).then_some(row.waiting_ns))
        .keyed("on_the_compute_stream", "On the compute stream", |row| Unit::Percent.of(row.on_compute_stream_pct))
        .keyed("what_it_would_take", "What it would take", |row| Cell::Prose(needed_for_overlap(row).into()))
        .block()
}

fn needed_for_overlap(row: &OverlapRow) -> &'static str {
    const HALF_PCT: f64 = 50.0;
    if row.waiting_ns.pct_of(row.exposed_ns) > HALF_PCT {
        "Mostly waiting: fix the late rank first"
    } else if row.is_pageable {
        "Pinned memory, and a stream of its own"
    } else if row.on_compute_stream_pct > HALF_PCT {
        "A stream of its own, and independent work"
    } else {
        "Independent work: its stream is already separate"
    }
}

/// A long run would fill the page, so it opens on a click as a long name does.
fn run_cell(row: &FusionRow) -> Cell {
    const MOST_SPELLED_OUT: usize = 4;
    let names: Vec<_> = row.kernels.iter().map(|name| short_name(name)).collect();
    if names.len() > MOST_SPELLED_OUT {
        return Cell::Name {
            short: format!("{} kernels: {} → …", names.len(), names[0]), full: names.join(" → ")
        };
    }
    Cell::Prose(names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(" → "))
}

fn fusions(report: &Report, rows: &[FusionRow]) -> Block {
    let about = summed(report, "The saving assumes that a run would take as long as its longest kernel.");
    table("Runs of small kernels that could fuse", about, rows)
        .csv("triage_fusion")
        .keyed("run", "Run", |row| run_cell(row))
        .keyed("repeats", "Repeats", |row| row.count)
        .keyed("time", "Time", |row| row.time_ns)
        .keyed("saving", "Saving", |row| row.saving_ns)
        .keyed("known_fusion", "Known fusion", |row| {
            if row.known.is_empty() { Cell::Empty } else { Cell::Prose(row.known.join("; ")) }
        })
        .places(|row| row.first)
        .block()
}
