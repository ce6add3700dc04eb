//! One question per file, each a pure function of a trace in a window and of its structure.

mod barriers;
mod budget;
mod capture;
mod collectives;
mod concurrency;
mod copies;
mod counters;
mod host;
mod idle;
mod kernels;
mod launches;
mod memory;
mod name_totals;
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
    progress("Totalling kernels", 0.1);
    let kernels = kernels::analyse(scope);
    progress("Measuring launches", 0.25);
    let launches = launches::analyse(scope);
    progress("Reading ranges", 0.3);
    let ranges = ranges::analyse(scope, phase_map);

    let structure = Structure::of(scope, progress);

    let steps = steps::analyse(scope, &structure);
    progress("Looking for what to change", 0.8);
    let copies = copies::analyse(scope, &structure);
    let analysis = Analysis {
        // The replay builds on the analyses' structure, and fills this in afterwards.
        replay: Section::default(),
        gpus: budget::analyse(scope, &structure),
        idle: idle::analyse(scope, &structure),
        host: host::analyse(scope, &structure),
        collectives: collectives::analyse(scope, &structure),
        concurrency: concurrency::analyse(scope, &structure),
        barriers: barriers::analyse(scope, &structure),
        triage: triage::analyse(scope, &structure, kernels.get(), copies.get()),
        memory: memory::analyse(scope),
        nvlink: nvlink::analyse(scope, &structure),
        counters: counters::analyse(scope),
        capture: Section::Present(capture),
        steps,
        kernels,
        launches,
        copies,
        ranges,
    };
    (analysis, structure)
}
