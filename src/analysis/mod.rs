//! One question per file, each a pure function of a trace and a window.

mod barriers;
mod budget;
mod capture;
mod collectives;
mod concurrency;
mod copies;
mod counters;
mod idle;
mod kernels;
mod launches;
mod memory;
mod nvlink;
pub mod phase_map;
mod ranges;
mod steps;
#[cfg(test)]
mod tests;
mod triage;

use self::phase_map::PhaseMap;
use crate::knowledge::engines::Engine;
use crate::report::analysis::Analysis;
use crate::report::section::Section;
use crate::structure::Structure;
use crate::structure::scope::Scope;
use crate::structure::{gaps, sweep};

/// `progress` gets the name of each stage and the share of them that is done.
pub fn analyse(
    scope: Scope,
    engine: Option<Engine>,
    phase_map: Option<&PhaseMap>,
    progress: &dyn Fn(&str, f64),
) -> (Analysis, Structure) {
    let trace = scope.trace;
    progress("Dividing up the GPUs' time", 0.0);
    let capture = capture::analyse(scope, engine);
    let exposures: Vec<_> = trace.gpus.iter().map(|gpu| sweep::exposure(gpu, scope.window)).collect();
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
    let gaps: Vec<_> = trace.gpus.iter().map(|gpu| gaps::gaps(scope, gpu)).collect();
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
    (analysis, Structure { gaps, waits: detail.waits, steps: per_gpu_steps })
}
