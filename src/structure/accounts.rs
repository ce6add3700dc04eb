//! Divides each step's period among compute, collectives, copies and idle time, and adds up what it lost to hosts.

use super::gaps::Gaps;
use super::steps::{Periods, Step};
use super::sweep::{GpuState, sweep};
use super::waits::Wait;
use crate::trace::{Column, Gpu};

/// The steps must already have their periods. In a step, the time in which kernels are only blocked counts as waiting
/// in a collective, so that its compute is the same on a rank that waits and on one that is late.
pub fn fill(steps: &mut [Step], gpu: &Gpu, gaps: &Gaps, waits: &Column<Wait>) {
    let mut periods = Periods::of(steps);
    let Some(all_periods) = periods.hull() else { return };
    sweep(gpu, all_periods, |state, span, _| {
        periods.divide(span, |index, time| {
            let step = &mut steps[index];
            if state == GpuState::Blocked {
                step.budget.exposed_collective_ns += time;
                step.exposed_wait += time;
            } else {
                state.add_to(&mut step.budget, time);
            }
        });
    });

    let mut near = 0;
    for step in steps.iter_mut() {
        step.host_idle = gaps.idle_in(step.period(), &mut near).by_host;
        step.host_idle_inside = gaps.idle_in(step.span.clip(step.period()), &mut near).by_host;
    }

    for wait in waits.iter() {
        if let Some(index) = periods.step_at(wait.span.start) {
            steps[index].exposed_wait += wait.exposed;
            steps[index].host_wait += wait.by_host;
        }
    }
}
