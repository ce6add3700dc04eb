//! Gives the trace's many kinds of event one form: a span, a colour and a name.

use std::borrow::Cow;

use super::paint::Paint;
use super::path::DrawnPath;
use crate::knowledge::calls::plain_name;
use crate::report::steps::group_name;
use crate::structure::Structure;
use crate::structure::waits::Wait;
use crate::trace::{
    Call, Category, Counter, GpuId, HardwareId, Id, Label, Ns, Phase, ProcessId, Ranges, Span, Thread, ThreadId, Trace,
    Work, WorkName, ratio,
};

/// One column of events, in the trace or in its structure. An event is a series and an index into it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventSeries {
    Work(GpuId),
    Gaps(GpuId),
    Steps(GpuId),
    Path(GpuId),
    Calls(ThreadAddress),
    Ranges(ThreadAddress, RangeLayer),
    Samples(CounterAddress),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ThreadAddress {
    pub process: ProcessId,
    pub thread: ThreadId,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterAddress {
    pub hardware: HardwareId,
    /// An index into `Hardware::counters`.
    pub counter: usize,
}

/// The kinds of range that a thread has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RangeLayer {
    Annotations,
    Operators,
    Python,
    OsWaits,
    Overhead,
    Loading,
    FullQueue,
}

/// An event, or a run of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct DrawnPiece {
    pub span: Span,
    /// How much of the span is filled. A counter at 40% fills 40% of it.
    pub filled_ns: f32,
    /// The part of the filled time that is waiting, in a collective or behind one.
    pub waiting_ns: f32,
    pub paint: Paint,
}

impl DrawnPiece {
    #[inline]
    fn solid(span: Span, paint: Paint) -> Self {
        Self { span, filled_ns: span.duration().0 as f32, waiting_ns: 0.0, paint }
    }
}

/// A name that the trace has interned.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NameId {
    Work(WorkName),
    Host(Label),
}

/// Everything that the timeline can draw.
#[derive(Clone, Copy)]
pub struct TimelineEvents<'a> {
    pub trace: &'a Trace,
    pub structure: &'a Structure,
    pub path: &'a DrawnPath,
}

impl<'a> TimelineEvents<'a> {
    pub fn thread(self, address: ThreadAddress) -> &'a Thread {
        &self.trace.processes[address.process.index()].threads[address.thread.index()]
    }

    pub fn ranges(self, thread: ThreadAddress, layer: RangeLayer) -> &'a Ranges {
        let thread = self.thread(thread);
        match layer {
            RangeLayer::Annotations => &thread.annotations,
            RangeLayer::Operators => &thread.operators,
            RangeLayer::Python => &thread.python,
            RangeLayer::OsWaits => &thread.waits,
            RangeLayer::Overhead => &thread.overhead,
            RangeLayer::Loading => &thread.loading,
            RangeLayer::FullQueue => &thread.full_queue,
        }
    }

    pub fn counter(self, address: CounterAddress) -> &'a Counter {
        &self.trace.hardware[address.hardware.index()].counters[address.counter]
    }

    pub fn count(self, series: EventSeries) -> usize {
        match series {
            EventSeries::Work(gpu) => self.trace.gpu(gpu).work.len(),
            EventSeries::Gaps(gpu) => self.structure.gaps[gpu.index()].all.len(),
            EventSeries::Steps(gpu) => self.structure.steps[gpu.index()].len(),
            EventSeries::Path(gpu) => self.path.events[gpu.index()].len(),
            EventSeries::Calls(thread) => self.thread(thread).calls.len(),
            EventSeries::Ranges(thread, layer) => self.ranges(thread, layer).len(),
            // A sample lasts until the next, so the last one is not drawn.
            EventSeries::Samples(counter) => self.counter(counter).samples.len().saturating_sub(1),
        }
    }

    /// The time at the start of a collective in which it only waited for another rank.
    pub fn wait(self, gpu: GpuId, work: &Work) -> Option<&'a Wait> {
        if work.category != Category::Collective {
            return None;
        }
        let waits = &self.structure.waits[gpu.index()].all;
        let first_not_before = waits.get(waits.partition_point(|wait| wait.span.start < work.span.start));
        first_not_before.filter(|wait| wait.span.start == work.span.start && wait.span.end <= work.span.end)
    }

    /// How long a kernel that started early only waited for the collective ahead of it in its stream.
    #[inline]
    pub fn blocked_time(self, gpu: GpuId, index: usize) -> Ns {
        /// A kernel starts early only behind its near neighbours.
        const NEIGHBOURS: usize = 4;
        let work = &self.trace.gpu(gpu).work;
        let blocks = |earlier: &&Work| {
            earlier.category == Category::Collective
                && earlier.stream == work[index].stream
                && work[index].category.is_compute()
                && work[index].span.holds(earlier.span.end)
        };
        let collective = work.slice(index.saturating_sub(NEIGHBOURS)..index).rfind(blocks);
        collective.map_or(Ns::ZERO, |collective| collective.span.end - work[index].span.start)
    }

    #[inline]
    pub fn piece(self, series: EventSeries, index: usize) -> DrawnPiece {
        match series {
            EventSeries::Work(gpu) => {
                let work = &self.trace.gpu(gpu).work[index];
                let waiting = match self.wait(gpu, work) {
                    Some(wait) => wait.span.duration(),
                    None => self.blocked_time(gpu, index),
                };
                let waiting_ns = waiting.0 as f32;
                DrawnPiece { waiting_ns, ..DrawnPiece::solid(work.span, Paint::Work(work.category)) }
            }
            EventSeries::Gaps(gpu) => {
                let gap = self.structure.gaps[gpu.index()].all[index];
                DrawnPiece::solid(gap.span, if gap.cause.is_host() { Paint::Starved } else { Paint::Idle })
            }
            EventSeries::Steps(gpu) => {
                let step = &self.structure.steps[gpu.index()][index];
                DrawnPiece::solid(step.span, Paint::Step(step.batch.phase))
            }
            EventSeries::Path(gpu) => {
                let event = &self.path.events[gpu.index()][index];
                DrawnPiece::solid(event.span, Paint::Path(event.cause))
            }
            EventSeries::Calls(thread) => {
                let call = &self.thread(thread).calls[index];
                DrawnPiece::solid(call.span, paint_of_call(call))
            }
            EventSeries::Ranges(thread, layer) => {
                let range = &self.ranges(thread, layer).0[index];
                DrawnPiece::solid(range.span, Paint::of_range(range.name))
            }
            EventSeries::Samples(counter) => {
                let Counter { samples, full_scale, .. } = self.counter(counter);
                let whole = DrawnPiece::solid(Span::new(samples[index].time, samples[index + 1].time), Paint::Counter);
                // A lane has no axis, so a counter that is no percentage is drawn against its highest sample.
                let share = ratio(samples[index].value, *full_scale).clamp(0.0, 1.0);
                DrawnPiece { filled_ns: whole.filled_ns * share as f32, ..whole }
            }
        }
    }

    /// Gaps, steps, the path and samples have none, because their names are made up as they are needed.
    #[inline]
    pub fn name_id(self, series: EventSeries, index: usize) -> Option<NameId> {
        match series {
            EventSeries::Work(gpu) => Some(NameId::Work(self.trace.gpu(gpu).work[index].name)),
            EventSeries::Calls(thread) => Some(NameId::Host(self.thread(thread).calls[index].name)),
            EventSeries::Ranges(thread, layer) => Some(NameId::Host(self.ranges(thread, layer).0[index].name)),
            EventSeries::Gaps(_) | EventSeries::Steps(_) | EventSeries::Path(_) | EventSeries::Samples(_) => None,
        }
    }

    pub fn name(self, series: EventSeries, index: usize) -> Cow<'a, str> {
        let trace = self.trace;
        match series {
            EventSeries::Work(gpu) => trace.work_names[trace.gpu(gpu).work[index].name].into(),
            EventSeries::Calls(thread) => plain_name(&trace.labels[self.thread(thread).calls[index].name]).into(),
            EventSeries::Ranges(thread, layer) => trace.labels[self.ranges(thread, layer).0[index].name].into(),
            EventSeries::Gaps(gpu) => self.structure.gaps[gpu.index()].all[index].cause.title().into(),
            EventSeries::Steps(gpu) => {
                let batch = self.structure.steps[gpu.index()][index].batch;
                match batch.phase {
                    Phase::Unknown => format!("Step {}", index + 1).into(),
                    phase => format!("Step {}: {}", index + 1, group_name(phase, batch.batch_size)).into(),
                }
            }
            EventSeries::Path(gpu) => self.path.events[gpu.index()][index].cause.title().into(),
            EventSeries::Samples(counter) => self.counter(counter).metric_names.join(" + ").into(),
        }
    }
}

#[inline]
fn paint_of_call(call: &Call) -> Paint {
    if call.kind.blocks() {
        Paint::BlockingCall
    } else if call.has_work {
        Paint::LaunchCall
    } else {
        Paint::OtherCall
    }
}
