//! Engine iterations, one by one and in groups.

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::budget::Budget;
use super::collectives::Lateness;
use super::text::KernelName;
use super::visit::visit_fields;
use crate::trace::{Batch, Category, GpuId, Ns, Phase, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Steps {
    pub inferred: bool,
    /// Counts the steps of all GPUs. `rows` may hold only each GPU's first steps.
    pub count: u64,
    pub groups: Vec<StepGroup>,
    pub rows: Vec<StepRow>,
    /// The first GPU's steps; where they are many, the slowest of each phase in each stretch.
    pub chart: Vec<StepRow>,
    pub late: Vec<LateStep>,
}

visit_fields! { Steps: inferred, count, groups, rows, chart, late }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepRow {
    pub gpu: GpuId,
    /// Counts from 1 at the start of the window.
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

visit_fields! { StepRow: gpu, number, batch, kernel_count, graph_launches, span, period_ns, has_next, idle_ns, wait_ns }

/// The rank that the others waited for longest in one step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LateStep {
    pub number: u32,
    pub phase: Phase,
    pub span: Span,
    pub gpu: GpuId,
    pub lateness: Lateness,
    /// The step's whole waiting: that of all ranks, whichever rank they waited for.
    pub wait_ns: Ns,
}

visit_fields! { LateStep: number, phase, span, gpu, lateness, wait_ns }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepGroup {
    pub phase: Phase,
    pub batch_size: Option<u32>,
    /// Counts the steps of all GPUs.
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
    /// The rate of one replica, whose ranks all work on the same tokens.
    pub tokens_per_s: Option<f64>,
    pub typical: Typical,
    /// The mean of all steps, where some are not typical.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub with_outliers: Option<Typical>,
    /// The mean of the steps that take clearly longer than the median, without their kernels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slow: Option<Typical>,
    /// Early reports lack it, and the two above.
    #[serde(default)]
    pub periods: Option<PeriodSpread>,
}

visit_fields! {
    StepGroup: phase, batch_size, count, gpu_count, total_ns, period_p50_ns, period_p99_ns, duration_p50_ns,
    kernels_p50, graph_launches_p50, mean_tokens, tokens_per_s, typical, with_outliers, slow, periods
}

impl StepGroup {
    pub fn mean(&self) -> &Typical {
        self.with_outliers.as_ref().unwrap_or(&self.typical)
    }
}

/// How a group's periods vary, in a size that does not grow with their number.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PeriodSpread {
    /// On one GPU.
    pub steps: f64,
    pub mean_ns: Ns,
    /// At equal intervals of rank, from the shortest period to the longest.
    pub quantiles_ns: Vec<Ns>,
    /// The means of equal stretches of steps, in order of time. A step with a pause counts as the median here.
    pub stretches_ns: Vec<Ns>,
    pub pauses: Pauses,
}

visit_fields! { PeriodSpread: steps, mean_ns, quantiles_ns, stretches_ns, pauses }

/// The time by which some steps exceed the median several times over. Such steps in a row are one pause.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pauses {
    /// How many steps of one GPU have one.
    pub steps: f64,
    pub total_ns: Ns,
    /// The root of the sum of their squares.
    pub root_square_ns: Ns,
    pub longest_ns: Ns,
}

visit_fields! { Pauses: steps, total_ns, root_square_ns, longest_ns }

/// The mean of a group's steps, outliers aside. Its parts add up to its period. Time in which kernels are only blocked
/// counts as waiting in a collective.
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

visit_fields! { Typical: count, period_ns, deviation_ns, budget, exposed_wait_ns, compute, gpus, kernels }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepKernel {
    pub name: KernelName,
    pub category: Category,
    pub per_step: f64,
    pub time_ns: Ns,
}

visit_fields! { StepKernel: name, category, per_step, time_ns }

pub fn group_name(phase: Phase, batch_size: Option<u32>) -> String {
    let phase = if phase == Phase::Unknown { "step" } else { phase.name() };
    match batch_size {
        Some(size) => format!("{phase}, batch {size}"),
        None => phase.into(),
    }
}

#[derive(Clone, Copy, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct CategoryTime {
    pub category: Category,
    pub time: Ns,
}

visit_fields! { CategoryTime: category, time }

#[derive(Clone, Copy, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct GpuBudget {
    pub gpu: GpuId,
    pub budget: Budget,
}

visit_fields! { GpuBudget: gpu, budget }
