//! The difference between two runs.

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::replay::Estimate;
use super::text::{FileName, KernelName, OwnWords, Sentence, VendorName};
use super::visit::{holds_no_text, visit_fields};
use crate::trace::{Category, Ns, Phase};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub baseline: FileName,
    pub verdict: Verdict,
    pub summary: Sentence,
    pub caveats: Vec<Sentence>,
    pub groups: Vec<GroupChange>,
    /// The parts of a matched step. They add up to its period, on both sides.
    pub parts: Vec<PartChange>,
    pub kernels: Vec<KernelChange>,
    pub findings: Vec<FindingChange>,
    /// The baselines, then this run.
    pub runs: Vec<RunSummary>,
    /// The matched step of all phases. Early reports lack this and the rest.
    #[serde(default)]
    pub overall: Option<StepChange>,
    #[serde(default)]
    pub phases: Vec<PhaseChange>,
    #[serde(default)]
    pub predictions: Vec<PredictedGain>,
}

visit_fields! {
    Comparison: baseline, verdict, summary, caveats, groups, parts, kernels, findings, runs, overall, phases,
    predictions
}

impl Comparison {
    /// Whether one phase gains and another loses.
    pub fn is_trade(&self) -> bool {
        let has = |verdict| self.phases.iter().any(|phase| phase.change.verdict == verdict);
        has(Verdict::Faster) && has(Verdict::Slower)
    }
}

/// The change in the mean period of some matched steps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StepChange {
    pub before_ns: Ns,
    pub after_ns: Ns,
    pub change_pct: f64,
    /// Absent where the steps are too few to show a spread.
    pub interval: Option<ChangeInterval>,
    pub steps: StepCounts,
    pub verdict: Verdict,
}

/// The 95% interval of a change.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ChangeInterval {
    pub low_pct: f64,
    pub high_pct: f64,
}

holds_no_text! { StepChange, ChangeInterval }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PhaseChange {
    pub phase: Phase,
    #[serde(flatten)]
    pub change: StepChange,
    pub before_periods: Distribution,
    pub after_periods: Distribution,
}

visit_fields! { PhaseChange: phase, change, before_periods, after_periods }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Distribution {
    pub p50_ns: Ns,
    pub p99_ns: Ns,
    /// From the 0th to the 100th.
    pub percentiles_ns: Vec<Ns>,
}

visit_fields! { Distribution: p50_ns, p99_ns, percentiles_ns }

/// What a finding of the baseline said that its fix would give. Times are mean periods without the profiler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PredictedGain {
    pub id: OwnWords,
    pub title: Sentence,
    /// Whether the finding is gone from this run, or has lost most of its size.
    pub is_fixed: bool,
    pub before_ns: Ns,
    pub predicted: Estimate,
    /// The measured step, less the profiler's estimated share.
    pub after_ns: Ns,
}

visit_fields! { PredictedGain: id, title, is_fixed, before_ns, predicted, after_ns }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingChange {
    pub id: OwnWords,
    pub title: Sentence,
    pub before_pct: Option<f64>,
    pub after_pct: Option<f64>,
}

visit_fields! { FindingChange: id, title, before_pct, after_pct }

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    Inconclusive,
}

holds_no_text! { Verdict }

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::Same => "same",
            Self::Inconclusive => "inconclusive",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupChange {
    pub phase: Phase,
    pub batch_size: Option<u32>,
    pub before_ns: Ns,
    pub after_ns: Ns,
    /// Half the interval's width.
    pub margin_ns: Option<Ns>,
    pub steps: StepCounts,
    pub verdict: Verdict,
    #[serde(default)]
    pub interval: Option<ChangeInterval>,
}

visit_fields! { GroupChange: phase, batch_size, before_ns, after_ns, margin_ns, steps, verdict, interval }

/// How many steps of each GPU were compared.
#[derive(Clone, Copy, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct StepCounts {
    pub before: f64,
    pub after: f64,
}

visit_fields! { StepCounts: before, after }

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetPart {
    Idle,
    /// All categories together.
    Compute,
    #[serde(untagged)]
    Work(Category),
}

holds_no_text! { BudgetPart }

impl BudgetPart {
    pub fn title(self) -> &'static str {
        match self {
            Self::Idle => "Idle",
            Self::Compute => "Compute",
            Self::Work(category) => category.title(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartChange {
    pub part: BudgetPart,
    pub before_ns: Ns,
    pub after_ns: Ns,
}

visit_fields! { PartChange: part, before_ns, after_ns }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelChange {
    pub kernel: KernelName,
    pub category: Category,
    pub before: Option<KernelSide>,
    pub after: Option<KernelSide>,
}

visit_fields! { KernelChange: kernel, category, before, after }

impl PartChange {
    pub fn change(&self) -> Ns {
        self.after_ns - self.before_ns
    }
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
    /// How many steps each GPU ran.
    pub steps: f64,
    /// The parts of the window, as the mean over GPUs.
    pub parts: Vec<PartTime>,
    /// How this run compares with the baseline that this row describes.
    pub verdict: Option<Verdict>,
}

visit_fields! { RunSummary: path, model, gpu_count, window_ns, steps, parts, verdict }

#[derive(Clone, Copy, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct PartTime {
    pub part: BudgetPart,
    pub time: Ns,
}

visit_fields! { PartTime: part, time }

/// A kernel's runs and time in a matched step. Without steps, it is all its runs and the mean time of one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct KernelSide {
    pub runs: f64,
    pub time_ns: Ns,
}

visit_fields! { KernelSide: runs, time_ns }
