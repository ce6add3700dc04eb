//! The time budget of each GPU.

use super::{id, share};
use crate::report::Report;
use crate::report::budget::{Budget, GpuRow};
use crate::text::{duration, percent};
use crate::trace::{Category, GpuId, Id, Ns};
use crate::view::*;

/// Everything but compute, which callers may split by category.
pub fn other_parts(budget: &Budget, waiting: Ns) -> [Part; 4] {
    [
        part("Collective", Category::Collective, budget.exposed_collective_ns - waiting),
        part("Waiting for a late rank", "wait", waiting),
        part("Copy", Category::Copy, budget.exposed_copy_ns),
        part("Idle", "idle", budget.idle_ns),
    ]
}

pub fn page(report: &Report) -> Vec<Block> {
    let analysis = &report.analysis;
    let (is_known, is_ours) = (!analysis.idle_is_unknown(), !report.is_imported());
    let row = |(index, gpu): (usize, &GpuRow)| {
        let rank = analysis
            .collectives
            .get()
            .and_then(|all| all.ranks.iter().find(|rank| rank.gpu == GpuId::from_index(index)));
        let mut rest = other_parts(&gpu.budget, rank.map_or(Ns::ZERO, |rank| rank.totals.exposed_wait_ns));
        if !is_known {
            rest[3].name = "Idle, or in unrecorded graphs".into();
        }
        let compute = part(if is_ours { "Compute" } else { "Kernels" }, "compute", gpu.budget.compute_ns);
        let note = format!("{} busy, {}", duration(gpu.busy_ns), percent(gpu.busy_ns.pct_of(gpu.budget.total())));
        bar(&*gpu.label, [compute].into_iter().chain(rest), if is_known { note } else { "busy time unknown".into() })
    };
    let chart = bars(
        "Where the time goes",
        "Each instant counts once: as compute, else as a collective, else as a copy, else as idle.",
        analysis.gpus.iter().enumerate().map(row),
    );
    let table = table("Time budget", "The four parts of each GPU add up to the window.", &analysis.gpus)
        .csv("gpus")
        .column("GPU", |gpu| gpu.label.clone())
        .column("Model", |gpu| gpu.name.as_deref().map(Cell::name))
        .column("Process", |gpu| id(gpu.pid))
        .column("Compute", |gpu| is_ours.then_some(gpu.budget.compute_ns))
        .column("Exposed collective", |gpu| is_ours.then_some(gpu.budget.exposed_collective_ns))
        .column("Exposed copy", |gpu| is_ours.then_some(gpu.budget.exposed_copy_ns))
        .column("Idle", |gpu| is_known.then_some(gpu.budget.idle_ns))
        .column("Busy", |gpu| is_known.then_some(gpu.busy_ns))
        .column("Busy share", |gpu| is_known.then(|| share(gpu.busy_ns, gpu.budget.total())))
        .column("Kernels", |gpu| is_ours.then_some(gpu.kernel_count))
        .column("With a launch", |gpu| is_ours.then_some(gpu.kernels_with_launch));
    vec![Block::Bars(Bars { normalised: true, ..chart }), table.block()]
}
