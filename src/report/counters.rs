//! The GPU's sampled counters, per kernel.

use serde::{Deserialize, Serialize};

use super::text::KernelName;
use super::visit::visit_fields;
use crate::trace::{Category, Ns};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CounterRow {
    pub name: KernelName,
    pub category: Category,
    pub count: u64,
    pub time_ns: Ns,
    pub samples: u64,
    pub sm_pct: Option<f64>,
    pub tensor_pct: Option<f64>,
    /// Reads plus writes.
    pub dram_pct: Option<f64>,
    /// `dram_pct` of the bandwidth that the device reports.
    pub dram_bytes_per_s: Option<f64>,
    /// Only from counters of operations and bytes, which Nsight's usual sets lack.
    pub flops_per_s: Option<f64>,
    pub flops_per_byte: Option<f64>,
}

visit_fields! {
    CounterRow: name, category, count, time_ns, samples, sm_pct, tensor_pct, dram_pct, dram_bytes_per_s, flops_per_s,
    flops_per_byte
}

impl CounterRow {
    pub fn tflops_per_s(&self) -> Option<f64> {
        Some(self.flops_per_s? / 1e12)
    }
}
