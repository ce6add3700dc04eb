//! Finds the event at a place on the timeline, and says what it is.

use serde::{Deserialize, Serialize};

use super::events::{EventSeries, ThreadAddress};
use super::index::Timeline;
use super::layout::RowId;
use crate::knowledge::context::module_class;
use crate::knowledge::kernel_names::short_name;
use crate::knowledge::occupancy::occupancy;
use crate::knowledge::operators::shape_text;
use crate::report::replay::PathCause;
use crate::text::{bytes, count, duration, moment, percent, significant, truncated};
use crate::trace::{
    Call, CallId, Category, Counter, CounterUnit, Gpu, GpuId, Hardware, Id, LaunchShape, Ns, ProcessId, Span, Work,
};

const TITLE_LETTERS: usize = 120;
const FULL_NAME_LETTERS: usize = 2000;
/// The clocks of host and GPU disagree a little, so work can seem to start before its call.
const CLOCK_SKEW_MS: i64 = 10;

/// Where an event is drawn. Anchors sort by time first, which is the order in which a search meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Anchor {
    pub span: Span,
    pub row: RowId,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchArrow {
    pub launch: Anchor,
    pub work: Anchor,
}

impl LaunchArrow {
    pub fn span(self) -> Span {
        self.launch.span.hull(self.work.span)
    }
}

/// An event, described for the reader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub at: Anchor,
    pub title: String,
    /// Is given only where it says more than the title.
    pub full_name: Option<String>,
    pub facts: Vec<HitFact>,
    pub arrow: Option<LaunchArrow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HitFact {
    pub label: String,
    pub value: String,
}

impl Hit {
    fn note(&mut self, label: &str, value: String) {
        self.facts.push(HitFact { label: label.into(), value });
    }
}

/// An event, with the place where it is drawn.
#[derive(Clone, Copy)]
pub(super) struct DrawnEvent {
    pub series: EventSeries,
    pub index: usize,
    pub at: Anchor,
}

pub(super) fn title_of(series: EventSeries, name: &str) -> String {
    if matches!(series, EventSeries::Work(_)) { short_name(name) } else { truncated(name, TITLE_LETTERS) }
}

impl Timeline<'_> {
    /// The event nearest to `time`, within `slack`. The later track wins a tie, so work wins over the gap beside it.
    pub fn probe(&self, row: RowId, time: Ns, slack: Ns) -> Option<Hit> {
        let distance = |span: Span| (span.start - time).max(time - span.end).max(Ns::ZERO);
        let mut nearest: Option<DrawnEvent> = None;
        for track in self.tracks.get(row.lane)?.iter().filter(|track| track.depth == row.depth) {
            track.walk_events(self.events, Span::new(time, time).padded(slack), |span, index| {
                if nearest.is_none_or(|nearest| distance(span) <= distance(nearest.at.span)) {
                    nearest = Some(DrawnEvent { series: track.series, index, at: Anchor { span, row } });
                }
            });
        }
        Some(self.describe(nearest?))
    }

    fn locate(&self, series: EventSeries, index: usize) -> Option<Anchor> {
        let (row, _) = self.detail_tracks().find(|(_, track)| track.series == series && track.holds(index))?;
        Some(Anchor { span: self.events.piece(series, index).span, row })
    }

    pub(super) fn describe(&self, DrawnEvent { series, index, at }: DrawnEvent) -> Hit {
        let name = self.events.name(series, index);
        let title = title_of(series, &name);
        let full_name = (title != name).then(|| truncated(&name, FULL_NAME_LETTERS));
        let mut hit = Hit { at, title, full_name, facts: Vec::new(), arrow: None };
        hit.note("Start", moment(at.span.start));
        hit.note("Duration", duration(at.span.duration()));
        match series {
            EventSeries::Work(gpu) => self.describe_work(&mut hit, gpu, index),
            EventSeries::Calls(ThreadAddress { process, thread }) => {
                self.describe_call(&mut hit, process, CallId { thread, index: index as u32 });
            }
            EventSeries::Steps(gpu) => {
                let step = &self.events.structure.steps[gpu.index()][index];
                if step.has_next {
                    hit.note("Period", duration(step.period_ns));
                }
                hit.note("Kernels", count(step.kernel_count.into()));
                hit.note("Idle", duration(step.budget.idle_ns));
            }
            EventSeries::Samples(counter) => {
                let counter = self.events.counter(counter);
                let label = if counter.is_percent { "Of peak" } else { "Value" };
                hit.note(label, reading(counter, counter.samples[index].value));
            }
            EventSeries::Path(gpu) => self.describe_path(&mut hit, gpu, index),
            EventSeries::Gaps(_) => hit.title = format!("Idle. {}", hit.title),
            EventSeries::Ranges(..) => {}
        }
        hit
    }

    fn describe_path(&self, hit: &mut Hit, gpu: GpuId, index: usize) {
        let event = self.events.path.events[gpu.index()][index];
        let label = |gpu: GpuId| self.events.trace.gpu(gpu).label.clone();
        hit.title = format!("Critical path: {}", hit.title);
        let is_on_host = matches!(event.cause, PathCause::Launching | PathCause::HostWork | PathCause::Profiler);
        hit.note("Runs on", if is_on_host { format!("the host of {}", label(gpu)) } else { label(gpu) });
        if let Some(other) = event.comes_from {
            hit.note("Comes from", label(other));
        }
        if let Some(other) = event.goes_to {
            hit.note("Goes on to", label(other));
        }
    }

    fn describe_work(&self, hit: &mut Hit, id: GpuId, index: usize) {
        let trace = self.events.trace;
        let gpu = trace.gpu(id);
        let work = &gpu.work[index];
        hit.note("Category", work.category.title().into());
        hit.note("Runs on", format!("{}, stream {}", gpu.label, gpu.streams[work.stream.index()]));
        if let Some(wait) = self.events.wait(id, work) {
            hit.note("Waiting", format!("{} for {}", duration(wait.span.duration()), trace.gpu(wait.late).label));
            hit.note("Transfer", duration(work.span.end - wait.span.end));
        }
        let blocked = self.events.blocked_time(id, index);
        if blocked > Ns::ZERO {
            hit.note("Waiting", format!("{} for the collective before it", duration(blocked)));
        }
        if let Some(size) = copied_bytes(gpu, work) {
            hit.note("Size", bytes(size));
        }
        if let Some(shape) = trace.launch_shape(work) {
            describe_shape(hit, shape, trace.hardware_of(gpu));
        }
        if let Some(hardware) = trace.hardware_of(gpu) {
            describe_counters(hit, hardware, work.span);
        }
        if let Some(call) = work.call_id() {
            self.describe_launch(hit, ThreadAddress { process: gpu.process, thread: call.thread }, call.index as usize);
        }
    }

    /// Adds the call that launched the work of `hit`, and the range that the call was made in.
    fn describe_launch(&self, hit: &mut Hit, address: ThreadAddress, call_index: usize) {
        let thread = self.events.thread(address);
        let call = thread.calls[call_index].span;
        let name = self.events.name(EventSeries::Calls(address), call_index);
        let delay = Span::new(call.end, hit.at.span.start).duration();
        let when =
            if delay > Ns::ZERO { format!("{} earlier", duration(delay)) } else { "which had not yet returned".into() };
        hit.note("Launched by", format!("{name}, {when}"));
        if let Some(range) = thread.operators.around(call.start).chain(thread.annotations.around(call.start)).next() {
            hit.note("Inside", truncated(&self.events.trace.labels[range.name], TITLE_LETTERS));
        }
        let trace = self.events.trace;
        let shaped = thread.shaped_operators.around(call.middle()).next();
        if let Some(signature) = shaped.and_then(|range| trace.signatures.get(&range.name)) {
            hit.note("Inputs", shape_text::brief(&signature.inputs));
        }
        if let Some(class) =
            thread.python.around(call.middle()).find_map(|frame| module_class(&trace.labels[frame.name]))
        {
            hit.note("Module", truncated(class, TITLE_LETTERS));
        }
        let launch = self.locate(EventSeries::Calls(address), call_index);
        hit.arrow = launch.map(|launch| LaunchArrow { launch, work: hit.at });
    }

    /// The arrow goes to the first work that the call launched.
    fn describe_call(&self, hit: &mut Hit, process: ProcessId, id: CallId) {
        let trace = self.events.trace;
        let call = trace.processes[process.index()].call(id);
        if !call.has_work {
            return;
        }
        for gpu in trace.gpu_ids().filter(|gpu| trace.gpu(*gpu).process == process) {
            if let Some(index) = first_work_of_call(trace.gpu(gpu), call, id) {
                hit.note("Launches", short_name(&self.events.name(EventSeries::Work(gpu), index)));
                hit.arrow = self.locate(EventSeries::Work(gpu), index).map(|work| LaunchArrow { launch: hit.at, work });
                return;
            }
        }
    }
}

fn describe_shape(hit: &mut Hit, shape: &LaunchShape, hardware: Option<&Hardware>) {
    hit.note("Grid", format!("{} blocks of {} threads", shape.grid, shape.block));
    if let Some(registers) = shape.registers_per_thread {
        hit.note("Registers", format!("{registers} a thread"));
    }
    if let Some(shared) = shape.shared_bytes.filter(|shared| *shared > 0) {
        hit.note("Shared memory", format!("{} a block", bytes(shared.into())));
    }
    if let Some(found) = hardware.and_then(|hardware| occupancy(shape, hardware)) {
        hit.note("Occupancy", format!("{}, limited by {}", percent(found.pct), found.limit.title()));
        hit.note("Waves", significant(found.waves));
    }
}

/// The means of the samples that were taken during the work, whatever else ran then.
fn describe_counters(hit: &mut Hit, hardware: &Hardware, span: Span) {
    let mut readings = Vec::new();
    for counter in &hardware.counters {
        let before = |moment| counter.samples.partition_point(|sample| sample.time < moment);
        let during = before(span.start)..before(span.end);
        let sum: f64 = counter.samples.slice(during.clone()).map(|sample| sample.value).sum();
        if sum > 0.0 {
            readings.push(format!("{} {}", counter.title(), reading(counter, sum / during.len() as f64)));
        }
    }
    if !readings.is_empty() {
        hit.note("Counters", readings.join(", "));
    }
}

fn reading(counter: &Counter, value: f64) -> String {
    match counter.unit() {
        CounterUnit::Percent => percent(value),
        CounterUnit::Hertz => format!("{} MHz", count((value / 1e6).round() as u64)),
        CounterUnit::Plain => significant(value),
    }
}

fn first_work_of_call(gpu: &Gpu, call: &Call, id: CallId) -> Option<usize> {
    let earliest = call.span.start - Ns::from_ms(CLOCK_SKEW_MS);
    gpu.starting_in(Span::new(earliest, Ns::MAX)).find(|index| gpu.work[*index].call_id() == Some(id))
}

fn copied_bytes(gpu: &Gpu, work: &Work) -> Option<f64> {
    if work.category != Category::Copy {
        return None;
    }
    let transfer = gpu.transfers.get(gpu.transfers.partition_point(|transfer| transfer.span < work.span))?;
    if transfer.span == work.span { Some(transfer.bytes? as f64) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::import::Quiet;
    use crate::run::{Content, Options, Run};
    use crate::testing::{Export, GEMM};
    use crate::timeline::{DrawnPath, Index};

    #[test]
    fn a_kernel_shows_its_launch_and_each_counter_has_a_lane() {
        let shape =
            LaunchShape { registers_per_thread: Some(128), shared_bytes: Some(0), ..LaunchShape::new(660, 256) };
        let constant = |value| (5..100).step_by(10).map(move |time| (time, value));
        let export = Export::new();
        export.device("NVIDIA H100", 80, 3).launch(0, 10..90, GEMM).shaped(shape);
        export.metric(1, "PCIe RX Throughput", constant(75)).metric(2, "GPC Clock Frequency", constant(900_000_000));
        let run = Run::open(&[export.input()]).unwrap();
        let (report, workings) = run.analyse(&Options::default(), &Quiet).unwrap();
        let workings = workings.unwrap();
        let Content::Trace { trace, .. } = &run.content else { panic!("not a trace") };
        let index = Index::new(trace, &workings.structure, DrawnPath::of(&report, &workings));
        let timeline = index.over(trace, &workings.structure);

        let hits = (0..20).filter_map(|lane| timeline.probe(RowId { lane, depth: 0 }, Ns::from_us(50), Ns::ZERO));
        let facts: Vec<_> =
            hits.flat_map(|hit| hit.facts).map(|fact| format!("{}: {}", fact.label, fact.value)).collect();
        let expected =
            ["Grid: 660 blocks of 256 threads", "Occupancy: 25", "Waves: 2.5", "Of peak: 75", "Value: 900 MHz"];
        for start in expected.into_iter().chain(["Counters: PCIe to the GPU 75"]) {
            assert!(facts.iter().any(|fact| fact.starts_with(start)), "{start}: {facts:?}");
        }
    }
}
