//! Sorts one file's events, and ties its GPU work to the calls that launched it.
//!
//! A call and its work share a correlation id, which is unique only inside a process. So each process gets an index of
//! its calls by that id, and each piece of work looks its call up there. Ids rise with time, so each search starts
//! where the last one ended.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::shard::{NcclCall, Shard, ThreadKey};
use crate::knowledge::kernels;
use crate::trace::{
    Call, CallId, CallKind, Category, Column, Correlation, Defect, Gpu, Id, Label, Link, Message, Names, Origin,
    Process, ProcessId, Route, Thread, ThreadId, Trace, Work, WorkName,
};

#[inline(never)]
pub fn sort_and_link(shard: &mut Shard, progress: &dyn Fn(f64)) {
    let Trace { processes, gpus, labels, routes, defects, .. } = &mut shard.trace;
    let passes = (processes.len() + 2 * gpus.len()) as f64;
    let mut begun = 0.0;
    let mut begin_pass = || {
        begun += 1.0;
        progress(begun / (passes + 1.0));
    };
    for (index, process) in processes.iter_mut().enumerate() {
        begin_pass();
        process.threads.sort_by_key(|thread| thread.tid);
        process.syncs.sort_by_key(|record| record.call);
        for thread in &mut process.threads {
            thread.calls.sort_by_key(|call| (call.span.start, Reverse(call.span.end), call.correlation));
            defects.count(Defect::DuplicateCall, drop_duplicates(&mut thread.calls, labels));
            for layer in thread.layers_mut() {
                layer.nest();
            }
            let key = ThreadKey { process: ProcessId::from_index(index), tid: thread.tid };
            if let Some(nccl_calls) = shard.nccl_calls.remove(&key) {
                attach_messages(thread, nccl_calls, labels, &mut process.messages);
            }
        }
    }
    gpus.sort_by_key(|gpu| (gpu.process, gpu.device));
    for siblings in gpus.chunk_by_mut(|left, right| left.process == right.process) {
        let process = &mut processes[siblings[0].process.index()];
        let calls = index_calls(process);
        for gpu in siblings {
            begin_pass();
            sort_work(gpu);
            gpu.transfers.sort_by_key(|transfer| (transfer.span, transfer.route));
            gpu.memory.sort_by_key(|sample| sample.time);
            begin_pass();
            link_work(gpu, process, &calls, routes);
        }
    }
}

pub fn sort_work(gpu: &mut Gpu) {
    gpu.work.sort_by_key(|work| (work.span, work.name));
}

#[derive(Clone, Copy)]
struct IndexedCall {
    correlation: Correlation,
    id: CallId,
}

#[inline(never)]
fn index_calls(process: &Process) -> Column<IndexedCall> {
    let mut calls = Column::default();
    for (thread_index, thread) in process.threads.iter().enumerate() {
        thread.calls.iter().enumerate().for_each(|(index, call)| {
            if let Some(correlation) = call.correlation {
                let id = CallId { thread: ThreadId::from_index(thread_index), index: index as u32 };
                calls.push(IndexedCall { correlation, id });
            }
        });
    }
    calls.sort_by_key(|call| call.correlation);
    calls
}

/// Also finds the GPU's longest work, which spares a pass over all of it.
#[inline(never)]
fn link_work(gpu: &mut Gpu, process: &mut Process, calls: &Column<IndexedCall>, routes: &HashMap<WorkName, Route>) {
    let mut position = 0;
    let mut longest = gpu.longest;
    // The kernels of a graph follow each other, and share their call.
    gpu.work.update_runs(
        |work| work.launch,
        |run| {
            longest = run.iter().fold(longest, |longest, work| longest.max(work.span.duration()));
            let Some(correlation) = run[0].launch.pending_correlation() else { return };
            position = calls.partition_point_near(position, |call| call.correlation < correlation);
            match calls.get(position).filter(|found| found.correlation == correlation) {
                Some(found) => {
                    let call = process.call_mut(found.id);
                    for work in run {
                        work.launch = Link::to(found.id);
                        note_launch(call, work, routes);
                    }
                }
                None => {
                    for work in run {
                        work.launch = Link::UNKNOWN;
                    }
                }
            }
        },
    );
    gpu.longest = longest;
}

/// Records on a call and on its work what each says about the other.
#[inline(always)]
fn note_launch(call: &mut Call, work: &mut Work, routes: &HashMap<WorkName, Route>) {
    let is_kernel = work.category != Category::Copy;
    if call.kind == CallKind::GraphLaunch {
        work.origin = if is_kernel && !call.has_kernel { Origin::FirstOfGraph } else { Origin::RestOfGraph };
    }
    call.has_work = true;
    call.has_kernel |= is_kernel;
    // An "async" copy that involves pageable memory holds the host until the copy runs.
    if call.kind == CallKind::AsyncCopy
        && call.span.end >= work.span.end
        && routes.get(&work.name).is_some_and(|route| route.is_pageable())
    {
        call.kind = CallKind::BlockingCopy;
    }
}

/// With backtraces on, Nsight wraps a call in a second row of the same name; a runtime call may wrap a driver call.
fn is_duplicate(outer: &Call, inner: &Call) -> bool {
    outer.correlation == inner.correlation
        && outer.correlation > Some(Correlation(0))
        && outer.span.encloses(inner.span)
}

/// Returns how many calls were dropped.
#[inline(never)]
fn drop_duplicates(calls: &mut Column<Call>, labels: &Names<Label>) -> u64 {
    let mut previous = None;
    let repeats_previous = |call: &&Call| previous.replace(**call).is_some_and(|outer| is_duplicate(&outer, call));
    // Counting goes through `Items::fold`, which `any` would not.
    if calls.iter().filter(repeats_previous).count() == 0 {
        return 0;
    }
    let count_before = calls.len();
    for call in std::mem::take(calls) {
        match calls.last_mut() {
            Some(outer) if is_duplicate(outer, &call) => {
                // Of two rows for one function, the inner one leaves out the time that the backtrace took.
                if labels[call.name].starts_with(&labels[outer.name]) {
                    *outer = call;
                }
            }
            _ => calls.push(call),
        }
    }
    (count_before - calls.len()) as u64
}

/// Gives each of NCCL's calls to the launch of its kernel. That is the next launch, if it lies inside the call or,
/// for a group of calls, inside the `ncclGroupEnd` that follows them.
#[inline(never)]
fn attach_messages(
    thread: &Thread,
    mut nccl_calls: Vec<NcclCall>,
    labels: &Names<Label>,
    messages: &mut HashMap<Correlation, Message>,
) {
    nccl_calls.sort_by_key(|call| call.span);
    let mut position = 0;
    for NcclCall { span, message } in nccl_calls {
        position = position.max(thread.calls.partition_point_near(position, |call| call.span.start < span.start));
        while thread.calls.get(position).is_some_and(|call| call.kind != CallKind::Launch) {
            position += 1;
        }
        let Some(launch) = thread.calls.get(position) else { break };
        let Some(correlation) = launch.correlation else { continue };
        if span.encloses(launch.span) || ends_group(thread, launch, labels) {
            let empty = Message { bytes: message.bytes.and(Some(0)), ..message };
            add_to_group(messages.entry(correlation).or_insert(empty), message, labels);
        }
    }
}

fn ends_group(thread: &Thread, launch: &Call, labels: &Names<Label>) -> bool {
    thread.annotations.around(launch.span.start).any(|range| &labels[range.name] == "ncclGroupEnd")
}

/// One kernel serves a whole group. What it sends is counted, and what it receives only when it sends nothing.
fn add_to_group(group: &mut Message, message: Message, labels: &Names<Label>) {
    let is_receive = |message: &Message| message.operation.is_some_and(|name| labels[name].contains("Recv"));
    let operation = |message: &Message| message.operation.and_then(|name| kernels::operation(&labels[name]));
    if operation(group) != operation(&message) {
        group.bytes = None;
    } else if is_receive(group) == is_receive(&message) {
        group.bytes = group.bytes.zip(message.bytes).map(|(sum, more)| sum.saturating_add(more));
    } else if is_receive(group) {
        *group = message;
    }
}
