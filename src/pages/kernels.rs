//! Kernels: overall, per process and per GPU.

use super::kernel_cell;
use super::{choice, share, with};
use crate::report::Report;
use crate::report::kernels::{Durations, KernelRow, Kernels};
use crate::text::{count, counted, duration, percent};
use crate::trace::{GpuId, Id, Ns, ratio};
use crate::view::*;

pub fn page(report: &Report) -> Vec<Block> {
    let analysis = &report.analysis;
    with(&analysis.kernels, |kernels| {
        let total = kernels.sizes.durations.tally.total_ns;
        let note = |time: Ns, total| format!("{}, {}", duration(time), percent(time.pct_of(total)));
        let top = kernels.rows.iter().take(12).map(|row| {
            let time = row.durations.tally.total_ns;
            bar(kernel_cell(&row.name), [part(row.category.title(), row.category, time)], note(time, total))
        });
        let with_graphs = kernels.categories.iter().map(|row| row.tally.total_ns).sum();
        let waits = "Durations summed over GPUs. A collective's includes its waiting for late ranks.";
        let mut blocks = vec![
            tiles(report, kernels),
            Block::Bars(bars(
                "Largest kernels",
                if analysis.collectives.get().is_some() { waits } else { "Durations summed over GPUs." },
                top,
            )),
        ];
        let mut scopes = vec![("All GPUs".into(), vec![list(report, kernels, total, |row| Some(&row.durations))])];
        for process in kernels.processes.iter().filter(|process| process.gpus.len() > 1 && kernels.processes.len() > 1)
        {
            let total = process.sizes.durations.tally.total_ns;
            scopes.push((
                format!("Process {}", process.pid.unwrap_or(0)),
                vec![list(report, kernels, total, |row| row.in_process(process))],
            ));
        }
        for (index, gpu) in analysis.gpus.iter().enumerate().filter(|_| analysis.gpus.len() > 1) {
            let own = |row| find(row, GpuId::from_index(index));
            let name = gpu
                .pid
                .filter(|_| !gpu.label.contains("pid"))
                .map_or(gpu.label.clone(), |pid| format!("{}, process {pid}", gpu.label).into());
            scopes.push((name.into(), vec![list(report, kernels, gpu.kernel_time_ns, own)]));
        }
        blocks.extend(choice(scopes));
        blocks.extend([
            table("By category", "", &kernels.categories)
                .csv("kernel_categories")
                .column("Category", |row| row.category)
                .column("Runs", |row| row.tally.count)
                .column("Total", |row| row.tally.total_ns)
                .column("Share", |row| share(row.tally.total_ns, with_graphs))
                .column("Mean", |row| row.tally.mean())
                .block(),
            table(
                "Graph replays",
                "The profiler recorded each replay as a whole, without its kernels.",
                &kernels.graphs,
            )
            .column("Graph", |row| Cell::name(&row.name))
            .column("Replays", |row| row.durations.tally.count)
            .column("Total", |row| row.durations.tally.total_ns)
            .column("p50", |row| Unit::Time.of(row.durations.p50_ns))
            .column("Max", |row| row.durations.tally.max_ns)
            .block(),
            table("Tiny kernels", "The most frequent runs of 5 µs or less.", &kernels.sizes.tiny)
                .column("Kernel", |row| kernel_cell(&row.name))
                .column("Runs", |row| row.tally.count)
                .column("Mean", |row| row.tally.mean())
                .block(),
        ]);
        blocks
    })
}

fn find(row: &KernelRow, gpu: GpuId) -> Option<&Durations> {
    row.gpus.iter().find(|on_gpu| on_gpu.gpu == gpu).map(|on_gpu| &on_gpu.durations)
}

fn tiles(report: &Report, kernels: &Kernels) -> Block {
    let (gpus, durations) = (&report.analysis.gpus, kernels.sizes.durations);
    let rate = |count: f64| Unit::Count.of(ratio(count, report.window.span.duration().seconds() * gpus.len() as f64));
    let launches: f64 = if report.is_imported() {
        durations.tally.count as f64
    } else {
        gpus.iter().map(|gpu| gpu.launch_count as f64).sum()
    };
    let graphs = gpus.iter().any(|gpu| gpu.graph_launch_count > 0);
    Block::Tiles(vec![
        tile(
            "Kernel runs",
            durations.tally.count,
            if report.is_imported() { String::new() } else { format!("of {}", counted(kernels.distinct, "kernel")) },
        ),
        tile("Kernel time", durations.tally.total_ns, "summed over GPUs"),
        tile("Launches per second", rate(launches), if graphs { "per GPU; a graph replay is one" } else { "per GPU" }),
        tile(
            "Median kernel",
            Unit::Time.of(durations.p50_ns),
            format!("p99 {}", Unit::Time.of(durations.p99_ns).text()),
        ),
        tile(
            "Under 5 µs",
            Unit::Percent.of(kernels.sizes.small.under_5_us_pct),
            format!("{} under 20 µs", percent(kernels.sizes.small.under_20_us_pct)),
        ),
    ])
}

fn list<'a>(
    report: &Report,
    kernels: &'a Kernels,
    total: Ns,
    durations: impl Fn(&'a KernelRow) -> Option<&'a Durations>,
) -> Block {
    let rows = kernels.rows.iter().filter_map(|row| Some((row, durations(row)?)));
    let rows = crate::stats::ranked(rows, report.kernel_limit, |(_, own)| own.tally.total_ns, |(row, _)| &row.name);
    let is_cut = kernels.distinct > report.kernel_limit as u64;
    table(
        "Kernels",
        if is_cut {
            format!("The {} largest. Options sets how many.", count(report.kernel_limit as u64))
        } else {
            String::new()
        },
        rows,
    )
    .column("Kernel", |(row, _)| kernel_cell(&row.name))
    .column("Category", |(row, _)| row.category)
    .column("Runs", |(_, own)| own.tally.count)
    .column("Total", |(_, own)| own.tally.total_ns)
    .column("Share", |(_, own)| share(own.tally.total_ns, total))
    .column("Mean", |(_, own)| own.tally.mean())
    .column("p50", |(_, own)| Unit::Time.of(own.p50_ns))
    .column("p90", |(_, own)| Unit::Time.of(own.p90_ns))
    .column("p99", |(_, own)| Unit::Time.of(own.p99_ns))
    .column("Max", |(_, own)| own.tally.max_ns)
    .places(|(row, _)| row.longest)
    .block()
}
