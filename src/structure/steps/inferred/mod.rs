//! Steps from the repetition of kernels, where there are no labels.
//!
//! The shortest cycle in the kernels would be the simple answer, but that is a layer. A step is the shortest cycle that
//! itself holds a loop over layers.
//!
//! 1. `cycle` looks, in a sample of the work, for an anchor: a kernel that runs once in each such cycle. Sampling is
//!    tried first, then other kernels from the most frequent down.
//! 2. If no kernel runs only once a step, the sequence of names must repeat exactly, and `repetition` finds its period.
//! 3. A program without layers has steps only if its cycles are alike, and in each the host reads a result back or
//!    replays a graph.
//! 4. An anchor can lie anywhere in its step, so `cuts` looks around each one for the place where a step really ends.
//! 5. The work between two cuts is a step. What lies before the first cut or after the last is one only if it is whole.

mod cuts;
mod cycle;
mod repetition;
mod sequence;

use std::ops::Range;

use enum_map::EnumMap;

use self::cycle::Cycle;
use self::sequence::{Anchor, Sequence};
use super::step::Step;
use crate::knowledge::kernels;
use crate::structure::ownership::Owner;
use crate::structure::scope::Scope;
use crate::trace::{Batch, Gpu, Id, Ns, Origin, Phase};

/// The cycle is chosen on this many pieces of work, from the middle of the window. The rest only has to be cut.
const SAMPLE: usize = 100_000;

/// The first and last step are whole with this share of the smallest other step's work, since they lack the odd kernel
/// that runs between steps.
const WHOLE_SHARE: f64 = 0.95;

pub fn steps(scope: Scope, gpu: &Gpu) -> Vec<Step> {
    let in_window = gpu.starting_in(scope.events);
    let margin = in_window.len().saturating_sub(SAMPLE) / 2;
    let sample = in_window.start + margin..in_window.end - margin;

    let mut sequence = Sequence::new(scope.trace, gpu);
    let Some(cycle) = cycle::choose(&mut sequence, sample) else { return Vec::new() };
    let mut pieces = cuts::pieces(&sequence, cycle, in_window);
    drop_partial_ends(&mut sequence, cycle, &mut pieces);

    let phase_of_name: Vec<_> = scope.trace.work_names.iter().map(|(_, name)| kernels::phase(name)).collect();
    let steps = pieces.into_iter().map(|piece| build_step(&sequence, piece, cycle, &phase_of_name));
    steps.filter(Step::has_kernels).collect()
}

fn drop_partial_ends(sequence: &mut Sequence, cycle: Cycle, pieces: &mut Vec<Range<usize>>) {
    let smallest_inner = match pieces.as_slice() {
        [_, inner @ .., _] => inner.iter().map(Range::len).min().unwrap_or(0),
        _ => 0,
    };
    let mut is_whole = |piece: &Range<usize>| {
        let is_large_enough = piece.len() as f64 >= WHOLE_SHARE * smallest_inner as f64;
        match cycle {
            Cycle::Layered(_) => is_large_enough && sequence.has_layers(piece.clone()),
            Cycle::Flat(_) => is_large_enough,
            Cycle::Exact { kernels, .. } => sequence.kernels(piece.clone()).count() == kernels,
        }
    };
    pieces.pop_if(|last| !is_whole(last));
    if pieces.first().is_some_and(|first| !is_whole(first)) {
        pieces.remove(0);
    }
}

fn build_step(sequence: &Sequence, piece: Range<usize>, cycle: Cycle, phase_of_name: &[Option<Phase>]) -> Step {
    let mut step = Step::new(Batch::default());
    let mut has_kernel_of = EnumMap::<Phase, bool>::default();
    let mut time_in_graphs = Ns::ZERO;
    sequence.work.slice(piece).for_each(|work| {
        // A graph's launch is looked up once, at its first kernel.
        let owner = if work.origin == Origin::RestOfGraph { None } else { Owner::of(sequence.process, work) };
        step.include(work, owner.map(|owner| owner.call));
        if let Some(phase) = phase_of_name[work.name.index()] {
            has_kernel_of[phase] = true;
        }
        if work.origin != Origin::Single {
            time_in_graphs += work.span.duration();
        }
    });

    // Engines put the whole model in one graph only for decode.
    let is_one_graph = step.graph_launches == 1 && time_in_graphs > Ns::ZERO;
    let samples_tokens = matches!(cycle, Cycle::Layered(Anchor::Sampling));
    step.batch.phase = if has_kernel_of[Phase::Prefill] && has_kernel_of[Phase::Decode] {
        Phase::Mixed
    } else if has_kernel_of[Phase::Prefill] {
        Phase::Prefill
    } else if has_kernel_of[Phase::Decode] || (samples_tokens && is_one_graph) {
        Phase::Decode
    } else {
        Phase::Unknown
    };
    step
}
