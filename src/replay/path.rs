//! The critical path: the chain of edges that fixes when the last work ends.

use enum_map::EnumMap;

use super::edits::EdgeLengths;
use super::graph::{Edge, EdgeKind, Graph, NodeId, Times};
use crate::report::replay::PathCause;
use crate::trace::{Category, GpuId, Ns, Span};

/// Launch, dispatch and wake-up take less than this. A longer delay has a cause that the trace does not show.
const LONGEST_LATENCY: Ns = Ns::from_us(50);

/// A stretch of the path with one cause, on one GPU or its host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PathPiece {
    pub gpu: GpuId,
    pub span: Span,
    pub cause: PathCause,
}

/// The path from the origin to `end`, in order. With `is_profiled`, host spans still hold the profiler's cost.
pub fn critical_path(
    graph: &Graph,
    edits: &EdgeLengths,
    times: &Times,
    end: NodeId,
    is_profiled: bool,
) -> Vec<PathPiece> {
    let origin = times.of(NodeId::ORIGIN);
    let mut pieces: Vec<PathPiece> = Vec::new();
    let mut add = |gpu, span: Span, cause| {
        let span = span.clip(Span::new(origin, Ns::MAX));
        match pieces.last_mut() {
            _ if span.duration() == Ns::ZERO => {}
            Some(later) if later.gpu == gpu && later.cause == cause => later.span = later.span.hull(span),
            _ => pieces.push(PathPiece { gpu, span, cause }),
        }
    };
    // Edges into a node come before those out of it, so one pass backwards meets the path's edges in turn.
    let mut node = end;
    let mut reached = times.of(end);
    for edge in graph.edges.iter().rev() {
        if edge.to != node || edits.lag(graph, edge).is_none_or(|lag| times.of(edge.from) + lag != times.of(node)) {
            continue;
        }
        // An edge of negative length leads back to a later moment, and no moment may count twice.
        let span = Span::new(times.of(edge.from).min(reached), reached);
        let gpu = graph.nodes[edge.to.index()].gpu;
        let profiler = match edge.kind {
            EdgeKind::Host(number) if is_profiled => graph.host_span(number).costs.values().copied().sum(),
            _ => Ns::ZERO,
        };
        let split = (span.end - profiler).max(span.start);
        add(gpu, Span::new(split, span.end), PathCause::Profiler);
        add(gpu, Span::new(span.start, split), cause_of(graph, edge, span.duration()));
        node = edge.from;
        reached = span.start;
    }
    pieces.reverse();
    pieces
}

fn cause_of(graph: &Graph, edge: &Edge, length: Ns) -> PathCause {
    match edge.kind {
        EdgeKind::Host(number) if graph.host_span(number).launching.is_some() => PathCause::Launching,
        EdgeKind::Host(_) => PathCause::HostWork,
        EdgeKind::Work { category: Category::Collective, .. } | EdgeKind::Transfer => PathCause::Collective,
        EdgeKind::Work { category: Category::Copy, .. }
        | EdgeKind::Staging
        | EdgeKind::HeldByCopy { .. }
        | EdgeKind::CopyEngine => PathCause::Copy,
        EdgeKind::Work { .. } => PathCause::Compute,
        // What a sync does after its wait, such as freeing memory, is the host's work.
        EdgeKind::Sync { .. } if length > LONGEST_LATENCY => PathCause::HostWork,
        EdgeKind::Anchor
        | EdgeKind::Launch
        | EdgeKind::Dispatch(_)
        | EdgeKind::Arrival { .. }
        | EdgeKind::Meeting
        | EdgeKind::Sync { .. }
        | EdgeKind::RunAhead
        | EdgeKind::QueueFull => {
            if length > LONGEST_LATENCY {
                PathCause::Unexplained
            } else {
                PathCause::Latency
            }
        }
    }
}

pub fn totals(path: &[PathPiece]) -> EnumMap<PathCause, Ns> {
    let mut totals = EnumMap::<PathCause, Ns>::default();
    for piece in path {
        totals[piece.cause] += piece.span.duration();
    }
    totals
}
