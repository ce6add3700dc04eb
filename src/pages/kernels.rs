//! Kernels: overall, per process and per GPU.

use super::common::{blocks_of, choice, kernel_cell, share, unless_zero};
use crate::report::Report;
use crate::report::budget::GpuRow;
use crate::report::kernels::{CategoryRow, Durations, KernelRow, Kernels, TinyRow};
use crate::stats::ranked;
use crate::text::{count, counted, duration, percent};
use crate::trace::{Ns, ratio};
use crate::view::{Alternative, Block, Cell, Unit, bar, bars, part, table, tile};

const CHARTED_KERNELS: usize = 12;

/// The name of the time in which a kernel has started, but is blocked.
pub const BLOCKED: &str = "Waiting behind a collective";

pub fn page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.kernels, |kernels| {
        let mut blocks = vec![tiles(report, kernels), chart(report, kernels)];
        blocks.extend(choice(scopes(report, kernels)));
        blocks.extend([categories(&kernels.categories), graphs(&kernels.graphs), tiny(&kernels.sizes.tiny)]);
        blocks
    })
}

fn tiles(report: &Report, kernels: &Kernels) -> Block {
    let gpus = &report.analysis.gpus;
    let durations = kernels.sizes.durations;
    let small = kernels.sizes.small;
    // The original tool counts every kernel as a launch, and does not say how many kernels are distinct.
    let launches = if report.is_imported() {
        durations.tally.count as f64
    } else {
        gpus.iter().map(|gpu| gpu.launch_count as f64).sum()
    };
    let distinct =
        if report.is_imported() { String::new() } else { format!("of {}", counted(kernels.distinct, "kernel")) };
    let launches_per_s = ratio(launches, report.window.span.duration().seconds() * gpus.len() as f64);
    let has_graphs = gpus.iter().any(|gpu| gpu.graph_launch_count > 0);
    let rate_note = if has_graphs { "per GPU; a graph replay is one" } else { "per GPU" };
    let p99 = Unit::Time.of(durations.p99_ns).text();
    let under_20_us = percent(small.under_20_us_pct);
    Block::Tiles(vec![
        tile("Kernel runs", durations.tally.count, distinct),
        tile("Kernel time", durations.tally.total_ns, "summed over GPUs"),
        tile("Launches per second", Unit::Count.of(launches_per_s), rate_note),
        tile("Median kernel", Unit::Time.of(durations.p50_ns), format!("p99 {p99}")),
        tile("Under 5 µs", Unit::Percent.of(small.under_5_us_pct), format!("{under_20_us} under 20 µs")),
    ])
}

fn chart(report: &Report, kernels: &Kernels) -> Block {
    let about = if report.analysis.collectives.is_present() {
        "Durations summed over GPUs. A collective's includes its waiting for late ranks."
    } else {
        "Durations summed over GPUs."
    };
    let total = kernels.sizes.durations.tally.total_ns;
    let rows = kernels.rows.iter().take(CHARTED_KERNELS).map(|row| {
        let time = row.durations.running_ns();
        let blocked = row.durations.blocked_ns;
        let mut note = format!("{}, {}", duration(time), percent(time.pct_of(total)));
        let mut parts = vec![part(row.category.title(), row.category, time)];
        if blocked > Ns::ZERO {
            note += &format!("; waits {}", duration(blocked));
            parts.push(part(BLOCKED, "wait", blocked));
        }
        bar(kernel_cell(&row.name), parts, note)
    });
    Block::Bars(bars("Largest kernels", about, rows))
}

/// The list for all GPUs, then for each process and each GPU whose list would differ from the others'.
fn scopes(report: &Report, kernels: &Kernels) -> Vec<Alternative> {
    let overall = kernel_list(report, kernels, kernels.sizes.durations.tally.total_ns, |row| Some(&row.durations));
    let mut scopes = vec![Alternative { name: "All GPUs".into(), blocks: vec![overall] }];
    if kernels.processes.len() > 1 {
        for process in kernels.processes.iter().filter(|process| process.gpus.len() > 1) {
            let list =
                kernel_list(report, kernels, process.sizes.durations.tally.total_ns, |row| row.in_process(process));
            scopes.push(Alternative { name: format!("Process {}", process.pid.unwrap_or(0)), blocks: vec![list] });
        }
    }
    if report.analysis.gpus.len() > 1 {
        for (gpu_id, gpu) in report.analysis.gpus_with_ids() {
            let list = kernel_list(report, kernels, gpu.kernel_time_ns, |row| row.on_gpu(gpu_id));
            scopes.push(Alternative { name: name_with_process(gpu), blocks: vec![list] });
        }
    }
    scopes
}

/// A label may already name the process. A saved report records that nowhere but in the label itself.
fn name_with_process(gpu: &GpuRow) -> String {
    match gpu.pid {
        Some(pid) if !gpu.label.contains("pid") => format!("{}, process {pid}", gpu.label),
        _ => gpu.label.to_string(),
    }
}

fn kernel_list(
    report: &Report,
    kernels: &Kernels,
    total: Ns,
    durations_in_scope: impl Fn(&KernelRow) -> Option<&Durations>,
) -> Block {
    let limit = report.kernel_limit;
    let rows = kernels.rows.iter().filter_map(|row| Some((row, durations_in_scope(row)?)));
    let rows = ranked(rows, limit, |(_, durations)| durations.tally.total_ns, |(row, _)| &row.name);
    let mut about = if kernels.distinct > limit as u64 {
        format!("The {} largest. Options sets how many.", count(limit as u64))
    } else {
        String::new()
    };
    let has_blocked = kernels.sizes.durations.blocked_ns > Ns::ZERO;
    if has_blocked {
        about += " Some kernels start early and wait behind a collective. Their durations include that, and their \
            shares do not.";
    }
    let list = table("Kernels", about.trim_start(), rows)
        .column("Kernel", |(row, _)| kernel_cell(&row.name))
        .column("Category", |(row, _)| row.category)
        .column("Runs", |(_, durations)| durations.tally.count)
        .column("Total", |(_, durations)| durations.tally.total_ns);
    let list = if has_blocked {
        list.column("Of that, waiting", |(_, durations)| unless_zero(durations.blocked_ns))
    } else {
        list
    };
    list.column("Share", |(_, durations)| share(durations.running_ns(), total))
        .column("Mean", |(_, durations)| durations.tally.mean())
        .column("p50", |(_, durations)| Unit::Time.of(durations.p50_ns))
        .column("p90", |(_, durations)| Unit::Time.of(durations.p90_ns))
        .column("p99", |(_, durations)| Unit::Time.of(durations.p99_ns))
        .column("Max", |(_, durations)| durations.tally.max_ns)
        .places(|(row, _)| row.longest)
        .block()
}

fn categories(rows: &[CategoryRow]) -> Block {
    let total_with_graphs = rows.iter().map(|row| row.tally.total_ns).sum();
    // The last row, which is of no category, holds the waiting of all.
    let blocked: Ns = rows.iter().map(|row| row.blocked_ns).sum();
    let rows = rows.iter().map(Some).chain((blocked > Ns::ZERO).then_some(None));
    let time = |row: &Option<&CategoryRow>| row.map_or(blocked, CategoryRow::running_ns);
    table("By category", "", rows)
        .csv("kernel_categories")
        .keyed("category", "Category", |row| row.map_or(BLOCKED.into(), |row| Cell::from(row.category)))
        .keyed("runs", "Runs", |row| row.map(|row| row.tally.count))
        .keyed("total", "Total", time)
        .keyed("share", "Share", |row| share(time(row), total_with_graphs))
        .keyed("mean", "Mean", |row| row.map(|row| row.running_ns().per(row.tally.count)))
        .block()
}

fn graphs(rows: &[KernelRow]) -> Block {
    table("Graph replays", "The profiler recorded each replay as a whole, without its kernels.", rows)
        .column("Graph", |row| Cell::name(&row.name))
        .column("Replays", |row| row.durations.tally.count)
        .column("Total", |row| row.durations.tally.total_ns)
        .column("p50", |row| Unit::Time.of(row.durations.p50_ns))
        .column("Max", |row| row.durations.tally.max_ns)
        .block()
}

fn tiny(rows: &[TinyRow]) -> Block {
    table("Tiny kernels", "The most frequent runs of 5 µs or less.", rows)
        .column("Kernel", |row| kernel_cell(&row.name))
        .column("Runs", |row| row.tally.count)
        .column("Mean", |row| row.tally.mean())
        .block()
}
