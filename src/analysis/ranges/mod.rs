//! NVTX ranges and annotations: their host time, and the GPU time of what was launched inside them.
//!
//! The GPU runs later than the host, so the kernels that overlap a range in time are often those of an earlier range.
//! GPU time therefore goes by the launch:
//!
//! 1. The kernels are summed up for each call that launched them.
//! 2. `self_time` walks along each thread with its open ranges, and gives each instant and each call to the innermost
//!    range alone. These times add up, so the phases and the coverage are made of them.
//! 3. `inclusive` gives each range all calls inside it, as the difference of two running totals.
//! 4. The sums are kept for each group of names and each phase, per process and overall.
//!
//! Walking outwards from every kernel through all ranges around it would be simpler, but its cost would grow with the
//! depth of nesting, which is in the dozens when every module and operator has a range.

mod inclusive;
mod names;
mod self_time;
mod sums;

use self::names::RangeNames;
use self::sums::RangeSums;
use super::phase_map::PhaseMap;
use crate::report::ranges::{Launched, ProcessRanges, RangeInstance, RangeReport};
use crate::report::section::Section;
use crate::stats::Longest;
use crate::structure::ownership::Owner;
use crate::structure::scope::Scope;
use crate::trace::{Category, Id, ProcessId, Thread, TraceFormat};

const ROWS_OVERALL: usize = 200;
const ROWS_PER_PROCESS: usize = 50;
const LISTED_INSTANCES: usize = 50;

/// `progress` is told the share that is done.
#[inline(never)]
pub fn analyse(scope: Scope, phase_map: Option<&PhaseMap>, progress: &dyn Fn(f64)) -> Section<RangeReport> {
    let mut names = RangeNames::new(scope.trace, phase_map);
    let mut overall = RangeSums::default();
    let mut processes = Vec::new();
    let range_count: usize = scope.trace.threads().map(|thread| thread.annotations.len()).sum();
    let mut ranges_passed = 0;
    let mut end_pass = |thread: &Thread| {
        ranges_passed += thread.annotations.len();
        progress(ranges_passed as f64 / (3 * range_count) as f64);
    };
    for (index, process) in scope.trace.processes.iter().enumerate() {
        let launches = ProcessLaunches::of(scope, ProcessId::from_index(index));
        let mut sums = RangeSums::new(launches.all);
        for (thread, by_call) in process.threads.iter().zip(launches.by_call) {
            if !thread.annotations.is_empty() {
                self_time::add_host_time(&mut sums, &mut names, scope, thread);
                end_pass(thread);
                self_time::add_gpu_time(&mut sums, &mut names, thread, &by_call);
                end_pass(thread);
                inclusive::add_times(&mut sums, &mut names, scope, thread, by_call);
                end_pass(thread);
            }
        }
        overall.merge(&sums);
        if sums.has_ranges() {
            processes.push(ProcessRanges { pid: process.pid, totals: sums.totals(&names, ROWS_PER_PROCESS) });
        }
    }
    if !overall.has_ranges() {
        let remedy = match scope.advised_format() {
            TraceFormat::Nsight => {
                "Capture with `-t cuda,nvtx`, and mark the code with `torch.cuda.nvtx.range` or the engine's own NVTX \
                 switch."
            }
            TraceFormat::Pytorch => "Mark the code with `torch.profiler.record_function`.",
        };
        return Section::lacking("No NVTX range or annotation was recorded in the window.", remedy);
    }
    processes.sort_by_key(|process| process.pid);
    Section::Present(RangeReport { overall: overall.totals(&names, ROWS_OVERALL), processes, longest: longest(scope) })
}

/// The kernels and whole graphs of one process that start in the window.
struct ProcessLaunches {
    all: Launched,
    /// For each thread, what each of its calls launched. A thread with no ranges has an empty list.
    by_call: Vec<Vec<Launched>>,
}

impl ProcessLaunches {
    fn of(scope: Scope, id: ProcessId) -> Self {
        let process = &scope.trace.processes[id.index()];
        let mut all = Launched::default();
        let mut by_call = Vec::new();
        for thread in &process.threads {
            let call_count = if thread.annotations.is_empty() { 0 } else { thread.calls.len() };
            by_call.push(vec![Launched::default(); call_count]);
        }
        for gpu in scope.trace.gpus.iter().filter(|gpu| gpu.process == id) {
            Owner::for_each_run(process, scope.work(gpu), |owner, run| {
                let mut launched = Launched::default();
                for work in run.iter().filter(|work| work.category != Category::Copy) {
                    launched.add(Launched { count: 1, time_ns: work.span.duration() });
                }
                all.add(launched);
                if let Some(owner) = owner
                    && let Some(of_call) = by_call[owner.id.thread.index()].get_mut(owner.call_index())
                {
                    of_call.add(launched);
                }
            });
        }
        Self { all, by_call }
    }
}

/// The ranges with the most host time in the window.
fn longest(scope: Scope) -> Vec<RangeInstance> {
    let mut longest = Longest::new(LISTED_INSTANCES);
    for process in &scope.trace.processes {
        for thread in &process.threads {
            thread.annotations.iter().for_each(|range| {
                let Some(time) = scope.host_time(range.span) else { return };
                longest.offer(time, || RangeInstance {
                    name: scope.trace.labels[range.name].into(),
                    span: range.span,
                    pid: Some(process.pid),
                    tid: Some(thread.tid),
                });
            });
        }
    }
    longest.finish()
}
