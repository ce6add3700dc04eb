//! The GPU's sampled counters, per kernel and per GPU.

use serde::{Deserialize, Serialize};

use super::text::{KernelName, VendorName};
use super::visit::{holds_no_text, visit_fields};
use crate::trace::{Category, CounterUnit, GpuId, Ns, Sample};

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
    /// Every other counter that has a sample in the kernel.
    #[serde(default)]
    pub others: Vec<CounterMean>,
}

visit_fields! {
    CounterRow: name, category, count, time_ns, samples, sm_pct, tensor_pct, dram_pct, dram_bytes_per_s, flops_per_s,
    flops_per_byte, others
}

impl CounterRow {
    pub fn tflops_per_s(&self) -> Option<f64> {
        Some(self.flops_per_s? / 1e12)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CounterMean {
    pub name: VendorName,
    pub unit: CounterUnit,
    pub mean: f64,
}

visit_fields! { CounterMean: name, unit, mean }
holds_no_text! { CounterUnit }

/// One counter of one GPU, over the window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GpuCounterRow {
    pub gpu: GpuId,
    pub overall: CounterMean,
    pub samples: u64,
    pub max: f64,
    pub mean_in_kernels: Option<f64>,
    pub mean_in_copies: Option<f64>,
    /// Each is the mean of neighbouring samples.
    pub series: Vec<Sample>,
}

visit_fields! { GpuCounterRow: gpu, overall, samples, max, mean_in_kernels, mean_in_copies, series }
