//! What each GPU is, how much it ran, and where its time went.

use crate::report::budget::{Budget, GpuRow};
use crate::structure::Structure;
use crate::structure::scope::Scope;
use crate::trace::{Gpu, Ns, Origin, Work};

/// Of one GPU's kernels and whole graphs. They are counted while the kernels are totalled, which spares a pass.
#[derive(Default)]
pub struct WorkCounts {
    kernels: u64,
    kernel_time: Ns,
    blocked: Ns,
    kernels_with_launch: u64,
    launches: u64,
    graph_launches: u64,
}

impl WorkCounts {
    #[inline(always)]
    pub fn add(&mut self, work: &Work) {
        if work.category.is_kernel() {
            self.kernels += 1;
            self.kernel_time += work.span.duration();
            self.kernels_with_launch += u64::from(work.call_id().is_some());
        }
        self.launches += u64::from(work.origin != Origin::RestOfGraph);
        self.graph_launches += u64::from(work.origin == Origin::FirstOfGraph);
    }

    #[inline(always)]
    pub fn add_blocked(&mut self, time: Ns) {
        self.blocked += time;
    }
}

/// `counts` has one entry for each GPU.
pub fn analyse(scope: Scope, structure: &Structure, counts: &[WorkCounts]) -> Vec<GpuRow> {
    let gpus = scope.trace.gpus.iter().zip(&structure.exposures).zip(counts);
    gpus.map(|((gpu, exposure), counts)| gpu_row(scope, gpu, exposure.budget, counts)).collect()
}

fn gpu_row(scope: Scope, gpu: &Gpu, budget: Budget, counts: &WorkCounts) -> GpuRow {
    let process = scope.trace.process_of(gpu);
    let hardware = scope.trace.hardware_of(gpu);
    GpuRow {
        label: gpu.label.as_str().into(),
        pid: Some(process.pid),
        device_id: gpu.device,
        rank: process.rank,
        name: hardware.and_then(|hardware| hardware.name.as_deref()).map(Into::into),
        memory_bytes: hardware.and_then(|hardware| hardware.memory_bytes),
        busy_ns: budget.busy(),
        budget,
        kernel_count: counts.kernels,
        kernel_time_ns: counts.kernel_time,
        blocked_ns: counts.blocked,
        kernels_with_launch: counts.kernels_with_launch,
        launch_count: counts.launches,
        graph_launch_count: counts.graph_launches,
    }
}
