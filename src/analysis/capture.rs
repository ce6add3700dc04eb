//! What a capture has and lacks, and how far it can be trusted.

use std::collections::BTreeSet;

use crate::knowledge::capture::{Focus, script};
use crate::knowledge::engines::Engine;
use crate::report::capture::EventKind;
use crate::report::capture::{Capture, ContentRow, FileRow, SkippedRow};
use crate::structure::scope::Scope;
use crate::text::{count, counted, listed};
use crate::trace::{
    CallKind, Category, Channel, Defect, Diagnostic, Id, Intervals, Process, Thread, Trace, TraceFile, TraceFormat,
};

pub fn analyse(scope: Scope, engine: Option<Engine>) -> Capture {
    let trace = scope.trace;
    let file = |(index, file): (usize, &TraceFile)| FileRow {
        name: file.name.as_str().into(),
        format: file.format,
        version: file.version.as_deref().map(Into::into),
        gpus: scope.gpus().filter(|(_, gpu)| trace.process_of(gpu).file.index() == index).map(|(id, _)| id).collect(),
        clock_correction_ns: file.clock_correction,
        losses: file.losses.iter().map(|text| text.as_str().into()).collect(),
    };
    let (contents, focus) = contents(scope);
    let (launches_without_work, graph_launches_without_work) = lost_launches(scope);
    let overhead = |thread: &Thread| {
        thread.overhead.iter().map(|range| range.span.clip(scope.window)).collect::<Intervals>().total()
    };
    let skipped = |(defect, count): (Defect, u64)| SkippedRow {
        what: defect.describe().into(),
        count,
        loses_data: defect.loses_data(),
    };
    Capture {
        files: trace.files.iter().enumerate().map(file).collect(),
        contents,
        skipped: trace.defects.iter().map(skipped).collect(),
        diagnostics: diagnostics(trace),
        missing_ranks: missing_ranks(trace).map(Into::into),
        launches_without_work,
        graph_launches_without_work,
        has_python_stacks: trace.threads().any(|thread| !thread.python.is_empty()),
        profiler_overhead_ns: trace.threads().map(overhead).max().unwrap_or_default(),
        command: script(engine, focus).into(),
    }
}

fn contents(scope: Scope) -> (Vec<ContentRow>, Focus) {
    let trace = scope.trace;
    let mut work = [0; Category::ALL.len()];
    trace.gpus.iter().flat_map(|gpu| gpu.work.iter()).for_each(|item| work[item.category as usize] += 1);
    let kernels =
        Category::ALL.into_iter().filter(|category| category.is_kernel()).map(|category| work[category as usize]).sum();
    let on_threads = |count: fn(&Thread) -> usize| trace.threads().map(count).sum::<usize>();
    let samples = |channels: &[Channel]| -> usize {
        let counters = trace.hardware.iter().flat_map(|hardware| &hardware.counters);
        counters.filter(|counter| channels.contains(&counter.channel)).map(|counter| counter.samples.len()).sum()
    };
    let sizes = trace
        .processes
        .iter()
        .flat_map(|process| process.messages.values())
        .filter(|message| message.bytes.is_some())
        .count();
    let (nvlink, compute) = (
        samples(&[Channel::NvlinkRx, Channel::NvlinkTx]),
        samples(&[Channel::SmActive, Channel::TensorActive, Channel::Dram]),
    );
    let (waits, memory) =
        (on_threads(|thread| thread.waits.0.len()), trace.gpus.iter().map(|gpu| gpu.memory.len()).sum());
    let flag = |nsight, pytorch| if scope.is_from(TraceFormat::Pytorch) { pytorch } else { nsight };
    const NSIGHT_ONLY: &str = "Nsight Systems";
    let rows = [
        (EventKind::Kernels, kernels, flag("-t cuda --trace-fork-before-exec=true", "activities=[CPU, CUDA]")),
        (EventKind::Copies, work[Category::Copy as usize], flag("-t cuda", "activities=[CPU, CUDA]")),
        (EventKind::Calls, on_threads(|thread| thread.calls.len()), flag("-t cuda", "activities=[CPU, CUDA]")),
        (EventKind::Annotations, on_threads(|thread| thread.annotations.0.len()), flag("-t nvtx", "record_function")),
        (EventKind::MessageSizes, sizes, flag("nsys export --include-json=true", "record_shapes=True")),
        (EventKind::HostWaits, waits, flag("-t osrt", NSIGHT_ONLY)),
        (
            EventKind::PythonFrames,
            on_threads(|thread| thread.python.0.len()),
            flag("PyTorch profiler, with_stack=True", "with_stack=True"),
        ),
        (EventKind::MemoryChanges, memory, flag("--cuda-memory-usage=true", "profile_memory=True")),
        (EventKind::ComputeSamples, compute, flag("--gpu-metrics-devices=all", NSIGHT_ONLY)),
        (EventKind::NvlinkSamples, nvlink, flag("--gpu-metrics-devices=all", NSIGHT_ONLY)),
    ];
    let graphs = (EventKind::WholeGraphs, work[Category::Graph as usize], "--cuda-graph-trace=node shows them");
    let rows = rows.into_iter().chain((graphs.1 > 0).then_some(graphs));
    let interconnect = work[Category::Collective as usize] > 0 && (nvlink == 0 || sizes == 0);
    let focus = Focus { cpu: true, compute: compute == 0, memory: memory == 0, interconnect };
    (rows.map(|(what, count, needs)| ContentRow { what, count: count as u64, needs: needs.into() }).collect(), focus)
}

fn lost_launches(scope: Scope) -> (u64, u64) {
    let mut lost = (0, 0);
    for thread in scope.trace.threads() {
        let mut is_capturing = false;
        for call in thread.calls.iter() {
            let is_lost = !call.has_work && !is_capturing && scope.events.holds(call.span.start);
            match call.kind {
                CallKind::BeginCapture | CallKind::EndCapture => is_capturing = call.kind == CallKind::BeginCapture,
                CallKind::Launch => lost.0 += u64::from(is_lost),
                CallKind::GraphLaunch => lost.1 += u64::from(is_lost),
                _ => {}
            }
        }
    }
    lost
}

fn diagnostics(trace: &Trace) -> Vec<Diagnostic> {
    let mut all: Vec<_> = trace.files.iter().flat_map(|file| file.diagnostics.clone()).collect();
    all.sort_by(|a, b| (a.severity, &a.text).cmp(&(b.severity, &b.text)));
    all.dedup_by(|repeat, kept| {
        let is_same = (repeat.severity, &repeat.text) == (kept.severity, &kept.text);
        kept.count += if is_same { repeat.count } else { 0 };
        is_same
    });
    all.truncate(100);
    all
}

fn missing_ranks(trace: &Trace) -> Option<String> {
    let (present, files) = (trace.gpus.len() as u64, &trace.files);
    let world = files
        .iter()
        .filter_map(|file| file.world_size)
        .max()
        .map(u64::from)
        .filter(|world| *world > present && present > 0);
    if let Some(world) = world {
        let ranks: BTreeSet<_> =
            trace.gpus.iter().filter_map(|gpu| trace.process_of(gpu).rank).map(u64::from).collect();
        let mut missing: Vec<_> = (0..world).filter(|rank| !ranks.contains(rank)).take(8).map(count).collect();
        missing.extend((world - present > 8).then(|| format!("{} more", count(world - present - 8))));
        let which =
            if ranks.len() as u64 == present { format!(" (missing: {})", listed(&missing)) } else { String::new() };
        return Some(format!(
            "The run has {world} ranks and the files hold {present}{which}. Drop the files of all ranks together."
        ));
    }
    let recorded =
        trace.processes.iter().flat_map(|process| process.messages.values()).filter_map(|message| message.ranks).max();
    let expected = recorded.map(u64::from).max(files.iter().filter_map(|file| parallel_size(&file.command)).max());
    let is_silent = |(index, process): &(usize, &Process)| {
        let launches = process.threads.iter().flat_map(|thread| thread.calls.iter()).any(|call| call.kind.launches());
        launches && trace.gpus.iter().all(|gpu| gpu.process.index() != *index)
    };
    let expected =
        expected.unwrap_or(0).max(present + trace.processes.iter().enumerate().filter(is_silent).count() as u64);
    (expected > present && present > 0).then(|| {
        format!(
            "The run has {expected} ranks, but only {} recorded work. Drop the exports of all nodes together, and capture workers with `--trace-fork-before-exec=true` (for vLLM also `VLLM_WORKER_MULTIPROC_METHOD=spawn`).",
            counted(present, "GPU")
        )
    })
}

fn parallel_size(command: &[String]) -> Option<u64> {
    const FLAGS: [&str; 6] =
        ["--tensor-parallel-size", "-tp", "--tp", "--tp-size", "--tp_size", "--tensor_parallel_size"];
    let words: Vec<_> = command.iter().flat_map(|word| word.split([' ', '='])).collect();
    words.windows(2).find(|pair| FLAGS.contains(&pair[0]))?[1].parse().ok()
}
