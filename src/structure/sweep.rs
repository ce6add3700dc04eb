//! Divides a GPU's time. Every instant counts once: as compute, else collective, else copy, else idle.

use crate::report::budget::Budget;
use crate::trace::{Category, FirstClaim, Gpu, Intervals, Ns, Span, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Compute,
    Collective,
    Copy,
    Idle,
}

/// Cuts `window` into stretches of one state, in order. An idle one comes with the work that ends it, if any does.
#[inline]
pub fn sweep<'a>(gpu: &'a Gpu, window: Span, mut visit: impl FnMut(State, Span, Option<&'a Work>)) {
    let touching = gpu.touching(window);
    let mut reach = [Ns::MIN; 3];
    let mut cursor = window.start;
    let mut advance = |reach: &[Ns; 3], to: Ns, next: Option<&'a Work>| {
        while cursor < to {
            let (state, end) = match *reach {
                [compute, ..] if compute > cursor => (State::Compute, compute),
                [_, collective, _] if collective > cursor => (State::Collective, collective),
                [.., copy] if copy > cursor => (State::Copy, copy),
                _ => (State::Idle, to),
            };
            visit(state, Span::new(cursor, end.min(to)), next);
            cursor = end.min(to);
        }
    };
    gpu.work.slice(touching.clone()).for_each(|work| {
        advance(&reach, work.span.start, Some(work));
        let class = match work.category {
            Category::Collective => 1,
            Category::Copy => 2,
            _ => 0,
        };
        reach[class] = reach[class].max(work.span.end);
    });
    advance(&reach, window.end, gpu.work.get(touching.end));
}

/// Over the whole capture.
pub fn busy(gpu: &Gpu) -> Ns {
    let mut first = FirstClaim::default();
    gpu.work.iter().map(|work| first.claim(work.span).duration()).sum()
}

/// One GPU's budget, with the places of its exposed parts.
#[derive(Default)]
pub struct Exposure {
    pub budget: Budget,
    pub collective: Intervals,
    pub copy: Intervals,
}

pub fn exposure(gpu: &Gpu, window: Span) -> Exposure {
    let mut exposure = Exposure::default();
    sweep(gpu, window, |state, span, _| {
        exposure.budget.add(state, span.duration());
        match state {
            State::Collective => exposure.collective.push(span),
            State::Copy => exposure.copy.push(span),
            State::Compute | State::Idle => {}
        }
    });
    exposure
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;
    use crate::trace::{Link, Origin, span};

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn the_budget_matches_brute_force_and_sums_to_the_window(
            mut items in prop::collection::vec((0..100i64, 0..25i64, 0..3usize), 0..25), start in -5..60i64, length in 0..80i64,
        ) {
            items.sort();
            let mut gpu = Gpu { longest: Ns(25), ..Gpu::default() };
            for &(start, length, class) in &items {
                let category = [Category::Gemm, Category::Collective, Category::Copy][class];
                let (name, stream) = Default::default();
                gpu.work.push(Work { span: span(start, start + length), name, launch: Link::Unknown, stream, category, origin: Origin::Single });
            }
            let mut expected = Budget::default();
            for moment in start..start + length {
                let class = items.iter().filter(|item| (item.0..item.0 + item.1).contains(&moment)).map(|item| item.2).min();
                expected.add([State::Compute, State::Collective, State::Copy, State::Idle][class.unwrap_or(3)], Ns(1));
            }
            let budget = exposure(&gpu, span(start, start + length)).budget;
            prop_assert_eq!(budget, expected);
            prop_assert_eq!(budget.total(), Ns(length));
        }
    }
}
