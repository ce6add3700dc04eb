//! Finds the process that drives each GPU.
//!
//! Kineto writes the device where a GPU event's pid should be, so each GPU starts out in a placeholder process. Its
//! real process is one that makes CUDA calls. Tools that merge ranks into one file may put a prefix such as `[TP00]`
//! before each pid, which narrows the choice. If several processes remain, their correlation ids collide, and the one
//! whose launches best fit the GPU's first kernels is taken.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde_json::Value;

use super::events::Unplaced;
use crate::import::builder::{RawProcess, ShardBuilder};
use crate::trace::{Gpu, GpuId, Id, Link, Ns, Process, ProcessId, Trace};

/// This many kernels are enough to tell processes apart.
const SAMPLED_KERNELS: usize = 2000;

const GUESSED: &str = "A file holds several processes and does not say which drives which GPU. Each GPU was given to \
    the process whose launches fit its kernels best; drop one file per rank to be sure.";

pub fn assign(builder: &mut ShardBuilder, unplaced: Unplaced, distributed: &Value) {
    let mut prefixes = HashMap::default();
    let mut hosts = Vec::new();
    for (key, pid_text) in unplaced.pids.iter() {
        let id = builder.process(RawProcess { key: key.index() as i64, pid: 0 });
        if let Some((prefix, _)) = pid_text.split_once(']') {
            prefixes.insert(id, prefix);
        }
        if builder.process_mut(id).threads.iter().any(|thread| !thread.calls.is_empty()) {
            hosts.push(id);
        }
    }
    let trace = builder.trace();
    for gpu in trace.gpu_ids() {
        let prefix = prefixes.get(&trace.gpu(gpu).process);
        let candidates: Vec<_> = hosts.iter().copied().filter(|host| prefixes.get(host) == prefix).collect();
        if let Some(host) = choose_host(trace, gpu, &candidates) {
            move_gpu(trace, gpu, host);
        }
    }
    for (pool, samples) in unplaced.allocations {
        let process = builder.process(RawProcess { key: pool.process_key, pid: 0 });
        let mut gpus = builder.trace().gpus.iter_mut();
        if let Some(gpu) = gpus.find(|gpu| gpu.process == process && gpu.device == pool.device) {
            gpu.memory = samples;
        }
    }
    // Kineto gives its overhead no thread. It happens inside CUDA calls, so it goes to the thread that makes most.
    if let Some(host) = hosts.first()
        && let Some(thread) = builder.process_mut(*host).threads.iter_mut().max_by_key(|thread| thread.calls.len())
    {
        for overhead in unplaced.overhead {
            overhead.kind.layer(thread).push(overhead.span, overhead.name);
        }
    }
    let number = |key: &str| distributed[key].as_u64().and_then(|number| u32::try_from(number).ok());
    builder.file().world_size = number("world_size");
    // A merged file has the header of only one of its ranks.
    if hosts.len() <= 1 {
        for process in &mut builder.trace().processes {
            process.rank = number("rank");
        }
    }
}

fn choose_host(trace: &mut Trace, gpu: GpuId, candidates: &[ProcessId]) -> Option<ProcessId> {
    if candidates.len() <= 1 {
        return candidates.first().copied();
    }
    trace.caveats.push(GUESSED.into());
    candidates.iter().copied().max_by_key(|host| launch_fit(trace.gpu(gpu), &trace.processes[host.index()]))
}

fn move_gpu(trace: &mut Trace, gpu: GpuId, host: ProcessId) {
    let placeholder = std::mem::replace(&mut trace.gpus[gpu.index()].process, host);
    let messages = std::mem::take(&mut trace.processes[placeholder.index()].messages);
    trace.processes[host.index()].messages.extend(messages);
    for record in std::mem::take(&mut trace.processes[placeholder.index()].syncs) {
        trace.processes[host.index()].syncs.push(record);
    }
}

/// The greater is the better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LaunchFit {
    /// How many of the GPU's first kernels have a launch in the process before them.
    launches: usize,
    shortest_delay: Reverse<Ns>,
}

fn launch_fit(gpu: &Gpu, process: &Process) -> LaunchFit {
    let mut first_starts = HashMap::default();
    for work in gpu.work.slice(0..SAMPLED_KERNELS) {
        if let Link::Pending(correlation) = work.launch {
            first_starts.entry(correlation).or_insert(work.span.start);
        }
    }
    let calls = process.threads.iter().flat_map(|thread| thread.calls.iter());
    let delays = calls.filter_map(|call| Some(*first_starts.get(&call.correlation?)? - call.span.start));
    let delays: Vec<_> = delays.filter(|delay| *delay >= Ns::ZERO).collect();
    LaunchFit { launches: delays.len(), shortest_delay: Reverse(delays.into_iter().min().unwrap_or(Ns::MAX)) }
}
