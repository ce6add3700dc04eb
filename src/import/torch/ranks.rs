//! Finds the process that drives each GPU. Kineto does not record it, and in a merged file correlation ids collide.

use foldhash::HashMap;
use serde_json::Value;

use super::events::Events;
use crate::import::builder::ProcessKey;
use crate::trace::{Gpu, Id, Link, Ns, Process, ProcessId};

/// Enough kernels to tell processes apart.
const SAMPLE: usize = 2000;

pub fn assign(mut events: Events, distributed: &Value) {
    let overhead = events.take_overhead();
    let Events { builder, pids, allocations, .. } = events;
    let named: Vec<_> =
        pids.iter().map(|(key, text)| (builder.process(ProcessKey(key.index() as i64), 0), text)).collect();
    let prefix = |id: ProcessId| {
        named.iter().find(|(own, _)| *own == id).and_then(|(_, text)| text.split_once(']')).map(|(prefix, _)| prefix)
    };
    let has_calls =
        |id: &ProcessId| builder.trace.processes[id.index()].threads.iter().any(|thread| !thread.calls.is_empty());
    let hosts: Vec<_> = named.iter().map(|(id, _)| *id).filter(has_calls).collect();
    for id in builder.own_gpus() {
        let gpu = builder.trace.gpu(id);
        let placeholder = gpu.process;
        let candidates: Vec<_> = hosts.iter().copied().filter(|host| prefix(*host) == prefix(placeholder)).collect();
        let host = match candidates[..] {
            [] => continue,
            [only] => only,
            _ => {
                let caveat = "A file holds several processes and does not say which drives which GPU. Each GPU was given to the process whose launches fit its kernels best; drop one file per rank to be sure.";
                let best =
                    candidates.iter().copied().max_by_key(|host| fit(gpu, &builder.trace.processes[host.index()]));
                builder.trace.caveats.push(caveat.into());
                best.unwrap_or(placeholder)
            }
        };
        builder.gpu_mut(id).process = host;
        let messages = std::mem::take(&mut builder.trace.processes[placeholder.index()].messages);
        builder.trace.processes[host.index()].messages.extend(messages);
    }
    for ((key, device), samples) in allocations {
        let process = builder.process(key, 0);
        let owner = builder
            .own_gpus()
            .find(|id| (builder.trace.gpu(*id).process, builder.trace.gpu(*id).device) == (process, device));
        if let Some(id) = owner {
            builder.gpu_mut(id).memory = samples;
        }
    }
    if let Some(host) = hosts.first().filter(|_| !overhead.overhead.is_empty()) {
        builder.trace.processes[host.index()].threads.push(overhead);
    }
    let number = |key: &str| distributed[key].as_u64().and_then(|number| u32::try_from(number).ok());
    builder.file().world_size = number("world_size");
    if hosts.len() <= 1 {
        builder.own_processes().iter_mut().for_each(|process| process.rank = number("rank"));
    }
}

/// How many of the GPU's first kernels have a launch in this process before them, then how closely they follow it.
fn fit(gpu: &Gpu, process: &Process) -> (usize, std::cmp::Reverse<Ns>) {
    let starts = gpu.work.slice(0..SAMPLE).filter_map(|work| match work.launch {
        Link::Pending(correlation) => Some((correlation, work.span.start)),
        Link::Unknown | Link::Call { .. } => None,
    });
    let starts: HashMap<_, _> = starts.rev().collect();
    let calls = process.threads.iter().flat_map(|thread| thread.calls.iter());
    let delays = calls.filter_map(|call| Some(*starts.get(&call.correlation?)? - call.span.start));
    let delays: Vec<_> = delays.filter(|delay| *delay >= Ns::ZERO).collect();
    (delays.len(), std::cmp::Reverse(delays.into_iter().min().unwrap_or(Ns::MAX)))
}
