//! The time budget of each GPU.

use super::common::{id, share};
use crate::report::Report;
use crate::report::budget::{Budget, GpuRow};
use crate::text::{duration, percent};
use crate::trace::{Category, GpuId, Ns};
use crate::view::{Bar, Bars, Block, Cell, Part, bar, bars, part, table};

pub fn page(report: &Report) -> Vec<Block> {
    let chart = bars(
        "Where the time goes",
        "Each instant counts once: as compute, else as a collective, else as a copy, else as idle.",
        report.analysis.gpus_with_ids().map(|(gpu_id, gpu)| gpu_bar(report, gpu_id, gpu)),
    );
    vec![Block::Bars(Bars { normalised: true, ..chart }), budget_table(report)]
}

/// The exposed collectives and copies of a budget. `waiting` is the part of the collectives spent on a late rank.
pub fn exposed_parts(budget: &Budget, waiting: Ns) -> [Part; 3] {
    [
        part("Collective", Category::Collective, budget.exposed_collective_ns - waiting),
        part("Waiting for a late rank", "wait", waiting),
        part("Copy", Category::Copy, budget.exposed_copy_ns),
    ]
}

fn gpu_bar(report: &Report, gpu_id: GpuId, gpu: &GpuRow) -> Bar {
    let rank = report.analysis.collectives.rows(|all| &all.ranks).iter().find(|rank| rank.gpu == gpu_id);
    let waiting = rank.map_or(Ns::ZERO, |rank| rank.totals.exposed_wait_ns);
    let compute_name = if report.is_imported() { "Kernels" } else { "Compute" };
    let mut parts = vec![part(compute_name, "compute", gpu.budget.compute_ns)];
    parts.extend(exposed_parts(&gpu.budget, waiting));
    if report.analysis.idle_is_unknown() {
        parts.push(part("Idle, or in unrecorded graphs", "idle", gpu.budget.idle_ns));
        return bar(gpu.label.clone(), parts, "busy time unknown");
    }
    parts.push(part("Idle", "idle", gpu.budget.idle_ns));
    let note = format!("{} busy, {}", duration(gpu.busy_ns), percent(gpu.busy_ns.pct_of(gpu.budget.total())));
    bar(gpu.label.clone(), parts, note)
}

pub fn budget_table(report: &Report) -> Block {
    let is_idle_known = !report.analysis.idle_is_unknown();
    let is_ours = !report.is_imported();
    table("Time budget", "The four parts of each GPU add up to the window.", &report.analysis.gpus)
        .csv("gpus")
        .keyed("gpu", "GPU", |gpu| gpu.label.clone())
        .keyed("model", "Model", |gpu| gpu.name.as_deref().map(Cell::name))
        .keyed("process", "Process", |gpu| id(gpu.pid))
        .keyed("compute", "Compute", |gpu| is_ours.then_some(gpu.budget.compute_ns))
        .keyed("exposed_collective", "Exposed collective", |gpu| is_ours.then_some(gpu.budget.exposed_collective_ns))
        .keyed("exposed_copy", "Exposed copy", |gpu| is_ours.then_some(gpu.budget.exposed_copy_ns))
        .keyed("idle", "Idle", |gpu| is_idle_known.then_some(gpu.budget.idle_ns))
        .keyed("busy", "Busy", |gpu| is_idle_known.then_some(gpu.busy_ns))
        .keyed("busy_share", "Busy share", |gpu| is_idle_known.then(|| share(gpu.busy_ns, gpu.budget.total())))
        .keyed("kernels", "Kernels", |gpu| is_ours.then_some(gpu.kernel_count))
        .keyed("with_a_launch", "With a launch", |gpu| is_ours.then_some(gpu.kernels_with_launch))
        .block()
}
