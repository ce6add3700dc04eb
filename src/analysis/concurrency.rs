//! How much compute, collectives and copies run beside each other on the same GPU, and the longest events of all.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::report::concurrency::{Concurrency, LongEvent};
use crate::stats::Longest;
use crate::structure::scope::Scope;
use crate::structure::sweep::Exposure;
use crate::trace::{Category, GpuId, Id, Intervals, Work};

pub fn analyse(scope: Scope, exposures: &[Exposure]) -> Concurrency {
    let (mut all, mut longest) = (Concurrency::default(), Longest::new(50));
    for ((id, gpu), Exposure { budget, .. }) in scope.gpus().zip(exposures) {
        let (mut collective, mut copy, mut ends) = (Intervals::default(), Intervals::default(), BinaryHeap::new());
        gpu.work.slice(gpu.touching(scope.window)).for_each(|work| {
            match work.category {
                Category::Collective => collective.push(work.span.clip(scope.window)),
                Category::Copy => copy.push(work.span.clip(scope.window)),
                _ => {}
            }
            while ends.peek().is_some_and(|Reverse(end)| *end <= work.span.start) {
                ends.pop();
            }
            if work.span.overlaps(scope.window) {
                ends.push(Reverse(work.span.end));
                all.most_at_once = all.most_at_once.max(ends.len() as u64);
                longest.offer(work.span.duration(), || (id, *work));
            }
        });
        let (collective_ns, copy_ns, both) = (collective.total(), copy.total(), collective.common(&copy));
        let copy_beside_exposed_collective = exposures[id.index()].collective.common(&copy);
        let compute_and_copy = copy_ns - budget.exposed_copy_ns - copy_beside_exposed_collective;
        let compute_and_collective = collective_ns - budget.exposed_collective_ns;
        all.compute_ns += budget.compute_ns;
        all.collective_ns += collective_ns;
        all.copy_ns += copy_ns;
        all.compute_and_collective_ns += compute_and_collective;
        all.compute_and_copy_ns += compute_and_copy;
        all.collective_and_copy_ns += both;
        all.compute_beside_either_ns +=
            compute_and_collective + compute_and_copy - (both - copy_beside_exposed_collective);
        all.collective_beside_either_ns += compute_and_collective + copy_beside_exposed_collective;
        all.copy_beside_either_ns += copy_ns - budget.exposed_copy_ns;
    }
    let event = |(gpu, work): (GpuId, Work)| {
        let stream = scope.trace.gpu(gpu).streams[work.stream.index()];
        LongEvent {
            name: scope.trace.work_names[work.name].into(),
            category: work.category,
            gpu,
            stream,
            span: work.span,
        }
    };
    Concurrency { longest: longest.finish().into_iter().map(event).collect(), ..all }
}
