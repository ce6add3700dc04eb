//! Idle time and its causes.

use std::cmp::Reverse;

use super::budget::budget_table;
use super::common::{NOISE, blocks_of, moment, share, summed};
use crate::report::Report;
use crate::report::idle::{ActivityRow, Cause, Idle};
use crate::text::duration;
use crate::trace::Ns;
use crate::view::{Block, Cell, Tone, bar, bars, part, table};

pub fn page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.idle, |idle| {
        vec![
            chart(report, idle),
            activities(report, idle),
            gaps(report, idle),
            causes(report, idle),
            budget_table(report),
        ]
    })
}

fn tone(cause: Cause) -> Tone {
    match cause {
        Cause::LateLaunch => "launching".into(),
        Cause::HostWork => "starved".into(),
        Cause::Sync => "sync".into(),
        Cause::Dispatch => "glue".into(),
        Cause::Dependency => "launch".into(),
        Cause::UnrecordedGraph => "graph".into(),
        Cause::Edge => "idle".into(),
        Cause::Unknown => "other".into(),
    }
}

fn tag(cause: Cause) -> Cell {
    Cell::Tag(cause.title().into(), tone(cause))
}

fn chart(report: &Report, idle: &Idle) -> Block {
    let mut about = "If the work that ends a gap was launched after the gap began, the host was late. Otherwise the \
        work was queued."
        .to_owned();
    let by_profiler: Ns = report.analysis.replay.rows(|replay| &replay.gpus).iter().map(|share| share.idle_ns).sum();
    if by_profiler >= NOISE {
        let mut time = duration(report.analysis.per_gpu(by_profiler));
        if report.analysis.gpus.len() > 1 {
            time += " per GPU";
        }
        about += &format!(" These are the recorded gaps, of which an estimated {time} is the profiler's.");
    }
    let mut rows = Vec::new();
    // An imported report has gaps, but no causes.
    if !idle.causes.is_empty() {
        for (gpu_id, gpu) in report.analysis.gpus_with_ids() {
            let causes = idle.causes.iter().filter(|row| row.gpu == gpu_id && row.gaps.total_ns >= NOISE);
            let parts = causes.map(|row| part(row.cause.title(), tone(row.cause), row.gaps.total_ns));
            rows.push(bar(gpu.label.clone(), parts, duration(gpu.budget.idle_ns)));
        }
    }
    Block::Bars(bars("Why each GPU was idle", about, rows))
}

fn activities(report: &Report, idle: &Idle) -> Block {
    let mut rows: Vec<_> = idle.culprits.iter().filter(|row| row.gaps.total_ns >= NOISE).collect();
    rows.sort_by_key(|row| Reverse(row.gaps.total_ns));
    table(
        "What the host was doing",
        summed(report, "A gap counts whole for the main thing that the host did in it."),
        rows,
    )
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
    let about = "The cause goes by where a gap lies, whatever its length: a late launch is inside a step.";
    table("Largest gaps", about, idle.gaps.iter().filter(|row| row.span.duration() >= NOISE))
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
    let rows = idle.causes.iter().filter(|row| row.gaps.total_ns >= NOISE);
    table("Idle time by cause", "Causes with less than 1 µs are left out.", rows)
        .csv("idle_causes")
        .keyed("gpu", "GPU", |row| report.analysis.label(row.gpu))
        .keyed("cause", "Cause", |row| tag(row.cause))
        .keyed("gaps", "Gaps", |row| row.gaps.count)
        .keyed("idle", "Idle", |row| row.gaps.total_ns)
        .keyed("of_the_window", "Of the window", |row| share(row.gaps.total_ns, report.window.span.duration()))
        .block()
}
