//! Kernels: overall, per process and per GPU.

use super::common::{blocks_of, choice, kernel_cell, share, summed, unless_zero};
use crate::report::Report;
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
        blocks.extend([launch_shapes(report, kernels), categories(&kernels.categories)]);
        blocks.extend([graphs(&kernels.graphs), tiny(&kernels.sizes.tiny)]);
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
        tile(
            "Kernel time",
            durations.tally.total_ns,
            if gpus.len() > 1 { "summed over GPUs" } else { "in the window" },
        ),
        tile("Launches per second", Unit::Count.of(launches_per_s), rate_note),
        tile("Median kernel", Unit::Time.of(durations.p50_ns), format!("p99 {p99}")),
        tile("Under 5 µs", Unit::Percent.of(small.under_5_us_pct), format!("{under_20_us} under 20 µs")),
    ])
}

fn chart(report: &Report, kernels: &Kernels) -> Block {
    let has_collectives = report.analysis.collectives.is_present();
    let about =
        summed(report, if has_collectives { "A collective's time includes its waiting for late ranks." } else { "" });
    let total = kernels.sizes.durations.tally.total_ns;
    let rows = kernels.rows.iter().take(CHARTED_KERNELS).map(|row| {
        let time = row.durations.running_ns();
        let blocked = row.durations.blocked_ns;
        let mut note = format!("{}, {}", duration(time), percent(time.pct_of(total)));
        let of_purpose = |purpose: &CategoryRow| part(purpose.category.title(), purpose.category, purpose.running_ns());
        let mut parts: Vec<_> = row.purposes.iter().map(of_purpose).collect();
        if parts.is_empty() {
            parts.push(part(row.category.title(), row.category, time));
        }
        if blocked > Ns::ZERO {
            note += &format!("; waits {}", duration(blocked));
            parts.push(part(BLOCKED, "blocked", blocked));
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
            scopes.push(Alternative { name: gpu.label.to_string(), blocks: vec![list] });
        }
    }
    scopes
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
        about += " A kernel that starts early waits behind a collective, which counts in its times but not in its \
            share.";
    }
    if rows.iter().any(|(row, _)| !row.purposes.is_empty()) {
        about += " A kernel with several uses has the category of its main one.";
    }
    if report.findings.iter().any(|finding| finding.id == "unfused-attention") {
        about += " The GEMMs and the softmax of unfused attention keep their own categories here; Layers adds them up.";
    }
    let list = table("Kernels", about.trim_start(), rows)
        .column("Kernel", |(row, _)| kernel_cell(&row.name))
        .column("Category", |(row, _)| row.category)
        .column("Runs", |(_, durations)| durations.tally.count)
        .column("Total", |(_, durations)| durations.tally.total_ns);
    let list = if has_blocked {
        list.column("Behind a collective", |(_, durations)| unless_zero(durations.blocked_ns))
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

fn launch_shapes(report: &Report, kernels: &Kernels) -> Block {
    let listed = kernels.rows.iter().take(report.kernel_limit);
    let rows = listed.flat_map(|kernel| kernel.shapes.iter().map(move |row| (kernel, row)));
    let about = "Each kernel's main shapes. Occupancy is the share of an SM's warps that the kernel can fill, and fast \
        GEMMs keep it low on purpose. Waves are how often the grid fills the GPU. With fewer blocks than SMs, some \
        SMs have no work.";
    table("Grids and occupancy", about, rows)
        .csv("kernel_shapes")
        .keyed("kernel", "Kernel", |(kernel, _)| kernel_cell(&kernel.name))
        .keyed("grid", "Grid", |(_, row)| row.shape.grid.to_string())
        .keyed("block", "Block", |(_, row)| row.shape.block.to_string())
        .keyed("runs", "Runs", |(_, row)| row.count)
        .keyed("mean_ns", "Mean", |(_, row)| row.time_ns.per(row.count))
        .keyed("registers_per_thread", "Registers", |(_, row)| row.shape.registers_per_thread.map(u32::from))
        .keyed("shared_bytes", "Shared memory", |(_, row)| Unit::Bytes.of(row.shape.shared_bytes.map(f64::from)))
        .keyed("occupancy_pct", "Occupancy", |(_, row)| Unit::Percent.of(row.occupancy.map(|found| found.pct)))
        .keyed("limited_by", "Limited by", |(_, row)| row.occupancy.map(|found| found.limit.title()))
        .keyed("blocks_per_sm", "Blocks per SM", |(_, row)| Unit::Number.of(row.blocks_for_each_sm()))
        .keyed("waves", "Waves", |(_, row)| Unit::Number.of(row.occupancy.map(|found| found.waves)))
        .places(|(_, row)| row.place)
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
        .keyed("category", "Category", |row| row.map_or(Cell::tag(BLOCKED, "blocked"), |row| Cell::from(row.category)))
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
