//! What a host thread was doing while its GPU waited for it.

use foldhash::HashMap;

use crate::knowledge::{calls, labels};
use crate::report::idle::{ActivityKind, HostActivity};
use crate::trace::{FirstClaim, Label, Ns, Ranges, Span, Thread, Trace, covers_most};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ActivityIds {
    pub activity: ActivityKind,
    pub name: Option<Label>,
    /// The annotation around it, where that is something else.
    pub range: Option<Label>,
}

impl ActivityIds {
    pub fn spelled(self, trace: &Trace) -> HostActivity {
        let spell = |label: Label| labels::grouped(calls::plain_name(&trace.labels[label])).into();
        HostActivity { activity: self.activity, name: self.name.map(spell), range: self.range.map(spell) }
    }
}

/// Looking further than this into one gap would make the cost depend on how crowded it is.
const MOST_EVENTS: usize = 512;

/// Blames what covers most of `span`. `launch` is the index of the call that ends it.
pub fn blame(trace: &Trace, thread: &Thread, launch: usize, span: Span, is_long: bool) -> ActivityIds {
    let annotation = thread.annotations.covering_most(span).next();
    let inside = |activity, name| ActivityIds {
        activity,
        name: Some(name),
        range: annotation.map(|range| range.name).filter(|range| *range != name),
    };
    let covering = |ranges: &Ranges| ranges.covering_most(span).next().map(|range| range.name);
    if let Some(name) = covering(&thread.overhead) {
        return inside(ActivityKind::Profiler, name);
    }
    let after_middle = thread.calls.partition_point_near(launch, |call| call.span.start <= span.middle());
    let call =
        after_middle.checked_sub(1).map(|index| &thread.calls[index]).filter(|call| covers_most(call.span, span));
    let many_calls = || busiest(thread.calls.slice(0..launch).rev().map(|call| (call.span, call.name)), span);
    if let Some(name) = call.map(|call| call.name).or_else(|| is_long.then(many_calls).flatten()) {
        return inside(ActivityKind::Call, name);
    }
    if let Some(name) = covering(&thread.waits) {
        return inside(ActivityKind::OsWait, name);
    }
    let frame = thread.python.covering_most(span).find(|frame| labels::is_own_code(&trace.labels[frame.name]));
    let innermost = [annotation, thread.operators.covering_most(span).next(), frame]
        .into_iter()
        .flatten()
        .min_by_key(|range| range.span.duration());
    let many_ranges = || {
        let before = thread.annotations.0.partition_point(|range| range.span.start < span.end);
        let ranges = thread.annotations.0.slice(0..before).rev().map(|range| (range.span, range.name));
        busiest(ranges.filter(|(range, _)| !covers_most(*range, span)), span)
    };
    // Several short ranges that fill a gap say more than one that also covers much else.
    let is_vague = innermost.is_none_or(|range| range.span.duration() > span.duration().scaled(2.0));
    match (is_long && is_vague).then(many_ranges).flatten().or(innermost.map(|range| range.name)) {
        Some(name) => inside(ActivityKind::Range, name),
        None => ActivityIds { activity: ActivityKind::Untraced, name: None, range: None },
    }
}

/// The name with the most time in `span`, if the events together cover most of it. They come latest first.
fn busiest(events: impl Iterator<Item = (Span, Label)>, span: Span) -> Option<Label> {
    let mut events: Vec<_> = events.take(MOST_EVENTS).take_while(|(event, _)| event.end > span.start).collect();
    events.reverse();
    let (mut first, mut totals) = (FirstClaim::default(), HashMap::<Label, Ns>::default());
    events
        .iter()
        .for_each(|(event, name)| *totals.entry(*name).or_default() += first.claim(event.clip(span)).duration());
    let is_covered = totals.values().copied().sum::<Ns>().share_of(span.duration()) > 0.5;
    events.iter().map(|(_, name)| *name).max_by_key(|name| totals[name]).filter(|_| is_covered)
}
