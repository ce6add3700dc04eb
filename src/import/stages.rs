//! Joins the files that one process wrote one after another, as SGLang does for its prefill and decode stages.
//!
//! Between two such files the profiler was off, and often for longer than it was on. Nothing is known about that pause,
//! so it is cut out of the time axis. Keeping it and marking it instead would oblige every figure to step around it.
//!
//! 1. Files whose GPU work overlaps in time form a stage.
//! 2. A stage follows the one before it if one of its GPUs is a GPU of that stage: the same device, process and host.
//! 3. Its files are moved back until its first launch meets the last work before it. Host events on either side are cut
//!    at that seam, since what lies beyond it is the profiler starting or stopping.
//! 4. The events of each such process and GPU are appended to the earlier ones.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::shift::shift_file;
use crate::knowledge::labels;
use crate::text::{counted, duration};
use crate::trace::{
    CallId, Correlation, FileId, Gpu, HardwareId, Id, Link, Ns, Phase, Process, ProcessId, Span, StreamId, SyncTarget,
    Thread, ThreadId, Trace, TraceFile, TraceFormat,
};

/// SGLang ends the name of each file with its stage.
const STAGE_WORDS: [&str; 3] = ["EXTEND", "PREFILL", "DECODE"];
/// A stage's phase is read from this many ranges of each thread.
const MOST_RANGES: usize = 10_000;

struct Stage {
    files: Vec<FileId>,
    /// From its first GPU work to its last.
    span: Span,
}

/// A process of a later file that is one of an earlier file.
struct Continuation {
    earlier: ProcessId,
    later: ProcessId,
}

#[inline(never)]
pub fn join(trace: &mut Trace) {
    if trace.files.len() < 2 || trace.files.iter().any(|file| file.format != trace.files[0].format) {
        return;
    }
    let mut stages = stages_of(trace).into_iter();
    let Some(mut joined) = stages.next() else { return };
    let mut pauses = Vec::new();
    for stage in stages {
        let continuations = continuations(trace, &joined, &stage);
        if continuations.is_empty() {
            joined = stage;
            continue;
        }
        let seam = joined.span.end;
        let pause = (first_launch(trace, &stage) - seam).max(Ns::ZERO);
        for file in &stage.files {
            shift_file(trace, *file, Ns::ZERO - pause);
        }
        cut_host_events(trace, &joined, |moment| moment.min(seam));
        cut_host_events(trace, &stage, |moment| moment.max(seam));
        for continuation in continuations {
            append_process(trace, continuation);
        }
        joined.span.end = stage.span.end - pause;
        joined.files.extend(stage.files);
        // The log's stamps no longer fit the time axis, and would put its readings beside the wrong steps.
        for file in &joined.files {
            trace.files[file.index()].local_start = None;
        }
        pauses.push(pause);
    }
    if !pauses.is_empty() {
        trace.caveats.push(format!(
            "The files are {} of the same processes, and were joined into one run. The pause of {} in which nothing \
             was recorded is cut out, so later times are earlier than in their files.",
            counted(pauses.len() as u64 + 1, "stage"),
            duration(pauses.into_iter().sum())
        ));
    }
}

fn stages_of(trace: &Trace) -> Vec<Stage> {
    let mut spans: Vec<Option<Span>> = vec![None; trace.files.len()];
    for gpu in &trace.gpus {
        let of_file = &mut spans[trace.process_of(gpu).file.index()];
        *of_file = of_file.iter().copied().chain(gpu.span()).reduce(Span::hull);
    }
    let of_one_file =
        |(index, span): (usize, Option<Span>)| Some(Stage { files: vec![FileId::from_index(index)], span: span? });
    let mut stages: Vec<_> = spans.into_iter().enumerate().filter_map(of_one_file).collect();
    stages.sort_by_key(|stage| stage.span);
    stages.dedup_by(|next, stage| {
        let overlaps = next.span.start < stage.span.end;
        if overlaps {
            stage.span = stage.span.hull(next.span);
            stage.files.append(&mut next.files);
        }
        overlaps
    });
    stages
}

fn gpus_of<'a>(trace: &'a Trace, stage: &'a Stage) -> impl Iterator<Item = &'a Gpu> {
    trace.gpus.iter().filter(|gpu| stage.files.contains(&trace.process_of(gpu).file))
}

#[derive(PartialEq, Eq, Hash)]
struct GpuIdentity<'a> {
    host: &'a [String],
    pid: i64,
    rank: Option<u32>,
    device: i64,
}

fn continuations(trace: &Trace, earlier: &Stage, later: &Stage) -> Vec<Continuation> {
    let identity = |gpu: &Gpu| {
        let process = trace.process_of(gpu);
        let host = &trace.files[process.file.index()].identities;
        GpuIdentity { host, pid: process.pid, rank: process.rank, device: gpu.device }
    };
    let mut known: HashMap<_, _> = gpus_of(trace, earlier).map(|gpu| (identity(gpu), gpu.process)).collect();
    let same_process = |gpu: &Gpu| Some(Continuation { earlier: known.remove(&identity(gpu))?, later: gpu.process });
    let mut found: Vec<_> = gpus_of(trace, later).filter_map(same_process).collect();
    found.dedup_by_key(|continuation| continuation.later);
    let recorded = |id: ProcessId| Recorded { trace, process: &trace.processes[id.index()] };
    found.retain(|continuation| goes_on(recorded(continuation.earlier), recorded(continuation.later)));
    found
}

fn correlations(process: &Process) -> impl Iterator<Item = Correlation> {
    process.threads.iter().flat_map(|thread| thread.calls.iter()).filter_map(|call| call.correlation)
}

/// A process, in the trace or the shard that holds it.
#[derive(Clone, Copy)]
pub struct Recorded<'a> {
    pub trace: &'a Trace,
    pub process: &'a Process,
}

impl<'a> Recorded<'a> {
    fn file(self) -> &'a TraceFile {
        &self.trace.files[self.process.file.index()]
    }

    fn stage_word(self) -> Option<&'static str> {
        let name = self.file().name.to_uppercase();
        STAGE_WORDS.into_iter().filter(|word| name.contains(word)).max_by_key(|word| name.rfind(word))
    }
}

/// In a container every run has the same pids. But a new process counts its calls from the start again.
pub fn goes_on(earlier: Recorded, later: Recorded) -> bool {
    let are_named_stages = earlier.stage_word().zip(later.stage_word()).is_some_and(|(one, other)| one != other);
    let first_call = correlations(later.process).filter(|id| *id > Correlation(0)).min();
    let counts_on = first_call > correlations(earlier.process).max();
    let fits = earlier.process.threads.len() + later.process.threads.len() <= Link::MOST_THREADS;
    // Nsight numbers its files, and a server that is captured before and after a change counts on too.
    let is_next_stage = || match later.file().format {
        TraceFormat::Pytorch => true,
        TraceFormat::Nsight => only_phase(earlier).zip(only_phase(later)).is_some_and(|(one, other)| one != other),
    };
    (are_named_stages || counts_on && is_next_stage()) && fits
}

/// The phase of all steps that the process's first ranges label, if they have but one.
fn only_phase(Recorded { trace, process }: Recorded) -> Option<Phase> {
    let ranges = process.threads.iter().flat_map(|thread| thread.annotations.iter().take(MOST_RANGES));
    let names: BTreeSet<_> = ranges.map(|range| range.name).collect();
    let steps = names.into_iter().filter_map(|name| labels::step(&trace.labels[name]));
    let phases: BTreeSet<_> = steps.map(|step| step.batch.phase).filter(|phase| *phase != Phase::Unknown).collect();
    if phases.len() == 1 { phases.first().copied() } else { None }
}

/// The last moment of the stage's first launch. The profiler sets itself up during that call.
fn first_launch(trace: &Trace, stage: &Stage) -> Ns {
    let first_of = |gpu: &Gpu| {
        let threads = trace.process_of(gpu).threads.iter();
        let launches = threads.filter_map(|thread| thread.calls.iter().find(|call| call.has_work));
        launches.map(|call| call.span.start.max(call.span.end - Ns(1))).min()
    };
    gpus_of(trace, stage).filter_map(first_of).fold(stage.span.start, Ns::min)
}

/// Events beyond the seam stay, without a duration, so that counts and the links to calls hold. Samples there go.
fn cut_host_events(trace: &mut Trace, stage: &Stage, limit: impl Fn(Ns) -> Ns) {
    let cut = |span: &mut Span| *span = Span::new(limit(span.start), limit(span.end));
    let processes = trace.processes.iter_mut().filter(|process| stage.files.contains(&process.file));
    for thread in processes.flat_map(|process| &mut process.threads) {
        thread.calls.update(|call| cut(&mut call.span));
        for layer in thread.layers_mut() {
            layer.0.update(|range| cut(&mut range.span));
        }
        thread.switches.update(|switch| switch.time = limit(switch.time));
        for samples in thread.samples_mut() {
            samples.all.retain(|sample| limit(sample.time) == sample.time);
        }
    }
    let devices: BTreeSet<_> = gpus_of(trace, stage).filter_map(|gpu| gpu.hardware).collect();
    for device in devices {
        for counter in &mut trace.hardware[device.index()].counters {
            counter.samples.retain(|sample| limit(sample.time) == sample.time);
        }
    }
}

/// Where the calls of a later thread have gone.
struct MovedCalls {
    thread: ThreadId,
    first_index: u32,
}

fn append_process(trace: &mut Trace, Continuation { earlier, later }: Continuation) {
    let emptied = &mut trace.processes[later.index()];
    let blank = Process { file: emptied.file, pid: emptied.pid, rank: emptied.rank, ..Process::default() };
    let mut source = std::mem::replace(emptied, blank);
    let target = &mut trace.processes[earlier.index()];
    renumber(&mut source, correlations(target).max().map_or(0, |last| last.0.wrapping_add(1)));
    target.messages.extend(source.messages);
    target.syncs.extend(source.syncs);
    target.syncs.sort_by_key(|record| record.call);
    let moved: Vec<_> = source.threads.into_iter().map(|thread| append_thread(target, thread)).collect();

    let gpus: Vec<_> = trace.gpus.extract_if(.., |gpu| gpu.process == later).collect();
    for mut gpu in gpus {
        gpu.process = earlier;
        gpu.work.update(|work| {
            if let Some(CallId { thread, index }) = work.call_id() {
                let calls = &moved[thread.index()];
                work.launch = Link::to(CallId { thread: calls.thread, index: calls.first_index + index });
            }
        });
        match trace.gpus.iter_mut().find(|known| known.process == earlier && known.device == gpu.device) {
            Some(known) => {
                let devices = known.hardware.zip(gpu.hardware);
                append_gpu(known, gpu);
                if let Some((earlier, later)) = devices {
                    append_counters(trace, earlier, later);
                }
            }
            None => {
                let sibling = trace.gpus.iter().rposition(|known| known.process == earlier);
                trace.gpus.insert(sibling.map_or(0, |index| index + 1), gpu);
            }
        }
    }
}

/// Keeps the ids of two files apart, in case the profiler counted from the start again.
fn renumber(process: &mut Process, by: u32) {
    let raised = |id: Correlation| Correlation(id.0.wrapping_add(by));
    for thread in &mut process.threads {
        thread.calls.update(|call| call.correlation = call.correlation.map(raised));
    }
    process.messages = process.messages.drain().map(|(id, message)| (raised(id), message)).collect();
    process.syncs.update(|sync| {
        sync.call = raised(sync.call);
        if let SyncTarget::Event { record, .. } = &mut sync.target {
            *record = raised(*record);
        }
    });
}

fn append_thread(process: &mut Process, mut later: Thread) -> MovedCalls {
    let Some(index) = process.threads.iter().position(|thread| thread.tid == later.tid) else {
        process.threads.push(later);
        return MovedCalls { thread: ThreadId::from_index(process.threads.len() - 1), first_index: 0 };
    };
    let thread = &mut process.threads[index];
    for (layer, later_layer) in thread.layers_mut().into_iter().zip(later.layers_mut()) {
        layer.0.extend(std::mem::take(&mut later_layer.0));
        layer.nest();
    }
    for (samples, later_samples) in thread.samples_mut().into_iter().zip(later.samples_mut()) {
        samples.all.extend(std::mem::take(&mut later_samples.all));
        samples.period = samples.period.max(later_samples.period);
    }
    thread.switches.extend(later.switches);
    let first_index = thread.calls.len() as u32;
    thread.calls.extend(later.calls);
    MovedCalls { thread: ThreadId::from_index(index), first_index }
}

fn append_counters(trace: &mut Trace, earlier: HardwareId, later: HardwareId) {
    for counter in std::mem::take(&mut trace.hardware[later.index()].counters) {
        let known = &mut trace.hardware[earlier.index()].counters;
        match known.iter_mut().find(|known| known.channel == counter.channel) {
            Some(known) => known.samples.extend(counter.samples),
            None => known.push(counter),
        }
    }
}

fn append_gpu(gpu: &mut Gpu, later: Gpu) {
    let mut known: HashMap<_, _> = gpu.streams.iter().copied().zip(0..).collect();
    let mut streams = Vec::new();
    for number in later.streams {
        // Streams past the last id share it, as they do within one file.
        if !known.contains_key(&number) && gpu.streams.len() <= usize::from(u16::MAX) {
            known.insert(number, gpu.streams.len());
            gpu.streams.push(number);
        }
        streams.push(StreamId::from_index(known.get(&number).copied().unwrap_or(gpu.streams.len() - 1)));
    }
    for mut work in later.work {
        work.stream = streams[work.stream.index()];
        gpu.work.push(work);
    }
    for mut transfer in later.transfers {
        transfer.stream = streams[transfer.stream.index()];
        gpu.transfers.push(transfer);
    }
    gpu.memory.extend(later.memory);
    gpu.memory.sort_by_key(|sample| sample.time);
    gpu.longest = gpu.longest.max(later.longest);
}
