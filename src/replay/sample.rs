//! Chooses what to replay, so that the cost does not grow with the file.
//!
//! A small window is replayed whole. A large one is cut into blocks that hold equally many pieces of work, at step
//! starts where there are steps. The first or the middle block alone would miss rare stalls, so the blocks are sorted
//! by how slowly their work goes, and dealt into groups of equal total time. The middle block of each group stands for
//! its group. The slowest block of all stands for itself.

use crate::structure::scope::Scope;
use crate::structure::steps::Step;
use crate::trace::{Gpu, Id, Ns, Span};

/// The pieces of GPU work that are replayed at most, over all GPUs, unless single steps hold more.
const MOST_WORK: usize = if cfg!(test) { 50_000 } else { 100_000 };
const GROUPS: usize = 3;
/// A block with fewer steps would be all edge: the queue that it starts with would decide its length.
const FEWEST_STEPS: usize = 4;
/// Large steps come fewer to a block, and one that is larger than this by itself is cut.
const MOST_WORK_IN_A_BLOCK: usize = 70_000;

pub struct Stretch {
    /// The work that starts in it is replayed.
    pub span: Span,
    /// How many times its own length it stands for.
    pub weight: f64,
}

struct Block {
    span: Span,
    work: usize,
}

impl Block {
    fn time_per_work(&self) -> f64 {
        self.span.duration().as_f64() / self.work as f64
    }
}

#[inline(never)]
pub fn choose(scope: Scope, steps: &[Vec<Step>]) -> Vec<Stretch> {
    let count = |gpu: &Gpu| gpu.starting_in(scope.window).len();
    let total: usize = scope.trace.gpus.iter().map(count).sum();
    let Some((id, busiest)) = scope.gpus().max_by_key(|(_, gpu)| count(gpu)) else { return Vec::new() };
    if total <= MOST_WORK {
        return vec![Stretch { span: scope.window, weight: 1.0 }];
    }
    let on_busiest = |work: usize| (work as f64 * count(busiest) as f64 / total as f64).ceil() as usize;
    let sizes = on_busiest(MOST_WORK / (GROUPS + 1))..on_busiest(MOST_WORK_IN_A_BLOCK);
    let mut blocks = cut(busiest, scope.window, &steps[id.index()], sizes);
    blocks.sort_by(|a, b| a.time_per_work().total_cmp(&b.time_per_work()));
    let mut stretches = Vec::from_iter(blocks.pop().map(|slowest| Stretch { span: slowest.span, weight: 1.0 }));
    let rest: Ns = blocks.iter().map(|block| block.span.duration()).sum();
    let mut group = Vec::new();
    let mut dealt = Ns::ZERO;
    for block in &blocks {
        group.push(block.span);
        dealt += block.span.duration();
        if dealt >= rest.scaled(stretches.len() as f64 / GROUPS as f64) {
            let span = group[group.len() / 2];
            let time: Ns = group.drain(..).map(Span::duration).sum();
            stretches.push(Stretch { span, weight: time.share_of(span.duration()) });
        }
    }
    stretches.sort_by_key(|stretch| stretch.span);
    stretches
}

/// Cuts the window into blocks whose number of pieces on `gpu` lies in `sizes`. The last takes what is left over.
fn cut(gpu: &Gpu, window: Span, steps: &[Step], sizes: std::ops::Range<usize>) -> Vec<Block> {
    let indices = gpu.starting_in(window);
    let mut blocks = Vec::new();
    let mut start = window.start;
    while start < window.end {
        let first = gpu.starting_in(Span::new(start, window.end)).start;
        let after = |pieces: usize| {
            let index = first + pieces;
            if index + sizes.start / 2 < indices.end { gpu.work[index].span.start } else { window.end }
        };
        let earliest = after(sizes.start);
        let steps_before = |moment| steps.partition_point(|step| step.span.start < moment);
        let latest = after(sizes.end);
        // The block ends at a step's start: the first that gives it enough, or else the last that fits.
        let enough = steps_before(earliest).max(steps_before(start) + FEWEST_STEPS);
        let end = match steps[..steps_before(latest).min(enough + 1)].last() {
            Some(step) if step.span.start > start && earliest < window.end => step.span.start,
            _ => earliest.max(start + Ns(1)),
        };
        let span = Span::new(start, end);
        blocks.push(Block { span, work: gpu.starting_in(span).len().max(1) });
        start = end;
    }
    blocks
}
