//! What each GPU is, how much it ran, and where its time went.

use crate::report::budget::{Budget, GpuRow};
use crate::structure::Structure;
use crate::structure::blocked::Blocking;
use crate::structure::scope::Scope;
use crate::trace::{Category, Gpu, Origin};

#[inline(never)]
pub fn analyse(scope: Scope, structure: &Structure) -> Vec<GpuRow> {
    let gpus = scope.trace.gpus.iter().zip(&structure.exposures);
    gpus.map(|(gpu, exposure)| gpu_row(scope, gpu, exposure.budget)).collect()
}

fn gpu_row(scope: Scope, gpu: &Gpu, budget: Budget) -> GpuRow {
    let process = scope.trace.process_of(gpu);
    let hardware = scope.trace.hardware_of(gpu);
    let mut row = GpuRow {
        label: gpu.label.as_str().into(),
        pid: Some(process.pid),
        device_id: gpu.device,
        rank: process.rank,
        name: hardware.and_then(|hardware| hardware.name.as_deref()).map(Into::into),
        memory_bytes: hardware.and_then(|hardware| hardware.memory_bytes),
        busy_ns: budget.busy(),
        budget,
        ..GpuRow::default()
    };
    let mut blocking = Blocking::default();
    scope.work(gpu).filter(|work| work.category != Category::Copy).for_each(|work| {
        if work.category.is_kernel() {
            row.kernel_count += 1;
            row.kernel_time_ns += work.span.duration();
            row.blocked_ns += blocking.blocked_time(work);
            row.kernels_with_launch += u64::from(work.call_id().is_some());
        }
        row.launch_count += u64::from(work.origin != Origin::RestOfGraph);
        row.graph_launch_count += u64::from(work.origin == Origin::FirstOfGraph);
    });
    row
}
