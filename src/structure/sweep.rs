//! Divides a GPU's time. Every instant counts once: as compute, else collective, else copy, else idle.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::blocked::Blocking;
use crate::report::budget::Budget;
use crate::trace::{Category, FirstClaim, Gpu, Intervals, Ns, Span, Work};

/// In order of precedence: an instant has the first of these that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuState {
    Compute,
    /// A kernel has started, but only waits behind a collective. A GPU's budget counts that as compute.
    Blocked,
    Collective,
    Copy,
    Idle,
}

impl GpuState {
    #[inline(always)]
    pub fn add_to(self, budget: &mut Budget, time: Ns) {
        match self {
            Self::Compute | Self::Blocked => budget.compute_ns += time,
            Self::Collective => budget.exposed_collective_ns += time,
            Self::Copy => budget.exposed_copy_ns += time,
            Self::Idle => budget.idle_ns += time,
        }
    }
}

/// How far a sweep has come, and until when the work that it has passed keeps running.
struct Front {
    now: Ns,
    compute_until: Ns,
    collective_until: Ns,
    copy_until: Ns,
    blocking: Blocking,
    /// When each kernel that is still blocked will run, the earliest on top.
    blocked: BinaryHeap<Reverse<Span>>,
}

impl Front {
    #[inline(always)]
    fn advance<'a>(
        &mut self,
        to: Ns,
        next: Option<&'a Work>,
        visit: &mut impl FnMut(GpuState, Span, Option<&'a Work>),
    ) {
        // Most work follows a kernel after a short pause. With the states known here, a visitor has no choice to make.
        if self.blocked.is_empty() && self.collective_until.max(self.copy_until) <= self.now {
            let pause = self.compute_until.min(to);
            if self.now < pause {
                visit(GpuState::Compute, Span::new(self.now, pause), next);
                self.now = pause;
            }
            if self.now < to {
                visit(GpuState::Idle, Span::new(self.now, to), next);
                self.now = to;
            }
        }
        while self.now < to {
            let release = self.release_blocked();
            let (state, until) = if self.compute_until > self.now {
                (GpuState::Compute, self.compute_until)
            } else if let Some(release) = release {
                (GpuState::Blocked, release)
            } else if self.collective_until > self.now {
                (GpuState::Collective, self.collective_until)
            } else if self.copy_until > self.now {
                (GpuState::Copy, self.copy_until)
            } else {
                (GpuState::Idle, to)
            };
            let end = until.min(to);
            visit(state, Span::new(self.now, end), next);
            self.now = end;
        }
    }

    /// Lets the kernels run whose collective has ended, and tells when the next one will.
    #[inline(always)]
    fn release_blocked(&mut self) -> Option<Ns> {
        while let Some(&Reverse(running)) = self.blocked.peek() {
            if running.start > self.now {
                return Some(running.start);
            }
            self.compute_until = self.compute_until.max(running.end);
            self.blocked.pop();
        }
        None
    }

    #[inline(always)]
    fn pass(&mut self, work: &Work) {
        let running = self.blocking.running_part(work);
        if running.start > work.span.start {
            self.blocked.push(Reverse(running));
            return;
        }
        let until = match work.category {
            Category::Collective => &mut self.collective_until,
            Category::Copy => &mut self.copy_until,
            _ => &mut self.compute_until,
        };
        *until = work.span.end.max(*until);
    }
}

/// Cuts `window` into stretches of one state, and visits them in order. Each comes with the next work to start, if
/// there is any: for an idle stretch, that is the work that ends it.
#[inline(always)]
pub fn sweep<'a>(gpu: &'a Gpu, window: Span, mut visit: impl FnMut(GpuState, Span, Option<&'a Work>)) {
    let touching = gpu.touching(window);
    let mut front = Front {
        now: window.start,
        compute_until: Ns::MIN,
        collective_until: Ns::MIN,
        copy_until: Ns::MIN,
        blocking: Blocking::default(),
        blocked: BinaryHeap::new(),
    };
    gpu.work.slice(touching.clone()).for_each(|work| {
        front.advance(work.span.start, Some(work), &mut visit);
        front.pass(work);
    });
    front.advance(window.end, gpu.work.get(touching.end), &mut visit);
}

/// The wall time in which a GPU runs anything, over the whole capture.
pub fn busy_time(gpu: &Gpu) -> Ns {
    let mut claims = FirstClaim::default();
    gpu.work.iter().map(|work| claims.claim(work.span).duration()).sum()
}

/// One GPU's budget, and the times at which its collectives and copies are exposed.
#[derive(Default)]
pub struct Exposure {
    pub budget: Budget,
    pub collective: Intervals,
    pub copy: Intervals,
    /// The part of the budget's compute in which every kernel is blocked.
    pub blocked: Intervals,
}

impl Exposure {
    /// Takes the stretches of a sweep.
    #[inline(always)]
    pub fn add(&mut self, state: GpuState, span: Span) {
        state.add_to(&mut self.budget, span.duration());
        match state {
            GpuState::Collective => self.collective.push(span),
            GpuState::Copy => self.copy.push(span),
            GpuState::Blocked => self.blocked.push(span),
            GpuState::Compute | GpuState::Idle => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;
    use crate::trace::{Id, Link, Origin, ShapeId, StreamId, WorkName, span};

    const LONGEST: i64 = 25;

    fn any_work() -> impl Strategy<Value = Work> {
        let category = prop::sample::select(vec![Category::Gemm, Category::Collective, Category::Copy]);
        (0..100i64, 0..LONGEST, category, 0..2usize).prop_map(|(start, length, category, stream)| Work {
            span: span(start, start + length),
            name: WorkName::default(),
            launch: Link::UNKNOWN,
            shape: ShapeId::UNKNOWN,
            stream: StreamId::from_index(stream),
            category,
            origin: Origin::Single,
        })
    }

    fn count_every_nanosecond(work: &[Work], moments: std::ops::Range<i64>) -> Budget {
        let mut budget = Budget::default();
        for moment in moments {
            let runs = |category| work.iter().any(|work| work.category == category && work.span.holds(Ns(moment)));
            if runs(Category::Gemm) {
                budget.compute_ns += Ns(1);
            } else if runs(Category::Collective) {
                budget.exposed_collective_ns += Ns(1);
            } else if runs(Category::Copy) {
                budget.exposed_copy_ns += Ns(1);
            } else {
                budget.idle_ns += Ns(1);
            }
        }
        budget
    }

    fn count_blocked(work: &[Work], moments: std::ops::Range<i64>) -> Ns {
        let is_blocked = |index: usize, moment: Ns| {
            let ahead = work[..index].iter().filter(|other| other.stream == work[index].stream);
            let release =
                ahead.filter(|other| other.category == Category::Collective).map(|other| other.span.end).max();
            release.is_some_and(|release| moment < release && release <= work[index].span.end)
        };
        let are_all_blocked = |moment: &Ns| {
            let started = |index: &usize| work[*index].category == Category::Gemm && work[*index].span.holds(*moment);
            let kernels: Vec<_> = (0..work.len()).filter(started).collect();
            !kernels.is_empty() && kernels.into_iter().all(|index| is_blocked(index, *moment))
        };
        Ns(moments.map(Ns).filter(are_all_blocked).count() as i64)
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn the_budget_matches_brute_force_and_sums_to_the_window(
            mut work in prop::collection::vec(any_work(), 0..25),
            start in -5..60i64,
            length in 0..80i64,
        ) {
            work.sort_by_key(|work| work.span);
            let gpu = Gpu { work: work.iter().copied().collect(), longest: Ns(LONGEST), ..Gpu::default() };
            let mut exposure = Exposure::default();
            sweep(&gpu, span(start, start + length), |state, span, _| exposure.add(state, span));
            let Exposure { budget, blocked, .. } = exposure;
            prop_assert_eq!(blocked.total(), count_blocked(&work, start..start + length));
            prop_assert_eq!(budget, count_every_nanosecond(&work, start..start + length));
            prop_assert_eq!(budget.total(), Ns(length));
        }
    }
}
