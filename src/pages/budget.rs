//! The time budget of each GPU.

use super::common::{id, share};
use super::kernels::BLOCKED;
use crate::report::Report;
use crate::report::budget::{Budget, GpuRow};
use crate::report::replay::ProfilerShare;
use crate::text::{duration, percent};
use crate::trace::{Category, GpuId, Ns};
use crate::view::{Bar, Bars, Block, Cell, Part, bar, bars, part, table};

pub fn page(report: &Report) -> Vec<Block> {
    let mut about =
        "Each instant counts once: as compute, else as a collective, else as a copy, else as idle.".to_owned();
    if report.analysis.gpus_with_ids().any(|(gpu_id, _)| profiler_time(report, gpu_id) > Some(Ns::ZERO)) {
        about += " The profiler's part of idling and waiting is an estimate.";
    }
    let chart = bars(
        "Where the time goes",
        about,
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

fn profiler_share(report: &Report, gpu: GpuId) -> Option<&ProfilerShare> {
    report.analysis.replay.rows(|replay| &replay.gpus).iter().find(|share| share.gpu == gpu)
}

fn profiler_time(report: &Report, gpu: GpuId) -> Option<Ns> {
    profiler_share(report, gpu).map(|share| share.idle_ns + share.collective_ns)
}

fn gpu_bar(report: &Report, gpu_id: GpuId, gpu: &GpuRow) -> Bar {
    let rank = report.analysis.collectives.rows(|all| &all.ranks).iter().find(|rank| rank.gpu == gpu_id);
    let waiting = rank.map_or(Ns::ZERO, |rank| rank.totals.exposed_wait_ns);
    let blocked = rank.map_or(Ns::ZERO, |rank| rank.totals.blocked_ns);
    let compute_name = if report.is_imported() { "Kernels" } else { "Compute" };
    let mut parts = vec![part(compute_name, "compute", gpu.budget.compute_ns - blocked)];
    if blocked > Ns::ZERO {
        parts.push(part(BLOCKED, "blocked", blocked));
    }
    if report.analysis.idle_is_unknown() {
        parts.extend(exposed_parts(&gpu.budget, waiting));
        parts.push(part("Idle, or in unrecorded graphs", "idle", gpu.budget.idle_ns));
        return bar(gpu.label.clone(), parts, "busy time unknown");
    }
    let profiler = profiler_share(report, gpu_id);
    let profiler_idle = profiler.map_or(Ns::ZERO, |share| share.idle_ns.min(gpu.budget.idle_ns));
    let profiler_wait = profiler.map_or(Ns::ZERO, |share| share.collective_ns.min(waiting));
    let unprofiled = Budget { exposed_collective_ns: gpu.budget.exposed_collective_ns - profiler_wait, ..gpu.budget };
    parts.extend(exposed_parts(&unprofiled, waiting - profiler_wait));
    parts.push(part("Idle", "idle", gpu.budget.idle_ns - profiler_idle));
    parts.push(part("Profiler", "profiler", profiler_idle + profiler_wait));
    let mut note = format!("{} busy, {}", duration(gpu.busy_ns), percent(gpu.busy_ns.pct_of(gpu.budget.total())));
    // Some of that is drawn as the profiler's, so the bar's busy parts add up to less.
    if profiler_wait > Ns::ZERO {
        note += " as recorded";
    }
    bar(gpu.label.clone(), parts, note)
}

pub fn budget_table(report: &Report) -> Block {
    let is_idle_known = !report.analysis.idle_is_unknown();
    let is_ours = !report.is_imported();
    let mut about = "Compute, exposed collectives, exposed copies and idle time add up to the window.".to_owned();
    if report.analysis.replay.is_present() {
        about += " The profiler's part is an estimate, and lies within the idle time and the collectives.";
    }
    table("Time budget", about, report.analysis.gpus_with_ids())
        .csv("gpus")
        .keyed("gpu", "GPU", |(_, gpu)| gpu.label.clone())
        .keyed("model", "Model", |(_, gpu)| gpu.name.as_deref().map(Cell::name))
        .keyed("process", "Process", |(_, gpu)| id(gpu.pid))
        .keyed("compute", "Compute", |(_, gpu)| is_ours.then_some(gpu.budget.compute_ns))
        .keyed("exposed_collective", "Exposed collective", |(_, gpu)| {
            is_ours.then_some(gpu.budget.exposed_collective_ns)
        })
        .keyed("exposed_copy", "Exposed copy", |(_, gpu)| is_ours.then_some(gpu.budget.exposed_copy_ns))
        .keyed("idle", "Idle", |(_, gpu)| is_idle_known.then_some(gpu.budget.idle_ns))
        .keyed("busy", "Busy", |(_, gpu)| is_idle_known.then_some(gpu.busy_ns))
        .keyed("busy_share", "Busy share", |(_, gpu)| is_idle_known.then(|| share(gpu.busy_ns, gpu.budget.total())))
        .keyed("kernels", "Kernels", |(_, gpu)| is_ours.then_some(gpu.kernel_count))
        .keyed("with_a_launch", "With a launch", |(_, gpu)| is_ours.then_some(gpu.kernels_with_launch))
        .keyed("profiler", "The profiler's part", |(gpu_id, _)| profiler_time(report, *gpu_id))
        .block()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::section::Section;
    use crate::testing::{ALL_REDUCE, Export, GEMM, report_of};
    use crate::trace::Id;

    // GPU 0  [10 gemm 30)  idle  [50 ~~~~~~ 100 == 110)
    // GPU 1  [10 gemm                  100)[100 == 110)
    #[test]
    fn the_profilers_part_comes_out_of_idling_and_waiting() {
        let export = Export::new();
        export.launch(0, 10..30, GEMM).launch(45, 50..110, ALL_REDUCE);
        export.rank(1).launch(0, 10..100, GEMM).launch(4, 100..110, ALL_REDUCE);
        let mut report = report_of(export.input());
        let Section::Present(replay) = &mut report.analysis.replay else { panic!("no replay") };
        let gpu = GpuId::from_index(0);
        replay.gpus = vec![ProfilerShare { gpu, idle_ns: Ns::from_us(15), collective_ns: Ns::from_us(20) }];
        let bar = gpu_bar(&report, gpu, &report.analysis.gpus[0]);
        let parts: Vec<_> = bar.parts.iter().map(|part| (part.tone.0.as_str(), part.value / 1e3)).collect();
        assert_eq!(parts, [("compute", 20.0), ("collective", 10.0), ("wait", 30.0), ("idle", 5.0), ("profiler", 35.0)]);
    }
}
