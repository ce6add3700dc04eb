//! The run played again: without the profiler, and with fixes.

use enum_map::Enum;
use serde::{Deserialize, Serialize};

use super::text::OwnWords;
use super::visit::{holds_no_text, visit_fields};
use crate::trace::{GpuId, Ns, Phase};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplaySummary {
    /// How far the unedited replay is from the recorded times.
    pub error_pct: f64,
    /// The share of the window that was replayed. On a large trace, a few stretches stand for the rest.
    pub replayed_pct: f64,
    /// The window's length without the profiler.
    pub window: Estimate,
    /// All steps together. Absent when the window has no step that another follows.
    pub step: Option<StepTimes>,
    pub phases: Vec<PhaseTimes>,
    pub costs: Vec<CostRow>,
    pub gpus: Vec<ProfilerShare>,
    pub path: Vec<PathRow>,
    pub caveats: Vec<OwnWords>,
}

visit_fields! { ReplaySummary: error_pct, replayed_pct, window, step, phases, costs, gpus, path, caveats }
holds_no_text! { Estimate, EstimateMs, StepTimes, PhaseTimes, CostRow, ProfilerShare, PathRow }

/// A time that was worked out and not measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub likely_ns: Ns,
    pub low_ns: Ns,
    pub high_ns: Ns,
}

impl Estimate {
    pub fn exactly(time: Ns) -> Self {
        Self { likely_ns: time, low_ns: time, high_ns: time }
    }

    pub fn min(self, other: Self) -> Self {
        Self {
            likely_ns: self.likely_ns.min(other.likely_ns),
            low_ns: self.low_ns.min(other.low_ns),
            high_ns: self.high_ns.min(other.high_ns),
        }
    }
}

/// An `Estimate` as `metrics` and `findings` give it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EstimateMs {
    pub likely: f64,
    pub low: f64,
    pub high: f64,
}

impl From<Estimate> for EstimateMs {
    fn from(estimate: Estimate) -> Self {
        Self { likely: estimate.likely_ns.ms(), low: estimate.low_ns.ms(), high: estimate.high_ns.ms() }
    }
}

/// Mean periods.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StepTimes {
    pub recorded_ns: Ns,
    pub unprofiled: Estimate,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PhaseTimes {
    pub phase: Phase,
    /// On one GPU.
    pub steps: u64,
    pub mean_tokens: Option<f64>,
    pub times: StepTimes,
}

/// A way in which a profiler slows the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CostSource {
    GraphNodes,
    Calls,
    Ranges,
    Operators,
    PythonFrames,
    Flushes,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CostRow {
    pub source: CostSource,
    /// The host time that it takes in the window, as the mean over processes.
    pub host_ns: Ns,
    /// How much shorter the window would be without this cost alone.
    pub window_gain: Estimate,
    /// Whether its size could be read from this trace. Otherwise it is assumed, with a wider range.
    pub is_from_trace: bool,
}

/// The parts of one GPU's recorded budget that it would not have without the profiler.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ProfilerShare {
    pub gpu: GpuId,
    pub idle_ns: Ns,
    /// Waiting inside collectives for hosts that the profiler slowed.
    pub collective_ns: Ns,
}

/// What a stretch of the critical path is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathCause {
    Compute,
    Collective,
    Copy,
    Launching,
    HostWork,
    Profiler,
    /// From a launch to its kernel, from one kernel to the next, and from a kernel to the sync that waits for it.
    Latency,
    /// A delay that no recorded dependency accounts for. The replay keeps it as it is.
    Unexplained,
}

impl PathCause {
    pub fn title(self) -> &'static str {
        match self {
            Self::Compute => "GPU compute",
            Self::Collective => "Collectives",
            Self::Copy => "Copies",
            Self::Launching => "Launching kernels",
            Self::HostWork => "Other host work",
            Self::Profiler => "Profiler",
            Self::Latency => "Launch and sync latency",
            Self::Unexplained => "Unexplained delay",
        }
    }
}

/// One cause's time on the critical path, over the window.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PathRow {
    pub cause: PathCause,
    pub recorded_ns: Ns,
    pub unprofiled_ns: Ns,
}

/// The rate of one replica, whose ranks all work on the same tokens.
pub fn tokens_per_s(tokens_per_step: f64, period: Ns) -> f64 {
    crate::trace::ratio(tokens_per_step, period.seconds())
}
