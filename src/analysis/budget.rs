//! Where each GPU's time went. Every instant counts once: as compute, else collective, else copy, else idle.

use crate::report::budget::{Budget, GpuRow};
use crate::structure::scope::Scope;
use crate::structure::sweep::State;
use crate::trace::{Category, Gpu, Ns, Origin};

impl Budget {
    #[inline]
    pub fn add(&mut self, state: State, time: Ns) {
        *match state {
            State::Compute => &mut self.compute_ns,
            State::Collective => &mut self.exposed_collective_ns,
            State::Copy => &mut self.exposed_copy_ns,
            State::Idle => &mut self.idle_ns,
        } += time;
    }
}

pub fn describe(scope: Scope, gpu: &Gpu, budget: Budget) -> GpuRow {
    let (process, hardware) = (scope.trace.process_of(gpu), scope.trace.hardware_of(gpu));
    let mut row = GpuRow {
        label: gpu.label.as_str().into(),
        pid: Some(process.pid),
        device_id: gpu.device,
        rank: process.rank,
        name: hardware.and_then(|hardware| hardware.name.clone()).map(Into::into),
        memory_bytes: hardware.and_then(|hardware| hardware.memory_bytes),
        busy_ns: budget.busy(),
        budget,
        ..GpuRow::default()
    };
    scope.work(gpu).filter(|work| work.category != Category::Copy).for_each(|work| {
        if work.category.is_kernel() {
            row.kernel_count += 1;
            row.kernel_time_ns += work.span.duration();
            row.kernels_with_launch += u64::from(work.call_id().is_some());
        }
        row.launch_count += u64::from(work.origin != Origin::RestOfGraph);
        row.graph_launch_count += u64::from(work.origin == Origin::FirstOfGraph);
    });
    row
}
