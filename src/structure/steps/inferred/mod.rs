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
mod phase;
mod repetition;
mod sequence;

use std::ops::Range;

use self::cycle::Cycle;
use self::phase::{NameHint, PhaseEvidence};
use self::sequence::{Anchor, FEWEST_LAYERS, Sequence};
use super::step::Step;
use crate::structure::ownership::Owner;
use crate::structure::scope::Scope;
use crate::trace::{Batch, Gpu, Origin};

/// The cycle is chosen on this many pieces of work, from the middle of the window. The rest only has to be cut.
const SAMPLE: usize = 100_000;

/// The first and last step are whole with this share of the smallest other step's work, since they lack the odd kernel
/// that runs between steps.
const WHOLE_SHARE: f64 = 0.95;

/// Even a layer without any fused kernel has no more pieces of work than this.
const MOST_WORK_IN_A_LAYER: usize = 100;

pub fn steps(scope: Scope, gpu: &Gpu) -> Vec<Step> {
    let in_window = gpu.starting_in(scope.events);
    let margin = in_window.len().saturating_sub(SAMPLE) / 2;
    let sample = in_window.start + margin..in_window.end - margin;

    let mut sequence = Sequence::new(scope.trace, gpu);
    let Some(cycle) = cycle::choose(&mut sequence, sample) else { return Vec::new() };
    let mut pieces = cuts::pieces(&sequence, cycle, in_window);
    if matches!(cycle, Cycle::Layered(_)) {
        pieces = join_layers(&mut sequence, pieces);
    }
    drop_partial_ends(&mut sequence, cycle, &mut pieces);

    let hints = phase::hints(scope.trace);
    let steps = pieces.into_iter().map(|piece| build_step(&sequence, piece, cycle, &hints));
    steps.filter(Step::has_kernels).collect()
}

/// A kernel that runs once in a decode step may run in every layer of a prefill, and so cut that into its layers.
fn join_layers(sequence: &mut Sequence, pieces: Vec<Range<usize>>) -> Vec<Range<usize>> {
    // Only short pieces need the closer look.
    let mut is_layer = |piece: &Range<usize>| {
        piece.len() <= MOST_WORK_IN_A_LAYER
            && (!sequence.has_layers(piece.clone()) || sequence.is_one_layer(piece.clone()))
    };
    let judged: Vec<_> = pieces.into_iter().map(|piece| Judged { is_layer: is_layer(&piece), piece }).collect();
    let mut joined = Vec::with_capacity(judged.len());
    for run in judged.chunk_by(|left, right| left.is_layer && right.is_layer) {
        match run {
            [first, .., last] if run.len() >= FEWEST_LAYERS as usize => joined.push(first.piece.start..last.piece.end),
            _ => joined.extend(run.iter().map(|judged| judged.piece.clone())),
        }
    }
    joined
}

struct Judged {
    piece: Range<usize>,
    is_layer: bool,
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
    // All of a program's start-up lies before its first cut.
    if let Some(first) = pieces.first()
        && (!is_whole(first) || sequence.captures_graph(first.clone()))
    {
        pieces.remove(0);
    }
}

fn build_step(sequence: &Sequence, piece: Range<usize>, cycle: Cycle, hints: &[NameHint]) -> Step {
    let mut step = Step::new(Batch::default());
    let mut evidence = PhaseEvidence::default();
    sequence.work.slice(piece).for_each(|work| {
        // A graph's launch is looked up once, at its first kernel.
        let owner = if work.origin == Origin::RestOfGraph { None } else { Owner::of(sequence.process, work) };
        step.include(std::slice::from_ref(work), owner.map(|owner| owner.call));
        evidence.add(work, hints);
    });
    step.batch.phase = evidence.phase(matches!(cycle, Cycle::Layered(Anchor::Sampling)), step.graph_launches);
    step
}
