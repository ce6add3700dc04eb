//! The model's repeating layer, and what each part of it takes.

use serde::{Deserialize, Serialize};

use super::text::KernelName;
use super::visit::{holds_no_text, visit_fields};
use crate::trace::{Category, GpuId, Ns, Phase, Span};

/// What a kernel does for the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LayerRole {
    Qkv,
    Attention,
    Output,
    GateUp,
    Down,
    Router,
    Experts,
    Head,
    /// Nothing more is known than its category.
    #[serde(untagged)]
    Plain(Category),
}

holds_no_text! { LayerRole }

impl LayerRole {
    pub const SAMPLING: Self = Self::Plain(Category::Sampling);

    pub fn title(self) -> &'static str {
        match self {
            Self::Qkv => "qkv",
            Self::Attention => "attention",
            Self::Output => "output",
            Self::GateUp => "gate_up",
            Self::Down => "down",
            Self::Router => "router",
            Self::Experts => "experts",
            Self::Head => "head",
            Self::Plain(category) => category.title(),
        }
    }

    pub fn category(self) -> Category {
        match self {
            Self::Qkv | Self::Output | Self::GateUp | Self::Down | Self::Head => Category::Gemm,
            Self::Attention => Category::Attention,
            Self::Router | Self::Experts => Category::Moe,
            Self::Plain(category) => category,
        }
    }

    /// Whether it multiplies by the model's weights.
    pub fn has_weights(self) -> bool {
        !matches!(self, Self::Attention | Self::Plain(_))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layers {
    /// The phase with the most time comes first.
    pub phases: Vec<PhaseLayers>,
}

visit_fields! { Layers: phases }

/// The steps of one phase that have its most common size, on one GPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PhaseLayers {
    pub phase: Phase,
    pub gpu: GpuId,
    pub requests: Option<u32>,
    pub tokens: Option<u32>,
    /// How many steps of this size the GPU ran.
    pub steps: u64,
    /// The layers in one pass through the model.
    pub count: u32,
    /// One of the layers that `kernels` describes.
    pub place: Span,
    /// The most common layer, in order.
    pub kernels: Vec<LayerKernel>,
    /// Those of the layers in order, and then those of the rest of the step, the longest first.
    pub parts: Vec<RolePart>,
}

visit_fields! { PhaseLayers: phase, gpu, requests, tokens, steps, count, place, kernels, parts }

impl PhaseLayers {
    /// The time of all kernels of one step.
    pub fn step_ns(&self) -> Ns {
        self.parts.iter().map(RolePart::step_ns).sum()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LayerKernel {
    pub name: KernelName,
    pub role: LayerRole,
    pub time_ns: Ns,
}

visit_fields! { LayerKernel: name, role, time_ns }

/// All kernels of one role, in one layer or in what is left of a step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RolePart {
    pub role: LayerRole,
    pub is_in_layer: bool,
    /// The longest of them.
    pub kernel: KernelName,
    pub kernel_count: f64,
    pub time_ns: Ns,
    pub runs_per_step: f64,
    pub place: Span,
    pub cost: Option<Cost>,
}

visit_fields! { RolePart: role, is_in_layer, kernel, kernel_count, time_ns, runs_per_step, place, cost }

impl RolePart {
    pub fn step_ns(&self) -> Ns {
        self.time_ns.scaled(self.runs_per_step)
    }

    pub fn tflops_per_s(&self) -> Option<f64> {
        Some(tera_per_second(self.cost?.flops, self.time_ns))
    }

    pub fn tb_per_s(&self) -> Option<f64> {
        Some(tera_per_second(self.cost?.bytes, self.time_ns))
    }
}

pub fn tera_per_second(amount: f64, time: Ns) -> f64 {
    amount / time.max(Ns(1)).seconds() / 1e12
}

/// What some work has to compute and to move, however it is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub flops: f64,
    pub bytes: f64,
    /// The part of `bytes` that is weights, or for attention the KV cache.
    pub stored_bytes: f64,
    /// The GPU's rate for this kind of arithmetic.
    pub peak_flops_per_s: Option<f64>,
    /// The bytes are an expectation, since the trace does not show which experts were chosen.
    pub is_expected: bool,
}

holds_no_text! { Cost }
