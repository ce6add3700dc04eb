//! One GPU's work as a sequence, and the questions that are asked of its stretches. A stretch is a range of indices.

use std::ops::Range;

use crate::structure::ownership::Owner;
use crate::trace::{CallKind, Category, Column, Direction, Gpu, Id, Ns, Origin, Process, Span, Trace, Work, WorkName};

/// A loop over layers runs each of its kernels at least this often.
pub(super) const FEWEST_LAYERS: u32 = 4;

/// In a stretch with layers, at least this share of the kernels belong to the loop.
const LOOP_SHARE: f64 = 0.8;

/// One layer has seven projections, two products for attention, and a few kernels that finish them.
const MOST_HEAVY_IN_A_LAYER: usize = 11;

/// What runs once in each step.
#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Sampling,
    Kernel(WorkName),
}

pub(super) struct Sequence<'a> {
    pub trace: &'a Trace,
    pub process: &'a Process,
    pub work: &'a Column<Work>,
    /// A count for each name, all zero between calls. `has_layers` runs for every cycle, too often to allocate it.
    scratch_counts: Vec<u32>,
}

/// Whether this is the kind of work that a model's layers are made of.
pub fn is_heavy(work: &Work) -> bool {
    matches!(work.category, Category::Gemm | Category::Attention | Category::Moe | Category::Graph)
}

impl<'a> Sequence<'a> {
    pub fn new(trace: &'a Trace, gpu: &'a Gpu) -> Self {
        Self { trace, process: trace.process_of(gpu), work: &gpu.work, scratch_counts: vec![0; trace.work_names.len()] }
    }

    /// All work but copies. A whole graph counts as one kernel here.
    pub fn kernels(&self, stretch: Range<usize>) -> impl Iterator<Item = &'a Work> + Clone + use<'a> {
        self.work.slice(stretch).filter(|work| work.category != Category::Copy)
    }

    pub fn kernel_indices(&self, stretch: Range<usize>) -> impl Iterator<Item = usize> + use<'a> {
        self.indexed(stretch).filter(|(_, work)| work.category != Category::Copy).map(|(index, _)| index)
    }

    fn indexed(&self, stretch: Range<usize>) -> impl Iterator<Item = (usize, &'a Work)> + use<'a> {
        let first = stretch.start;
        self.work.slice(stretch).enumerate().map(move |(offset, work)| (first + offset, work))
    }

    /// How often each kernel runs, indexed by name.
    pub fn count_names(&self, stretch: Range<usize>) -> Vec<usize> {
        let mut counts = vec![0; self.trace.work_names.len()];
        self.kernels(stretch).for_each(|work| counts[work.name.index()] += 1);
        counts
    }

    /// The indices at which the anchor runs.
    pub fn find(&self, anchor: Anchor, stretch: Range<usize>) -> Vec<usize> {
        let mut found = Vec::new();
        match anchor {
            Anchor::Kernel(name) => {
                self.indexed(stretch).filter(|(_, work)| work.name == name).for_each(|(index, _)| found.push(index));
            }
            // Sampling is several kernels, which count once until heavy work has run again.
            Anchor::Sampling => {
                let mut has_sampled = false;
                self.indexed(stretch).for_each(|(index, work)| {
                    if work.category == Category::Sampling && !has_sampled {
                        found.push(index);
                        has_sampled = true;
                    } else if is_heavy(work) {
                        has_sampled = false;
                    }
                });
            }
        }
        found
    }

    pub fn has_layers(&mut self, stretch: Range<usize>) -> bool {
        let kernels = self.kernels(stretch);
        let counts = &mut self.scratch_counts;
        kernels.clone().for_each(|work| counts[work.name.index()] += 1);
        let in_loop = kernels.clone().filter(|work| counts[work.name.index()] >= FEWEST_LAYERS).count();
        kernels.clone().for_each(|work| counts[work.name.index()] = 0);

        // A graph hides its layers, unless attention runs between its pieces.
        let runs = |category| kernels.clone().any(|work| work.category == category);
        let is_whole_graph = runs(Category::Graph) && !runs(Category::Attention);
        is_whole_graph || (in_loop > 0 && in_loop as f64 >= LOOP_SHARE * kernels.count() as f64)
    }

    /// A layer runs some kernels several times, and so can pass for a loop over layers. But it attends only once, and
    /// has no result for the host.
    pub fn is_one_layer(&self, stretch: Range<usize>) -> bool {
        let mut attention = self.kernels(stretch.clone()).filter(|work| work.category == Category::Attention);
        let Some(first) = attention.next() else { return false };
        attention.all(|work| work.name != first.name) && !self.returns_to_host(stretch)
    }

    /// Whether the stretch is small enough to be one layer, whose attention may not be known by its name.
    pub fn may_be_one_layer(&self, stretch: Range<usize>) -> bool {
        let mut heavy = self.kernels(stretch.clone()).filter(|work| is_heavy(work));
        heavy.nth(MOST_HEAVY_IN_A_LAYER).is_none() && !self.returns_to_host(stretch)
    }

    /// Whether the host built a graph while it launched the stretch, as it does at start-up.
    pub fn captures_graph(&self, stretch: Range<usize>) -> bool {
        let mut owners = self.work.slice(stretch).filter_map(|work| Owner::of(self.process, work));
        let (Some(first), Some(last)) = (owners.next(), owners.next_back()) else { return false };
        let calls = &first.thread.calls;
        let end = calls.partition_point(|call| call.span.start < last.call.span.start).max(first.call_index());
        calls.slice(first.call_index()..end).any(|call| call.kind == CallKind::EndCapture)
    }

    pub fn kernel_time(&self, stretch: Range<usize>) -> Ns {
        self.kernels(stretch).map(|work| work.span.duration()).sum()
    }

    pub fn reads_back(&self, work: &Work) -> bool {
        work.category == Category::Copy
            && self.trace.routes.get(&work.name).is_some_and(|route| route.direction == Direction::D2H)
    }

    /// Whether the host reads a result back in the stretch, or replays a graph that is more than a piece of a layer.
    pub fn returns_to_host(&self, stretch: Range<usize>) -> bool {
        let mut work = self.work.slice(stretch);
        let graphs_are_pieces =
            work.clone().any(|work| work.category == Category::Attention && work.origin == Origin::Single);
        work.any(|work| self.reads_back(work) || (work.origin == Origin::FirstOfGraph && !graphs_are_pieces))
    }

    /// The host's pause between launching the work before `index` and the work at it. At an end it is `Ns::MAX`.
    /// Time inside a launch is no pause, since a launch blocks when the GPU's queue is full.
    pub fn pause_before(&self, index: usize) -> Ns {
        let previous = index.checked_sub(1).and_then(|previous| self.launch_span(previous));
        match (previous, self.launch_span(index)) {
            (Some(previous), Some(launch)) => launch.start - previous.end,
            _ => Ns::MAX,
        }
    }

    /// Work whose launch was not recorded stands in for it.
    fn launch_span(&self, index: usize) -> Option<Span> {
        let work = self.work.get(index)?;
        Some(Owner::of(self.process, work).map_or(work.span, |owner| owner.call.span))
    }
}
