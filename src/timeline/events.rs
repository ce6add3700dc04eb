//! One view of the trace's many kinds of event: a span, a colour and a name.

use std::borrow::Cow;

use crate::knowledge::calls::plain_name;
use crate::report::steps::group_name;
use crate::structure::Structure;
use crate::structure::waits::Wait;
use crate::trace::{
    Category, Counter, GpuId, HardwareId, Id, Label, ProcessId, Span, Thread, ThreadId, Trace, Work, WorkName,
};

/// Colours of the style sheet. The first are `Category::ALL`, and the next `Phase::ALL`.
pub const TONES: [&str; 29] = [
    "gemm",
    "attention",
    "moe",
    "norm",
    "rope",
    "activation",
    "kvcache",
    "sampling",
    "quantisation",
    "glue",
    "other",
    "graph",
    "collective",
    "copy",
    "prefill",
    "mixed",
    "decode",
    "unknown",
    "wait",
    "starved",
    "idle",
    "launch",
    "sync",
    "call",
    "counter",
    "range-0",
    "range-1",
    "range-2",
    "range-3",
];

/// An index into `TONES`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Paint(pub u8);

impl Paint {
    const PHASES: u8 = Category::ALL.len() as u8;
    pub const WAIT: Self = Self(18);
    pub const STARVED: Self = Self(19);
    pub const IDLE: Self = Self(20);
    const LAUNCH: Self = Self(21);
    const SYNC: Self = Self(22);
    const CALL: Self = Self(23);
    const COUNTER: Self = Self(24);
    const RANGES: u8 = 25;
}

/// A column of the trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Series {
    Work(GpuId),
    Gaps(GpuId),
    Steps(GpuId),
    Calls(ProcessId, ThreadId),
    /// With an index into `Thread::layers`.
    Ranges(ProcessId, ThreadId, usize),
    /// With an index into `Hardware::counters`.
    Samples(HardwareId, usize),
}

/// An event, or a run of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Piece {
    pub span: Span,
    /// How much of the span is filled. A counter at 40% fills 40% of it.
    pub filled_ns: f32,
    /// The part of that which is a collective's waiting.
    pub waiting_ns: f32,
    pub paint: Paint,
}

#[derive(Clone, Copy)]
pub struct World<'a> {
    pub trace: &'a Trace,
    pub structure: &'a Structure,
}

impl<'a> World<'a> {
    pub fn thread(self, process: ProcessId, thread: ThreadId) -> &'a Thread {
        &self.trace.processes[process.index()].threads[thread.index()]
    }

    pub fn counter(self, hardware: HardwareId, counter: usize) -> &'a Counter {
        &self.trace.hardware[hardware.index()].counters[counter]
    }

    pub fn count(self, series: Series) -> usize {
        match series {
            Series::Work(gpu) => self.trace.gpu(gpu).work.len(),
            Series::Gaps(gpu) => self.structure.gaps[gpu.index()].all.len(),
            Series::Steps(gpu) => self.structure.steps[gpu.index()].len(),
            Series::Calls(process, thread) => self.thread(process, thread).calls.len(),
            Series::Ranges(process, thread, layer) => self.thread(process, thread).layers()[layer].0.len(),
            // A sample lasts until the next.
            Series::Samples(hardware, counter) => self.counter(hardware, counter).samples.len().saturating_sub(1),
        }
    }

    pub fn wait(self, gpu: GpuId, work: &Work) -> Option<&'a Wait> {
        let waits = Some(&self.structure.waits[gpu.index()]).filter(|_| work.category == Category::Collective)?;
        let wait = waits.get(waits.partition_point(|wait| wait.span.start < work.span.start));
        wait.filter(|wait| wait.span.start == work.span.start && wait.span.end <= work.span.end)
    }

    #[inline]
    pub fn piece(self, series: Series, index: usize) -> Piece {
        let solid = |span: Span, paint| Piece { span, filled_ns: span.duration().0 as f32, waiting_ns: 0.0, paint };
        match series {
            Series::Work(gpu) => {
                let work = &self.trace.gpu(gpu).work[index];
                let waiting_ns = self.wait(gpu, work).map_or(0.0, |wait| wait.span.duration().0 as f32);
                Piece { waiting_ns, ..solid(work.span, Paint(work.category as u8)) }
            }
            Series::Gaps(gpu) => {
                let gap = self.structure.gaps[gpu.index()].all[index];
                solid(gap.span, if gap.cause.is_host() { Paint::STARVED } else { Paint::IDLE })
            }
            Series::Steps(gpu) => {
                let step = &self.structure.steps[gpu.index()][index];
                solid(step.span, Paint(Paint::PHASES + step.batch.phase as u8))
            }
            Series::Calls(process, thread) => match &self.thread(process, thread).calls[index] {
                call if call.kind.blocks() => solid(call.span, Paint::SYNC),
                call => solid(call.span, if call.has_work { Paint::LAUNCH } else { Paint::CALL }),
            },
            Series::Ranges(process, thread, layer) => {
                let range = &self.thread(process, thread).layers()[layer].0[index];
                solid(range.span, Paint(Paint::RANGES + (range.name.index() % 4) as u8))
            }
            Series::Samples(hardware, counter) => {
                let samples = &self.counter(hardware, counter).samples;
                let whole = solid(Span::new(samples[index].time, samples[index + 1].time), Paint::COUNTER);
                Piece { filled_ns: whole.filled_ns * (samples[index].value / 100.0).clamp(0.0, 1.0) as f32, ..whole }
            }
        }
    }

    #[inline]
    pub fn name_id(self, series: Series, index: usize) -> Option<NameId> {
        match series {
            Series::Work(gpu) => Some(NameId::Work(self.trace.gpu(gpu).work[index].name)),
            Series::Calls(process, thread) => Some(NameId::Host(self.thread(process, thread).calls[index].name)),
            Series::Ranges(process, thread, layer) => {
                Some(NameId::Host(self.thread(process, thread).layers()[layer].0[index].name))
            }
            Series::Gaps(_) | Series::Steps(_) | Series::Samples(..) => None,
        }
    }

    pub fn name(self, series: Series, index: usize) -> Cow<'a, str> {
        match (series, self.name_id(series, index)) {
            (Series::Calls(..), Some(NameId::Host(label))) => plain_name(&self.trace.labels[label]).into(),
            (_, Some(NameId::Host(label))) => self.trace.labels[label].into(),
            (_, Some(NameId::Work(name))) => self.trace.work_names[name].into(),
            (Series::Gaps(gpu), _) => self.structure.gaps[gpu.index()].all[index].cause.title().into(),
            (Series::Steps(gpu), _) => {
                let batch = self.structure.steps[gpu.index()][index].batch;
                format!("Step {}: {}", index + 1, group_name(batch.phase, batch.batch_size)).into()
            }
            (Series::Samples(hardware, counter), _) => self.counter(hardware, counter).metric_names.join(" + ").into(),
            (Series::Work(_) | Series::Calls(..) | Series::Ranges(..), None) => Cow::default(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NameId {
    Work(WorkName),
    Host(Label),
}
