//! Finds the step in whose period a moment falls.

use super::step::Step;
use crate::trace::{Ns, Span};

/// The periods of one GPU's steps. Questions are fastest in order of time, as most then have the last one's answer.
pub struct Periods {
    periods: Vec<Span>,
    /// The first period that ends after the moment last asked about.
    current_index: usize,
    /// That period, or an empty span if there is none.
    current: Span,
}

impl Periods {
    pub fn of(steps: &[Step]) -> Self {
        Self { periods: steps.iter().map(Step::period).collect(), current_index: 0, current: Span::default() }
    }

    /// From the first period's start to the last one's end.
    pub fn hull(&self) -> Option<Span> {
        Some(self.periods.first()?.hull(*self.periods.last()?))
    }

    pub fn end_of(&self, step: usize) -> Ns {
        self.periods[step].end
    }

    #[inline(always)]
    pub fn step_at(&mut self, moment: Ns) -> Option<usize> {
        if !self.current.holds(moment) {
            self.current_index = self.periods.partition_point(|period| period.end <= moment);
            self.current = self.periods.get(self.current_index).copied().unwrap_or_default();
        }
        self.current.holds(moment).then_some(self.current_index)
    }

    /// Calls `credit` with the index of each step whose period overlaps `span`, and with the time that they share.
    #[inline(always)]
    pub fn divide(&mut self, span: Span, mut credit: impl FnMut(usize, Ns)) {
        if let Some(index) = self.step_at(span.start)
            && span.end <= self.current.end
        {
            credit(index, span.duration());
            return;
        }
        let from_current = self.periods.iter().enumerate().skip(self.current_index);
        for (index, period) in from_current.take_while(|(_, period)| period.start < span.end) {
            credit(index, span.clip(*period).duration());
        }
    }
}
