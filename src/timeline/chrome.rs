//! Writes a stretch of the timeline as Chrome trace JSON, which Perfetto opens.
//!
//! A group of lanes becomes a process, and a lane a thread. Categories and copies are named as the PyTorch profiler
//! names them. The worker answers nothing else meanwhile, so the size is judged before anything is written, and records
//! are written as text without being built as values first.

use std::fmt::{self, Write};

use foldhash::HashMap;
use serde_json::Value;

use super::events::{CounterAddress, EventSeries, NameId, RangeLayer, ThreadAddress, TimelineEvents};
use super::index::Timeline;
use super::layout::RowId;
use super::spelling::as_profilers_spell;
use super::track::Track;
use crate::error::Error;
use crate::text::count;
use crate::trace::{Call, Category, GpuId, Id, Ns, Origin, ProcessId, Span};

/// Browsers' viewers fail on more.
const MOST_BYTES: u64 = 400 << 20;
/// About what an event takes beside its name, with its share of an arrow.
const BYTES_PER_EVENT: u64 = 220;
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

impl fmt::Display for ChromeThread {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, r#""pid":{},"tid":{}"#, self.pid, self.tid)
    }
}

/// A time as the format has it: in microseconds, and exact.
struct Micros(Ns);

impl fmt::Display for Micros {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Ns(ns) = self.0;
        write!(formatter, "{}{}.{:03}", if ns < 0 { "-" } else { "" }, ns.abs() / 1000, ns.abs() % 1000)
    }
}

impl Timeline<'_> {
    /// Events that touch `span` are written whole.
    pub fn chrome_trace(&self, span: Span) -> Result<String, Error> {
        let mut writer = ChromeWriter::new(self.events, self.exported_bytes(span, MOST_BYTES)?);
        let mut last_named_pid = None;
        for (row, track) in self.exported_tracks() {
            let thread = self.chrome_thread(row, track.series);
            let length_before = writer.json.len();
            self.walk_exported(track, span, |index| writer.write_event(track.series, index, thread));
            if writer.json.len() == length_before {
                continue;
            }
            if last_named_pid != Some(thread.pid) {
                last_named_pid = Some(thread.pid);
                writer.write_name("process_name", thread, &self.layout.groups[thread.pid].title);
            }
            writer.write_name("thread_name", thread, &self.layout.lanes[row.lane].title);
        }
        Ok(writer.json + "\n]}\n")
    }

    /// Of the summary lanes, only the gaps are nowhere else.
    fn exported_tracks(&self) -> impl Iterator<Item = (RowId, &Track)> {
        let gaps = self.summary_tracks().filter(|(_, track)| matches!(track.series, EventSeries::Gaps(_)));
        gaps.chain(self.detail_tracks())
    }

    fn walk_exported(&self, track: &Track, span: Span, mut visit: impl FnMut(usize)) {
        track.walk_events(self.events, span, |event, index| {
            if event.overlaps(span) || span.holds(event.start) {
                visit(index);
            }
        });
    }

    /// Estimates the export's size, and refuses one above `most_bytes`.
    pub(super) fn exported_bytes(&self, span: Span, most_bytes: u64) -> Result<u64, Error> {
        let mut events = 0;
        let mut bytes = 0;
        for (_, track) in self.exported_tracks() {
            self.walk_exported(track, span, |index| {
                let name_bytes = match self.events.name_id(track.series, index) {
                    Some(NameId::Work(name)) => self.events.trace.work_names[name].len(),
                    Some(NameId::Host(label)) => self.events.trace.labels[label].len(),
                    None => 0,
                };
                events += 1;
                bytes += BYTES_PER_EVENT + name_bytes as u64;
            });
        }
        if bytes <= most_bytes {
            return Ok(bytes);
        }
        Err(Error::new(format!(
            "The range holds {} events, about {} MiB as JSON, and viewers fail above {} MiB. Select a shorter one.",
            count(events),
            count(bytes >> 20),
            most_bytes >> 20
        )))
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
    /// Each as a JSON string.
    known_names: HashMap<NameId, String>,
}

fn json_string(text: &str) -> String {
    Value::from(text).to_string()
}

impl<'a> ChromeWriter<'a> {
    fn new(events: TimelineEvents<'a>, expected_bytes: u64) -> Self {
        let mut json = String::with_capacity(expected_bytes as usize);
        json += r#"{"displayTimeUnit":"ns","traceEvents":["#;
        Self { events, json, known_names: HashMap::default() }
    }

    fn append(&mut self, text: fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = self.json.write_fmt(text);
    }

    fn begin_record(&mut self, phase: &str, thread: ChromeThread) {
        let separator = if self.json.ends_with('[') { "\n" } else { ",\n" };
        self.append(format_args!(r#"{separator}{{"ph":"{phase}",{thread}"#));
    }

    fn write_name(&mut self, kind: &str, thread: ChromeThread, name: &str) {
        self.begin_record("M", thread);
        self.append(format_args!(r#","name":"{kind}","args":{{"name":{}}}}}"#, json_string(name)));
    }

    fn write_event(&mut self, series: EventSeries, index: usize, thread: ChromeThread) {
        let category = match series {
            EventSeries::Work(gpu) => return self.write_work(gpu, index, thread),
            EventSeries::Calls(address) => return self.write_call(address, index, thread),
            EventSeries::Samples(counter) => return self.write_sample(counter, index, thread),
            EventSeries::Ranges(_, layer) => category_of(layer),
            EventSeries::Gaps(gpu) if self.events.structure.gaps[gpu.index()].all[index].cause.is_host() => "late_host",
            EventSeries::Gaps(_) => "idle",
            EventSeries::Steps(_) => "step",
            EventSeries::Path(_) => "critical_path",
        };
        self.write_slice(series, index, thread, category, format_args!(""));
    }

    /// Writes a slice up to its name.
    fn begin_slice(&mut self, thread: ChromeThread, category: &str, span: Span) {
        let [start, length] = [span.start, span.duration()].map(Micros);
        self.begin_record("X", thread);
        self.append(format_args!(r#","cat":"{category}","ts":{start},"dur":{length},"name":"#));
    }

    fn write_slice(
        &mut self,
        series: EventSeries,
        index: usize,
        thread: ChromeThread,
        category: &str,
        args: fmt::Arguments,
    ) {
        let events = self.events;
        self.begin_slice(thread, category, events.piece(series, index).span);
        let name = || json_string(&as_profilers_spell(&events.name(series, index)));
        match events.name_id(series, index) {
            Some(id) => self.json += self.known_names.entry(id).or_insert_with(name),
            None => self.json += &name(),
        }
        self.append(format_args!(r#","args":{{{args}}}}}"#));
    }

    fn write_work(&mut self, id: GpuId, index: usize, thread: ChromeThread) {
        let trace = self.events.trace;
        let gpu = trace.gpu(id);
        let work = &gpu.work[index];
        let call = work.call_id().map(|call| trace.process_of(gpu).call(call));
        let wait = self.events.wait(id, work);
        let args = format_args!(
            r#""device":{},"stream":{},"correlation":{},"category":{},"waiting_us":{}"#,
            gpu.device,
            gpu.streams[work.stream.index()],
            Value::from(call.and_then(correlation_of)),
            serde_json::to_value(work.category).unwrap_or_default(),
            Value::from(wait.map(|wait| wait.span.duration().us())),
        );
        let category = match work.category {
            Category::Copy if trace.work_names[work.name].starts_with("Memset") => "gpu_memset",
            Category::Copy => "gpu_memcpy",
            _ => "kernel",
        };
        self.write_slice(EventSeries::Work(id), index, thread, category, args);
        let blocked = self.events.blocked_time(id, index);
        if let Some(wait) = wait {
            self.write_waiting(thread, wait.span, &trace.gpu(wait.late).label);
        } else if blocked > Ns::ZERO {
            let span = Span::new(work.span.start, work.span.start + blocked);
            self.write_waiting(thread, span, "the collective before it");
        }
        // A graph's launch gets one arrow, to its first kernel.
        if let Some(call) = call
            && work.origin != Origin::RestOfGraph
        {
            self.write_flow(FLOW_FINISH, gpu.process, call, thread, work.span.start);
        }
    }

    /// The slice nests inside that of the kernel which waits.
    fn write_waiting(&mut self, thread: ChromeThread, span: Span, awaited: &str) {
        self.begin_slice(thread, "waiting", span);
        self.append(format_args!("{}}}", json_string(&format!("Waiting for {awaited}"))));
    }

    fn write_call(&mut self, address: ThreadAddress, index: usize, thread: ChromeThread) {
        let call = &self.events.thread(address).calls[index];
        let args = format_args!(r#""correlation":{}"#, Value::from(correlation_of(call)));
        self.write_slice(EventSeries::Calls(address), index, thread, "cuda_runtime", args);
        if call.has_work {
            self.write_flow(FLOW_START, address.process, call, thread, call.span.start);
        }
    }

    fn write_flow(&mut self, phase: &str, process: ProcessId, call: &Call, thread: ChromeThread, time: Ns) {
        let Some(correlation) = correlation_of(call) else { return };
        // A correlation id is unique only inside its process.
        let id = (process.index() as u64) << u32::BITS | correlation;
        self.begin_record(phase, thread);
        self.append(format_args!(r#","bp":"e","cat":"ac2g","name":"launch","id":{id},"ts":{}}}"#, Micros(time)));
    }

    fn write_sample(&mut self, counter: CounterAddress, index: usize, thread: ChromeThread) {
        let sample = &self.events.counter(counter).samples[index];
        let name = json_string(&self.events.name(EventSeries::Samples(counter), index));
        let key = if self.events.counter(counter).is_percent { "percent" } else { "value" };
        self.begin_record("C", thread);
        self.append(format_args!(
            r#","name":{name},"id":{},"ts":{},"args":{{"{key}":{}}}}}"#,
            counter.hardware.index(),
            Micros(sample.time),
            Value::from(sample.value)
        ));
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
