//! NVTX ranges and phases.

use super::common::{blocks_of, choice, id, moment, process_name, share};
use crate::report::Report;
use crate::report::ranges::{PhaseRow, RangeInstance, RangeRow, RangeTotals, UNMAPPED};
use crate::stats::ranked;
use crate::text::duration;
use crate::trace::Ns;
use crate::view::{Alternative, Bar, Block, Cell, bar, bars, part, table, tile};

const CHARTED_RANGES: usize = 12;

pub fn page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.ranges, |ranges| {
        let mut scopes = vec![Alternative { name: "All processes".into(), blocks: scope(&ranges.overall) }];
        if ranges.processes.len() > 1 {
            for process in &ranges.processes {
                scopes.push(Alternative { name: process_name(report, process.pid), blocks: scope(&process.totals) });
            }
        }
        let mut blocks = choice(scopes);
        blocks.push(longest(&ranges.longest));
        blocks
    })
}

fn has_gpu_time(totals: &RangeTotals) -> bool {
    totals.covered.time_ns > Ns::ZERO
}

fn scope(totals: &RangeTotals) -> Vec<Block> {
    let covered = totals.covered.time_ns;
    let tiles = vec![
        tile("Coverage", share(covered, totals.all.time_ns), "of GPU time was launched inside a range"),
        tile("Attributed GPU time", has_gpu_time(totals).then_some(covered), "launched inside a range"),
    ];
    vec![Block::Tiles(tiles), chart(totals), phases(totals), range_list(&totals.rows)]
}

/// A range's time on the GPU or on the host, with and without its nested ranges.
struct RangeTime<'a> {
    name: &'a str,
    inclusive: Ns,
    exclusive: Ns,
}

/// An imported report has only the exclusive time.
fn gpu_time(row: &RangeRow) -> RangeTime<'_> {
    let exclusive = row.gpu_self_ns.unwrap_or_default();
    RangeTime { name: &row.name, inclusive: row.gpu.map_or(exclusive, |gpu| gpu.time_ns), exclusive }
}

fn host_time(row: &RangeRow) -> RangeTime<'_> {
    RangeTime { name: &row.name, inclusive: row.host_ns, exclusive: row.host_self_ns.unwrap_or(row.host_ns) }
}

fn chart(totals: &RangeTotals) -> Block {
    if has_gpu_time(totals) {
        let about = "A kernel belongs to the ranges around its launch call, not to those that it overlaps in time.";
        Block::Bars(bars("GPU time by range", about, largest_bars(totals.rows.iter().map(gpu_time))))
    } else {
        Block::Bars(bars("Host time by range", "", largest_bars(totals.rows.iter().map(host_time))))
    }
}

fn largest_bars<'a>(times: impl Iterator<Item = RangeTime<'a>>) -> Vec<Bar> {
    let with_time = times.filter(|time| time.inclusive > Ns::ZERO);
    let mut rows = Vec::new();
    for time in ranked(with_time, CHARTED_RANGES, |time| time.inclusive, |time| time.name) {
        let nested = time.inclusive - time.exclusive;
        let parts = [part("Self", "compute", time.exclusive), part("In nested ranges", "idle", nested)];
        rows.push(bar(Cell::name(time.name), parts, duration(time.inclusive)));
    }
    rows
}

fn phases(totals: &RangeTotals) -> Block {
    let title = if totals.phases.is_some() { "Phases by your map" } else { "Phases by name" };
    let phases: &[PhaseRow] = match &totals.phases {
        Some(mapped) => mapped,
        None if totals.worded_phases.iter().all(|row| row.phase == UNMAPPED) => &[],
        None => &totals.worded_phases,
    };
    let host_total = phases.iter().map(|row| row.host_ns).sum();
    let gpu_total = phases.iter().map(|row| row.gpu_ns).sum();
    table(title, "Time goes to the innermost range that has a phase. Options takes a phase map of your own.", phases)
        .column("Phase", |row| Cell::name(&row.phase))
        .column("Host time", |row| row.host_ns)
        .column("Host share", |row| share(row.host_ns, host_total))
        .column("GPU time", |row| has_gpu_time(totals).then_some(row.gpu_ns))
        .column("GPU share", |row| share(row.gpu_ns, gpu_total))
        .block()
}

fn range_list(rows: &[RangeRow]) -> Block {
    let about = "Self time leaves out nested ranges. Counters in names, such as `op_id = 7`, are grouped away.";
    table("Ranges", about, rows)
        .column("Range", |row| Cell::name(&row.name))
        .column("Count", |row| row.count)
        .column("Host time", |row| row.host_ns)
        .column("Host self", |row| row.host_self_ns)
        .column("GPU time", |row| row.gpu.map(|gpu| gpu.time_ns))
        .column("GPU self", |row| row.gpu_self_ns)
        .column("Kernels", |row| row.gpu.map(|gpu| gpu.count))
        .block()
}

fn longest(rows: &[RangeInstance]) -> Block {
    table("Longest ranges", "", rows)
        .column("Range", |row| Cell::name(&row.name))
        .column("Process", |row| id(row.pid))
        .column("Thread", |row| id(row.tid))
        .column("Start", |row| moment(row.span.start))
        .column("Length", |row| row.span.duration())
        .places(|row| row.span)
        .block()
}
