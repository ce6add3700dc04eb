//! What the profiler costs a host thread, by mechanism.
//!
//! Hosts differ by several times, so each cost is read from the trace where a trace shows it:
//! - A graph launch whose kernels are traced one by one instruments every node before the first starts. The cost is all
//!   that the call takes beyond an untraced launch.
//! - Tracing a launch costs what makes it slower than a launch has to be. That gauges the tracer on this host, and each
//!   traced call and NVTX range is charged by it.
//! - An operator or a Python frame that only calls one other does next to nothing itself. Its own time is the tracer's.
//! - Buffer flushes are recorded as such.

use enum_map::{Enum, EnumMap, enum_map};

use crate::report::replay::CostSource;
use crate::stats::percentiles;
use crate::trace::{Call, Ns, Process, Ranges, Span, Thread, TraceFormat};

/// What a kernel launch takes on a fast host that nothing traces.
const UNTRACED_LAUNCH: Ns = Ns::from_us(3);
/// A slower launch is held up by something else than tracing: a queue, a lock or a debugger.
const SLOWEST_TRACED_LAUNCH: Ns = Ns::from_us(25);
/// A traced call costs this many times what tracing adds inside a launch, since the tracer also intercepts the calls
/// that it does not record. Fitted to the runs that docs/replay.md lists.
const CALL_COST_FACTOR: f64 = 1.35;
/// For a process that launches too few kernels to gauge the tracer by.
const ASSUMED_CALL_COST: Ns = Ns::from_us(4);
const UNTRACED_GRAPH_LAUNCH: Ns = Ns::from_us(30);
/// An NVTX range is two timestamps, and none of the interception that a CUDA call needs.
const RANGE_COST_FACTOR: f64 = 0.25;
/// An operator that takes longer than this around its one callee is doing work of its own.
const SLOWEST_TRACED_OPERATOR: Ns = Ns::from_us(8);
/// However crowded with events a span is, the program does some of the work in it.
const MOST_OF_A_SPAN: f64 = 0.7;
const FEWEST_SAMPLES: usize = 20;
const MOST_SAMPLES: usize = 5000;

/// The fast end of an estimate, its likely value, or its slow end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum Outlook {
    /// The profiler costs the most that it plausibly can, and a fix works as well as it can.
    Fast,
    Likely,
    Slow,
}

/// What one event costs in one process.
#[derive(Clone, Copy)]
pub struct UnitCosts {
    call: Ns,
    range: Ns,
    operator: Ns,
    python_frame: Ns,
    pub is_call_cost_measured: bool,
}

impl UnitCosts {
    pub fn of(process: &Process, format: TraceFormat, during: Span, launch_times: Vec<Ns>) -> Self {
        let mut operators = Vec::new();
        let mut frames = Vec::new();
        for thread in &process.threads {
            operators.extend(own_times_of_wrappers(&thread.operators, during));
            frames.extend(own_times_of_wrappers(&thread.python, during));
        }
        let launch = quantile(launch_times, 0.5);
        let call = launch.map_or(ASSUMED_CALL_COST, |launch| {
            (launch.clamp(UNTRACED_LAUNCH, SLOWEST_TRACED_LAUNCH) - UNTRACED_LAUNCH).scaled(CALL_COST_FACTOR)
        });
        let operator = quantile(operators, 0.5).unwrap_or_default().min(SLOWEST_TRACED_OPERATOR);
        let range = match format {
            TraceFormat::Nsight => call.scaled(RANGE_COST_FACTOR),
            TraceFormat::Pytorch => operator,
        };
        // Python frames do more of their own than operators do, so only the quickest stand for the tracer.
        let python_frame = quantile(frames, 0.25).unwrap_or_default();
        Self { call, range, operator, python_frame, is_call_cost_measured: launch.is_some() }
    }

    /// The profiler's part of what `thread` did in `span`. `graph_launch` is the time that the span spends launching a
    /// graph whose nodes are traced.
    pub fn within(&self, thread: &Thread, span: Span, graph_launch: Ns) -> EnumMap<CostSource, Ns> {
        let flushes = thread.overhead.time_within(span);
        let graph_nodes = (graph_launch - UNTRACED_GRAPH_LAUNCH).clamp(Ns::ZERO, span.duration() - flushes);
        let times = |unit: Ns, count: usize| unit.scaled(count as f64);
        let mut costs = enum_map! {
            CostSource::Calls => times(self.call, distinct_calls(thread, span)),
            CostSource::Ranges => times(self.range, thread.annotations.starting_in(span).len()),
            CostSource::Operators => times(self.operator, thread.operators.starting_in(span).len()),
            CostSource::PythonFrames => times(self.python_frame, thread.python.starting_in(span).len()),
            CostSource::GraphNodes | CostSource::Flushes => Ns::ZERO,
        };
        let estimated: Ns = costs.values().copied().sum();
        let room = (span.duration() - flushes - graph_nodes).scaled(MOST_OF_A_SPAN);
        if estimated > room {
            costs = costs.map(|_, cost| cost.scaled(room.share_of(estimated)));
        }
        costs[CostSource::GraphNodes] = graph_nodes;
        costs[CostSource::Flushes] = flushes;
        costs
    }
}

/// How many times its likely size a cost is at a bound.
pub fn multiplier(source: CostSource, bound: Outlook, is_from_trace: bool) -> f64 {
    let (most, least) = match source {
        // The call's length is known, and only that of an untraced launch is not.
        CostSource::GraphNodes => (1.02, 0.92),
        CostSource::Flushes => (1.0, 1.0),
        CostSource::Calls | CostSource::Ranges if is_from_trace => (1.35, 0.65),
        CostSource::Calls | CostSource::Ranges => (3.0, 0.0),
        CostSource::Operators => (1.5, 0.6),
        CostSource::PythonFrames => (2.0, 0.5),
    };
    match bound {
        Outlook::Fast => most,
        Outlook::Likely => 1.0,
        Outlook::Slow => least,
    }
}

/// A call that repeats the one before it, as in a polling loop, finds the tracer warm and costs next to nothing.
fn distinct_calls(thread: &Thread, span: Span) -> usize {
    let before = |moment| thread.calls.partition_point(|call| call.span.start < moment);
    let mut previous: Option<&Call> = None;
    let mut count = 0;
    for call in thread.calls.slice(before(span.start)..before(span.end)) {
        if call.has_work || previous.is_none_or(|previous| previous.name != call.name) {
            count += 1;
        }
        previous = Some(call);
    }
    count
}

/// Of each range that holds exactly one other, the time outside that one.
fn own_times_of_wrappers(ranges: &Ranges, during: Span) -> impl Iterator<Item = Ns> {
    let indices = ranges.starting_in(during);
    let own_time = move |index: usize| {
        let outer = ranges.get(index)?.span;
        let inner = ranges.get(index + 1)?.span;
        let next = ranges.get(index + 2)?.span;
        let is_wrapper = outer.encloses(inner) && next.start >= outer.end;
        if is_wrapper { Some(outer.duration() - inner.duration()) } else { None }
    };
    indices.filter_map(own_time).take(MOST_SAMPLES)
}

fn quantile(mut samples: Vec<Ns>, quantile: f64) -> Option<Ns> {
    if samples.len() < FEWEST_SAMPLES {
        return None;
    }
    percentiles(&mut samples, [quantile]).map(|[value]| Ns::rounded(value))
}
