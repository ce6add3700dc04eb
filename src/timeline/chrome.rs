//! Writes a stretch of the timeline as Chrome trace JSON, which Perfetto opens.
//!
//! A group of lanes becomes a process, and a lane a thread. Categories are named as the PyTorch profiler names them.

use serde_json::{Value, json};

use super::events::{CounterAddress, EventSeries, RangeLayer, ThreadAddress, TimelineEvents};
use super::index::Timeline;
use super::layout::RowId;
use crate::error::Error;
use crate::text::count;
use crate::trace::{Call, Category, GpuId, Id, Ns, Origin, ProcessId, Span};

/// Browsers' viewers fail on more.
const MOST_BYTES: usize = 400 << 20;
/// Leaves room for each row of a stream's lane to be a thread.
const THREAD_IDS_PER_LANE: usize = 10;

/// The phases of the two events that a viewer joins with an arrow.
const FLOW_START: &str = "s";
const FLOW_FINISH: &str = "f";

#[derive(Clone, Copy)]
struct ChromeThread {
    pid: usize,
    tid: usize,
}

impl Timeline<'_> {
    /// Events that touch `span` are written whole.
    pub fn chrome_trace(&self, span: Span) -> Result<String, Error> {
        let mut writer = ChromeWriter::new(self.events);
        let mut last_named_pid = None;
        for (row, track) in self.detail_tracks() {
            let thread = self.chrome_thread(row, track.series);
            let count_before = writer.event_count;
            track.walk_events(self.events, span, |event, index| {
                if event.overlaps(span) || span.holds(event.start) {
                    writer.write_event(track.series, index, thread);
                }
            });
            if writer.event_count == count_before {
                continue;
            }
            if last_named_pid != Some(thread.pid) {
                last_named_pid = Some(thread.pid);
                writer.name_process(thread.pid, &self.layout.groups[thread.pid].title);
            }
            writer.name_thread(thread, &self.layout.lanes[row.lane].title);
        }
        writer.finish()
    }

    fn chrome_thread(&self, row: RowId, series: EventSeries) -> ChromeThread {
        // Perfetto drops slices that overlap without nesting, so each row of a stream is a thread of its own.
        let offset = if matches!(series, EventSeries::Work(_)) { row.depth as usize } else { 0 };
        ChromeThread { pid: self.layout.lanes[row.lane].group, tid: THREAD_IDS_PER_LANE * (row.lane + 1) + offset }
    }
}

struct ChromeWriter<'a> {
    events: TimelineEvents<'a>,
    json: String,
    /// Goes on counting once the text is too long, so that the error can say how many events there are.
    event_count: u64,
}

impl<'a> ChromeWriter<'a> {
    fn new(events: TimelineEvents<'a>) -> Self {
        Self { events, json: r#"{"displayTimeUnit":"ns","traceEvents":["#.into(), event_count: 0 }
    }

    fn is_too_long(&self) -> bool {
        self.json.len() > MOST_BYTES
    }

    fn finish(self) -> Result<String, Error> {
        if self.is_too_long() {
            return Err(Error::new(format!(
                "The range holds {} events, over {} MiB as JSON. Select a shorter one.",
                count(self.event_count),
                MOST_BYTES >> 20
            )));
        }
        Ok(self.json + "\n]}\n")
    }

    fn append(&mut self, record: &Value) {
        self.json += if self.json.ends_with('[') { "\n" } else { ",\n" };
        self.json += &record.to_string();
    }

    fn name_process(&mut self, pid: usize, name: &str) {
        self.append(&json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } }));
    }

    fn name_thread(&mut self, ChromeThread { pid, tid }: ChromeThread, name: &str) {
        self.append(&json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": name } }));
    }

    fn write_event(&mut self, series: EventSeries, index: usize, thread: ChromeThread) {
        self.event_count += 1;
        if self.is_too_long() {
            return;
        }
        match series {
            EventSeries::Work(gpu) => self.write_work(gpu, index, thread),
            EventSeries::Calls(address) => self.write_call(address, index, thread),
            EventSeries::Ranges(_, layer) => self.write_slice(series, index, thread, category_of(layer), json!({})),
            EventSeries::Steps(_) | EventSeries::Gaps(_) => self.write_slice(series, index, thread, "step", json!({})),
            EventSeries::Path(_) => self.write_slice(series, index, thread, "critical_path", json!({})),
            EventSeries::Samples(counter) => self.write_sample(counter, index, thread),
        }
    }

    fn write_slice(&mut self, series: EventSeries, index: usize, thread: ChromeThread, category: &str, args: Value) {
        let span = self.events.piece(series, index).span;
        self.append(&json!({
            "ph": "X",
            "cat": category,
            "name": self.events.name(series, index),
            "pid": thread.pid,
            "tid": thread.tid,
            "ts": span.start.us(),
            "dur": span.duration().us(),
            "args": args,
        }));
    }

    fn write_work(&mut self, id: GpuId, index: usize, thread: ChromeThread) {
        let trace = self.events.trace;
        let gpu = trace.gpu(id);
        let work = &gpu.work[index];
        let call = work.call_id().map(|call| trace.process_of(gpu).call(call));
        let args = json!({
            "device": gpu.device,
            "stream": gpu.streams[work.stream.index()],
            "correlation": call.and_then(correlation_of),
            "category": work.category,
            "waiting_us": self.events.wait(id, work).map(|wait| wait.span.duration().us()),
        });
        let category = if work.category == Category::Copy { "gpu_memcpy" } else { "kernel" };
        self.write_slice(EventSeries::Work(id), index, thread, category, args);
        // A graph's launch gets one arrow, to its first kernel.
        if let Some(call) = call
            && work.origin != Origin::RestOfGraph
        {
            self.write_flow(FLOW_FINISH, gpu.process, call, thread, work.span.start);
        }
    }

    fn write_call(&mut self, address: ThreadAddress, index: usize, thread: ChromeThread) {
        let call = &self.events.thread(address).calls[index];
        let args = json!({ "correlation": correlation_of(call) });
        self.write_slice(EventSeries::Calls(address), index, thread, "cuda_runtime", args);
        if call.has_work {
            self.write_flow(FLOW_START, address.process, call, thread, call.span.start);
        }
    }

    fn write_flow(&mut self, phase: &str, process: ProcessId, call: &Call, thread: ChromeThread, time: Ns) {
        let Some(correlation) = correlation_of(call) else { return };
        // A correlation id is unique only inside its process.
        let id = (process.index() as u64) << u32::BITS | correlation;
        self.append(&json!({
            "ph": phase,
            "bp": "e",
            "cat": "ac2g",
            "name": "launch",
            "id": id,
            "pid": thread.pid,
            "tid": thread.tid,
            "ts": time.us(),
        }));
    }

    fn write_sample(&mut self, counter: CounterAddress, index: usize, thread: ChromeThread) {
        let sample = &self.events.counter(counter).samples[index];
        self.append(&json!({
            "ph": "C",
            "name": self.events.name(EventSeries::Samples(counter), index),
            "id": counter.hardware,
            "pid": thread.pid,
            "ts": sample.time.us(),
            "args": { "percent": sample.value },
        }));
    }
}

fn correlation_of(call: &Call) -> Option<u64> {
    call.correlation.map(|id| id.0.into())
}

fn category_of(layer: RangeLayer) -> &'static str {
    match layer {
        RangeLayer::Annotations => "user_annotation",
        RangeLayer::Operators => "cpu_op",
        RangeLayer::Python => "python_function",
        RangeLayer::OsWaits => "os_wait",
        RangeLayer::Overhead => "overhead",
        RangeLayer::Loading => "loading",
        RangeLayer::FullQueue => "full_queue",
    }
}
