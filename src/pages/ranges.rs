//! NVTX ranges and phases.

use super::{choice, id, moment, share, with};
use crate::report::Report;
use crate::report::ranges::{PhaseRow, RangeRow, RangeTotals, UNMAPPED};
use crate::stats::ranked;
use crate::text::duration;
use crate::trace::Ns;
use crate::view::*;

pub fn page(report: &Report) -> Vec<Block> {
    with(&report.analysis.ranges, |ranges| {
        let processes = ranges
            .processes
            .iter()
            .filter(|_| ranges.processes.len() > 1)
            .map(|process| (format!("Process {}", process.pid), scope(&process.totals)));
        let mut blocks =
            choice([("All processes".into(), scope(&ranges.overall))].into_iter().chain(processes).collect());
        blocks.push(
            table("Longest ranges", "", &ranges.longest)
                .column("Range", |row| Cell::name(&row.name))
                .column("Process", |row| id(row.pid))
                .column("Thread", |row| id(row.tid))
                .column("Start", |row| moment(row.span.start))
                .column("Length", |row| row.span.duration())
                .places(|row| row.span)
                .block(),
        );
        blocks
    })
}

fn scope(totals: &RangeTotals) -> Vec<Block> {
    let has_gpu = totals.covered.time_ns > Ns::ZERO;
    let times = |row: &RangeRow| match has_gpu {
        true => (
            row.gpu.map(|gpu| gpu.time_ns).or(row.gpu_self_ns).unwrap_or_default(),
            row.gpu_self_ns.unwrap_or_default(),
        ),
        false => (row.host_ns, row.host_self_ns.unwrap_or(row.host_ns)),
    };
    let top = ranked(totals.rows.iter().filter(|row| times(row).0 > Ns::ZERO), 12, |row| times(row).0, |row| &row.name)
        .into_iter()
        .map(|row| {
            let (all, own) = times(row);
            bar(
                Cell::name(&row.name),
                [part("Self", "compute", own), part("In nested ranges", "idle", all - own)],
                duration(all),
            )
        });
    let about = "A kernel belongs to the ranges around its launch call, not to those that it overlaps in time.";
    let (title, phases) = totals
        .phases
        .as_ref()
        .map_or(("Phases by name", &totals.worded_phases), |phases| ("Phases by your map", phases));
    let is_telling = totals.phases.is_some() || phases.iter().any(|row| row.phase != UNMAPPED);
    let sum = |time: fn(&PhaseRow) -> Ns| phases.iter().map(time).sum();
    vec![
        Block::Tiles(vec![
            tile(
                "Coverage",
                share(totals.covered.time_ns, totals.all.time_ns),
                "of GPU time was launched inside a range",
            ),
            tile("Attributed GPU time", has_gpu.then_some(totals.covered.time_ns), "summed over GPUs"),
        ]),
        Block::Bars(if has_gpu { bars("GPU time by range", about, top) } else { bars("Host time by range", "", top) }),
        table(
            title,
            "Time goes to the innermost range that has a phase. Options takes a phase map of your own.",
            phases.iter().filter(|_| is_telling),
        )
        .column("Phase", |row| Cell::name(&row.phase))
        .column("Host time", |row| row.host_ns)
        .column("Host share", |row| share(row.host_ns, sum(|row| row.host_ns)))
        .column("GPU time", |row| has_gpu.then_some(row.gpu_ns))
        .column("GPU share", |row| share(row.gpu_ns, sum(|row| row.gpu_ns)))
        .block(),
        table(
            "Ranges",
            "Self time leaves out nested ranges. Counters in names, such as `op_id = 7`, are grouped away.",
            &totals.rows,
        )
        .column("Range", |row| Cell::name(&row.name))
        .column("Count", |row| row.count)
        .column("Host time", |row| row.host_ns)
        .column("Host self", |row| row.host_self_ns)
        .column("GPU time", |row| row.gpu.map(|gpu| gpu.time_ns))
        .column("GPU self", |row| row.gpu_self_ns)
        .column("Kernels", |row| row.gpu.map(|gpu| gpu.count))
        .block(),
    ]
}
