//! Ties each call that the GPU can hold up to the work that lets it go on: syncs, blocking copies, and launches into a
//! full queue.

use foldhash::HashMap;

use super::calls::{Chain, HostCalls, Stop};
use super::pieces::{GpuPieces, Piece};
use super::targets::Targets;
use crate::replay::graph::{EdgeKind, Graph, NodeId};
use crate::stats::median;
use crate::structure::gap_cause::CLOCK_SLACK;
use crate::trace::{CallKind, Category, Ns, Span};

/// The driver queues about this many launches before it makes the next one wait.
const QUEUE_DEPTH: usize = 1024;
/// With less work than this ahead of it, a slow launch is not waiting for room.
const LONG_QUEUE: usize = 200;
/// A launch into a long queue was waiting if it took twice the usual time, and this much more.
const LEAST_WAIT: Ns = Ns::from_us(10);
/// What a sync takes to notice that its work has ended.
const WAKE_UP: Ns = Ns::from_us(5);

/// For each node whose call was held up in the recording, the time that it spent waiting.
pub type Waited = HashMap<NodeId, Ns>;

#[inline(never)]
pub fn tie(calls: &HostCalls, targets: &Targets, gpus: &[GpuPieces], graph: &mut Graph) -> Waited {
    let mut waited = Waited::default();
    for chain in &calls.chains {
        tie_syncs(chain, targets, gpus, graph, &mut waited);
        for kind in [CallKind::Launch, CallKind::GraphLaunch, CallKind::AsyncCopy] {
            tie_full_queues(chain, kind, graph, &mut waited);
        }
        limit_run_ahead(chain, graph);
    }
    waited
}

fn tie_syncs(chain: &Chain, targets: &Targets, gpus: &[GpuPieces], graph: &mut Graph, waited: &mut Waited) {
    // A sync that is put off waits for what the thread last waited for before it launched more kernels.
    let mut last_target = None;
    let mut target_before_launches = None;
    for stop in &chain.stops {
        if !stop.can_wait() {
            if stop.call.has_kernel {
                target_before_launches = last_target;
            }
            continue;
        }
        let Some(target) = stop.piece.or_else(|| targets.of_sync(stop)) else { continue };
        let gpu = gpus.iter().find(|gpu| gpu.id == target.id.gpu).unwrap_or(stop.gpu);
        let last_kernel = gpu.last_kernel_launched_before(stop.call.span.start);
        let drains = last_kernel.is_some_and(|kernel| kernel.span.end <= target.span.end);
        waited.insert(stop.returned, tie_sync(stop, target, drains, graph));
        if drains {
            if let Some(earlier) = target_before_launches {
                graph.add_edge(earlier, stop.returned, Ns::ZERO, EdgeKind::RunAhead);
            }
            last_target = Some(target.end);
        }
    }
}

/// Returns how long the call waited.
fn tie_sync(stop: &Stop, target: &Piece, drains: bool, graph: &mut Graph) -> Ns {
    let call = stop.call.span;
    if stop.piece.is_some() {
        graph.add_edge(target.start, stop.returned, call.end - target.span.start, EdgeKind::HeldByCopy { drains });
        return (target.span.end.min(call.end) - call.start).max(Ns::ZERO);
    }
    let waited = Span::new(call.start, target.span.end.min(call.end)).duration();
    let after_work = (call.end - target.span.end).max(Ns::ZERO - CLOCK_SLACK);
    let lag = if waited > Ns::ZERO { after_work } else { after_work.min(call.duration()).min(WAKE_UP) };
    graph.add_edge(target.end, stop.returned, lag, EdgeKind::Sync { drains });
    waited
}

/// A launch into a full queue returns when earlier work ends. The GPU is the limit then, however slow the call looks.
fn tie_full_queues(chain: &Chain, kind: CallKind, graph: &mut Graph, waited: &mut Waited) {
    let launches = || chain.stops.iter().filter(|stop| stop.call.kind == kind && !stop.can_wait());
    let unhindered = launches().filter(|stop| !meets_long_queue(stop)).map(|stop| stop.call.span.duration());
    let Some(usual) = median(unhindered).or_else(|| launches().map(|stop| stop.call.span.duration()).min()) else {
        return;
    };
    for stop in launches() {
        let issued = graph.recorded(stop.issued);
        let inside_call = Span::new(stop.call.span.start, issued);
        let wait = inside_call.duration() - usual;
        let is_marked_full = chain.thread.full_queue.time_within(inside_call) > Ns::ZERO;
        let looks_full = wait > usual + LEAST_WAIT && meets_long_queue(stop);
        if wait <= Ns::ZERO || !(is_marked_full || looks_full) {
            continue;
        }
        let was_launched = |piece: &Piece| piece.launched_at.is_some_and(|launch| launch < inside_call.start);
        let origin = graph.recorded(NodeId::ORIGIN);
        match stop.gpu.last_ended_by(issued, was_launched) {
            Some(room) => graph.add_edge(room.end, stop.issued, issued - room.span.end, EdgeKind::QueueFull),
            None => graph.add_edge(NodeId::ORIGIN, stop.issued, issued - origin, EdgeKind::Anchor),
        }
        waited.insert(stop.issued, wait);
    }
}

fn meets_long_queue(stop: &Stop) -> bool {
    let Some(piece) = stop.piece else { return false };
    let queued = stop.gpu.gpu.starting_in(Span::new(stop.call.span.start, piece.work.span.start));
    // A whole graph is one row of the trace, but fills the queue as its kernels would.
    let is_graph_queued = || stop.gpu.gpu.work.slice(queued.clone()).any(|work| work.category == Category::Graph);
    queued.len() >= LONG_QUEUE || is_graph_queued()
}

/// However fast an edit makes the host, it cannot get further ahead than the queue is deep.
fn limit_run_ahead(chain: &Chain, graph: &mut Graph) {
    let launches: Vec<_> = chain.stops.iter().filter_map(|stop| Some((stop.issued, stop.piece?))).collect();
    for ((_, earlier), (issued, _)) in launches.iter().zip(launches.iter().skip(QUEUE_DEPTH)) {
        if earlier.span.start <= graph.recorded(*issued) {
            graph.add_edge(earlier.start, *issued, Ns::ZERO, EdgeKind::RunAhead);
        }
    }
}
