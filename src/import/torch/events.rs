//! Turns Kineto's events into the trace's.

use foldhash::HashMap;

use super::arguments::{launch_shape, sync_record, written_inputs};
use super::copies::{HostCopies, HostCopy, route_of};
use super::json::RawValue;
use super::record::{KinetoArgs, KinetoEvent};
use super::rocm_grids::GridsInThreads;
use super::vendors::{self, OtherVendor};
use crate::import::builder::{GpuActivity, NamedCall, NamedWork, RawProcess, ShardBuilder};
use crate::import::privacy::{Paths, without_folders};
use crate::import::signatures::element_type;
use crate::knowledge::calls::Overhead;
use crate::knowledge::kernels;
use crate::knowledge::labels::is_own_code;
use crate::trace::{Category, Column, Correlation, Defect, Id, Label, Message, Names, Ns, Route, Sample, Span, Thread};

/// PyTorch's `Device Type` for a GPU.
const CUDA_DEVICE: i64 = 1;

/// The search of a stack for the user's own code ends after this many frames.
const DEEPEST_FRAME: usize = 64;

/// Names that hold an address may never repeat, so only this many of a kind are remembered by their bytes.
const MOST_REMEMBERED: usize = 100_000;

/// What can be given its place only once every process is known.
#[derive(Default)]
pub struct Unplaced {
    /// Each `pid` as it is written. Its index is the key of its process.
    pub pids: Names<Label>,
    pub allocations: HashMap<AllocatorKey, Column<Sample>>,
    pub overhead: Vec<UnplacedOverhead>,
}

pub struct UnplacedOverhead {
    pub kind: Overhead,
    pub span: Span,
    pub name: Label,
}

#[derive(PartialEq, Eq, Hash)]
pub struct AllocatorKey {
    pub process_key: i64,
    pub device: i64,
}

#[derive(PartialEq, Eq, Hash)]
struct StackKey {
    process_key: i64,
    tid: i64,
}

/// Most events are of the same thread as the one before.
struct LastThread {
    written_pid: Box<[u8]>,
    written_tid: Box<[u8]>,
    process: RawProcess,
    tid: i64,
}

/// A range whose `B` event has been read, but not yet its `E`.
struct OpenRange {
    start_ns: Option<i64>,
    layer: Option<Layer>,
    name: Label,
}

#[derive(Clone, Copy, PartialEq)]
enum Layer {
    Annotation,
    Operator,
    Python,
}

impl Layer {
    fn of(event: &KinetoEvent) -> Option<Self> {
        match event.category.bytes() {
            b"user_annotation" => Some(Self::Annotation),
            b"cpu_op" | b"Operator" | b"hpu_op" | b"collective_comm" => Some(Self::Operator),
            b"python_function" => Some(Self::Python),
            _ => None,
        }
    }
}

pub struct EventImporter<'a> {
    pub builder: &'a mut ShardBuilder,
    /// How many pieces of GPU work, calls and ranges have been added.
    pub count: u64,
    /// The most telling sign of a device that is neither NVIDIA's nor AMD's.
    pub vendor: Option<OtherVendor>,
    unplaced: Unplaced,
    host_copies: HostCopies,
    grids_in_threads: GridsInThreads,
    open_ranges: HashMap<StackKey, Vec<OpenRange>>,
    /// These names are few but repeat without end, so they are found by their bytes and decoded only once.
    kernel_names: HashMap<Box<[u8]>, NamedWork>,
    call_names: HashMap<Box<[u8]>, NamedCall>,
    python_names: HashMap<Box<[u8]>, Label>,
    process_keys: HashMap<Box<[u8]>, i64>,
    last_thread: Option<LastThread>,
}

impl<'a> EventImporter<'a> {
    pub fn new(builder: &'a mut ShardBuilder) -> Self {
        Self {
            builder,
            count: 0,
            vendor: None,
            unplaced: Unplaced::default(),
            host_copies: HostCopies::default(),
            grids_in_threads: GridsInThreads::default(),
            open_ranges: HashMap::default(),
            kernel_names: HashMap::default(),
            call_names: HashMap::default(),
            python_names: HashMap::default(),
            process_keys: HashMap::default(),
            last_thread: None,
        }
    }

    /// The phases are those of Chrome's trace format: `X` is complete, `B` begins, `E` ends, and `i` is an instant.
    pub fn add(&mut self, event: &KinetoEvent) {
        self.vendor = self.vendor.max(OtherVendor::of(event));
        match (event.phase.bytes(), event.category.bytes()) {
            (b"X", b"kernel" | b"Kernel") => self.add_kernel(event),
            (b"X", b"gpu_memcpy" | b"Memcpy") => self.add_copy(event),
            (b"X", b"gpu_memset" | b"Memset") => self.add_transfer(event, Route::MEMSET),
            (b"X", b"cuda_runtime" | b"cuda_driver" | b"Runtime") => self.add_call(event),
            (b"X", b"xpu_runtime" | b"xpu_driver" | b"privateuse1_runtime" | b"privateuse1_driver") => {
                self.add_call(event);
            }
            // These two are written for the host as well, and then name no stream.
            (b"X", b"hpu_op" | b"collective_comm") if event.args.stream.int().is_some() => self.add_kernel(event),
            (b"X", b"overhead") => self.add_overhead(event),
            (b"X", b"cuda_sync") => self.add_sync(event),
            (b"X", _) => self.add_complete_range(event),
            (b"B", _) => self.begin_range(event),
            (b"E", _) => self.end_range(event),
            (b"i", _) if event.name.bytes() == b"[memory]" => self.add_allocation(event),
            _ => {}
        }
    }

    pub fn finish(self) -> Unplaced {
        let never_ended = self.open_ranges.values().map(|stack| stack.len() as u64).sum();
        self.builder.trace().defects.count(Defect::BadTime, never_ended);
        self.grids_in_threads.correct(self.builder.trace());
        self.host_copies.add_to(self.builder);
        self.unplaced
    }

    fn process_key(&mut self, event: &KinetoEvent) -> i64 {
        decode_once(&mut self.process_keys, event.pid, |pid| self.unplaced.pids.intern(pid).index() as i64)
    }

    fn process(&mut self, event: &KinetoEvent) -> RawProcess {
        RawProcess { key: self.process_key(event), pid: trailing_number(event.pid) }
    }

    fn thread(&mut self, event: &KinetoEvent) -> Option<&mut Thread> {
        let [pid, tid] = [event.pid, event.tid].map(RawValue::bytes);
        if self.last_thread.as_ref().is_none_or(|last| *last.written_pid != *pid || *last.written_tid != *tid) {
            let process = self.process(event);
            let tid_number = trailing_number(event.tid);
            self.last_thread =
                Some(LastThread { written_pid: pid.into(), written_tid: tid.into(), process, tid: tid_number });
        }
        let last = self.last_thread.as_ref()?;
        self.builder.thread(last.process, last.tid)
    }

    fn span(&mut self, event: &KinetoEvent) -> Option<Span> {
        let start_ns = event.start_ns();
        self.builder.span(start_ns, event.end_ns(start_ns))
    }

    fn activity(&mut self, event: &KinetoEvent) -> Option<GpuActivity> {
        let start_ns = event.start_ns();
        let span = self.builder.gpu_span(start_ns, event.end_ns(start_ns))?;
        let process = self.process(event);
        let stream = event.args.stream.int().unwrap_or_else(|| trailing_number(event.tid));
        let place = self.builder.stream(process, event.args.device.int().unwrap_or(0), stream);
        Some(GpuActivity { place, span, correlation: event.args.correlation.int() })
    }

    fn add_kernel(&mut self, event: &KinetoEvent) {
        let Some(activity) = self.activity(event) else { return };
        let mut named = decode_once(&mut self.kernel_names, event.name, |name| self.builder.kernel_name(name));
        if event.category.bytes() == b"collective_comm" {
            named.category = Category::Collective;
        }
        self.builder.add_work(activity, named, launch_shape(&event.args));
        self.count += 1;
        if let Some(message) = self.message(&event.args)
            && let Some(id) = activity.correlation
        {
            let process = self.builder.gpu_mut(activity.place.gpu).process;
            self.builder.process_mut(process).messages.insert(Correlation(id as u32), message);
        }
    }

    /// What the arguments of a collective's kernel say about it.
    fn message(&mut self, args: &KinetoArgs) -> Option<Message> {
        if args.collective.bytes().is_empty() {
            return None;
        }
        let name = args.collective.text();
        // A message's size is one rank's share, which for a reduce-scatter is what comes out.
        let elements =
            if kernels::operation(&name) == Some("reducescatter") { args.elements_out } else { args.elements_in };
        let elements = elements.int().and_then(|count| u64::try_from(count).ok());
        let element = element_type(&args.dtype.text());
        let group = format!("{} {}", args.group_name.text(), args.group_ranks.text());
        Some(Message {
            operation: Some(self.builder.label(&name)),
            bytes: elements.zip(element).map(|(count, element)| count.saturating_mul(element.bytes())),
            communicator: if group.trim().is_empty() { None } else { Some(self.builder.label(&group)) },
            ranks: args.group_size.int().and_then(|size| u32::try_from(size).ok()),
        })
    }

    fn add_copy(&mut self, event: &KinetoEvent) {
        let name = event.name.text();
        let route = route_of(&name);
        if !name.contains("Host") {
            self.add_transfer(event, route);
        } else if let Some(activity) = self.activity(event) {
            self.host_copies.copies.push(HostCopy { activity, route, bytes: event.args.bytes.int() });
            self.count += 1;
        }
    }

    fn add_transfer(&mut self, event: &KinetoEvent, route: Route) {
        let Some(activity) = self.activity(event) else { return };
        self.builder.add_transfer(activity, route, event.args.bytes.int());
        self.count += 1;
    }

    fn add_call(&mut self, event: &KinetoEvent) {
        let named = decode_once(&mut self.call_names, event.name, |name| {
            let named = self.builder.call_name(name);
            NamedCall { kind: vendors::call_kind(name).unwrap_or(named.kind), ..named }
        });
        let Some(span) = self.span(event) else { return };
        self.grids_in_threads.note_call(event);
        self.host_copies.note_call(event.name.bytes(), span, &event.args);
        let Some(thread) = self.thread(event) else { return };
        thread.calls.push(named.at(span, event.args.correlation.int()));
        self.count += 1;
    }

    fn add_overhead(&mut self, event: &KinetoEvent) {
        let Some(span) = self.span(event) else { return };
        let name = event.name.text();
        if let Some(kind) = Overhead::named(&name) {
            self.unplaced.overhead.push(UnplacedOverhead { kind, span, name: self.builder.label(&name) });
        }
    }

    fn add_sync(&mut self, event: &KinetoEvent) {
        if let Some(record) = sync_record(&event.args) {
            let process = self.process(event);
            let process = self.builder.process(process);
            self.builder.process_mut(process).syncs.push(record);
        }
    }

    fn add_allocation(&mut self, event: &KinetoEvent) {
        if event.args.device_type.int() != Some(CUDA_DEVICE) {
            return;
        }
        let Some(time) = event.start_ns() else { return };
        let Some(total_bytes) = event.args.allocated.int() else { return };
        let process_key = self.process_key(event);
        let Some(device) = event.args.device.int() else { return };
        let samples = self.unplaced.allocations.entry(AllocatorKey { process_key, device }).or_default();
        samples.push(Sample { time: Ns(time), value: total_bytes as f64 });
    }

    fn add_complete_range(&mut self, event: &KinetoEvent) {
        let Some(layer) = Layer::of(event) else { return };
        let name = if layer == Layer::Python {
            decode_once(&mut self.python_names, event.name, |name| self.builder.label(&without_address(name)))
        } else {
            self.builder.label(&event.name.text())
        };
        let Some(span) = self.span(event) else { return };
        self.add_range(event, layer, name, span);
        if layer == Layer::Operator
            && let Some(inputs) = written_inputs(&event.args)
            && let Some(signature) = self.builder.signature(&event.name.text(), &inputs)
            && let Some(thread) = self.thread(event)
        {
            thread.shaped_operators.push(span, signature);
        }
    }

    fn stack_key(&mut self, event: &KinetoEvent) -> StackKey {
        StackKey { process_key: self.process_key(event), tid: trailing_number(event.tid) }
    }

    fn begin_range(&mut self, event: &KinetoEvent) {
        let key = self.stack_key(event);
        let name = self.builder.label(&event.name.text());
        let range = OpenRange { start_ns: event.start_ns(), layer: Layer::of(event), name };
        self.open_ranges.entry(key).or_default().push(range);
    }

    fn end_range(&mut self, event: &KinetoEvent) {
        let key = self.stack_key(event);
        let Some(range) = self.open_ranges.get_mut(&key).and_then(Vec::pop) else {
            self.builder.defect(Defect::UnmatchedEnd);
            return;
        };
        if let Some(layer) = range.layer
            && let Some(span) = self.builder.span(range.start_ns, event.start_ns())
        {
            self.add_range(event, layer, range.name, span);
        }
    }

    fn add_range(&mut self, event: &KinetoEvent, layer: Layer, name: Label, span: Span) {
        // The 2021 format files annotations under operators.
        let is_annotation = event.category.bytes() == b"Operator" && self.builder.trace().labels[name].contains('#');
        let frame = self.innermost_user_frame(event.args.stack);
        let Some(thread) = self.thread(event) else { return };
        if let Some(frame) = frame {
            thread.python.push(span, frame);
        }
        match layer {
            Layer::Python => thread.python.push(span, name),
            Layer::Operator if !is_annotation => thread.operators.push(span, name),
            Layer::Operator | Layer::Annotation => thread.annotations.push(span, name),
        }
        self.count += 1;
    }

    /// The 2021 format has no Python events, but gives each operator its stack, innermost frame first.
    fn innermost_user_frame(&mut self, stack: RawValue) -> Option<Label> {
        if stack.bytes().is_empty() {
            return None;
        }
        let stack = stack.text();
        let mut frames = stack.split(';').take(DEEPEST_FRAME).map(|frame| without_folders(frame, Paths::All));
        let frame = frames.find(|frame| is_own_code(frame))?;
        Some(self.builder.label(&frame))
    }
}

/// The address would make every object's method a name of its own.
fn without_address(frame: &str) -> String {
    frame.split_once(" at 0x").map_or_else(|| frame.into(), |(method, _)| format!("{method}>"))
}

fn decode_once<T: Copy>(known: &mut HashMap<Box<[u8]>, T>, name: RawValue, make: impl FnOnce(&str) -> T) -> T {
    if let Some(made) = known.get(name.bytes()) {
        return *made;
    }
    let made = make(&name.text());
    if known.len() < MOST_REMEMBERED {
        known.insert(name.bytes().into(), made);
    }
    made
}

/// The digits at the end: `7` of `stream 7`, `1234` of `[TP00] 1234`.
fn trailing_number(value: RawValue) -> i64 {
    if let Some(number) = value.int() {
        return number;
    }
    let digits = value.bytes().rsplit(|byte| !byte.is_ascii_digit()).next().unwrap_or_default();
    RawValue::Other(digits).int().unwrap_or(0)
}
