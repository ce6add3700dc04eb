//! What a host thread was doing while its GPU waited for it.
//!
//! The answer is the first of these that covers more than half of the time: the profiler's own work, CUDA's loading
//! of code, an API call, a wait for the GIL, a sleep or another call of the system, the sampled Python line, the
//! innermost range, operator or Python frame, or the sampled native function. A gap may also be filled by many short
//! calls or ranges. Those between launches in a row are as many as the kernels, so they are not searched for that.

use std::cell::{Cell, RefCell};

use foldhash::HashMap;

use super::ownership::Owner;
use crate::knowledge::{calls, host_code, labels};
use crate::report::idle::{ActivityKind, HostActivity};
use crate::trace::{
    Call, CallKind, Category, FirstClaim, Label, Ns, Range, Span, StackId, StackSamples, Thread, ThreadId, Trace, Work,
    covers_most,
};

/// Looking at more events than this in one gap would make the cost depend on how crowded the gap is.
const MOST_EVENTS: usize = 512;

/// A range more than this many times as long as a gap also covers much else, and so says little about the gap.
const VAGUE_RANGE_FACTOR: f64 = 2.0;

/// No graph takes this long to launch unless its nodes are traced.
const SLOW_GRAPH_LAUNCH: Ns = Ns::from_us(100);
/// A gap is the profiler's when less than this share of it lies before such a launch.
const PROGRAM_SHARE: f64 = 0.25;

/// A `HostActivity` whose names are still handles into the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ActivityIds {
    pub kind: ActivityKind,
    pub name: Option<Label>,
    /// The annotation around the activity, unless that is the activity itself.
    pub range: Option<Label>,
    pub thread: ThreadId,
}

impl ActivityIds {
    /// It leaves the thread out, whose id means something only in its process.
    pub fn spelled(self, trace: &Trace) -> HostActivity {
        let spell = |label: Label| labels::grouped(calls::plain_name(&trace.labels[label])).into();
        HostActivity { activity: self.kind, name: self.name.map(spell), range: self.range.map(spell), thread: None }
    }
}

/// Picks out the annotations that say what a thread was doing. A step's label says only when, and a range that another
/// thread ends follows a request.
pub struct TellingRanges<'a> {
    trace: &'a Trace,
    /// Matching a label against the patterns of steps is too slow to do for every gap.
    is_step_label: RefCell<HashMap<Label, bool>>,
    /// The place among a thread's annotations of the latest delay.
    near: Cell<usize>,
}

impl<'a> TellingRanges<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, is_step_label: RefCell::default(), near: Cell::new(0) }
    }

    pub fn include(&self, thread: &Thread, annotation: &Range) -> bool {
        let is_step = || labels::step(&self.trace.labels[annotation.name]).is_some();
        !*self.is_step_label.borrow_mut().entry(annotation.name).or_insert_with(is_step)
            && (thread.handed_over.is_empty() || !thread.is_handed_over(annotation))
    }
}

/// `span` runs from the start of the gap to the end of `launch`, the call whose `work` ends the gap. `is_long` also
/// looks for many short events that fill the span together.
pub fn before_launch(
    telling: &TellingRanges,
    launch: Owner,
    work: &Work,
    mut span: Span,
    is_long: bool,
) -> ActivityIds {
    let trace = telling.trace;
    let thread = launch.id.thread;
    // The tracer instruments each node inside a graph's launch call. What the program did lies before that call.
    if traces_graph_nodes(trace, launch.call, work) && launch.call.span.duration() > SLOW_GRAPH_LAUNCH {
        let before_call = Span::new(span.start, launch.call.span.start);
        if before_call.duration().share_of(span.duration()) < PROGRAM_SHARE {
            return ActivityIds { kind: ActivityKind::Profiler, name: Some(launch.call.name), range: None, thread };
        }
        span = before_call;
    }
    Delay { trace, telling, thread: launch.thread, launch: launch.call_index(), span, is_long }.activity(thread)
}

/// The native functions from which the call that is under way at `moment` was made, innermost first. Those without a
/// symbol are left out.
pub fn callers(trace: &Trace, thread: &Thread, moment: Ns) -> Vec<Label> {
    let stacks = &thread.call_stacks;
    if stacks.all.is_empty() {
        return Vec::new();
    }
    let begun = thread.calls.partition_point(|call| call.span.start <= moment);
    let cuda_call = thread.calls.slice(0..begun).next_back().filter(|call| call.span.holds(moment));
    let os_call = || thread.waits.around(moment).chain(thread.os_calls.around(moment)).next();
    let call = cuda_call.map(|call| NamedSpan { span: call.span, name: call.name });
    let Some(call) = call.or_else(|| os_call().map(|call| NamedSpan { span: call.span, name: call.name })) else {
        return Vec::new();
    };
    let Some(sample) = stacks.all.slice(stacks.indices_in(call.span)).next() else { return Vec::new() };
    let mut frames: Vec<_> = trace.stacks.frames(sample.stack).collect();
    // The chain of an OS call begins with that call. That of a CUDA call begins in the profiler or the driver.
    let name = calls::plain_name(&trace.labels[call.name]);
    let own_place =
        if cuda_call.is_some() { frames.iter().position(|frame| &trace.labels[*frame] == name) } else { Some(0) };
    frames.drain(..own_place.map_or(frames.len(), |place| place + 1));
    let says_nothing = |name| host_code::is_unresolved(name) || host_code::starts_thread(name);
    frames.retain(|frame| !says_nothing(&trace.labels[*frame]));
    frames
}

/// Whether `call` replays a CUDA graph whose kernels are traced one by one. `work` is what it launched.
pub fn traces_graph_nodes(trace: &Trace, call: &Call, work: &Work) -> bool {
    // HIP launches a graph's kernels one by one even when nothing traces them.
    call.kind == CallKind::GraphLaunch && work.category != Category::Graph && trace.labels[call.name].starts_with("cu")
}

/// The time by which one launch came too late.
struct Delay<'a> {
    trace: &'a Trace,
    telling: &'a TellingRanges<'a>,
    thread: &'a Thread,
    /// The index of the launch among the thread's calls.
    launch: usize,
    span: Span,
    is_long: bool,
}

impl Delay<'_> {
    fn activity(&self, thread: ThreadId) -> ActivityIds {
        let mut annotations = self.thread.annotations.covering_most_near(self.span, &self.telling.near);
        let annotation = annotations.find(|range| self.telling.include(self.thread, range));
        let (kind, name) = if let Some(overhead) = self.thread.overhead.covering_most(self.span).next() {
            (ActivityKind::Profiler, overhead.name)
        } else if let Some(loading) = self.thread.loading.covering_most(self.span).next() {
            (ActivityKind::Call, loading.name)
        } else if let Some(name) = self.call_name() {
            (ActivityKind::Call, name)
        } else if let Some(name) = self.gil_wait() {
            (ActivityKind::Range, name)
        } else if let Some(sleep) = self.thread.waits.covering_most(self.span).next() {
            (ActivityKind::OsWait, sleep.name)
        } else if let Some(call) = self.thread.os_calls.covering_most(self.span).next() {
            (ActivityKind::Call, call.name)
        } else if let Some(name) = self.code_name(annotation) {
            (ActivityKind::Range, name)
        } else {
            return ActivityIds { kind: ActivityKind::Untraced, name: None, range: None, thread };
        };
        let range = annotation.map(|range| range.name).filter(|range| *range != name);
        ActivityIds { kind, name: Some(name), range, thread }
    }

    /// A thread loses the GIL at every call that releases it, so one delay often holds several waits.
    fn gil_wait(&self) -> Option<Label> {
        let waits = &self.thread.gil_waits;
        let name = waits.get(0)?.name;
        (waits.time_within(self.span).share_of(self.span.duration()) > 0.5).then_some(name)
    }

    fn code_name(&self, annotation: Option<&Range>) -> Option<Label> {
        let Trace { stacks, labels: names, .. } = self.trace;
        let own_line = |stack| stacks.frames(stack).find(|frame| labels::is_own_code(&names[*frame]));
        let function = |stack| stacks.frames(stack).next().filter(|frame| !host_code::is_unresolved(&names[*frame]));
        self.most_sampled(&self.thread.python_samples, own_line)
            .or_else(|| self.range_name(annotation))
            .or_else(|| self.most_sampled(&self.thread.native_samples, function))
    }

    /// The commonest name, if the samples that have one stand for more than half of the delay.
    fn most_sampled(&self, samples: &StackSamples, name_of: impl Fn(StackId) -> Option<Label>) -> Option<Label> {
        let taken = samples.indices_in(self.span).len();
        if taken == 0 {
            return None;
        }
        let mut names: Vec<_> =
            samples.spread_over(self.span, MOST_EVENTS).map(|sample| name_of(sample.stack)).collect();
        let looked_at = names.len();
        names.retain(Option::is_some);
        let named_time = samples.reach().scaled(taken as f64).min(self.span.duration()).scaled(names.len() as f64);
        if named_time.per(looked_at as u64).share_of(self.span.duration()) <= 0.5 {
            return None;
        }
        names.sort();
        names.chunk_by(|name, next| name == next).max_by_key(|equal| equal.len())?[0]
    }

    fn call_name(&self) -> Option<Label> {
        let calls = &self.thread.calls;
        let begun_by_middle = calls.partition_point_near(self.launch, |call| call.span.start <= self.span.middle());
        if let Some(last) = begun_by_middle.checked_sub(1)
            && covers_most(calls[last].span, self.span)
        {
            return Some(calls[last].name);
        }
        if !self.is_long {
            return None;
        }
        let earlier = calls.slice(0..self.launch).rev();
        busiest_name(earlier.map(|call| NamedSpan { span: call.span, name: call.name }), self.span)
    }

    /// `annotation` is the innermost one that covers most of the delay.
    fn range_name(&self, annotation: Option<&Range>) -> Option<Label> {
        let operator = self.thread.operators.covering_most(self.span).next();
        let mut frames = self.thread.python.covering_most(self.span);
        let frame = frames.find(|frame| labels::is_own_code(&self.trace.labels[frame.name]));
        let innermost = [annotation, operator, frame].into_iter().flatten().min_by_key(|range| range.span.duration());

        let longest_telling = self.span.duration().scaled(VAGUE_RANGE_FACTOR);
        let is_vague = innermost.is_none_or(|range| range.span.duration() > longest_telling);
        if self.is_long
            && is_vague
            && let Some(name) = self.busiest_short_annotation()
        {
            return Some(name);
        }
        innermost.map(|range| range.name)
    }

    fn busiest_short_annotation(&self) -> Option<Label> {
        let annotations = &self.thread.annotations.0;
        let begun = annotations.partition_point(|range| range.span.start < self.span.end);
        let short = annotations.slice(0..begun).rev().filter(|range| !covers_most(range.span, self.span));
        let short = short.take(MOST_EVENTS).filter(|range| self.telling.include(self.thread, range));
        busiest_name(short.map(|range| NamedSpan { span: range.span, name: range.name }), self.span)
    }
}

struct NamedSpan {
    span: Span,
    name: Label,
}

/// The name with the most time in `span`, if the events together cover more than half of it.
fn busiest_name(latest_first: impl Iterator<Item = NamedSpan>, span: Span) -> Option<Label> {
    let mut events: Vec<_> = latest_first.take(MOST_EVENTS).take_while(|event| event.span.end > span.start).collect();
    events.reverse();
    let mut claims = FirstClaim::default();
    let mut times = HashMap::<Label, Ns>::default();
    for event in &events {
        *times.entry(event.name).or_default() += claims.claim(event.span.clip(span)).duration();
    }
    let covered: Ns = times.values().copied().sum();
    if covered.share_of(span.duration()) <= 0.5 {
        return None;
    }
    // Going through the events, and not through the map, breaks a tie the same way on every run.
    events.iter().map(|event| event.name).max_by_key(|name| times[name])
}
