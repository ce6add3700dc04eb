//! Totals and percentiles for each kernel.

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::tally::Tally;
use super::text::KernelName;
use super::visit::{holds_no_text, visit_fields};
use crate::knowledge::occupancy::Occupancy;
use crate::trace::{Category, GpuId, LaunchShape, Ns, Span};

/// A report holds this many, so that the number listed can change without the trace.
pub const MOST_KERNELS: usize = 500;

/// The longest run that counts as tiny.
pub const TINY: Ns = Ns::from_us(5);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kernels {
    pub distinct: u64,
    pub sizes: Sizes,
    pub rows: Vec<KernelRow>,
    pub categories: Vec<CategoryRow>,
    pub processes: Vec<ProcessKernels>,
    /// Replays of graphs whose kernels were not recorded.
    pub graphs: Vec<KernelRow>,
}

visit_fields! { Kernels: distinct, sizes, rows, categories, processes, graphs }

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Durations {
    #[serde(flatten)]
    pub tally: Tally,
    pub min_ns: Ns,
    pub p50_ns: Option<f64>,
    pub p90_ns: Option<f64>,
    pub p99_ns: Option<f64>,
    /// The part of the total that was spent waiting behind a collective.
    #[serde(default)]
    pub blocked_ns: Ns,
}

visit_fields! { Durations: tally, min_ns, p50_ns, p90_ns, p99_ns, blocked_ns }

impl Durations {
    pub fn running_ns(&self) -> Ns {
        self.tally.total_ns - self.blocked_ns
    }
}

/// How large the kernels of some GPUs are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sizes {
    pub durations: Durations,
    #[serde(rename = "pct_under_5_10_20_us")]
    pub small: SmallShares,
    pub tiny: Vec<TinyRow>,
}

visit_fields! { Sizes: durations, small, tiny }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TinyRow {
    pub name: KernelName,
    pub tally: Tally,
}

visit_fields! { TinyRow: name, tally }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelRow {
    pub name: KernelName,
    pub category: Category,
    pub durations: Durations,
    /// Its part of the wall time in compute, over all GPUs: overlapped time goes to the kernel that began first,
    /// and blocked time to none.
    pub own_ns: Ns,
    pub longest: Span,
    pub gpus: Vec<GpuDurations>,
    /// One entry for each process that has several GPUs, under the id of its first GPU.
    pub processes: Vec<GpuDurations>,
    /// Where a generic kernel serves several purposes, its runs for each, with the largest first. That is `category`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub purposes: Vec<CategoryRow>,
    /// The few with the most time, the largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shapes: Vec<ShapeRow>,
}

visit_fields! { KernelRow: name, category, durations, own_ns, longest, gpus, processes, purposes, shapes }

/// The runs of a kernel that were launched in one way.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ShapeRow {
    pub shape: LaunchShape,
    pub count: u64,
    pub time_ns: Ns,
    /// This and the rest are those of the first run.
    pub occupancy: Option<Occupancy>,
    pub sm_count: Option<u32>,
    pub place: Span,
}

holds_no_text! { ShapeRow }

impl ShapeRow {
    /// Below one, some SMs get no block at all.
    pub fn blocks_for_each_sm(&self) -> Option<f64> {
        Some(self.shape.grid.count() as f64 / f64::from(self.sm_count?))
    }
}

impl KernelRow {
    pub fn on_gpu(&self, gpu: GpuId) -> Option<&Durations> {
        self.gpus.iter().find(|row| row.gpu == gpu).map(|row| &row.durations)
    }

    pub fn in_process(&self, process: &ProcessKernels) -> Option<&Durations> {
        let rows = if process.gpus.len() > 1 { &self.processes } else { &self.gpus };
        rows.iter().find(|row| Some(&row.gpu) == process.gpus.first()).map(|row| &row.durations)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CategoryRow {
    pub category: Category,
    pub tally: Tally,
    /// The part of the total that was spent waiting behind a collective.
    #[serde(default)]
    pub blocked_ns: Ns,
}

visit_fields! { CategoryRow: category, tally, blocked_ns }

impl CategoryRow {
    pub fn running_ns(&self) -> Ns {
        self.tally.total_ns - self.blocked_ns
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessKernels {
    pub pid: Option<i64>,
    pub gpus: Vec<GpuId>,
    pub sizes: Sizes,
}

visit_fields! { ProcessKernels: pid, gpus, sizes }

#[derive(Clone, Copy, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct GpuDurations {
    pub gpu: GpuId,
    pub durations: Durations,
}

visit_fields! { GpuDurations: gpu, durations }

#[derive(Clone, Copy, Default, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct SmallShares {
    pub under_5_us_pct: f64,
    pub under_10_us_pct: f64,
    pub under_20_us_pct: f64,
}

visit_fields! { SmallShares: under_5_us_pct, under_10_us_pct, under_20_us_pct }
