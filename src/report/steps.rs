//! Engine iterations, one by one and in groups.

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::budget::Budget;
use super::collectives::Lateness;
use super::text::KernelName;
use crate::trace::{Batch, Category, GpuId, Ns, Phase, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Steps {
    pub inferred: bool,
    /// Over all GPUs; `rows` may hold only the first of each.
    pub count: u64,
    pub groups: Vec<StepGroup>,
    pub rows: Vec<StepRow>,
    /// The first GPU's steps; where they are many, the slowest of each phase in each stretch.
    pub chart: Vec<StepRow>,
    pub late: Vec<LateStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepRow {
    pub gpu: GpuId,
    /// From 1, in the window.
    pub number: u32,
    #[serde(flatten)]
    pub batch: Batch,
    pub kernel_count: u32,
    pub graph_launches: u32,
    #[serde(flatten)]
    pub span: Span,
    pub period_ns: Ns,
    pub has_next: bool,
    pub idle_ns: Ns,
    pub wait_ns: Ns,
}

/// The rank that the others waited for longest in one step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LateStep {
    pub number: u32,
    pub phase: Phase,
    pub span: Span,
    pub gpu: GpuId,
    pub lateness: Lateness,
    /// Of all ranks, for any rank.
    pub wait_ns: Ns,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepGroup {
    pub phase: Phase,
    pub batch_size: Option<u32>,
    /// Over all GPUs.
    pub count: u64,
    pub gpu_count: u64,
    pub total_ns: Ns,
    pub period_p50_ns: Ns,
    pub period_p99_ns: Ns,
    /// From a step's first GPU work to its last.
    pub duration_p50_ns: Ns,
    pub kernels_p50: u64,
    pub graph_launches_p50: u64,
    pub mean_tokens: Option<f64>,
    /// Of one replica, whose ranks all work on the same tokens.
    pub tokens_per_s: Option<f64>,
    pub typical: Typical,
}

/// The mean of a group's steps, outliers aside. Its parts add up to its period.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Typical {
    pub count: u64,
    pub period_ns: Ns,
    pub deviation_ns: Ns,
    pub budget: Budget,
    pub exposed_wait_ns: Ns,
    pub compute: Vec<CategoryTime>,
    pub gpus: Vec<GpuBudget>,
    pub kernels: Vec<StepKernel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepKernel {
    pub name: KernelName,
    pub category: Category,
    pub per_step: f64,
    pub time_ns: Ns,
}

pub fn group_name(phase: Phase, batch_size: Option<u32>) -> String {
    let phase = if phase == Phase::Unknown { "step" } else { phase.name() };
    batch_size.map_or(phase.into(), |size| format!("{phase}, batch {size}"))
}

#[derive(Clone, Copy, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct CategoryTime {
    pub category: Category,
    pub time: Ns,
}

#[derive(Clone, Copy, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct GpuBudget {
    pub gpu: GpuId,
    pub budget: Budget,
}
