//! What is slow, with its evidence and what to change.

use serde::{Deserialize, Serialize};

use super::replay::EstimateMs;
use super::text::{OwnWords, Sentence};
use super::visit::{holds_no_text, visit_fields};
use crate::trace::{Ns, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// Empty in the original tool's reports, as are the optional fields.
    #[serde(default)]
    pub id: OwnWords,
    pub severity: Severity,
    pub title: Sentence,
    #[serde(default)]
    pub evidence: Vec<Sentence>,
    #[serde(default)]
    pub recommendation: Vec<OwnWords>,
    /// The time that the fix saves in the unprofiled window, as the mean over GPUs.
    pub impact_ms: Option<f64>,
    pub start_ns: Option<Ns>,
    pub end_ns: Option<Ns>,
    /// The unprofiled mean period after the fix.
    pub step_after_ms: Option<EstimateMs>,
    /// What the fix is taken to do, and the step time and throughput before and after it.
    pub gain: Option<OwnWords>,
    /// What sets the pace after the fix.
    pub next_limit: Option<OwnWords>,
}

visit_fields! {
    Finding: id, severity, title, evidence, recommendation, impact_ms, start_ns, end_ns, step_after_ms, gain, next_limit
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Low,
    Medium,
    High,
}

holds_no_text! { Severity }

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

impl Finding {
    pub fn impact(&self) -> Option<Ns> {
        self.impact_ms.map(|ms| Ns::rounded(ms * 1e6))
    }

    pub fn place(&self) -> Option<Span> {
        Some(Span::new(self.start_ns?, self.end_ns?))
    }
}

pub const HOT_KERNEL: &str = "hot-kernel";

/// The findings about work that is done in a way that the GPU is bad at.
pub const KERNEL_FLAWS: [&str; 4] = ["slow-kernel", "unfused-attention", "sampler", "growing-cache"];
pub const MEMORY_BOUND: &str = "memory-bound";
pub const COMPUTE_BOUND: &str = "compute-bound";
/// The findings that say what bounds a healthy run.
pub const LIMITS: [&str; 2] = [MEMORY_BOUND, COMPUTE_BOUND];
/// The rules that need to see single kernels.
pub const ABOUT_KERNELS: [&str; 8] = {
    let [slow, unfused, sampler, growing] = KERNEL_FLAWS;
    [HOT_KERNEL, "fusion", slow, unfused, sampler, growing, MEMORY_BOUND, COMPUTE_BOUND]
};
