//! Adds to each kernel what its name does not say and its surroundings do. It needs the links to the launches.

mod callers;
mod messages;
mod sampler;

use crate::knowledge::context::Generic;
use crate::knowledge::kernels;
use crate::trace::Trace;

#[inline(never)]
pub fn apply(trace: &mut Trace) {
    let generic: Vec<_> = trace.work_names.iter().map(|(_, name)| Generic::of(name, kernels::category(name))).collect();
    callers::categorise(trace, &generic);
    sampler::categorise(trace);
    messages::add_sizes(trace);
}
