//! What both importers share: finding an event's process, thread, GPU and stream inside one file.

use foldhash::HashMap;

use super::limits;
use crate::error::Problem;
use crate::knowledge::{calls, kernels, labels};
use crate::text::truncated;
use crate::trace::{
    Call, CallKind, Category, Correlation, Defect, FileId, Gpu, GpuId, Hardware, HardwareId, Id, Label, Link, Ns,
    Origin, Process, ProcessId, Route, Span, StreamId, Thread, ThreadId, Trace, TraceFile, TraceFormat, Transfer, Work,
    WorkName,
};

/// A process as its file identifies it, which takes more than the pid when several machines are involved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProcessKey(pub i64);

#[derive(Clone, Copy)]
pub struct Lane {
    pub gpu: GpuId,
    pub stream: StreamId,
}

#[derive(Clone, Copy)]
pub struct NamedWork {
    pub name: WorkName,
    pub category: Category,
}

#[derive(Clone, Copy)]
pub struct NamedCall {
    pub name: Label,
    pub kind: CallKind,
}

/// With the device and the stream.
type LaneKey = (ProcessKey, i64, i64);

const RECENT_LANES: usize = 32;

/// Adds one file to a trace.
#[derive(Default)]
pub struct Builder {
    pub trace: Trace,
    file: FileId,
    processes: HashMap<ProcessKey, ProcessId>,
    threads: HashMap<(ProcessKey, i64), (ProcessId, ThreadId)>,
    gpus: HashMap<(ProcessKey, i64), GpuId>,
    lanes: HashMap<LaneKey, Lane>,
    /// Few streams are busy at a time, so this spares most rows the hash.
    recent_lanes: [Option<(LaneKey, Lane)>; RECENT_LANES],
    categories: HashMap<WorkName, Category>,
    routes: HashMap<Route, WorkName>,
    call_kinds: HashMap<Label, CallKind>,
    before: [usize; 3],
}

impl Builder {
    pub fn new(mut trace: Trace, name: &str, format: TraceFormat) -> Self {
        let file = FileId::from_index(trace.files.len());
        trace.files.push(TraceFile { name: name.into(), format, ..TraceFile::default() });
        let before = [trace.processes.len(), trace.gpus.len(), trace.hardware.len()];
        Self { trace, file, before, ..Self::default() }
    }

    /// The trace as it was before this file.
    pub fn abandon(mut self) -> Trace {
        self.trace.files.pop();
        self.trace.processes.truncate(self.before[0]);
        self.trace.gpus.truncate(self.before[1]);
        self.trace.hardware.truncate(self.before[2]);
        self.trace
    }

    pub fn file(&mut self) -> &mut TraceFile {
        &mut self.trace.files[self.file.index()]
    }

    pub fn own_processes(&mut self) -> &mut [Process] {
        &mut self.trace.processes[self.before[0]..]
    }

    pub fn own_gpus(&self) -> impl Iterator<Item = GpuId> + use<> {
        (self.before[1]..self.trace.gpus.len()).map(GpuId::from_index)
    }

    pub fn gpu_mut(&mut self, id: GpuId) -> &mut Gpu {
        &mut self.trace.gpus[id.index()]
    }

    pub fn defect(&mut self, defect: Defect) {
        self.trace.defects.count(defect, 1);
    }

    pub fn check_limits(&self) -> Result<(), Problem> {
        match self.trace.gpus.len() {
            ..=limits::GPUS => Ok(()),
            _ => Err(Problem::OverLimit(format!("it has more than {} GPUs; drop fewer ranks", limits::GPUS))),
        }
    }

    pub fn process(&mut self, key: ProcessKey, pid: i64) -> ProcessId {
        *self.processes.entry(key).or_insert_with(|| {
            self.trace.processes.push(Process { file: self.file, pid, ..Process::default() });
            ProcessId::from_index(self.trace.processes.len() - 1)
        })
    }

    pub fn thread(&mut self, key: ProcessKey, pid: i64, tid: i64) -> Option<&mut Thread> {
        let (process, thread) = match self.threads.get(&(key, tid)) {
            Some(known) => *known,
            None => {
                let process = self.process(key, pid);
                let threads = &mut self.trace.processes[process.index()].threads;
                if threads.len() > usize::from(u16::MAX) {
                    self.defect(Defect::TooManyThreads);
                    return None;
                }
                threads.push(Thread { tid, ..Thread::default() });
                *self.threads.entry((key, tid)).or_insert((process, ThreadId::from_index(threads.len() - 1)))
            }
        };
        Some(&mut self.trace.processes[process.index()].threads[thread.index()])
    }

    pub fn gpu(&mut self, key: ProcessKey, pid: i64, device: i64) -> GpuId {
        let process = self.process(key, pid);
        *self.gpus.entry((key, device)).or_insert_with(|| {
            self.trace.gpus.push(Gpu { process, device, ..Gpu::default() });
            GpuId::from_index(self.trace.gpus.len() - 1)
        })
    }

    #[inline]
    pub fn lane(&mut self, key: ProcessKey, pid: i64, device: i64, stream: i64) -> Lane {
        let slot = (device as usize).wrapping_mul(5).wrapping_add(stream as usize) % RECENT_LANES;
        match self.recent_lanes[slot] {
            Some((recent, lane)) if recent == (key, device, stream) => lane,
            _ => {
                let known = self.lanes.get(&(key, device, stream)).copied();
                let lane = known.unwrap_or_else(|| self.new_lane(key, pid, device, stream));
                self.recent_lanes[slot] = Some(((key, device, stream), lane));
                lane
            }
        }
    }

    fn new_lane(&mut self, key: ProcessKey, pid: i64, device: i64, stream: i64) -> Lane {
        let gpu = self.gpu(key, pid, device);
        let streams = &mut self.gpu_mut(gpu).streams;
        // Streams past the 65,536th share its lane; no figure depends on them.
        if streams.len() <= usize::from(u16::MAX) {
            streams.push(stream);
        }
        let lane = Lane { gpu, stream: StreamId::from_index(streams.len() - 1) };
        self.lanes.insert((key, device, stream), lane);
        lane
    }

    pub fn kernel_name(&mut self, text: &str) -> NamedWork {
        let name = match text.len() {
            ..limits::NAME_CHARS => self.trace.work_names.intern(text),
            _ => self.trace.work_names.intern(&truncated(text, limits::NAME_CHARS)),
        };
        NamedWork { name, category: *self.categories.entry(name).or_insert_with(|| kernels::category(text)) }
    }

    pub fn call_name(&mut self, text: &str) -> NamedCall {
        let name = self.label(text);
        NamedCall { name, kind: *self.call_kinds.entry(name).or_insert_with(|| calls::kind(text)) }
    }

    pub fn label(&mut self, text: &str) -> Label {
        match labels::without_ids(text) {
            text if text.len() < limits::NAME_CHARS => self.trace.labels.intern(&text),
            text => self.trace.labels.intern(&truncated(&text, limits::NAME_CHARS)),
        }
    }

    #[inline]
    pub fn span(&mut self, start: Option<i64>, end: Option<i64>) -> Option<Span> {
        let span = start.zip(end).filter(|(start, end)| start <= end).map(|(start, end)| Span::new(Ns(start), Ns(end)));
        if span.is_none() {
            self.defect(Defect::BadTime);
        }
        span
    }

    /// The same for GPU events, which CUPTI stamps 0 when it lost their time.
    #[inline]
    pub fn gpu_span(&mut self, start: Option<i64>, end: Option<i64>) -> Option<Span> {
        if (start, end) == (Some(0), Some(0)) {
            self.defect(Defect::ZeroTime);
            return None;
        }
        self.span(start, end)
    }

    #[inline]
    pub fn add_work(&mut self, lane: Lane, span: Span, named: NamedWork, correlation: Option<i64>) {
        let launch = correlation.map_or(Link::Unknown, |id| Link::Pending(Correlation(id as u32)));
        let origin = if named.category == Category::Graph { Origin::FirstOfGraph } else { Origin::Single };
        let work = Work { span, name: named.name, launch, stream: lane.stream, category: named.category, origin };
        self.gpu_mut(lane.gpu).work.push(work);
    }

    pub fn add_transfer(&mut self, lane: Lane, span: Span, route: Route, bytes: Option<i64>, correlation: Option<i64>) {
        let name = *self.routes.entry(route).or_insert_with(|| self.trace.work_names.intern(&route.name()));
        self.trace.routes.entry(name).or_insert(route);
        self.add_work(lane, span, NamedWork { name, category: Category::Copy }, correlation);
        let bytes = bytes.and_then(|bytes| u64::try_from(bytes).ok());
        self.gpu_mut(lane.gpu).transfers.push(Transfer { span, bytes, stream: lane.stream, route });
    }

    pub fn add_hardware(&mut self, hardware: Hardware) -> HardwareId {
        self.trace.hardware.push(hardware);
        HardwareId::from_index(self.trace.hardware.len() - 1)
    }
}

impl NamedCall {
    pub fn at(self, span: Span, correlation: Option<i64>) -> Call {
        let correlation = correlation.map(|id| Correlation(id as u32));
        Call { span, name: self.name, correlation, kind: self.kind, has_work: false, has_kernel: false }
    }
}
