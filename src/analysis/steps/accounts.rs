//! Divides each step's period among compute, collectives, copies and idle time, and finds whom it waited for.

use super::Step;
use crate::analysis::budget::sweep;
use crate::analysis::collectives::Wait;
use crate::analysis::idle::Gaps;
use crate::trace::*;

/// Gives each part of a stretch of time to the step whose period it falls in. Stretches come roughly in order.
#[derive(Default)]
pub struct Periods {
    near: usize,
}

impl Periods {
    #[inline]
    pub fn find(&mut self, steps: &[Step], moment: Ns) -> Option<usize> {
        if !steps.get(self.near).is_some_and(|step| step.period().holds(moment)) {
            self.near = steps.partition_point(|step| step.period().end <= moment);
        }
        steps.get(self.near).filter(|step| step.span.start <= moment).map(|_| self.near)
    }

    #[inline]
    pub fn share(&mut self, steps: &mut [Step], span: Span, mut credit: impl FnMut(usize, &mut Step, Ns)) {
        self.find(steps, span.start);
        for (index, step) in steps.iter_mut().enumerate().skip(self.near) {
            if step.span.start >= span.end {
                break;
            }
            credit(index, step, span.clip(step.period()).duration());
        }
    }
}

pub fn fill(gpu: &Gpu, gaps: &Gaps, waits: &Column<Wait>, steps: &mut [Step]) {
    let Some(all) = steps.first().zip(steps.last()).map(|(first, last)| first.period().hull(last.period())) else {
        return;
    };
    let mut periods = Periods::default();
    sweep(gpu, all, |state, span, _| periods.share(steps, span, |_, step, time| step.budget.add(state, time)));
    let mut near = 0;
    for step in steps.iter_mut() {
        step.host_idle = gaps.within(step.period(), &mut near).0;
        step.host_idle_inside = gaps.within(step.span.clip(step.period()), &mut near).0;
    }
    for wait in waits.iter() {
        if let Some(step) = periods.find(steps, wait.span.start).map(|index| &mut steps[index]) {
            step.exposed_wait += wait.exposed;
            step.host_wait += wait.by_host;
        }
    }
}
