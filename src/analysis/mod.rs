//! One question per file, each a pure function of a trace in a window and of its structure.

mod barriers;
mod budget;
mod capture;
mod collectives;
mod concurrency;
mod copies;
mod counters;
pub mod details;
mod duration_counts;
mod gpu_counters;
mod host;
mod idle;
mod kernel_shapes;
mod kernels;
mod launches;
mod memory;
pub mod model;
mod name_totals;
mod nvlink;
mod operators;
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
use crate::structure::scope::Scope;
use crate::structure::{OnStage, Structure};

pub fn analyse(
    scope: Scope,
    engine: Option<Engine>,
    phase_map: Option<&PhaseMap>,
    progress: OnStage,
) -> (Analysis, Structure) {
    // These need no structure, but they need scratch memory for every kernel or call. WebAssembly never returns memory,
    // so they run first, and the structure then fills the room that they leave.
    progress("Dividing up the GPUs' time", 0.0);
    let capture = capture::analyse(scope, engine);
    progress("Totalling kernels", 0.05);
    let (kernels, work_counts) = kernels::analyse(scope);
    progress("Reading ranges", 0.15);
    let ranges = ranges::analyse(scope, phase_map, &|done| progress("Reading ranges", 0.15 + 0.05 * done));
    progress("Totalling operators", 0.22);
    let operators = operators::analyse(scope);

    let structure = Structure::of(scope, progress);

    let steps = steps::analyse(scope, &structure);
    progress("Following the host", 0.73);
    let host = host::analyse(scope, &structure);
    progress("Reading counters", 0.78);
    let gpu_counters = gpu_counters::analyse(scope);
    progress("Totalling collectives", 0.8);
    let collectives = collectives::analyse(scope, &structure);
    progress("Looking for what to change", 0.83);
    let copies = copies::analyse(scope, &structure);
    let analysis = Analysis {
        // These build on the other analyses, and are filled in afterwards.
        replay: Section::default(),
        setup: Section::default(),
        layers: Section::default(),
        roofline: Section::default(),
        // These are `Details`.
        launches: Section::default(),
        barriers: Section::default(),
        concurrency: Section::default(),
        gpus: budget::analyse(scope, &structure, &work_counts),
        idle: idle::analyse(scope, &structure),
        triage: triage::analyse(scope, kernels.get()),
        memory: memory::analyse(scope),
        nvlink: nvlink::analyse(scope, &structure),
        counters: counters::analyse(scope),
        modules: operators::modules::analyse(scope),
        capture: Section::Present(capture),
        host,
        collectives,
        gpu_counters,
        steps,
        kernels,
        copies,
        ranges,
        operators,
    };
    (analysis, structure)
}
