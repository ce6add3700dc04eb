//! How much compute, collectives and copies run beside each other on the same GPU, and the longest events of all.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::report::concurrency::{Concurrency, LongEvent};
use crate::report::section::Section;
use crate::stats::Longest;
use crate::structure::Structure;
use crate::structure::scope::Scope;
use crate::structure::sweep::Exposure;
use crate::trace::{Category, Id, Intervals, Ns, Span, Trace, WorkId};

const LISTED_EVENTS: usize = 50;

#[inline(never)]
pub fn analyse(scope: Scope, structure: &Structure) -> Section<Concurrency> {
    if !scope.has_work() {
        return Section::absent("No GPU work was recorded in the window.");
    }
    let mut sums = Concurrency::default();
    let mut longest = Longest::new(LISTED_EVENTS);
    for (gpu, exposure) in scope.trace.gpu_ids().zip(&structure.exposures) {
        let mut collectives = Intervals::default();
        let mut copies = Intervals::default();
        // When the work in each lane ends. Work takes a free lane if there is one, so the lanes are the most at once.
        let mut lanes = BinaryHeap::new();
        scope.work_touching(gpu, scope.window).for_each(|(id, work)| {
            match work.category {
                Category::Collective => collectives.push(work.span.clip(scope.window)),
                Category::Copy => copies.push(work.span.clip(scope.window)),
                _ => {}
            }
            if work.span.overlaps(scope.window) {
                take_lane(&mut lanes, work.span);
                longest.offer(work.span.duration(), || id);
            }
        });
        sums.most_at_once = sums.most_at_once.max(lanes.len() as u64);
        add_overlaps(&mut sums, exposure, &collectives, &copies);
    }
    sums.longest = longest.finish().into_iter().map(|id| long_event(scope.trace, id)).collect();
    Section::Present(sums)
}

#[inline]
fn take_lane(lanes: &mut BinaryHeap<Reverse<Ns>>, work: Span) {
    if let Some(mut first_free) = lanes.peek_mut()
        && first_free.0 <= work.start
    {
        *first_free = Reverse(work.end);
        return;
    }
    lanes.push(Reverse(work.end));
}

/// The times of compute are too many to keep, so its overlaps are found by subtraction: a collective that is not
/// exposed runs beside compute, and so does a copy that is neither exposed nor beside an exposed collective.
/// A blocked kernel does not run, so it hides nothing.
fn add_overlaps(sums: &mut Concurrency, exposure: &Exposure, collectives: &Intervals, copies: &Intervals) {
    let budget = exposure.budget;
    let collective_time = collectives.total();
    let blocked_time = exposure.blocked.total();
    let copy_time = copies.total();
    let hidden_copy_time = copy_time - budget.exposed_copy_ns;

    let collective_and_copy = collectives.common(copies);
    let collective_and_copy_alone = exposure.collective.common(copies) + exposure.blocked.common(copies);
    let all_three = collective_and_copy - collective_and_copy_alone;
    let compute_and_collective = collective_time - budget.exposed_collective_ns - blocked_time;
    let compute_and_copy = hidden_copy_time - collective_and_copy_alone;

    sums.compute_ns += budget.compute_ns - blocked_time;
    sums.collective_ns += collective_time;
    sums.copy_ns += copy_time;
    sums.compute_and_collective_ns += compute_and_collective;
    sums.compute_and_copy_ns += compute_and_copy;
    sums.collective_and_copy_ns += collective_and_copy;
    sums.compute_beside_either_ns += compute_and_collective + compute_and_copy - all_three;
    sums.collective_beside_either_ns += compute_and_collective + collective_and_copy_alone;
    sums.copy_beside_either_ns += hidden_copy_time;
}

fn long_event(trace: &Trace, id: WorkId) -> LongEvent {
    let work = trace.work(id);
    LongEvent {
        name: trace.work_names[work.name].into(),
        category: work.category,
        gpu: id.gpu,
        stream: trace.gpu(id.gpu).streams[work.stream.index()],
        span: work.span,
    }
}
