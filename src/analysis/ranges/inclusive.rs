//! Gives each range of a thread all the time and all the launches inside it.
//!
//! A range inside another of its own group adds nothing, or recursion would count twice.

use foldhash::HashMap;

use super::names::{NameGroup, RangeNames};
use super::sums::RangeSums;
use crate::report::ranges::Launched;
use crate::structure::ownership::CallsInRanges;
use crate::structure::scope::Scope;
use crate::trace::{FirstClaim, Thread};

/// What the earlier ranges of one group have counted already.
#[derive(Default)]
struct AlreadyCounted {
    time: FirstClaim,
    /// The calls before this index.
    calls_end: usize,
}

/// `by_call` has what each of the thread's calls launched.
pub fn add_times(sums: &mut RangeSums, names: &mut RangeNames, scope: Scope, thread: &Thread, by_call: Vec<Launched>) {
    let totals = RunningTotals::new(by_call);
    let mut calls = CallsInRanges::new(thread);
    let mut by_group = HashMap::<NameGroup, AlreadyCounted>::default();
    thread.annotations.iter().for_each(|range| {
        let group = names.classify(range.name).group;
        let counted = by_group.entry(group).or_default();

        let inside = calls.inside(range);
        let first_new = inside.start.max(counted.calls_end);
        counted.calls_end = inside.end.max(first_new);
        let launched = totals.between(first_new, counted.calls_end);
        let host_time = counted.time.claim(range.span).clip(scope.events).duration();

        // A range from before the window counts too, if its kernels run inside the window.
        if scope.host_time(range.span).is_some() || launched.count > 0 {
            sums.add_inclusive(group, host_time, launched);
        }
    });
}

/// For each call, what it and all calls before it launched.
struct RunningTotals(Vec<Launched>);

impl RunningTotals {
    /// The sums replace the single values, since there may be no room for both.
    fn new(mut by_call: Vec<Launched>) -> Self {
        let mut total = Launched::default();
        for launched in &mut by_call {
            total.add(*launched);
            *launched = total;
        }
        Self(by_call)
    }

    fn before(&self, call: usize) -> Launched {
        call.checked_sub(1).map_or(Launched::default(), |previous| self.0[previous])
    }

    /// What was launched from the call at `start` up to, but not including, the one at `end`.
    fn between(&self, start: usize, end: usize) -> Launched {
        let earlier = self.before(start);
        let later = self.before(end);
        Launched { count: later.count - earlier.count, time_ns: later.time_ns - earlier.time_ns }
    }
}
