//! Where each GPU's time went.

use serde::{Deserialize, Serialize};

use super::text::{OwnWords, VendorName};
use super::visit::visit_fields;
use crate::trace::Ns;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub compute_ns: Ns,
    pub exposed_collective_ns: Ns,
    pub exposed_copy_ns: Ns,
    pub idle_ns: Ns,
}

visit_fields! { Budget: compute_ns, exposed_collective_ns, exposed_copy_ns, idle_ns }

impl Budget {
    pub fn busy(&self) -> Ns {
        self.compute_ns + self.exposed_collective_ns + self.exposed_copy_ns
    }

    pub fn total(&self) -> Ns {
        self.busy() + self.idle_ns
    }

    pub fn mean<'a>(budgets: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mean = |part: fn(&Self) -> Ns| budgets.clone().map(part).sum::<Ns>().per(budgets.clone().count() as u64);
        Self {
            compute_ns: mean(|budget| budget.compute_ns),
            exposed_collective_ns: mean(|budget| budget.exposed_collective_ns),
            exposed_copy_ns: mean(|budget| budget.exposed_copy_ns),
            idle_ns: mean(|budget| budget.idle_ns),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GpuRow {
    pub label: OwnWords,
    pub pid: Option<i64>,
    pub device_id: i64,
    pub rank: Option<u32>,
    pub name: Option<VendorName>,
    pub memory_bytes: Option<u64>,
    pub kernel_count: u64,
    pub kernel_time_ns: Ns,
    pub kernels_with_launch: u64,
    /// A graph replay is one launch, however many kernels it has.
    pub launch_count: u64,
    pub graph_launch_count: u64,
    pub busy_ns: Ns,
    /// Kernel time spent behind a collective of the kernel's own stream. The budget's compute keeps it.
    #[serde(default)]
    pub blocked_ns: Ns,
    #[serde(flatten)]
    pub budget: Budget,
}

visit_fields! {
    GpuRow: label, pid, device_id, rank, name, memory_bytes, kernel_count, kernel_time_ns, kernels_with_launch,
    launch_count, graph_launch_count, busy_ns, blocked_ns, budget
}
