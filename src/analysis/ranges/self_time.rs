//! Gives each instant and each launch of a thread to the innermost range alone, so that the times add up.

use super::names::{RangeClass, RangeNames};
use super::sums::RangeSums;
use crate::report::ranges::Launched;
use crate::structure::ownership::OpenRanges;
use crate::structure::scope::Scope;
use crate::trace::{Ns, Range, Span, Thread};

pub fn add_host_time<'a>(sums: &mut RangeSums<'a>, names: &mut RangeNames<'a>, scope: Scope, thread: &Thread) {
    let mut open = OpenRanges::default();
    let mut last_start = Ns::MIN;
    thread.annotations.iter().for_each(|range| {
        divide_stretch(sums, &mut open, Span::new(last_start, range.span.start), scope.events);
        enter(&mut open, names, range);
        last_start = range.span.start;
    });
    divide_stretch(sums, &mut open, Span::new(last_start, Ns::MAX), scope.events);
}

/// No range begins inside `stretch`, so its time goes to the innermost open range until that ends, then to the next.
fn divide_stretch<'a>(sums: &mut RangeSums<'a>, open: &mut OpenRanges<RangeClass<'a>>, stretch: Span, window: Span) {
    let mut now = stretch.start;
    while now < stretch.end
        && let Some(innermost) = open.innermost_at(now)
    {
        let until = innermost.end.min(stretch.end);
        sums.add_host_self_time(innermost.value, Span::new(now, until).clip(window).duration());
        now = until;
    }
}

/// `by_call` has what each of the thread's calls launched.
pub fn add_gpu_time<'a>(sums: &mut RangeSums<'a>, names: &mut RangeNames<'a>, thread: &Thread, by_call: &[Launched]) {
    let mut open = OpenRanges::default();
    let mut unopened = thread.annotations.iter().peekable();
    // Most calls have the same range around them as the one before, so they are added together.
    let mut pending: Option<(RangeClass, Launched)> = None;
    thread.calls.iter().enumerate().for_each(|(index, call)| {
        let launched = by_call[index];
        if launched.count == 0 {
            return;
        }
        while let Some(range) = unopened.next_if(|range| range.span.start <= call.span.start) {
            enter(&mut open, names, range);
        }
        let Some(innermost) = open.innermost_around(call) else { return };
        if let Some((class, sum)) = &mut pending
            && *class == innermost.value
        {
            sum.add(launched);
        } else if let Some((class, sum)) = pending.replace((innermost.value, launched)) {
            sums.add_launches(class, sum);
        }
    });
    if let Some((class, sum)) = pending {
        sums.add_launches(class, sum);
    }
}

fn enter<'a>(open: &mut OpenRanges<RangeClass<'a>>, names: &mut RangeNames<'a>, range: &Range) {
    let mut class = names.classify(range.name);
    if let Some(outer) = open.innermost_at(range.span.start) {
        class = class.inside(outer.value);
    }
    open.open(range, class);
}
