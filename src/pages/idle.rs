//! Idle time and its causes.

use std::cmp::Reverse;

use super::budget::budget_table;
use super::common::{blocks_of, moment, share};
use crate::report::Report;
use crate::report::idle::{ActivityRow, Cause, Idle};
use crate::text::duration;
use crate::view::{Block, Cell, Tone, bar, bars, part, table};

pub fn page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.idle, |idle| {
        vec![chart(report, idle), budget_table(report), activities(idle), gaps(report, idle), causes(report, idle)]
    })
}

fn tone(cause: Cause) -> Tone {
    match cause {
        Cause::LateLaunch => Tone::nth(0),
        Cause::HostWork => Tone::nth(1),
        Cause::Sync => Tone::nth(2),
        Cause::Dispatch => Tone::nth(3),
        Cause::Dependency => Tone::nth(4),
        Cause::UnrecordedGraph => "graph".into(),
        Cause::Edge => "idle".into(),
        Cause::Unknown => "other".into(),
    }
}

fn tag(cause: Cause) -> Cell {
    Cell::Tag(cause.title().into(), tone(cause))
}

fn chart(report: &Report, idle: &Idle) -> Block {
    let about = "If the work that ends a gap was launched after the gap began, the host was late. Otherwise the work \
        was queued.";
    let mut rows = Vec::new();
    // An imported report has gaps, but no causes.
    if !idle.causes.is_empty() {
        for (gpu_id, gpu) in report.analysis.gpus_with_ids() {
            let causes = idle.causes.iter().filter(|row| row.gpu == gpu_id);
            let parts = causes.map(|row| part(row.cause.title(), tone(row.cause), row.gaps.total_ns));
            rows.push(bar(gpu.label.clone(), parts, duration(gpu.budget.idle_ns)));
        }
    }
    Block::Bars(bars("Why each GPU was idle", about, rows))
}

fn activities(idle: &Idle) -> Block {
    let mut rows: Vec<_> = idle.culprits.iter().collect();
    rows.sort_by_key(|row| Reverse(row.gaps.total_ns));
    table("What the host was doing", "In the gaps that it caused, summed over GPUs.", rows)
        .csv("idle_host_activity")
        .keyed("activity", "Activity", |row| Cell::Prose(row.doing.describe()))
        .keyed("cause", "Cause", |row| tag(row.cause))
        .keyed("gaps", "Gaps", |row| row.gaps.count)
        .keyed("idle", "Idle", |row| row.gaps.total_ns)
        .keyed("longest", "Longest", |row| row.gaps.max_ns)
        .keyed("thread", "Thread", |row| threads(row))
        .places(|row| row.worst)
        .block()
}

fn threads(row: &ActivityRow) -> Option<String> {
    let main = row.doing.thread.as_ref()?.label();
    Some(if row.more_threads == 0 { main } else { format!("{main} and {} more", row.more_threads) })
}

fn gaps(report: &Report, idle: &Idle) -> Block {
    table("Largest gaps", "", &idle.gaps)
        .column("GPU", |row| report.analysis.label(row.gpu))
        .column("Start", |row| moment(row.span.start))
        .column("Length", |row| row.span.duration())
        .column("Cause", |row| row.cause.map(tag))
        .column("Host was in", |row| row.doing.as_ref().map(|doing| Cell::Prose(doing.describe())))
        .column("Thread", |row| Some(row.doing.as_ref()?.thread.as_ref()?.label()))
        .places(|row| row.span)
        .block()
}

fn causes(report: &Report, idle: &Idle) -> Block {
    table("Idle time by cause", "", &idle.causes)
        .csv("idle_causes")
        .keyed("gpu", "GPU", |row| report.analysis.label(row.gpu))
        .keyed("cause", "Cause", |row| tag(row.cause))
        .keyed("gaps", "Gaps", |row| row.gaps.count)
        .keyed("idle", "Idle", |row| row.gaps.total_ns)
        .keyed("of_the_window", "Of the window", |row| share(row.gaps.total_ns, report.window.span.duration()))
        .block()
}
