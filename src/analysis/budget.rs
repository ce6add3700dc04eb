//! Where each GPU's time went. Every instant counts once: as compute, else collective, else copy, else idle.

use serde::{Deserialize, Serialize};

use super::window::Scope;
use crate::trace::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Compute,
    Collective,
    Copy,
    Idle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub compute_ns: Ns,
    pub exposed_collective_ns: Ns,
    pub exposed_copy_ns: Ns,
    pub idle_ns: Ns,
}

impl Budget {
    #[inline]
    pub fn add(&mut self, state: State, time: Ns) {
        *match state {
            State::Compute => &mut self.compute_ns,
            State::Collective => &mut self.exposed_collective_ns,
            State::Copy => &mut self.exposed_copy_ns,
            State::Idle => &mut self.idle_ns,
        } += time;
    }

    pub fn busy(&self) -> Ns {
        self.compute_ns + self.exposed_collective_ns + self.exposed_copy_ns
    }

    pub fn total(&self) -> Ns {
        self.busy() + self.idle_ns
    }

    pub fn mean<'a>(budgets: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mean = |part: fn(&Self) -> Ns| budgets.clone().map(part).sum::<Ns>().per(budgets.clone().count() as u64);
        Self {
            compute_ns: mean(|budget| budget.compute_ns),
            exposed_collective_ns: mean(|budget| budget.exposed_collective_ns),
            exposed_copy_ns: mean(|budget| budget.exposed_copy_ns),
            idle_ns: mean(|budget| budget.idle_ns),
        }
    }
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GpuRow {
    pub label: String,
    pub pid: Option<i64>,
    pub device_id: i64,
    pub rank: Option<u32>,
    pub name: Option<String>,
    pub memory_bytes: Option<u64>,
    pub kernel_count: u64,
    pub kernel_time_ns: Ns,
    pub kernels_with_launch: u64,
    /// A graph replay is one launch, however many kernels it has.
    pub launch_count: u64,
    pub graph_launch_count: u64,
    pub busy_ns: Ns,
    #[serde(flatten)]
    pub budget: Budget,
}

pub fn describe(scope: Scope, gpu: &Gpu, budget: Budget) -> GpuRow {
    let (process, hardware) = (scope.trace.process_of(gpu), scope.trace.hardware_of(gpu));
    let mut row = GpuRow {
        label: gpu.label.clone(),
        pid: Some(process.pid),
        device_id: gpu.device,
        rank: process.rank,
        name: hardware.and_then(|hardware| hardware.name.clone()),
        memory_bytes: hardware.and_then(|hardware| hardware.memory_bytes),
        busy_ns: budget.busy(),
        budget,
        ..GpuRow::default()
    };
    scope.work(gpu).filter(|work| work.category != Category::Copy).for_each(|work| {
        if work.category.is_kernel() {
            row.kernel_count += 1;
            row.kernel_time_ns += work.span.duration();
            row.kernels_with_launch += u64::from(work.call_id().is_some());
        }
        row.launch_count += u64::from(work.origin != Origin::RestOfGraph);
        row.graph_launch_count += u64::from(work.origin == Origin::FirstOfGraph);
    });
    row
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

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
