//! Which GPU work counts towards an operator or a module, and for how long.

use crate::structure::blocked::Blocking;
use crate::structure::scope::Scope;
use crate::trace::{Category, Direction, Gpu, Ns, Trace, Work};

/// Visits kernels and copies within the GPU, each with its time less any wait behind a collective. Memsets and copies
/// over a link say nothing of how well an operator uses the GPU, and have a page of their own.
pub fn for_each<'a>(scope: Scope<'a>, gpu: &'a Gpu, mut visit: impl FnMut(&'a Work, Ns)) {
    let mut blocking = Blocking::default();
    scope.work(gpu).for_each(|work| {
        if work.category != Category::Copy || stays_on_gpu(scope.trace, work) {
            visit(work, blocking.running_part(work).duration());
        }
    });
}

fn stays_on_gpu(trace: &Trace, copy: &Work) -> bool {
    trace.routes.get(&copy.name).is_some_and(|route| route.direction == Direction::D2D)
}
