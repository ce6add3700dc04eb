//! What both importers share: finding an event's process, thread, GPU and stream, and adding it to a shard.

use foldhash::HashMap;

use super::limits;
use super::shard::{NcclCall, Shard, ThreadKey};
use super::signatures::WrittenInputs;
use crate::error::Problem;
use crate::knowledge::{calls, kernel_names, kernels, labels, operators};
use crate::text::truncated;
use crate::trace::{
    Call, CallKind, Category, Correlation, Defect, Gpu, GpuId, Hardware, HardwareId, Id, Label, LaunchShape, Link,
    Names, Ns, Origin, Process, ProcessId, Route, ShapeId, Signature, Span, StreamId, Thread, ThreadId, Trace,
    TraceFile, TraceFormat, Transfer, Work, WorkName,
};

/// A process as its file writes it.
#[derive(Clone, Copy)]
pub struct RawProcess {
    /// Tells the processes of a file apart, which takes more than the pid when several machines are involved.
    pub key: i64,
    pub pid: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RawThread {
    process_key: i64,
    tid: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RawDevice {
    process_key: i64,
    ordinal: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RawStream {
    device: RawDevice,
    number: i64,
}

#[derive(Clone, Copy)]
struct ThreadPlace {
    process: ProcessId,
    thread: ThreadId,
}

#[derive(Clone, Copy)]
pub struct GpuStream {
    pub gpu: GpuId,
    pub stream: StreamId,
}

/// What kernels, graphs, copies and memsets have in common.
#[derive(Clone, Copy)]
pub struct GpuActivity {
    pub place: GpuStream,
    pub span: Span,
    pub correlation: Option<i64>,
}

#[derive(Clone, Copy)]
pub struct NamedWork {
    pub name: WorkName,
    pub category: Category,
}

#[derive(Clone, Copy)]
pub struct ShapedWork {
    named: NamedWork,
    shape: ShapeId,
}

impl ShapedWork {
    #[inline(always)]
    fn at(self, GpuActivity { place, span, correlation }: GpuActivity) -> Work {
        let Self { named: NamedWork { name, category }, shape } = self;
        let launch = correlation.map_or(Link::UNKNOWN, |id| Link::pending(Correlation(id as u32)));
        let origin = if category == Category::Graph { Origin::FirstOfGraph } else { Origin::Single };
        Work { span, name, launch, shape, stream: place.stream, category, origin }
    }
}

#[derive(Clone, Copy)]
pub struct NamedCall {
    pub name: Label,
    pub kind: CallKind,
}

impl NamedCall {
    pub fn at(self, span: Span, correlation: Option<i64>) -> Call {
        let correlation = correlation.map(|id| Correlation(id as u32));
        Call { span, name: self.name, correlation, kind: self.kind, has_work: false, has_kernel: false }
    }
}

const RECENT_STREAMS: usize = 32;

pub struct ShardBuilder {
    shard: Shard,
    processes: HashMap<i64, ProcessId>,
    threads: HashMap<RawThread, ThreadPlace>,
    last_thread: Option<(RawThread, ThreadPlace)>,
    gpus: HashMap<RawDevice, GpuId>,
    streams: HashMap<RawStream, GpuStream>,
    /// Few streams are busy at a time, so this spares most rows the hash.
    recent_streams: [Option<(RawStream, GpuStream)>; RECENT_STREAMS],
    categories: HashMap<WorkName, Category>,
    route_names: HashMap<Route, WorkName>,
    call_kinds: HashMap<Label, CallKind>,
    /// By `WrittenInputs::key`.
    signatures: HashMap<u64, Option<Label>>,
}

impl ShardBuilder {
    pub fn new(name: String, format: TraceFormat) -> Self {
        Self {
            shard: Shard::new(TraceFile { name, format, ..TraceFile::default() }),
            processes: HashMap::default(),
            threads: HashMap::default(),
            last_thread: None,
            gpus: HashMap::default(),
            streams: HashMap::default(),
            recent_streams: [None; RECENT_STREAMS],
            categories: HashMap::default(),
            route_names: HashMap::default(),
            call_kinds: HashMap::default(),
            signatures: HashMap::default(),
        }
    }

    pub fn finish(mut self) -> Shard {
        self.shard.close_open_ranges();
        self.shard
    }

    #[inline]
    pub fn trace(&mut self) -> &mut Trace {
        &mut self.shard.trace
    }

    pub fn file(&mut self) -> &mut TraceFile {
        self.shard.file_mut()
    }

    #[inline]
    pub fn gpu_mut(&mut self, id: GpuId) -> &mut Gpu {
        &mut self.trace().gpus[id.index()]
    }

    pub fn process_mut(&mut self, id: ProcessId) -> &mut Process {
        &mut self.trace().processes[id.index()]
    }

    pub fn defect(&mut self, defect: Defect) {
        self.trace().defects.count(defect, 1);
    }

    pub fn check_limits(&self) -> Result<(), Problem> {
        limits::check_gpus(self.shard.trace.gpus.len())
    }

    /// Finds the process, or adds it. Threads, GPUs and streams are added on first use too.
    pub fn process(&mut self, raw: RawProcess) -> ProcessId {
        if let Some(known) = self.processes.get(&raw.key) {
            return *known;
        }
        let process = Process { file: self.shard.file_id(), pid: raw.pid, ..Process::default() };
        let id = push_with_id(&mut self.trace().processes, process);
        self.processes.insert(raw.key, id);
        id
    }

    /// `None` when the process has no room for another thread.
    pub fn thread(&mut self, process: RawProcess, tid: i64) -> Option<&mut Thread> {
        let raw = RawThread { process_key: process.key, tid };
        let place = match self.last_thread {
            Some((last, place)) if last == raw => place,
            _ => self.threads.get(&raw).copied().or_else(|| self.add_thread(process, raw))?,
        };
        self.last_thread = Some((raw, place));
        Some(&mut self.process_mut(place.process).threads[place.thread.index()])
    }

    /// Adds no process.
    pub fn thread_of_known_process(&mut self, process: RawProcess, tid: i64) -> Option<&mut Thread> {
        if self.processes.contains_key(&process.key) { self.thread(process, tid) } else { None }
    }

    /// Adds no thread.
    pub fn known_thread(&mut self, process: RawProcess, tid: i64) -> Option<&mut Thread> {
        let place = *self.threads.get(&RawThread { process_key: process.key, tid })?;
        Some(&mut self.process_mut(place.process).threads[place.thread.index()])
    }

    fn add_thread(&mut self, process: RawProcess, raw: RawThread) -> Option<ThreadPlace> {
        let process = self.process(process);
        let threads = &mut self.process_mut(process).threads;
        if threads.len() >= Link::MOST_THREADS {
            self.defect(Defect::TooManyThreads);
            return None;
        }
        let place =
            ThreadPlace { process, thread: push_with_id(threads, Thread { tid: raw.tid, ..Thread::default() }) };
        self.threads.insert(raw, place);
        Some(place)
    }

    pub fn gpu(&mut self, process: RawProcess, device: i64) -> GpuId {
        let raw = RawDevice { process_key: process.key, ordinal: device };
        if let Some(known) = self.gpus.get(&raw) {
            return *known;
        }
        let gpu = Gpu { process: self.process(process), device, ..Gpu::default() };
        let id = push_with_id(&mut self.trace().gpus, gpu);
        self.gpus.insert(raw, id);
        id
    }

    #[inline(always)]
    pub fn stream(&mut self, process: RawProcess, device: i64, number: i64) -> GpuStream {
        let raw = RawStream { device: RawDevice { process_key: process.key, ordinal: device }, number };
        // The odd factor keeps like-numbered streams of neighbouring devices in different slots.
        let slot = (device as usize).wrapping_mul(5).wrapping_add(number as usize) % RECENT_STREAMS;
        if let Some((recent, place)) = self.recent_streams[slot]
            && recent == raw
        {
            return place;
        }
        let place = self.find_stream(process, raw);
        self.recent_streams[slot] = Some((raw, place));
        place
    }

    fn find_stream(&mut self, process: RawProcess, raw: RawStream) -> GpuStream {
        if let Some(known) = self.streams.get(&raw) {
            return *known;
        }
        let gpu = self.gpu(process, raw.device.ordinal);
        let streams = &mut self.gpu_mut(gpu).streams;
        // Streams past the 65,536th share its id; no figure depends on them.
        if streams.len() <= usize::from(u16::MAX) {
            streams.push(raw.number);
        }
        let place = GpuStream { gpu, stream: StreamId::from_index(streams.len() - 1) };
        self.streams.insert(raw, place);
        place
    }

    pub fn kernel_name(&mut self, text: &str) -> NamedWork {
        let text = &kernel_names::demangled(text);
        let name = intern_within_limit(&mut self.trace().work_names, text);
        NamedWork { name, category: *self.categories.entry(name).or_insert_with(|| kernels::category(text)) }
    }

    pub fn call_name(&mut self, text: &str) -> NamedCall {
        let name = self.label(text);
        NamedCall { name, kind: *self.call_kinds.entry(name).or_insert_with(|| calls::kind(text)) }
    }

    pub fn label(&mut self, text: &str) -> Label {
        intern_within_limit(&mut self.trace().labels, &labels::without_ids(text))
    }

    /// The label for `Thread::shaped_operators`. An operator that takes no tensor or launches nothing gets none.
    pub fn signature(&mut self, operator: &str, written: &WrittenInputs) -> Option<Label> {
        if operators::launches_nothing(operator) {
            return None;
        }
        // Other operators' values, such as the number to fill with, would only make signatures differ.
        let values = if operators::reads_values(operator) { written.values } else { &[] };
        let written = WrittenInputs { values, ..*written };
        let key = written.key(operator);
        if let Some(known) = self.signatures.get(&key) {
            return *known;
        }
        if self.signatures.len() == limits::SIGNATURES {
            self.defect(Defect::TooManyShapes);
            return None;
        }
        let mut label = None;
        if let Some(inputs) = written.read() {
            let signature = Signature { operator: self.label(operator), inputs };
            let name = self.trace().labels.intern(&format!("inputs {key:016x}"));
            self.trace().signatures.insert(name, signature);
            label = Some(name);
        }
        self.signatures.insert(key, label);
        label
    }

    /// Counts a defect if the times make no span.
    #[inline(always)]
    pub fn span(&mut self, start: Option<i64>, end: Option<i64>) -> Option<Span> {
        if let (Some(start), Some(end)) = (start, end)
            && start <= end
        {
            return Some(Span::new(Ns(start), Ns(end)));
        }
        self.defect(Defect::BadTime);
        None
    }

    /// The same for GPU events, which CUPTI stamps 0 when it lost their time.
    #[inline(always)]
    pub fn gpu_span(&mut self, start: Option<i64>, end: Option<i64>) -> Option<Span> {
        if start == Some(0) && end == Some(0) {
            self.defect(Defect::ZeroTime);
            return None;
        }
        self.span(start, end)
    }

    pub fn with_shape(&mut self, named: NamedWork, shape: Option<LaunchShape>) -> ShapedWork {
        let shape = shape.map_or(ShapeId::UNKNOWN, |shape| self.trace().shapes.intern(named.name, shape));
        ShapedWork { named, shape }
    }

    pub fn add_work(&mut self, activity: GpuActivity, named: NamedWork, shape: Option<LaunchShape>) {
        let shaped = self.with_shape(named, shape);
        self.add_shaped_work(activity, shaped);
    }

    #[inline(always)]
    pub fn add_shaped_work(&mut self, activity: GpuActivity, shaped: ShapedWork) {
        self.gpu_mut(activity.place.gpu).work.push(shaped.at(activity));
    }

    pub fn add_transfer(&mut self, activity: GpuActivity, route: Route, bytes: Option<i64>) {
        let work = self.add_transfer_without_work(activity, route, bytes);
        self.gpu_mut(activity.place.gpu).work.push(work);
    }

    /// A transfer is also a piece of its GPU's work. That is returned for the caller to add.
    #[must_use]
    pub fn add_transfer_without_work(&mut self, activity: GpuActivity, route: Route, bytes: Option<i64>) -> Work {
        let named = NamedWork { name: self.route_name(route), category: Category::Copy };
        let GpuActivity { place, span, .. } = activity;
        let bytes = bytes.and_then(|bytes| u64::try_from(bytes).ok());
        self.gpu_mut(place.gpu).transfers.push(Transfer { span, bytes, stream: place.stream, route });
        self.with_shape(named, None).at(activity)
    }

    fn route_name(&mut self, route: Route) -> WorkName {
        if let Some(known) = self.route_names.get(&route) {
            return *known;
        }
        let name = self.trace().work_names.intern(&route.name());
        self.trace().routes.entry(name).or_insert(route);
        self.route_names.insert(route, name);
        name
    }

    pub fn add_nccl_call(&mut self, process: RawProcess, tid: i64, call: NcclCall) {
        let key = ThreadKey { process: self.process(process), tid };
        self.shard.nccl_calls.entry(key).or_default().push(call);
    }

    pub fn add_hardware(&mut self, hardware: Hardware) -> HardwareId {
        push_with_id(&mut self.trace().hardware, hardware)
    }
}

fn push_with_id<T, I: Id>(items: &mut Vec<T>, item: T) -> I {
    items.push(item);
    I::from_index(items.len() - 1)
}

fn intern_within_limit<I: Id>(names: &mut Names<I>, text: &str) -> I {
    if text.len() < limits::NAME_CHARS {
        names.intern(text)
    } else {
        names.intern(&truncated(text, limits::NAME_CHARS))
    }
}
