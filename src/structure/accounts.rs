//! Divides each step's period among compute, collectives, copies and idle time, and adds up what it lost to hosts.

use super::gaps::Gaps;
use super::steps::{Periods, Step};
use super::sweep::GpuState;
use super::waits::Waits;
use crate::report::budget::Budget;
use crate::trace::{Ns, Span};

/// Takes the stretches of a sweep over one GPU, and shares them out among its steps.
pub struct StepBudgets {
    periods: Periods,
    /// Laid out like the steps.
    times: Vec<StepTime>,
    /// The latest step that the sweep has entered.
    current: usize,
    current_end: Ns,
}

#[derive(Clone, Default)]
struct StepTime {
    budget: Budget,
    blocked: Ns,
}

impl StepTime {
    #[inline(always)]
    fn add(&mut self, state: GpuState, time: Ns) {
        match state {
            GpuState::Blocked => self.blocked += time,
            _ => state.add_to(&mut self.budget, time),
        }
    }
}

impl StepBudgets {
    /// The steps must already have their periods.
    pub fn new(steps: &[Step]) -> Self {
        let times = vec![StepTime::default(); steps.len()];
        Self { periods: Periods::of(steps), times, current: 0, current_end: Ns::MIN }
    }

    /// The stretches come in order of time.
    #[inline(always)]
    pub fn add(&mut self, state: GpuState, span: Span) {
        if span.end <= self.current_end {
            self.times[self.current].add(state, span.duration());
        } else {
            self.add_across_steps(state, span);
        }
    }

    #[inline(never)]
    fn add_across_steps(&mut self, state: GpuState, span: Span) {
        self.periods.divide(span, |index, time| self.times[index].add(state, time));
        if let Some(index) = self.periods.step_at(span.end) {
            self.current = index;
            self.current_end = self.periods.end_of(index);
        }
    }

    /// In a step, the time in which kernels are only blocked counts as waiting in a collective, so that its compute is
    /// the same on a rank that waits and on one that is late.
    pub fn finish(self, steps: &mut [Step]) {
        for (step, StepTime { budget, blocked }) in steps.iter_mut().zip(self.times) {
            step.budget = Budget { exposed_collective_ns: budget.exposed_collective_ns + blocked, ..budget };
            step.exposed_wait = blocked;
        }
    }
}

#[inline(never)]
pub fn add_losses(steps: &mut [Step], gaps: &Gaps, waits: &Waits) {
    let mut near = 0;
    for step in steps.iter_mut() {
        step.host_idle = gaps.idle_in(step.period(), &mut near).by_host;
        step.host_idle_inside = gaps.idle_in(step.span.clip(step.period()), &mut near).by_host;
    }

    let mut periods = Periods::of(steps);
    waits.all.iter().for_each(|wait| {
        if let Some(index) = periods.step_at(wait.span.start) {
            steps[index].exposed_wait += wait.exposed;
        }
    });
    waits.for_hosts.iter().for_each(|wait| {
        if let Some(index) = periods.step_at(wait.span.start) {
            steps[index].host_wait += wait.time;
        }
    });
}
