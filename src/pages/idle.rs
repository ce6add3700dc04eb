//! Idle time and its causes.

use super::{budget, moment, share, with};
use crate::report::Report;
use crate::report::idle::Cause;
use crate::text::duration;
use crate::trace::{GpuId, Id};
use crate::view::*;

fn tone(cause: Cause) -> Tone {
    if cause >= Cause::UnrecordedGraph {
        ["graph", "idle", "other"][cause as usize - Cause::UnrecordedGraph as usize].into()
    } else {
        Tone::nth(cause as usize)
    }
}

fn tag(cause: Cause) -> Cell {
    Cell::Tag(cause.title().into(), tone(cause))
}

pub fn page(report: &Report) -> Vec<Block> {
    let (analysis, window) = (&report.analysis, report.window.span.duration());
    with(&analysis.idle, |idle| {
        let rows = analysis.gpus.iter().enumerate().filter(|_| !idle.causes.is_empty()).map(|(index, gpu)| {
            let own = idle.causes.iter().filter(|row| row.gpu == GpuId::from_index(index));
            bar(
                &*gpu.label,
                own.map(|row| part(row.cause.title(), tone(row.cause), row.gaps.total_ns)),
                duration(gpu.budget.idle_ns),
            )
        });
        let about = "If the work that ends a gap was launched after the gap began, the host was late. Otherwise the work was queued. A gap is long from 1 ms.";
        let mut blocks = vec![Block::Bars(bars("Why each GPU was idle", about, rows))];
        blocks.extend(budget::page(report).pop());
        let mut culprits: Vec<_> = idle.culprits.iter().collect();
        culprits.sort_by_key(|row| std::cmp::Reverse(row.gaps.total_ns));
        blocks.extend([
            table("What the host was doing", "In the gaps that it caused, summed over GPUs.", culprits)
                .csv("idle_host_activity")
                .column("Activity", |row| Cell::Prose(row.doing.describe()))
                .column("Cause", |row| tag(row.cause))
                .column("Gaps", |row| row.gaps.count)
                .column("Idle", |row| row.gaps.total_ns)
                .column("Longest", |row| row.gaps.max_ns)
                .places(|row| row.worst)
                .block(),
            table("Largest gaps", "", &idle.gaps)
                .column("GPU", |row| analysis.label(row.gpu))
                .column("Start", |row| moment(row.span.start))
                .column("Length", |row| row.span.duration())
                .column("Cause", |row| row.cause.map(tag))
                .column("Host was in", |row| row.doing.as_ref().map(|doing| Cell::Prose(doing.describe())))
                .places(|row| row.span)
                .block(),
            table("Idle time by cause", "", &idle.causes)
                .csv("idle_causes")
                .column("GPU", |row| analysis.label(row.gpu))
                .column("Cause", |row| tag(row.cause))
                .column("Gaps", |row| row.gaps.count)
                .column("Idle", |row| row.gaps.total_ns)
                .column("Of the window", |row| share(row.gaps.total_ns, window))
                .block(),
        ]);
        blocks
    })
}
