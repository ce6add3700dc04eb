//! Collectives: transfer against waiting.

use super::{share, with};
use crate::report::Report;
use crate::report::collectives::LateReason;
use crate::report::collectives::{Collectives, RankRow};
use crate::report::copies::bytes_per_s;
use crate::text::{count, counted, duration, percent};
use crate::trace::Category;
use crate::view::*;

pub fn page(report: &Report) -> Vec<Block> {
    let analysis = &report.analysis;
    with(&analysis.collectives, |all| {
        let is_matched = all.instances > 0;
        let mut blocks = if is_matched { overview(report, all) } else { unmatched(all) };
        let by_rank = all.operations.iter().flat_map(|row| row.ranks.iter().map(move |rank| (row, rank)));
        let late = analysis
            .steps
            .get()
            .filter(|_| analysis.capture.get().is_some_and(|capture| capture.missing_ranks.is_none()));
        blocks.extend([
            table("By operation", "Kernel time and waiting are summed over ranks; transfer counts each instance once. Overlap is with compute on the same GPU.", &all.operations)
                .column("Operation", |row| Cell::name(&row.operation))
                .column("Backend", |row| Some(row.backends.join(", ")).filter(|backends| !backends.is_empty()))
                .column("Kernels", |row| row.totals.kernels.count)
                .column("Kernel time", |row| row.totals.kernels.total_ns)
                .column("Instances", |row| is_matched.then_some(row.instances))
                .column("Transfer", |row| (row.instances > 0).then_some(row.transfer_ns))
                .column("Waiting", |row| (row.instances > 0).then_some(row.totals.wait_ns))
                .column("Overlap", |row| share(row.totals.overlap_ns, row.totals.kernels.total_ns))
                .column("Longest", |row| row.totals.kernels.max_ns)
                .column("Waited for most", |row| row.straggler().map(|rank| analysis.label(rank.gpu)))
                .block(),
            table("By rank", "The late rank is the one with the shortest kernel: it arrived last, and had nobody to wait for.", by_rank)
                .csv("collective_ranks")
                .column("Operation", |(row, _)| Cell::name(&row.operation))
                .column("GPU", |(_, rank)| analysis.label(rank.gpu))
                .column("Kernel time", |(_, rank)| rank.totals.kernels.total_ns)
                .column("Overlap", |(_, rank)| share(rank.totals.overlap_ns, rank.totals.kernels.total_ns))
                .column("Waited", |(row, rank)| (row.instances > 0).then_some(rank.totals.wait_ns))
                .column("Times late", |(row, rank)| (row.instances > 0).then_some(rank.lateness.times_late))
                .column("Others waited", |(row, rank)| (row.instances > 0).then_some(rank.lateness.caused_wait_ns))
                .column("Late because of its", |(_, rank)| rank.lateness.reason().map(LateReason::name))
                .block(),
            table("The late rank in each step", "The rank that the others waited for longest.", late.into_iter().flat_map(|steps| &steps.late))
                .csv("late_ranks")
                .column("Step", |step| step.number)
                .column("Phase", |step| step.phase)
                .column("Late rank", |step| analysis.label(step.gpu))
                .column("Because of its", |step| step.lateness.reason().map(LateReason::name))
                .column("Others waited", |step| step.lateness.caused_wait_ns)
                .column("Of the step's waiting", |step| share(step.lateness.caused_wait_ns, step.wait_ns))
                .places(|step| step.span)
                .block(),
            table("Message sizes", "Sizes are one rank's share for all-gather and reduce-scatter. Bus bandwidth is as nccl-tests defines it. Graph replays record no size.", &all.messages)
                .csv("collective_messages")
                .column("Operation", |row| Cell::name(&row.operation))
                .column("Size", |row| Unit::Bytes.of(row.bytes as f64))
                .column("Ranks", |row| row.ranks)
                .column("Count", |row| row.count)
                .column("Median time", |row| row.median_ns)
                .column("Size over time", |row| Unit::BytesPerSecond.of(bytes_per_s(Some(row.bytes), row.median_ns)))
                .column("Bus bandwidth", |row| Unit::BytesPerSecond.of(row.bus_bytes_per_s()))
                .column("Time is", |row| if row.includes_waiting { "transfer plus unknown waiting" } else { "transfer" })
                .block(),
        ]);
        let no_sizes = "No message sizes were recorded. For NCCL, export with `nsys export --include-json=true`; custom all-reduce kernels record none.";
        blocks.extend(all.messages.is_empty().then(|| Block::Text(no_sizes.into())));
        blocks
    })
}

fn overview(report: &Report, all: &Collectives) -> Vec<Block> {
    let totals = all.totals();
    let row = |rank: &RankRow| {
        let parts = [
            part("Transfer", Category::Collective, rank.totals.kernels.total_ns - rank.totals.wait_ns),
            part("Waiting for a late rank", "wait", rank.totals.wait_ns),
        ];
        bar(report.analysis.label(rank.gpu), parts, format!("late {}", counted(rank.lateness.times_late, "time")))
    };
    vec![
        Block::Tiles(vec![
            tile(
                "Collectives",
                all.instances,
                format!("matched across ranks; {} kernels left over", count(totals.unmatched)),
            ),
            tile(
                "Transfer",
                all.transfer_ns,
                format!("{} each on average", duration(all.transfer_ns.per(all.instances))),
            ),
            tile(
                "Waiting",
                totals.wait_ns.per(all.ranks.len() as u64),
                format!("per rank; {} of collective time", percent(totals.wait_ns.pct_of(totals.kernels.total_ns))),
            ),
            tile("Hidden by compute", share(totals.overlap_ns, totals.kernels.total_ns), "on the same GPU"),
        ]),
        Block::Bars(bars(
            "Transfer and waiting",
            "An instance's transfer is its shortest kernel on any rank. The rest of the others' is waiting.",
            all.ranks.iter().map(row),
        )),
    ]
}

fn unmatched(all: &Collectives) -> Vec<Block> {
    let rows = all.operations.iter().map(|row| {
        let parts = [
            part("Exposed", Category::Collective, row.totals.exposed_ns),
            part("Beside compute", "compute", row.totals.overlap_ns),
        ];
        bar(Cell::name(&row.operation), parts, duration(row.totals.kernels.total_ns))
    });
    let about = "No kernel has a partner on another GPU, so these totals mix transfer with waiting and say nothing about the link.";
    vec![Block::Bars(bars("Time in collectives", about, rows))]
}
