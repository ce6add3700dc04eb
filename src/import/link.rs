//! Sorts a file's events and ties GPU work to the calls that launched it, inside each process.

use std::cmp::Reverse;

use crate::knowledge::kernels;
use crate::trace::{
    Call, CallId, CallKind, Category, Column, Correlation, Defect, Id, Label, Link, Message, Names, Origin, Process,
    Ranges, Thread, ThreadId, Trace,
};

pub fn sort_and_link(trace: &mut Trace) {
    let Trace { processes, gpus, labels, routes, defects, .. } = trace;
    for process in processes.iter_mut() {
        for thread in &mut process.threads {
            thread.calls.sort_by_key(|call| (call.span.start, Reverse(call.span.end), call.correlation));
            defects.count(Defect::DuplicateCall, drop_duplicates(&mut thread.calls, labels));
            thread.layers_mut().into_iter().for_each(Ranges::nest);
        }
        for thread in &mut process.threads {
            attach_payloads(thread, labels, &mut process.messages);
        }
    }
    for siblings in gpus.chunk_by_mut(|a, b| a.process == b.process) {
        let process = &mut processes[siblings[0].process.index()];
        let index = call_index(process);
        for gpu in siblings {
            gpu.work.sort_by_key(|work| (work.span, work.name));
            gpu.transfers.sort_by_key(|transfer| (transfer.span, transfer.route));
            gpu.memory.sort_by_key(|sample| sample.time);
            let mut near = 0;
            gpu.work.update(|work| {
                gpu.longest = gpu.longest.max(work.span.duration());
                let Link::Pending(correlation) = work.launch else { return };
                near = index.partition_point_near(near, |entry| entry.0 < correlation);
                work.launch = Link::Unknown;
                if let Some(&(_, CallId { thread, index })) = index.get(near).filter(|entry| entry.0 == correlation) {
                    work.launch = Link::Call { thread, index };
                    let call = &mut process.threads[thread.index()].calls[index as usize];
                    let is_kernel = work.category != Category::Copy;
                    if call.kind == CallKind::GraphLaunch {
                        work.origin =
                            if is_kernel && !call.has_kernel { Origin::FirstOfGraph } else { Origin::RestOfGraph };
                    }
                    (call.has_work, call.has_kernel) = (true, call.has_kernel || is_kernel);
                    // An "async" copy that involves pageable memory holds the host until the copy runs.
                    let is_pageable = || routes.get(&work.name).is_some_and(|route| route.is_pageable());
                    if call.kind == CallKind::AsyncCopy && call.span.end >= work.span.end && is_pageable() {
                        call.kind = CallKind::BlockingCopy;
                    }
                }
            });
        }
    }
}

fn call_index(process: &Process) -> Column<(Correlation, CallId)> {
    let mut index = Column::default();
    for (thread, own) in process.threads.iter().enumerate() {
        own.calls.iter().enumerate().for_each(|(position, call)| {
            let id = CallId { thread: ThreadId::from_index(thread), index: position as u32 };
            call.correlation.into_iter().for_each(|correlation| index.push((correlation, id)));
        });
    }
    index.sort_by_key(|entry| entry.0);
    index
}

/// With backtraces on, Nsight wraps a call in a second row of the same name; a runtime call may wrap a driver call.
fn drop_duplicates(calls: &mut Column<Call>, labels: &Names<Label>) -> u64 {
    let is_repeat = |outer: &Call, inner: &Call| {
        outer.correlation == inner.correlation
            && outer.correlation > Some(Correlation(0))
            && outer.span.encloses(inner.span)
    };
    if !calls.iter().zip(calls.iter().skip(1)).any(|(outer, inner)| is_repeat(outer, inner)) {
        return 0;
    }
    let before = calls.len();
    for call in std::mem::take(calls) {
        match calls.last_mut().filter(|last| is_repeat(last, &call)) {
            Some(outer) if labels[call.name].starts_with(&labels[outer.name]) => *outer = call,
            Some(_) => {}
            None => calls.push(call),
        }
    }
    (before - calls.len()) as u64
}

/// NCCL launches a call's kernel inside the call or, in a group, inside the `ncclGroupEnd` that follows.
fn attach_payloads(thread: &mut Thread, labels: &Names<Label>, messages: &mut foldhash::HashMap<Correlation, Message>) {
    let mut payloads = std::mem::take(&mut thread.payloads);
    payloads.sort_by_key(|(span, _)| *span);
    let mut launch = 0;
    for (span, message) in payloads {
        launch = launch.max(thread.calls.partition_point(|call| call.span.start < span.start));
        while thread.calls.get(launch).is_some_and(|call| call.kind != CallKind::Launch) {
            launch += 1;
        }
        let Some(call) = thread.calls.get(launch) else { break };
        let ends_group =
            || thread.annotations.around(call.span.start).any(|range| &labels[range.name] == "ncclGroupEnd");
        let Some(correlation) = call.correlation.filter(|_| span.encloses(call.span) || ends_group()) else { continue };
        let is_receive = |message: &Message| message.operation.is_some_and(|name| labels[name].contains("Recv"));
        let operation = |message: &Message| message.operation.and_then(|name| kernels::operation(&labels[name]));
        let known = messages.entry(correlation).or_insert(Message { bytes: message.bytes.map(|_| 0), ..message });
        // One kernel serves a whole group. What it sends is counted; what it receives only when it sends nothing.
        match (is_receive(known), is_receive(&message)) {
            _ if operation(known) != operation(&message) => known.bytes = None,
            (true, false) => *known = message,
            (false, true) => {}
            _ => known.bytes = known.bytes.zip(message.bytes).map(|(sum, more)| sum.saturating_add(more)),
        }
    }
}
