//! Barriers, and the idle time that each caused.

use super::common::{blocks_of, choice, process_name, unless_zero};
use crate::knowledge::calls::plain_name;
use crate::report::Report;
use crate::report::barriers::{BarrierKind, BarrierRow, CallRow};
use crate::text::duration;
use crate::trace::Ns;
use crate::view::{Alternative, Bar, Block, Cell, bar, bars, part, table};

const CHARTED_BARRIERS: usize = 10;

pub fn page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.barriers, |barriers| {
        let mut blocks = vec![chart(&barriers.rows)];
        if barriers.rows.is_empty() {
            blocks.push(Block::Text("No host thread blocked or paused in the window.".into()));
        }
        let mut scopes = vec![scope("All processes".into(), &barriers.rows)];
        if barriers.processes.len() > 1 {
            for process in &barriers.processes {
                scopes.push(scope(process_name(report, process.pid), &process.rows));
            }
        }
        blocks.extend(choice(scopes));
        blocks.push(calls(&barriers.calls));
        blocks
    })
}

fn kind_title(kind: BarrierKind) -> &'static str {
    match kind {
        BarrierKind::SyncApi => "Sync call",
        BarrierKind::BlockingMemcpy => "Blocking copy",
        BarrierKind::HostWait => "Host wait",
        BarrierKind::CpuLauncherGap => "Launcher gap",
    }
}

fn name_cell(row: &BarrierRow) -> Cell {
    match row.kind {
        BarrierKind::CpuLauncherGap => "Pauses between launches".into(),
        _ => Cell::name(plain_name(&row.api)),
    }
}

fn chart(rows: &[BarrierRow]) -> Block {
    let about = "A host that waits while its GPU works loses nothing. A barrier costs only the idle time that it \
        causes. Summed over threads and GPUs.";
    Block::Bars(bars("Host time, and what it cost", about, rows.iter().take(CHARTED_BARRIERS).map(barrier_bar)))
}

fn barrier_bar(row: &BarrierRow) -> Bar {
    let host_time = row.tally.total_ns;
    let Some(idle) = row.idle_ns else {
        return bar(name_cell(row), [part("Host time", "compute", host_time)], duration(host_time));
    };
    let parts = [
        part("GPU idle caused", "sync", idle),
        part("Host time beyond that", "idle", (host_time - idle).max(Ns::ZERO)),
    ];
    bar(name_cell(row), parts, format!("idle: {}", duration(idle)))
}

fn scope(name: String, rows: &[BarrierRow]) -> Alternative {
    let about = "Host waits are those of launching threads, outside API calls. A launcher gap is a pause of 50 µs or \
        more between launches, less the time in blocking calls.";
    let table = table("Barriers", about, rows)
        .column("Barrier", |row| name_cell(row))
        .column("Kind", |row| kind_title(row.kind))
        .column("Count", |row| row.tally.count)
        .column("GPU idle caused", |row| row.idle_ns)
        .column("Host time", |row| row.tally.total_ns)
        .column("Mean", |row| row.tally.mean())
        .column("Max", |row| unless_zero(row.tally.max_ns));
    Alternative { name, blocks: vec![table.block()] }
}

fn calls(rows: &[CallRow]) -> Block {
    table("All API calls", "", rows)
        .csv("api_calls")
        .keyed("call", "Call", |row| Cell::name(plain_name(&row.api)))
        .keyed("count", "Count", |row| row.tally.count)
        .keyed("total", "Total", |row| row.tally.total_ns)
        .keyed("mean", "Mean", |row| row.tally.mean())
        .keyed("max", "Max", |row| row.tally.max_ns)
        .block()
}
