//! Steps from repetition, where there are no labels.
//!
//! Layers repeat too, so repetition alone is not enough. A step is the shortest cycle that itself holds a loop over
//! layers. Its anchor is a kernel that runs once a cycle: sampling if there is any, else whichever name fits, else the
//! cycle must repeat exactly. Programs without layers have steps only if their cycles are alike and the host reads a
//! result back, or replays a graph, in each.

use std::ops::Range;

use super::Step;
use super::period::repeating_end;
use crate::knowledge::kernels;
use crate::stats::median;
use crate::structure::scope::Scope;
use crate::trace::{Batch, Category, Direction, Gpu, Id, Ns, Origin, Phase, Trace, Work, WorkName};

/// The anchor is chosen on this much work; the rest only has to be cut.
const SAMPLE: usize = 100_000;

const MOST_CANDIDATES: usize = 96;

/// A loop over layers runs its kernels at least this often.
const LAYERS: u32 = 4;

const MOSTLY: f64 = 0.8;

/// The first and last step lack the odd kernel that runs between steps.
const WHOLE: f64 = 0.95;

#[derive(Clone, Copy)]
enum Anchor {
    Sampling,
    Name(WorkName),
    /// Every so many kernels, from the one at this index.
    Period {
        kernels: usize,
        first: usize,
    },
}

struct Sequence<'a> {
    trace: &'a Trace,
    gpu: &'a Gpu,
    /// Scratch, indexed by name and left all zero.
    counts: Vec<u32>,
}

pub fn steps(scope: Scope, gpu: &Gpu) -> Vec<Step> {
    let all = gpu.starting_in(scope.events);
    let mut sequence = Sequence { trace: scope.trace, gpu, counts: vec![0; scope.trace.work_names.len()] };
    let skipped = all.len().saturating_sub(SAMPLE) / 2;
    let sample = all.start + skipped..all.end - skipped;
    let Some((anchor, has_layers)) = sequence.choose(sample) else { return Vec::new() };
    let mut cuts = sequence.cuts(anchor, all.clone());
    cuts.push(all.end);
    let mut pieces: Vec<_> = cuts.windows(2).map(|pair| pair[0]..pair[1]).collect();
    // What lies before the first cut and after the last is a step only if it is as large as one.
    let smallest = pieces[1..pieces.len() - 1].iter().map(Range::len).min().unwrap_or(0);
    let mut is_whole = |piece: &Range<usize>| match anchor {
        Anchor::Period { kernels, .. } => sequence.kernels(piece.clone()).count() == kernels,
        _ => piece.len() as f64 >= WHOLE * smallest as f64 && (!has_layers || sequence.has_layers(piece.clone())),
    };
    pieces.pop_if(|last| !is_whole(last));
    let first = usize::from(!is_whole(&pieces[0]));
    let phases: Vec<_> = scope.trace.work_names.iter().map(|(_, name)| kernels::phase(name)).collect();
    pieces.drain(first..).map(|piece| sequence.step(piece, anchor, &phases)).filter(Step::has_kernels).collect()
}

fn is_heavy(work: &Work) -> bool {
    matches!(work.category, Category::Gemm | Category::Attention | Category::Moe | Category::Graph)
}

impl<'a> Sequence<'a> {
    fn kernels(&self, range: Range<usize>) -> impl Iterator<Item = &'a Work> + Clone + use<'a> {
        self.gpu.work.slice(range).filter(|work| work.category != Category::Copy)
    }

    fn count_names(&self, range: Range<usize>) -> Vec<usize> {
        let mut counts = vec![0; self.counts.len()];
        self.kernels(range).for_each(|work| counts[work.name.index()] += 1);
        counts
    }

    fn choose(&mut self, sample: Range<usize>) -> Option<(Anchor, bool)> {
        let counts = self.count_names(sample.clone());
        let mut names: Vec<_> = self.trace.work_names.iter().filter(|(name, _)| counts[name.index()] >= 2).collect();
        names.sort_by_key(|(name, text)| (std::cmp::Reverse(counts[name.index()]), *text));
        // Names of equal count are nearly always of one loop, and one of them stands for all.
        names.dedup_by_key(|(name, _)| counts[name.index()]);
        let anchors: Vec<_> = names.iter().take(MOST_CANDIDATES).map(|(name, _)| Anchor::Name(*name)).collect();
        let layered = [Anchor::Sampling]
            .iter()
            .chain(&anchors)
            .find(|anchor| self.fits(**anchor, sample.clone(), 2, Self::has_layers));
        if let Some(anchor) = layered.copied().or_else(|| self.exact_period(sample.clone())) {
            return Some((anchor, true));
        }
        let is_plain = |anchor: &&Anchor| {
            self.is_regular(**anchor, sample.clone()) && self.fits(**anchor, sample.clone(), 4, Self::hands_over)
        };
        anchors.iter().rev().find(is_plain).map(|anchor| (*anchor, false))
    }

    /// A capture that is a whole number of cycles begins with one. Otherwise each begins at the longest usual pause.
    fn exact_period(&mut self, sample: Range<usize>) -> Option<Anchor> {
        let indices: Vec<_> = self.kernel_indices(sample).collect();
        let (end, kernels) =
            repeating_end(&indices.iter().map(|index| self.gpu.work[*index].name).collect::<Vec<_>>())?;
        let indices = Some(&indices[end]).filter(|end| 2 * end.len() > indices.len())?;
        let pause = |offset: &usize| median(indices[*offset..].iter().step_by(kernels).map(|index| self.pause(*index)));
        let before = |end| self.kernels(0..end).count();
        let is_whole = before(self.gpu.work.len()).is_multiple_of(kernels);
        let first =
            indices[if is_whole { kernels - before(indices[0]) % kernels } else { (1..=kernels).max_by_key(pause)? }];
        let cycle = indices[0]..indices[kernels];
        (self.kernels(cycle.clone()).any(is_heavy) && self.has_layers(cycle))
            .then_some(Anchor::Period { kernels, first })
    }

    fn kernel_indices(&self, range: Range<usize>) -> impl Iterator<Item = usize> + use<'a> {
        self.gpu
            .work
            .slice(range.clone())
            .zip(range)
            .filter(|(work, _)| work.category != Category::Copy)
            .map(|(_, index)| index)
    }

    fn is_regular(&self, anchor: Anchor, sample: Range<usize>) -> bool {
        let mut lengths: Vec<_> = self.find(anchor, sample).windows(2).map(|pair| pair[1] - pair[0]).collect();
        lengths.sort();
        let usual = lengths.get(lengths.len() / 2).copied().unwrap_or(0);
        lengths.iter().filter(|length| length.abs_diff(usual) <= usual / 10).count() as f64
            >= MOSTLY * lengths.len() as f64
    }

    /// The start of `range`, then the index at which each further step begins.
    fn cuts(&self, anchor: Anchor, range: Range<usize>) -> Vec<usize> {
        let mut cuts = vec![range.start];
        if let Anchor::Period { kernels, first } = anchor {
            let offset = self.kernel_indices(range.start..first).count() % kernels;
            cuts.extend(self.kernel_indices(range).skip(offset).step_by(kernels));
            return cuts;
        }
        let anchors = self.find(anchor, range.clone());
        let in_layers = self.layer_names(range.clone(), anchors.len());
        for (index, &position) in anchors.iter().enumerate() {
            let bounds = cuts[index]..anchors.get(index + 1).copied().unwrap_or(range.end);
            cuts.push(self.boundary(anchor, position, bounds, &in_layers));
        }
        cuts
    }

    /// Between the launch of the work before this and its own. Time inside a launch is no pause: it blocks on a full queue.
    fn pause(&self, index: usize) -> Ns {
        let process = self.trace.process_of(self.gpu);
        let launched = |index: usize| {
            self.gpu.work.get(index).map(|work| work.call_id().map_or(work.span, |call| process.call(call).span))
        };
        launched(index).zip(launched(index - 1)).map_or(Ns::MAX, |(this, previous)| this.start - previous.end)
    }

    /// Whether the cycles of this anchor are steps, and leave little outside.
    fn fits(
        &mut self,
        anchor: Anchor,
        sample: Range<usize>,
        fewest: usize,
        is_step: fn(&mut Self, Range<usize>) -> bool,
    ) -> bool {
        let anchors = self.find(anchor, sample.clone());
        let cycles: Vec<_> = anchors.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let (covered, longest) =
            (cycles.iter().map(Range::len).sum::<usize>(), cycles.iter().map(Range::len).max().unwrap_or(0));
        let covers = sample.len() - covered <= 2 * longest || covered >= sample.len() / 2;
        let most_misses = ((1.0 - MOSTLY) * cycles.len() as f64) as usize;
        anchors.len() >= fewest
            && covers
            && cycles.into_iter().filter(|cycle| !is_step(self, cycle.clone())).nth(most_misses).is_none()
    }

    /// Sampling is several kernels, which count once until heavy work has run again.
    fn find(&self, anchor: Anchor, range: Range<usize>) -> Vec<usize> {
        let (mut found, mut is_armed) = (Vec::new(), true);
        self.gpu.work.slice(range.clone()).zip(range).for_each(|(work, index)| match anchor {
            Anchor::Name(name) if work.name == name => found.push(index),
            Anchor::Sampling if work.category == Category::Sampling && std::mem::take(&mut is_armed) => {
                found.push(index)
            }
            _ => is_armed |= is_heavy(work),
        });
        found
    }

    fn has_layers(&mut self, range: Range<usize>) -> bool {
        let kernels = self.kernels(range);
        kernels.clone().for_each(|work| self.counts[work.name.index()] += 1);
        let repeated = kernels.clone().filter(|work| self.counts[work.name.index()] >= LAYERS).count();
        let has = |category| kernels.clone().any(|work| work.category == category);
        // A graph hides its layers, unless attention runs between its pieces.
        let is_whole_graph = has(Category::Graph) && !has(Category::Attention);
        kernels.clone().for_each(|work| self.counts[work.name.index()] = 0);
        is_whole_graph || repeated > 0 && repeated as f64 >= MOSTLY * kernels.count() as f64
    }

    fn reads_back(&self, work: &Work) -> bool {
        work.category == Category::Copy
            && self.trace.routes.get(&work.name).is_some_and(|route| route.direction == Direction::D2H)
    }

    fn hands_over(&mut self, range: Range<usize>) -> bool {
        let mut work = self.gpu.work.slice(range);
        let is_piece = work.clone().any(|work| work.category == Category::Attention && work.origin == Origin::Single);
        work.any(|work| self.reads_back(work) || work.origin == Origin::FirstOfGraph && !is_piece)
    }

    /// The heavy kernels that run many times a step.
    fn layer_names(&self, range: Range<usize>, steps: usize) -> Vec<bool> {
        self.count_names(range).into_iter().map(|count| count >= 2 * steps).collect()
    }

    /// The index at which the next step begins: in the stretch around the anchor where no layer runs, after the
    /// tokens are read back or else at the host's longest pause.
    fn boundary(&self, anchor: Anchor, position: usize, bounds: Range<usize>, in_layers: &[bool]) -> usize {
        let work = &self.gpu.work;
        let is_layer = |index: &usize| {
            is_heavy(&work[*index])
                && (in_layers[work[*index].name.index()] || work[*index].category == Category::Graph)
        };
        let end = (position + 1..bounds.end).find(is_layer).unwrap_or(bounds.end);
        let start = match anchor {
            Anchor::Sampling => position,
            Anchor::Name(_) | Anchor::Period { .. } => {
                (bounds.start..=position).rfind(is_layer).unwrap_or(bounds.start)
            }
        };
        let after_read = (start..end).rfind(|index| self.reads_back(&work[*index])).map(|index| index + 1);
        after_read.or_else(|| (start + 1..=end).max_by_key(|index| self.pause(*index))).unwrap_or(end)
    }

    fn step(&self, range: Range<usize>, anchor: Anchor, phases: &[Option<Phase>]) -> Step {
        let process = self.trace.process_of(self.gpu);
        let (mut step, mut seen) = (Step::new(Batch::default()), [false; 4]);
        let mut in_graphs = Ns::ZERO;
        self.gpu.work.slice(range).for_each(|work| {
            step.include(
                work,
                work.call_id().filter(|_| work.origin != Origin::RestOfGraph).map(|call| process.call(call)),
            );
            phases[work.name.index()].into_iter().for_each(|phase| seen[phase as usize] = true);
            in_graphs += if work.origin == Origin::Single { Ns::ZERO } else { work.span.duration() };
        });
        step.batch.phase = match (seen[Phase::Prefill as usize], seen[Phase::Decode as usize]) {
            (true, true) => Phase::Mixed,
            (true, false) => Phase::Prefill,
            (false, true) => Phase::Decode,
            // Engines put the whole model in one graph only for decode.
            (false, false)
                if matches!(anchor, Anchor::Sampling) && step.graph_launches == 1 && in_graphs > Ns::ZERO =>
            {
                Phase::Decode
            }
            (false, false) => Phase::Unknown,
        };
        step
    }
}
