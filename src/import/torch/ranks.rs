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
use crate::trace::{Column, Correlation, Gpu, GpuId, Id, Ns, ProcessId, Trace};

/// This many kernels are enough to tell processes apart.
const SAMPLED_KERNELS: usize = 2000;

/// Of the calls with a kernel's id, only so many of the last before it count. With every process tried for every GPU,
/// the time would grow with the square of the ranks.
const MOST_RIVALS: usize = 32;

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
    let mut by_prefix = HashMap::<Option<&str>, Vec<ProcessId>>::default();
    for host in &hosts {
        by_prefix.entry(prefixes.get(host).copied()).or_default().push(*host);
    }
    let mut launches_by_prefix = HashMap::default();
    for gpu in trace.gpu_ids() {
        let prefix = prefixes.get(&trace.gpu(gpu).process).copied();
        let host = match by_prefix.get(&prefix).map(Vec::as_slice) {
            None | Some([]) => continue,
            Some([only]) => *only,
            Some(candidates @ [.., last]) => {
                trace.caveats.push(GUESSED.into());
                let launches = launches_by_prefix.entry(prefix).or_insert_with(|| Launches::of(trace, candidates));
                launches.best_host(trace.gpu(gpu)).unwrap_or(*last)
            }
        };
        move_gpu(trace, gpu, host);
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
    builder.file().only_group_size = only_group_size(distributed);
    // A merged file has the header of only one of its ranks.
    if hosts.len() <= 1 {
        for process in &mut builder.trace().processes {
            process.rank = number("rank");
        }
    }
}

fn only_group_size(distributed: &Value) -> Option<u32> {
    let sizes = distributed["pg_config"].as_array()?.iter().filter_map(|group| group["pg_size"].as_u64());
    let mut sizes = sizes.filter(|size| *size > 1);
    let first = sizes.next()?;
    if sizes.all(|size| size == first) { u32::try_from(first).ok() } else { None }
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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LaunchFit {
    /// How many of the GPU's first kernels have a launch in the process before them.
    launches: usize,
    shortest_delay: Reverse<Ns>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Launch {
    correlation: Correlation,
    start: Ns,
    host: ProcessId,
}

/// The calls of all processes that may drive a GPU, in order.
struct Launches(Column<Launch>);

impl Launches {
    fn of(trace: &Trace, hosts: &[ProcessId]) -> Self {
        let mut launches = Column::default();
        for &host in hosts {
            let calls = trace.processes[host.index()].threads.iter().flat_map(|thread| thread.calls.iter());
            launches.extend(
                calls.filter_map(|call| Some(Launch { correlation: call.correlation?, start: call.span.start, host })),
            );
        }
        launches.sort_by_key(|launch| *launch);
        Self(launches)
    }

    fn best_host(&self, gpu: &Gpu) -> Option<ProcessId> {
        let mut first_starts = HashMap::default();
        for work in gpu.work.slice(0..SAMPLED_KERNELS) {
            if let Some(correlation) = work.launch.pending_correlation() {
                first_starts.entry(correlation).or_insert(work.span.start);
            }
        }
        let mut fits = HashMap::<ProcessId, LaunchFit>::default();
        for (correlation, start) in first_starts {
            let end = self.0.partition_point(|launch| (launch.correlation, launch.start) <= (correlation, start));
            let nearest = self.0.slice(end.saturating_sub(MOST_RIVALS)..end);
            for launch in nearest.filter(|launch| launch.correlation == correlation) {
                let shortest_delay = Reverse(start - launch.start);
                let fit = fits.entry(launch.host).or_insert(LaunchFit { launches: 0, shortest_delay });
                *fit = LaunchFit { launches: fit.launches + 1, shortest_delay: shortest_delay.max(fit.shortest_delay) };
            }
        }
        fits.into_iter().max_by_key(|(host, fit)| (*fit, *host)).map(|(host, _)| host)
    }
}
