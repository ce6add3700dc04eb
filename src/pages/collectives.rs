//! Collectives: transfer against waiting.

use super::common::{blocks_of, share};
use crate::report::Report;
use crate::report::analysis::Analysis;
use crate::report::collectives::{Collectives, LateReason, MessageRow};
use crate::report::copies::bytes_per_s;
use crate::text::{counted, duration, percent};
use crate::trace::Category;
use crate::view::{Block, Cell, Unavailable, Unit, bar, bars, part, table, tile};

const NO_SIZES: &str = "No message sizes were recorded. For NCCL, export with `nsys export --include-json=true`; \
    custom all-reduce kernels record none.";

pub fn page(report: &Report) -> Vec<Block> {
    let analysis = &report.analysis;
    if let Err(absence) = analysis.collectives.as_result()
        && absence.remedy.is_none()
    {
        let remedy = Some(next_step(analysis).into());
        return vec![Block::Absent(Unavailable { reason: absence.reason.to_string(), remedy })];
    }
    blocks_of(&analysis.collectives, |all| {
        let mut blocks = Vec::from_iter(all.caveat().map(Block::Text));
        if all.totals().is_split() {
            blocks.extend([tiles(all), matched_chart(analysis, all)]);
        } else {
            blocks.push(unsplit_chart(all));
        }
        blocks.extend([operations(analysis, all), ranks(analysis, all), late_ranks(analysis), messages(&all.messages)]);
        if all.messages.is_empty() {
            blocks.push(Block::Text(NO_SIZES.into()));
        }
        blocks
    })
}

/// What to do about a window without collectives.
fn next_step(analysis: &Analysis) -> &'static str {
    if !analysis.kernels.rows(|kernels| &kernels.graphs).is_empty() {
        "Graph replays were recorded without their kernels, and may hold some. Capture with `--cuda-graph-trace=node`."
    } else if analysis.gpus.len() > 1 {
        "If these GPUs do exchange data, capture while they serve requests, or choose another window under Options."
    } else {
        "A run on one GPU has none. For a run on several, capture all ranks (`nsys profile \
         --trace-fork-before-exec=true`, or one PyTorch trace for each), and drop the files together."
    }
}

fn tiles(all: &Collectives) -> Block {
    let totals = all.totals();
    let waiting_share = percent(totals.wait_ns.pct_of(totals.kernels.total_ns));
    let waiting_per_rank = totals.wait_ns.per(all.ranks.len() as u64);
    let mut matched = "matched across ranks".to_owned();
    if totals.unmatched > 0 {
        matched += &format!("; {} left over", counted(totals.unmatched, "kernel"));
    }
    Block::Tiles(vec![
        tile("Collectives", all.instances, matched),
        tile("Transfer", all.transfer_ns, format!("{} each on average", duration(all.transfer_ns.per(all.instances)))),
        tile("Waiting", waiting_per_rank, format!("per rank; {waiting_share} of collective time")),
        tile("Hidden by compute", share(totals.overlap_ns, totals.kernels.total_ns), "on the same GPU"),
    ])
}

fn matched_chart(analysis: &Analysis, all: &Collectives) -> Block {
    let about = "A collective's transfer is its shortest kernel on any rank. What the others take longer is waiting.";
    let rows = all.ranks.iter().map(|rank| {
        let parts = [
            part("Transfer", Category::Collective, rank.totals.kernels.total_ns - rank.totals.wait_ns),
            part("Waiting for a late rank", "wait", rank.totals.wait_ns),
        ];
        bar(analysis.label(rank.gpu), parts, format!("late {}", counted(rank.lateness.times_late, "time")))
    });
    Block::Bars(bars("Transfer and waiting", about, rows))
}

fn unsplit_chart(all: &Collectives) -> Block {
    let about = if all.instances > 0 {
        "Without all ranks, these totals mix transfer with waiting and say nothing about the link."
    } else {
        "No kernel has a partner on another GPU, so these totals mix transfer with waiting and say nothing about the \
         link."
    };
    let rows = all.operations.iter().map(|row| {
        let parts = [
            part("Exposed", Category::Collective, row.totals.exposed_ns + row.totals.blocked_ns),
            part("Beside compute", "compute", row.totals.overlap_ns),
        ];
        bar(Cell::name(&row.operation), parts, duration(row.totals.kernels.total_ns))
    });
    Block::Bars(bars("Time in collectives", about, rows))
}

fn operations(analysis: &Analysis, all: &Collectives) -> Block {
    let about = "Kernel time and waiting are summed over ranks; transfer counts each instance once. Overlap is with \
        compute on the same GPU.";
    table("By operation", about, &all.operations)
        .column("Operation", |row| Cell::name(&row.operation))
        .column("Backend", |row| if row.backends.is_empty() { Cell::Empty } else { row.backends.join(", ").into() })
        .column("Kernels", |row| row.totals.kernels.count)
        .column("Kernel time", |row| row.totals.kernels.total_ns)
        .column("Instances", |row| (all.instances > 0).then_some(row.instances))
        .column("Transfer", |row| row.totals.is_split().then_some(row.transfer_ns))
        .column("Waiting", |row| row.totals.is_split().then_some(row.totals.wait_ns))
        .column("Overlap", |row| share(row.totals.overlap_ns, row.totals.kernels.total_ns))
        .column("Longest", |row| row.totals.kernels.max_ns)
        .column("Waited for most", |row| row.straggler().map(|rank| analysis.label(rank.gpu)))
        .block()
}

fn ranks(analysis: &Analysis, all: &Collectives) -> Block {
    let about = "The late rank is the one with the shortest kernel: it arrived last, and had nobody to wait for.";
    let rows = all.operations.iter().flat_map(|row| row.ranks.iter().map(move |rank| (row, rank)));
    table("By rank", about, rows)
        .csv("collective_ranks")
        .keyed("operation", "Operation", |(row, _)| Cell::name(&row.operation))
        .keyed("gpu", "GPU", |(_, rank)| analysis.label(rank.gpu))
        .keyed("kernel_time", "Kernel time", |(_, rank)| rank.totals.kernels.total_ns)
        .keyed("overlap", "Overlap", |(_, rank)| share(rank.totals.overlap_ns, rank.totals.kernels.total_ns))
        .keyed("waited", "Waited", |(row, rank)| row.totals.is_split().then_some(rank.totals.wait_ns))
        .keyed("times_late", "Times late", |(row, rank)| row.totals.is_split().then_some(rank.lateness.times_late))
        .keyed("others_waited", "Others waited", |(row, rank)| {
            row.totals.is_split().then_some(rank.lateness.caused_wait_ns)
        })
        .keyed("late_because_of_its", "Why it was late", |(_, rank)| rank.late_reason().map(LateReason::name))
        .block()
}

/// Lists nothing where ranks are missing, since one of those may be the late one.
fn late_ranks(analysis: &Analysis) -> Block {
    let has_all_ranks = analysis.capture.get().is_some_and(|capture| capture.missing_ranks.is_none())
        && analysis.collectives.get().is_some_and(|all| all.totals().is_split());
    let steps = if has_all_ranks { analysis.steps.rows(|steps| &steps.late) } else { &[] };
    table("The late rank in each step", "The rank that the others waited for longest.", steps)
        .csv("late_ranks")
        .keyed("step", "Step", |step| step.number)
        .keyed("phase", "Phase", |step| step.phase)
        .keyed("late_rank", "Late rank", |step| analysis.label(step.gpu))
        .keyed("because_of_its", "Why it was late", |step| step.lateness.reason().map(LateReason::name))
        .keyed("others_waited", "Others waited", |step| step.lateness.caused_wait_ns)
        .keyed("of_the_steps_waiting", "Of the step's waiting", |step| {
            share(step.lateness.caused_wait_ns, step.wait_ns)
        })
        .places(|step| step.span)
        .block()
}

fn messages(rows: &[MessageRow]) -> Block {
    let about = "Sizes are one rank's share for all-gather, reduce-scatter, gather and scatter. Bus bandwidth is as \
        nccl-tests defines it. Graph replays record no size.";
    table("Message sizes", about, rows)
        .csv("collective_messages")
        .keyed("operation", "Operation", |row| Cell::name(&row.operation))
        .keyed("size", "Size", |row| Unit::Bytes.of(row.bytes as f64))
        .keyed("ranks", "Ranks", |row| row.ranks)
        .keyed("count", "Count", |row| row.count)
        .keyed("median_time", "Median time", |row| row.median_ns)
        .keyed("size_over_time", "Size ÷ time", |row| {
            Unit::BytesPerSecond.of(bytes_per_s(Some(row.bytes), row.median_ns))
        })
        .keyed("bus_bandwidth", "Bus bandwidth", |row| Unit::BytesPerSecond.of(row.bus_bytes_per_s()))
        .keyed("time_is", "The time covers", |row| {
            if row.includes_waiting { "transfer plus unknown waiting" } else { "transfer" }
        })
        .block()
}
