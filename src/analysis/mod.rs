//! One question per file, each a pure function of a trace and a window.

pub mod barriers;
pub mod blame;
pub mod budget;
pub mod capture;
pub mod collectives;
pub mod concurrency;
pub mod copies;
pub mod counters;
pub mod idle;
pub mod kernels;
pub mod launches;
pub mod memory;
pub mod nvlink;
pub mod phase_map;
pub mod ranges;
pub mod section;
pub mod stats;
pub mod steps;
#[cfg(test)]
mod tests;
pub mod triage;
pub mod window;

use serde::{Deserialize, Serialize};

use self::phase_map::PhaseMap;
use self::section::Section;
use self::window::Scope;
use crate::knowledge::engines::Engine;
use crate::trace::{Column, GpuId, Id, Ns};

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
}

/// Per GPU, and too large for a report: what the rules and the timeline need besides.
pub struct Detail {
    pub gaps: Vec<idle::Gaps>,
    pub waits: Vec<Column<collectives::Wait>>,
    pub steps: Vec<Vec<steps::Step>>,
}

impl Analysis {
    /// A report from a file may name a GPU that it does not list.
    pub fn gpu(&self, id: GpuId) -> Option<&budget::GpuRow> {
        self.gpus.get(id.index())
    }

    pub fn label(&self, id: GpuId) -> &str {
        self.gpu(id).map_or("GPU ?", |gpu| &gpu.label)
    }

    pub fn per_gpu(&self, total: Ns) -> Ns {
        total.per(self.gpus.len() as u64)
    }

    pub fn mean_budget(&self) -> budget::Budget {
        budget::Budget::mean(self.gpus.iter().map(|gpu| &gpu.budget))
    }

    /// Idle time in which graphs were running unrecorded; where it matters, no idle figure can be trusted.
    pub fn idle_is_unknown(&self) -> bool {
        let unrecorded = self.idle.get().map_or(Ns::ZERO, |idle| idle.of(idle::Cause::UnrecordedGraph).total_ns);
        self.per_gpu(unrecorded).share_of(self.mean_budget().total()) >= 0.05
    }
}

/// `progress` gets the name of each stage and the share of them that is done.
pub fn analyse(
    scope: Scope,
    engine: Option<Engine>,
    phase_map: Option<&PhaseMap>,
    progress: &dyn Fn(&str, f64),
) -> (Analysis, Detail) {
    let trace = scope.trace;
    progress("Dividing up the GPUs' time", 0.0);
    let capture = capture::analyse(scope, engine);
    let exposures: Vec<_> = trace.gpus.iter().map(|gpu| budget::exposure(gpu, scope.window)).collect();
    let gpus = trace
        .gpus
        .iter()
        .zip(&exposures)
        .map(|(gpu, exposure)| budget::describe(scope, gpu, exposure.budget))
        .collect();
    progress("Totalling kernels", 0.1);
    let kernels = kernels::analyse(scope);
    progress("Measuring launches", 0.25);
    let launches = launches::analyse(scope);
    progress("Reading ranges", 0.3);
    let ranges = ranges::analyse(scope, phase_map);
    progress("Explaining idle time", 0.4);
    let gaps: Vec<_> = trace.gpus.iter().map(|gpu| idle::gaps(scope, gpu)).collect();
    progress("Matching collectives", 0.5);
    let (collectives, detail) =
        collectives::analyse(scope, &exposures, &gaps, capture.missing_ranks.is_some() || trace.is_partial());
    progress("Finding steps", 0.65);
    let (steps, per_gpu_steps) = steps::analyse(scope, &gaps, &detail.waits);
    progress("Looking for what to change", 0.8);
    let copies = copies::analyse(scope, &exposures);
    let has_work = trace.gpus.iter().any(|gpu| scope.work(gpu).next().is_some());
    const NO_WORK: &str = "No GPU work was recorded in the window.";
    let analysis = Analysis {
        gpus,
        idle: if has_work { Section::Present(idle::summarise(trace, &gaps)) } else { Section::absent(NO_WORK) },
        concurrency: if has_work {
            Section::Present(concurrency::analyse(scope, &exposures))
        } else {
            Section::absent(NO_WORK)
        },
        barriers: barriers::analyse(scope, &gaps),
        triage: triage::analyse(scope, kernels.get(), copies.get(), &detail),
        memory: memory::analyse(scope),
        nvlink: nvlink::analyse(scope, &detail.spans),
        counters: counters::analyse(scope),
        capture: Section::Present(capture),
        steps,
        kernels,
        collectives,
        launches,
        copies,
        ranges,
    };
    (analysis, Detail { gaps, waits: detail.waits, steps: per_gpu_steps })
}
