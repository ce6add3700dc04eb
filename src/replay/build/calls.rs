//! The calls of one process that launch the stretch's work or wait for it, each with its nodes.

use foldhash::HashMap;

use super::pieces::{GpuPieces, Piece};
use crate::replay::graph::{Graph, NodeId};
use crate::trace::{Call, CallId, CallKind, Category, Correlation, Id, Ns, Process, Span, Thread, ThreadId, Trace};

/// How whole the record of a stretch is.
#[derive(Clone, Copy, Default)]
pub struct LinkCounts {
    pub launches: u64,
    pub launches_without_work: u64,
    pub graph_launches: u64,
    pub graph_launches_without_work: u64,
    pub work: u64,
    pub work_without_launch: u64,
}

/// A call that is in the graph. All other calls are part of the host's work between two of these.
pub struct Stop<'a> {
    pub call: &'a Call,
    /// The GPU that it launches on or, for a sync, the last that its thread launched on.
    pub gpu: &'a GpuPieces<'a>,
    /// The first work that it launched.
    pub piece: Option<&'a Piece<'a>>,
    /// When its work could start, or it began to wait.
    pub issued: NodeId,
    /// When a call that can wait returned. For any other call this is `issued`.
    pub returned: NodeId,
}

impl Stop<'_> {
    pub fn can_wait(&self) -> bool {
        self.returned != self.issued
    }
}

pub struct Chain<'a> {
    pub id: ThreadId,
    pub thread: &'a Thread,
    pub stops: Vec<Stop<'a>>,
}

#[derive(Default)]
pub struct HostCalls<'a> {
    pub chains: Vec<Chain<'a>>,
    pub issued: HashMap<CallId, NodeId>,
    /// The start of every call in the stretch, event records included.
    pub starts: HashMap<Correlation, Ns>,
}

impl<'a> HostCalls<'a> {
    /// `during` runs from the first launch of the stretch's work to the last.
    #[inline(never)]
    pub fn new(
        trace: &Trace,
        process: &'a Process,
        gpus: &'a [GpuPieces<'a>],
        during: Span,
        graph: &mut Graph,
        links: &mut LinkCounts,
    ) -> Self {
        let mut first_pieces = HashMap::default();
        for gpu in gpus {
            for piece in &gpu.pieces {
                if let Some(call) = piece.work.call_id() {
                    first_pieces.entry(call).or_insert((gpu, piece));
                }
            }
        }
        let mut calls = Self::default();
        for (number, thread) in process.threads.iter().enumerate() {
            let before = |moment| thread.calls.partition_point(|call| call.span.start < moment);
            let indices = before(during.start)..before(during.end + Ns(1));
            count_launches(thread.calls.slice(indices.clone()), links);
            let mut stops: Vec<Stop> = Vec::new();
            for index in indices {
                let call = &thread.calls[index];
                if let Some(correlation) = call.correlation {
                    calls.starts.insert(correlation, call.span.start);
                }
                let id = CallId { thread: ThreadId::from_index(number), index: index as u32 };
                if let Some(&(gpu, piece)) = first_pieces.get(&id) {
                    let stop = launch_stop(trace, call, gpu, piece, graph);
                    calls.issued.insert(id, stop.issued);
                    stops.push(stop);
                } else if call.kind.waits_for_gpu() && !call.has_work {
                    stops.push(waiting_stop(call, stops.last().map_or(&gpus[0], |last| last.gpu), None, graph));
                }
            }
            if !stops.is_empty() {
                calls.chains.push(Chain { id: ThreadId::from_index(number), thread, stops });
            }
        }
        calls
    }

    /// How long each kernel launch took until its kernel could start. A launch that waits for its kernel takes longer.
    pub fn launch_times(&self, graph: &Graph) -> Vec<Ns> {
        let stops = self.chains.iter().flat_map(|chain| &chain.stops);
        let launches = stops.filter(|stop| stop.call.kind == CallKind::Launch);
        launches.map(|stop| graph.recorded(stop.issued) - stop.call.span.start).collect()
    }
}

fn launch_stop<'a>(
    trace: &Trace,
    call: &'a Call,
    gpu: &'a GpuPieces<'a>,
    piece: &'a Piece<'a>,
    graph: &mut Graph,
) -> Stop<'a> {
    let started = piece.work.span.start;
    // The driver feeds a pageable copy from the calling thread, even where the call is an asynchronous one.
    let feeds_copy = piece.work.category == Category::Copy
        && trace.routes.get(&piece.work.name).is_some_and(|route| route.is_pageable());
    if (call.kind == CallKind::BlockingCopy || feeds_copy) && call.span.end > started {
        return waiting_stop(call, gpu, Some(piece), graph);
    }
    // Work can start before its call returns. The rest of the call is then host work like any other.
    let issued = graph.add_node(started.clamp(call.span.start, call.span.end), gpu.id);
    Stop { call, gpu, piece: Some(piece), issued, returned: issued }
}

fn waiting_stop<'a>(
    call: &'a Call,
    gpu: &'a GpuPieces<'a>,
    piece: Option<&'a Piece<'a>>,
    graph: &mut Graph,
) -> Stop<'a> {
    let issued = graph.add_node(call.span.start, gpu.id);
    Stop { call, gpu, piece, issued, returned: graph.add_node(call.span.end, gpu.id) }
}

fn count_launches<'a>(calls: impl Iterator<Item = &'a Call>, links: &mut LinkCounts) {
    // While a graph is being captured, launches run nothing.
    let mut is_capturing = false;
    for call in calls {
        match call.kind {
            CallKind::BeginCapture => is_capturing = true,
            CallKind::EndCapture => is_capturing = false,
            CallKind::Launch if call.has_work => links.launches += 1,
            CallKind::GraphLaunch if call.has_work => links.graph_launches += 1,
            CallKind::Launch if !is_capturing => links.launches_without_work += 1,
            CallKind::GraphLaunch if !is_capturing => links.graph_launches_without_work += 1,
            _ => {}
        }
    }
}
