//! Chooses the cycle of kernels that is a step.

use std::cmp::Reverse;
use std::ops::Range;

use super::repetition::{Repetition, repeating_end};
use super::sequence::{Anchor, Sequence, is_heavy};
use crate::stats::median;
use crate::trace::{Id, Ns};

/// Each candidate costs a pass over the sample.
const MOST_CANDIDATES: usize = 96;

/// This share of an anchor's cycles must look like steps. The rest may be warm-up, or work of another kind.
const CONFORMING_SHARE: f64 = 0.8;

/// An anchor must run this often. Without layers there is less to go by, so it takes more runs.
const FEWEST_RUNS_WITH_LAYERS: usize = 2;
const FEWEST_RUNS_WITHOUT_LAYERS: usize = 4;

/// Cycles are alike if their lengths differ from the median by no more than one part in this many.
const LENGTH_TOLERANCE_PARTS: usize = 10;

#[derive(Clone, Copy)]
pub(super) enum Cycle {
    /// A loop over layers lies between two runs of the anchor.
    Layered(Anchor),
    /// The program has no layers, but returns to the host between two runs of the anchor.
    Flat(Anchor),
    /// The same `kernels` kernels repeat exactly, and one step begins at the index `first`.
    Exact { kernels: usize, first: usize },
}

pub(super) fn choose(sequence: &mut Sequence, sample: Range<usize>) -> Option<Cycle> {
    let candidates = candidates(sequence, sample.clone());
    // A cycle as small as a layer is a step only if there is no larger one.
    for size in [Size::LargerThanALayer, Size::Any] {
        if let Some(cycle) = layered_cycle(sequence, &candidates, sample.clone(), size) {
            return Some(cycle);
        }
        if let Some(cycle) = exact_cycle(sequence, sample.clone(), size) {
            return Some(cycle);
        }
    }
    // Here the rarest kernel comes first, since no loop over layers tells a step from a part of one.
    for &anchor in candidates.iter().rev() {
        let runs = sequence.find(anchor, sample.clone());
        if runs.len() >= FEWEST_RUNS_WITHOUT_LAYERS
            && are_evenly_spaced(&runs)
            && span_the_sample(&runs, sample.len())
            && mostly(&runs, |cycle| sequence.returns_to_host(cycle))
        {
            return Some(Cycle::Flat(anchor));
        }
    }
    None
}

#[derive(Clone, Copy, PartialEq)]
enum Size {
    LargerThanALayer,
    Any,
}

fn is_model_pass(sequence: &mut Sequence, cycle: Range<usize>, size: Size) -> bool {
    sequence.has_layers(cycle.clone())
        && !sequence.is_one_layer(cycle.clone())
        && (size == Size::Any || !sequence.may_be_one_layer(cycle))
}

fn layered_cycle(sequence: &mut Sequence, candidates: &[Anchor], sample: Range<usize>, size: Size) -> Option<Cycle> {
    for &anchor in [Anchor::Sampling].iter().chain(candidates) {
        let runs = sequence.find(anchor, sample.clone());
        if runs.len() < FEWEST_RUNS_WITH_LAYERS {
            continue;
        }
        // Loading a model can take more kernels than serving it does, though far less of the GPU's time.
        let covers_enough = span_the_sample(&runs, sample.len())
            || (matches!(anchor, Anchor::Sampling) && take_most_time(sequence, &runs, sample.clone()));
        if covers_enough && mostly(&runs, |cycle| is_model_pass(sequence, cycle, size)) {
            return Some(Cycle::Layered(anchor));
        }
    }
    None
}

fn take_most_time(sequence: &Sequence, runs: &[usize], sample: Range<usize>) -> bool {
    let in_cycles: Ns = cycles(runs).map(|cycle| sequence.kernel_time(cycle)).sum();
    in_cycles + in_cycles > sequence.kernel_time(sample)
}

/// The kernels that repeat, most frequent first.
fn candidates(sequence: &Sequence, sample: Range<usize>) -> Vec<Anchor> {
    let counts = sequence.count_names(sample);
    let mut names: Vec<_> = sequence.trace.work_names.iter().filter(|(name, _)| counts[name.index()] > 1).collect();
    names.sort_by_key(|(name, text)| (Reverse(counts[name.index()]), *text));
    // Names of equal count are nearly always of one loop, and one of them stands for all.
    names.dedup_by_key(|(name, _)| counts[name.index()]);
    names.iter().take(MOST_CANDIDATES).map(|(name, _)| Anchor::Kernel(*name)).collect()
}

/// The stretches from each run of an anchor to the next.
fn cycles(runs: &[usize]) -> impl ExactSizeIterator<Item = Range<usize>> {
    runs.windows(2).map(|pair| pair[0]..pair[1])
}

/// Whether the cycles cover half of the sample, or leave no more of it than a partial cycle at each end.
fn span_the_sample(runs: &[usize], sample_length: usize) -> bool {
    let covered: usize = cycles(runs).map(|cycle| cycle.len()).sum();
    let longest = cycles(runs).map(|cycle| cycle.len()).max().unwrap_or(0);
    sample_length - covered <= 2 * longest || covered >= sample_length / 2
}

/// Whether most cycles pass the test. It stops at the first miss too many, as most candidates fail at once.
fn mostly(runs: &[usize], mut is_step: impl FnMut(Range<usize>) -> bool) -> bool {
    let most_misses = ((1.0 - CONFORMING_SHARE) * cycles(runs).len() as f64) as usize;
    let mut misses = cycles(runs).filter(|cycle| !is_step(cycle.clone()));
    misses.nth(most_misses).is_none()
}

fn are_evenly_spaced(runs: &[usize]) -> bool {
    let mut lengths: Vec<_> = cycles(runs).map(|cycle| cycle.len()).collect();
    lengths.sort();
    let usual = lengths.get(lengths.len() / 2).copied().unwrap_or(0);
    let alike = lengths.iter().filter(|length| length.abs_diff(usual) <= usual / LENGTH_TOLERANCE_PARTS).count();
    alike as f64 >= CONFORMING_SHARE * lengths.len() as f64
}

/// The cycle that fills more than half of the sample with exact copies of itself, if it is a model's layers.
fn exact_cycle(sequence: &mut Sequence, sample: Range<usize>, size: Size) -> Option<Cycle> {
    let indices: Vec<_> = sequence.kernel_indices(sample).collect();
    let names: Vec<_> = indices.iter().map(|index| sequence.work[*index].name).collect();
    let Repetition { start, period } = repeating_end(&names)?;
    let repeating = &indices[start..];
    if 2 * repeating.len() <= indices.len() {
        return None;
    }
    let one_cycle = repeating[0]..repeating[period];
    if !sequence.kernels(one_cycle.clone()).any(is_heavy) || !is_model_pass(sequence, one_cycle, size) {
        return None;
    }
    let offset = step_offset(sequence, repeating, period)?;
    Some(Cycle::Exact { kernels: period, first: repeating[offset] })
}

/// At which of the `repeating` kernels a step begins, from 1 to `period`. The names cannot tell, as every turn of a
/// cycle repeats equally well.
fn step_offset(sequence: &Sequence, repeating: &[usize], period: usize) -> Option<usize> {
    let kernels_before = |index: usize| sequence.kernels(0..index).count();
    // A capture that is a whole number of cycles begins with a step.
    if kernels_before(sequence.work.len()).is_multiple_of(period) {
        return Some(period - kernels_before(repeating[0]) % period);
    }
    // Otherwise a step begins where the host usually pauses longest.
    (1..=period).max_by_key(|offset| {
        let in_each_cycle = repeating[*offset..].iter().step_by(period);
        median(in_each_cycle.map(|index| sequence.pause_before(*index)))
    })
}
