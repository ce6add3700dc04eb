//! Divides each step's period among compute, collectives, copies and idle time, and finds whom it waited for.

use super::Step;
use crate::structure::gaps::Gaps;
use crate::structure::sweep::sweep;
use crate::structure::waits::Wait;
use crate::trace::{Column, Gpu, Ns, Span};

/// Gives each part of a stretch of time to the step whose period it falls in. Stretches come roughly in order.
#[derive(Default)]
pub struct Periods {
    near: usize,
    /// Of the step at `near`, once one was found.
    period: Span,
}

impl Periods {
    #[inline]
    pub fn find(&mut self, steps: &[Step], moment: Ns) -> Option<usize> {
        if !self.period.holds(moment) {
            self.near = steps.partition_point(|step| step.period().end <= moment);
            self.period = steps.get(self.near).map(Step::period).unwrap_or_default();
        }
        self.period.holds(moment).then_some(self.near)
    }

    #[inline]
    pub fn share(&mut self, steps: &mut [Step], span: Span, mut credit: impl FnMut(usize, &mut Step, Ns)) {
        if let Some(index) = self.find(steps, span.start).filter(|_| span.end <= self.period.end) {
            return credit(index, &mut steps[index], span.duration());
        }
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
