//! The difference between two runs.

use serde::{Deserialize, Serialize};

use super::text::{FileName, KernelName, OwnWords, Sentence, VendorName};
use crate::trace::{Category, Ns, Phase};
use crate::view::Tone;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub baseline: FileName,
    pub verdict: Verdict,
    pub summary: Sentence,
    pub caveats: Vec<Sentence>,
    pub groups: Vec<GroupChange>,
    /// Per matched step. They add up to its period, on both sides.
    pub parts: Vec<PartChange>,
    pub kernels: Vec<KernelChange>,
    pub findings: Vec<FindingChange>,
    /// The baselines, then this run.
    pub runs: Vec<RunSummary>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingChange {
    pub id: OwnWords,
    pub title: Sentence,
    pub before_pct: Option<f64>,
    pub after_pct: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    Inconclusive,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["faster", "slower", "same", "inconclusive"][self as usize]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupChange {
    pub phase: Phase,
    pub batch_size: Option<u32>,
    pub before_ns: Ns,
    pub after_ns: Ns,
    pub margin_ns: Option<Ns>,
    /// Per GPU, before and after.
    pub steps: [f64; 2],
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Idle,
    /// All categories together.
    Compute,
    #[serde(untagged)]
    Work(Category),
}

impl Part {
    pub fn title(self) -> &'static str {
        match self {
            Self::Idle => "Idle",
            Self::Compute => "Compute",
            Self::Work(category) => category.title(),
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Idle => "idle".into(),
            Self::Compute => "compute".into(),
            Self::Work(category) => category.into(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartChange {
    pub part: Part,
    pub before_ns: Ns,
    pub after_ns: Ns,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelChange {
    pub kernel: KernelName,
    pub category: Category,
    pub before: Option<KernelSide>,
    pub after: Option<KernelSide>,
}

impl KernelChange {
    pub fn change(&self) -> Ns {
        self.after.unwrap_or_default().time_ns - self.before.unwrap_or_default().time_ns
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSummary {
    pub path: FileName,
    pub model: Option<VendorName>,
    pub gpu_count: u64,
    pub window_ns: Ns,
    /// Per GPU.
    pub steps: f64,
    /// The window, as the mean over GPUs.
    pub parts: Vec<(Part, Ns)>,
    pub verdict: Option<Verdict>,
}

/// Per matched step; without steps, the number of runs and the mean time of one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct KernelSide {
    pub runs: f64,
    pub time_ns: Ns,
}
