//! Barriers, and the idle time that each caused.

use super::{choice, unless_zero, with};
use crate::knowledge::calls::plain_name;
use crate::report::Report;
use crate::report::barriers::{BarrierKind, BarrierRow};
use crate::text::duration;
use crate::view::*;

fn name(row: &BarrierRow) -> Cell {
    if row.kind == BarrierKind::CpuLauncherGap {
        "Pauses between launches".into()
    } else {
        Cell::name(plain_name(&row.api))
    }
}

fn list(rows: &[BarrierRow]) -> Vec<Block> {
    let about = "Host waits are those of launching threads, outside API calls. A launcher gap is a pause of 50 µs or more between launches, less the time in blocking calls.";
    let table = table("Barriers", about, rows)
        .column("Barrier", |row| name(row))
        .column("Kind", |row| row.kind.title())
        .column("Count", |row| row.tally.count)
        .column("GPU idle caused", |row| row.idle_ns)
        .column("Host time", |row| row.tally.total_ns)
        .column("Mean", |row| row.tally.mean())
        .column("Max", |row| unless_zero(row.tally.max_ns));
    vec![table.block()]
}

pub fn page(report: &Report) -> Vec<Block> {
    with(&report.analysis.barriers, |barriers| {
        let rows = barriers.rows.iter().take(10).map(|row| match row.idle_ns {
            Some(idle) => {
                let parts = [
                    part("GPU idle caused", "wait", idle),
                    part("Host time beyond that", "idle", (row.tally.total_ns - idle).max(crate::trace::Ns::ZERO)),
                ];
                bar(name(row), parts, format!("idle: {}", duration(idle)))
            }
            None => bar(name(row), [part("Host time", "compute", row.tally.total_ns)], duration(row.tally.total_ns)),
        });
        let about = "A host that waits while its GPU works loses nothing. A barrier costs only the idle time that it causes. Summed over threads and GPUs.";
        let mut blocks = vec![Block::Bars(bars("Host time, and what it cost", about, rows))];
        blocks.extend(
            barriers.rows.is_empty().then(|| Block::Text("No host thread blocked or paused in the window.".into())),
        );
        let processes = barriers
            .processes
            .iter()
            .filter(|_| barriers.processes.len() > 1)
            .map(|process| (format!("Process {}", process.pid), list(&process.rows)));
        blocks.extend(choice([("All processes".into(), list(&barriers.rows))].into_iter().chain(processes).collect()));
        blocks.push(
            table("All API calls", "", &barriers.calls)
                .csv("api_calls")
                .column("Call", |row| Cell::name(plain_name(&row.api)))
                .column("Count", |row| row.tally.count)
                .column("Total", |row| row.tally.total_ns)
                .column("Mean", |row| row.tally.mean())
                .column("Max", |row| row.tally.max_ns)
                .block(),
        );
        blocks
    })
}
