//! What a capture has and lacks, and how far it can be trusted.

use std::collections::{BTreeMap, BTreeSet};

use enum_map::EnumMap;

use crate::knowledge::capture::{Focus, script};
use crate::knowledge::engines::Engine;
use crate::knowledge::engines::log::KV_CACHE_TOKENS;
use crate::knowledge::engines::server::ServerState;
use crate::knowledge::engines::settings::{SettingValue, VARIABLES};
use crate::report::capture::{Capture, ContentRow, EventKind, FileRow, ServerFacts, SettingRow, SkippedRow};
use crate::structure::ranks::MissingRanks;
use crate::structure::scope::Scope;
use crate::text::{count, counted, listed};
use crate::trace::{CallKind, Category, Channel, Diagnostic, Id, Intervals, Ns, Process, Thread, Trace, TraceFormat};

const LISTED_DIAGNOSTICS: usize = 100;

const LISTED_MISSING_RANKS: usize = 8;

const LISTED_READINGS: usize = 60;

/// The settings that bear on speed, in the engines' own names.
const SHOWN_SETTINGS: &[&str] = &[
    "max_num_seqs",
    "max_running_requests",
    "max_batch_size",
    "max_num_batched_tokens",
    "chunked_prefill_size",
    "max_num_tokens",
    "max_seq_len",
    "context_len",
    KV_CACHE_TOKENS,
    "kv_cache_memory_bytes",
    "kv_cache_dtype",
    "gpu_memory_utilization",
    "mem_fraction_static",
    "enable_prefix_caching",
    "enforce_eager",
    "cudagraph_mode",
    "max_cudagraph_capture_size",
    "disable_cuda_graph",
    "disable_decode_cuda_graph",
    "cuda_graph_max_bs",
    "cuda_graph_max_bs_decode",
    "async_scheduling",
    "overlap_scheduler",
    "stream_interval",
    "tensor_parallel_size",
    "pipeline_parallel_size",
    "data_parallel_size",
    "tp_size",
    "pp_size",
    "dp_size",
];

/// These are listed even where the capture has none of them, since that is what the reader needs to know.
const EXPECTED_EVENTS: [EventKind; 10] = [
    EventKind::Kernels,
    EventKind::Copies,
    EventKind::Calls,
    EventKind::Annotations,
    EventKind::MessageSizes,
    EventKind::HostWaits,
    EventKind::PythonFrames,
    EventKind::MemoryChanges,
    EventKind::ComputeSamples,
    EventKind::NvlinkSamples,
];

#[inline(never)]
pub fn analyse(scope: Scope, engine: Option<Engine>) -> Capture {
    let trace = scope.trace;
    let contents = Contents::of(trace);
    let lost = LostLaunches::count(scope);
    Capture {
        files: file_rows(scope),
        contents: contents.rows(scope.advised_format()),
        skipped: skipped_rows(trace),
        diagnostics: diagnostics(trace),
        missing_ranks: MissingRanks::of(trace).map(|missing| describe_missing_ranks(trace, missing).into()),
        launches_without_work: lost.kernels,
        graph_launches_without_work: lost.graphs,
        has_python_stacks: trace.threads().any(|thread| !thread.python.is_empty()),
        profiler_overhead_ns: trace.threads().map(|thread| overhead(scope, thread)).max().unwrap_or_default(),
        command: script(engine, contents.lacking()).into(),
        server: server_facts(scope, engine),
    }
}

#[inline(never)]
fn server_facts(scope: Scope, engine: Option<Engine>) -> Option<ServerFacts> {
    let server = ServerState::of(scope.trace, engine);
    // Another program may mean something else by the same flag.
    let names = if engine.is_some() { SHOWN_SETTINGS } else { &[] };
    let mut settings = Vec::new();
    for name in names.iter().chain(&VARIABLES) {
        if let Some((source, value)) = server.settings.resolved(name)
            && *value != SettingValue::Other
        {
            settings.push(SettingRow { name: (*name).into(), value: value.to_string().into(), source: *source });
        }
    }
    let readings = server.readings_for(scope.window);
    if server.version.is_none() && settings.is_empty() && readings.is_empty() {
        return None;
    }
    let stride = readings.len().div_ceil(LISTED_READINGS).max(1);
    Some(ServerFacts {
        version: server.version.map(|version| version.to_string().into()),
        settings,
        readings: readings.into_iter().step_by(stride).collect(),
    })
}

fn file_rows(scope: Scope) -> Vec<FileRow> {
    let trace = scope.trace;
    let mut rows = Vec::new();
    for (index, file) in trace.files.iter().enumerate() {
        // A later stage leaves its processes empty, and their events are those of an earlier file's.
        let joined: Vec<_> = trace
            .processes
            .iter()
            .filter(|process| process.file.index() == index && process.threads.is_empty())
            .collect();
        let is_in_file = |process: &Process| {
            let is_same = |later: &&Process| later.pid == process.pid && later.rank == process.rank;
            process.file.index() == index
                || joined.iter().any(is_same) && trace.files[process.file.index()].identities == file.identities
        };
        let gpus = scope.gpus().filter(|(_, gpu)| is_in_file(trace.process_of(gpu)));
        rows.push(FileRow {
            name: file.name.as_str().into(),
            format: file.format,
            version: file.version.as_deref().map(Into::into),
            gpus: gpus.map(|(id, _)| id).collect(),
            clock_correction_ns: file.clock_correction,
            losses: file.losses.iter().map(|loss| loss.as_str().into()).collect(),
        });
    }
    rows
}

fn skipped_rows(trace: &Trace) -> Vec<SkippedRow> {
    let rows = trace.defects.iter().map(|(defect, count)| SkippedRow {
        what: defect.describe().into(),
        count,
        loses_data: defect.loses_data(),
    });
    rows.collect()
}

#[inline(never)]
fn overhead(scope: Scope, thread: &Thread) -> Ns {
    thread.overhead.iter().map(|range| range.span.clip(scope.window)).collect::<Intervals>().total()
}

/// Counts the events of the whole capture, in the window or not.
struct Contents<'a> {
    trace: &'a Trace,
    work_counts: EnumMap<Category, usize>,
}

impl<'a> Contents<'a> {
    fn of(trace: &'a Trace) -> Self {
        let mut work_counts = EnumMap::<Category, usize>::default();
        for gpu in &trace.gpus {
            gpu.work.iter().for_each(|work| work_counts[work.category] += 1);
        }
        Self { trace, work_counts }
    }

    fn count(&self, kind: EventKind) -> usize {
        let trace = self.trace;
        match kind {
            EventKind::Kernels => {
                self.work_counts.iter().filter(|(category, _)| category.is_kernel()).map(|(_, count)| count).sum()
            }
            EventKind::Copies => self.work_counts[Category::Copy],
            EventKind::WholeGraphs => self.work_counts[Category::Graph],
            EventKind::Calls => trace.threads().map(|thread| thread.calls.len()).sum(),
            EventKind::Annotations => trace.threads().map(|thread| thread.annotations.0.len()).sum(),
            EventKind::HostWaits => trace.threads().map(|thread| thread.waits.0.len()).sum(),
            EventKind::PythonFrames => trace.threads().map(|thread| thread.python.0.len()).sum(),
            EventKind::MessageSizes => {
                let messages = trace.processes.iter().flat_map(|process| process.messages.values());
                messages.filter(|message| message.bytes.is_some()).count()
            }
            EventKind::MemoryChanges => trace.gpus.iter().map(|gpu| gpu.memory.len()).sum(),
            EventKind::ComputeSamples => self.count_samples(&[Channel::SmActive, Channel::TensorActive, Channel::Dram]),
            EventKind::NvlinkSamples => self.count_samples(&[Channel::NvlinkRx, Channel::NvlinkTx]),
        }
    }

    fn count_samples(&self, channels: &[Channel]) -> usize {
        let counters = self.trace.hardware.iter().flat_map(|hardware| &hardware.counters);
        counters.filter(|counter| channels.contains(&counter.channel)).map(|counter| counter.samples.len()).sum()
    }

    fn lacks(&self, kind: EventKind) -> bool {
        self.count(kind) == 0
    }

    fn rows(&self, format: TraceFormat) -> Vec<ContentRow> {
        let mut kinds = EXPECTED_EVENTS.to_vec();
        if !self.lacks(EventKind::WholeGraphs) {
            kinds.push(EventKind::WholeGraphs);
        }
        let needs = match format {
            TraceFormat::Nsight => nsight_flag,
            TraceFormat::Pytorch => pytorch_flag,
        };
        let row = |what| ContentRow { what, count: self.count(what) as u64, needs: needs(what).into() };
        kinds.into_iter().map(row).collect()
    }

    /// What another capture should record.
    fn lacking(&self) -> Focus {
        let has_collectives = self.work_counts[Category::Collective] > 0;
        Focus {
            cpu: self.lacks(EventKind::HostWaits) && self.lacks(EventKind::PythonFrames),
            compute: self.lacks(EventKind::ComputeSamples),
            memory: self.lacks(EventKind::MemoryChanges),
            interconnect: has_collectives
                && (self.lacks(EventKind::NvlinkSamples) || self.lacks(EventKind::MessageSizes)),
        }
    }
}

fn nsight_flag(kind: EventKind) -> &'static str {
    match kind {
        EventKind::Kernels => "-t cuda --trace-fork-before-exec=true",
        EventKind::Copies | EventKind::Calls => "-t cuda",
        EventKind::Annotations => "-t nvtx",
        EventKind::MessageSizes => "nsys export --include-json=true",
        EventKind::HostWaits => "-t osrt",
        EventKind::PythonFrames => "PyTorch profiler, with_stack=True",
        EventKind::MemoryChanges => "--cuda-memory-usage=true",
        EventKind::ComputeSamples | EventKind::NvlinkSamples => "--gpu-metrics-devices=cuda-visible",
        EventKind::WholeGraphs => "--cuda-graph-trace=node shows them",
    }
}

fn pytorch_flag(kind: EventKind) -> &'static str {
    match kind {
        EventKind::Kernels | EventKind::Copies | EventKind::Calls => "activities=[CPU, CUDA]",
        EventKind::Annotations => "record_function",
        EventKind::MessageSizes => "record_shapes=True",
        EventKind::PythonFrames => "with_stack=True",
        EventKind::MemoryChanges => "profile_memory=True",
        EventKind::HostWaits | EventKind::ComputeSamples | EventKind::NvlinkSamples => "Nsight Systems",
        // Only an Nsight file of a mixed run can hold these.
        EventKind::WholeGraphs => nsight_flag(kind),
    }
}

/// The launch calls in the window whose work is not in the trace.
#[derive(Default)]
struct LostLaunches {
    kernels: u64,
    graphs: u64,
}

impl LostLaunches {
    fn count(scope: Scope) -> Self {
        let mut lost = Self::default();
        for thread in scope.trace.threads() {
            // While a graph is being captured, a launch only adds a node to it and runs nothing.
            let mut is_capturing = false;
            thread.calls.iter().for_each(|call| {
                let is_lost = !call.has_work && !is_capturing && scope.events.holds(call.span.start);
                match call.kind {
                    CallKind::BeginCapture => is_capturing = true,
                    CallKind::EndCapture => is_capturing = false,
                    CallKind::Launch if is_lost => lost.kernels += 1,
                    CallKind::GraphLaunch if is_lost => lost.graphs += 1,
                    _ => {}
                }
            });
        }
        lost
    }
}

/// The profiler's messages from all files, most severe first, with repeats counted.
fn diagnostics(trace: &Trace) -> Vec<Diagnostic> {
    let mut merged = BTreeMap::new();
    for diagnostic in trace.files.iter().flat_map(|file| &file.diagnostics) {
        let key = (diagnostic.severity, &diagnostic.text);
        merged.entry(key).or_insert_with(|| Diagnostic { count: 0, ..diagnostic.clone() }).count += diagnostic.count;
    }
    merged.into_values().take(LISTED_DIAGNOSTICS).collect()
}

fn describe_missing_ranks(trace: &Trace, missing: MissingRanks) -> String {
    let present = trace.gpus.len() as u64;
    match missing {
        MissingRanks::Stated { ranks } => {
            let which = list_missing_ranks(trace, ranks).map(|list| format!(" (missing: {list})")).unwrap_or_default();
            format!(
                "The run has {ranks} ranks and the files hold {present}{which}. Drop the files of all ranks together."
            )
        }
        MissingRanks::Implied { ranks } => format!(
            "The run has {ranks} ranks, but only {} recorded work. Drop the exports of all nodes together, and capture \
             workers with `--trace-fork-before-exec=true` (for vLLM also `VLLM_WORKER_MULTIPROC_METHOD=spawn`).",
            counted(present, "GPU")
        ),
    }
}

/// The missing ranks can be named only if each GPU that is present has a rank of its own.
fn list_missing_ranks(trace: &Trace, ranks: u64) -> Option<String> {
    let present: BTreeSet<_> = trace.gpus.iter().filter_map(|gpu| trace.process_of(gpu).rank).map(u64::from).collect();
    if present.len() != trace.gpus.len() {
        return None;
    }
    let missing = (0..ranks).filter(|rank| !present.contains(rank));
    let mut names: Vec<_> = missing.take(LISTED_MISSING_RANKS).map(count).collect();
    let unlisted = ranks.saturating_sub((present.len() + LISTED_MISSING_RANKS) as u64);
    if unlisted > 0 {
        names.push(format!("{} more", count(unlisted)));
    }
    Some(listed(&names))
}
