//! Cuts a GPU's work at the places where steps begin.

use std::ops::Range;

use super::cycle::Cycle;
use super::sequence::{Anchor, Sequence, is_heavy};
use crate::trace::{Category, Id};

/// A kernel is part of the layers if it runs at least this often for each step.
const LAYER_RUNS_PER_STEP: usize = 2;

/// Divides all of `stretch` into pieces. The first and the last may be only part of a step.
pub(super) fn pieces(sequence: &Sequence, cycle: Cycle, stretch: Range<usize>) -> Vec<Range<usize>> {
    let cuts = match cycle {
        Cycle::Layered(anchor) | Cycle::Flat(anchor) => cuts_near_anchors(sequence, anchor, stretch.clone()),
        Cycle::Exact { kernels, first } => {
            let offset = sequence.kernel_indices(stretch.start..first).count() % kernels;
            sequence.kernel_indices(stretch.clone()).skip(offset).step_by(kernels).collect()
        }
    };
    let mut pieces = Vec::with_capacity(cuts.len() + 1);
    let mut start = stretch.start;
    for cut in cuts {
        pieces.push(start..cut);
        start = cut;
    }
    pieces.push(start..stretch.end);
    pieces
}

fn cuts_near_anchors(sequence: &Sequence, anchor: Anchor, stretch: Range<usize>) -> Vec<usize> {
    let runs = sequence.find(anchor, stretch.clone());
    let counts = sequence.count_names(stretch.clone());
    let is_in_layer = |index: &usize| {
        let work = &sequence.work[*index];
        let is_frequent = counts[work.name.index()] >= LAYER_RUNS_PER_STEP * runs.len();
        is_heavy(work) && (is_frequent || work.category == Category::Graph)
    };

    let mut cuts = Vec::with_capacity(runs.len());
    let mut previous_cut = stretch.start;
    for (number, &run) in runs.iter().enumerate() {
        // The step ends somewhere between the last layer before the anchor and the first layer after it.
        let next_run = runs.get(number + 1).copied().unwrap_or(stretch.end);
        let next_layer = (run + 1..next_run).find(is_in_layer).unwrap_or(next_run);
        let earliest = match anchor {
            // Sampling belongs to the step whose layers it follows.
            Anchor::Sampling => run,
            Anchor::Kernel(_) => (previous_cut..=run).rfind(is_in_layer).unwrap_or(previous_cut),
        };
        previous_cut = cut_between_layers(sequence, earliest..next_layer);
        cuts.push(previous_cut);
    }
    cuts
}

/// The next step begins after the tokens are read back, or else after the host's longest pause.
fn cut_between_layers(sequence: &Sequence, between: Range<usize>) -> usize {
    if let Some(read_back) = between.clone().rfind(|index| sequence.reads_back(&sequence.work[*index])) {
        return read_back + 1;
    }
    (between.start + 1..=between.end).max_by_key(|index| sequence.pause_before(*index)).unwrap_or(between.end)
}
