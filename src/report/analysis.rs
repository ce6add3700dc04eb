//! The answers of all analyses.

use serde::{Deserialize, Serialize};

use super::section::Section;
use super::visit::visit_fields;
use super::{
    barriers, budget, capture, collectives, concurrency, copies, counters, host, idle, kernels, launches, layers,
    memory, modules, nvlink, operators, ranges, replay, roofline, setup, steps, triage,
};
use crate::trace::{GpuId, Id, Ns, Span};

/// Idle figures count as unknown once unrecorded graphs may fill this share of the window.
const MOST_UNRECORDED_SHARE: f64 = 0.05;

/// The answers. Their size does not grow with the number of events.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Analysis {
    pub gpus: Vec<budget::GpuRow>,
    pub idle: Section<idle::Idle>,
    pub steps: Section<steps::Steps>,
    pub kernels: Section<kernels::Kernels>,
    pub collectives: Section<collectives::Collectives>,
    pub barriers: Section<barriers::Barriers>,
    pub launches: Section<launches::Launches>,
    pub copies: Section<copies::Copies>,
    pub memory: Section<Vec<memory::MemoryRow>>,
    pub ranges: Section<ranges::RangeReport>,
    pub nvlink: Section<Vec<nvlink::LinkRow>>,
    pub counters: Section<Vec<counters::CounterRow>>,
    pub triage: Section<triage::Triage>,
    pub concurrency: Section<concurrency::Concurrency>,
    pub capture: Section<capture::Capture>,
    pub replay: Section<replay::ReplaySummary>,
    pub host: Section<host::HostProfile>,
    pub operators: Section<operators::Operators>,
    pub modules: Section<modules::ModuleTree>,
    pub setup: Section<setup::RunSetup>,
    pub layers: Section<layers::Layers>,
    pub roofline: Section<roofline::Roofline>,
    pub gpu_counters: Section<Vec<counters::GpuCounterRow>>,
}

visit_fields! {
    Analysis: gpus, idle, steps, kernels, collectives, barriers, launches, copies, memory, ranges, nvlink, counters,
    triage, concurrency, capture, replay, host, operators, modules, setup, layers, roofline, gpu_counters
}

impl Analysis {
    /// A report from a file may name a GPU that it does not list.
    pub fn gpu(&self, id: GpuId) -> Option<&budget::GpuRow> {
        self.gpus.get(id.index())
    }

    pub fn label(&self, id: GpuId) -> &str {
        self.gpu(id).map_or("GPU ?", |gpu| &gpu.label)
    }

    pub fn device_id(&self, id: GpuId) -> Option<i64> {
        Some(self.gpu(id)?.device_id)
    }

    pub fn pid(&self, id: GpuId) -> Option<i64> {
        self.gpu(id)?.pid
    }

    pub fn gpus_with_ids(&self) -> impl Iterator<Item = (GpuId, &budget::GpuRow)> {
        self.gpus.iter().enumerate().map(|(index, gpu)| (GpuId::from_index(index), gpu))
    }

    pub fn per_gpu(&self, total: Ns) -> Ns {
        total.per(self.gpus.len() as u64)
    }

    /// The length that impacts are shares of: the window's without the profiler, or as recorded where that is unknown.
    pub fn unprofiled_window(&self, window: Span) -> Ns {
        self.replay.get().map_or(window.duration(), |replay| replay.window.likely_ns)
    }

    pub fn mean_budget(&self) -> budget::Budget {
        budget::Budget::mean(self.gpus.iter().map(|gpu| &gpu.budget))
    }

    /// Whether so much of the seeming idle time may hold unrecorded graphs that no idle figure can be trusted.
    pub fn idle_is_unknown(&self) -> bool {
        let unrecorded = self.idle.get().map_or(Ns::ZERO, |idle| idle.of(idle::Cause::UnrecordedGraph).total_ns);
        self.per_gpu(unrecorded).share_of(self.mean_budget().total()) >= MOST_UNRECORDED_SHARE
    }
}
