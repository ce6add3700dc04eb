//! Ties the start of each piece of GPU work to what had to come first: its launch, its stream, and other streams.

use foldhash::HashMap;

use super::pieces::{GpuPieces, Piece};
use crate::replay::graph::{EdgeKind, Graph, NodeId};
use crate::stats::median;
use crate::structure::gap_cause::CLOCK_SLACK;
use crate::structure::pace::EagerStep;
use crate::structure::steps::Step;
use crate::trace::{CallId, Category, Ns, Origin, WorkId};

/// For a GPU that shows no delay of the kind.
const ASSUMED_DISPATCH: Ns = Ns::from_us(1);
const ASSUMED_LATENCY: Ns = Ns::from_us(3);
/// A usual delay cannot be longer than this. If most are, something else holds the work up.
const LONGEST_USUAL_DELAY: Ns = Ns::from_us(20);

pub struct Starts<'a> {
    pub gpu: &'a GpuPieces<'a>,
    pub steps: &'a [Step],
    pub issued: &'a HashMap<CallId, NodeId>,
    /// The recorded event waits of the GPU's process.
    pub event_waits: &'a HashMap<WorkId, Vec<&'a Piece<'a>>>,
}

/// An edge whose length is not settled yet.
#[derive(Clone, Copy)]
struct Condition {
    from: NodeId,
    usual: Ns,
    kind: EdgeKind,
}

#[derive(Clone, Copy)]
struct UsualDelays {
    /// From one piece of a stream to the next, when that was already queued.
    dispatch: Ns,
    /// From a launch to its work, when the stream was already empty.
    latency: Ns,
}

impl Starts<'_> {
    #[inline(never)]
    pub fn tie(&self, graph: &mut Graph) {
        let usual = self.usual_delays(graph);
        let mut conditions = Vec::new();
        for piece in &self.gpu.pieces {
            conditions.clear();
            self.collect_conditions(piece, usual, graph, &mut conditions);
            let ready = |condition: &Condition| graph.recorded(condition.from) + condition.usual;
            let last = conditions.iter().enumerate().max_by_key(|(_, condition)| ready(condition));
            let last = last.map(|(place, _)| place);
            for (place, condition) in conditions.iter().enumerate() {
                let recorded = piece.span.start - graph.recorded(condition.from);
                let lag = if Some(place) == last { recorded } else { recorded.min(condition.usual) };
                // Nothing starts before its cause. Where the clocks say otherwise, the replay's error shows it.
                graph.add_edge(condition.from, piece.start, lag.max(Ns::ZERO - CLOCK_SLACK), condition.kind);
            }
        }
    }

    fn issued(&self, piece: &Piece) -> Option<NodeId> {
        self.issued.get(&piece.work.call_id()?).copied()
    }

    fn previous(&self, piece: &Piece) -> Option<&Piece<'_>> {
        piece.previous.map(|place| &self.gpu.pieces[place])
    }

    fn usual_delays(&self, graph: &Graph) -> UsualDelays {
        let mut dispatches = Vec::new();
        let mut latencies = Vec::new();
        for piece in self.gpu.pieces.iter().filter(|piece| piece.work.origin != Origin::RestOfGraph) {
            let (Some(issued), Some(previous)) = (self.issued(piece), self.previous(piece)) else { continue };
            let issued = graph.recorded(issued);
            if issued + LONGEST_USUAL_DELAY < previous.span.end {
                dispatches.push(piece.span.start - previous.span.end);
            } else if issued > previous.span.end {
                latencies.push(piece.span.start - issued);
            }
        }
        UsualDelays {
            dispatch: median(dispatches).unwrap_or(ASSUMED_DISPATCH).min(LONGEST_USUAL_DELAY),
            latency: median(latencies).unwrap_or(ASSUMED_LATENCY).clamp(Ns::ZERO, LONGEST_USUAL_DELAY),
        }
    }

    fn collect_conditions(&self, piece: &Piece, usual: UsualDelays, graph: &Graph, conditions: &mut Vec<Condition>) {
        let dispatch = EdgeKind::Dispatch(EagerStep::of(piece.work, self.steps).map(|step| step.kind));
        let after = |earlier: &Piece| Condition { from: earlier.end, usual: usual.dispatch, kind: dispatch };
        let previous = self.previous(piece);
        conditions
            .push(previous.map_or(Condition { from: NodeId::ORIGIN, usual: Ns::ZERO, kind: EdgeKind::Anchor }, after));
        let shares_launch = previous.is_some_and(|previous| previous.work.call_id() == piece.work.call_id());
        if !shares_launch && let Some(from) = self.issued(piece) {
            let kind = if piece.work.category == Category::Copy { EdgeKind::Staging } else { EdgeKind::Launch };
            conditions.push(Condition { from, usual: usual.latency, kind });
        }
        conditions.extend(self.event_waits.get(&piece.id).into_iter().flatten().map(|target| after(target)));
        if let Some(other) = self.last_on_other_stream(piece) {
            // Work that began long after all it is known to wait for was waiting for something else.
            let is_unexplained =
                conditions.iter().all(|known| graph.recorded(known.from) + LONGEST_USUAL_DELAY < other.span.end);
            let is_in_graph = piece.work.origin != Origin::Single || other.work.origin != Origin::Single;
            // Inside graphs, and in a trace without event records, the order that streams kept is taken to be meant.
            if self.event_waits.is_empty() || is_in_graph || is_unexplained {
                conditions.push(after(other));
            }
        }
    }

    /// The last work on another stream that was launched no later than this piece, and ended before it.
    fn last_on_other_stream(&self, piece: &Piece) -> Option<&Piece<'_>> {
        let fits = |other: &Piece| {
            other.work.stream != piece.work.stream
                && other.id < piece.id
                && (piece.launched_at.is_none() || other.launched_at <= piece.launched_at)
        };
        let other = self.gpu.last_ended_by(piece.span.start, fits)?;
        // What ended before the stream's previous piece began already comes before that piece.
        if self.previous(piece).is_some_and(|previous| other.span.end <= previous.span.start) {
            return None;
        }
        Some(other)
    }
}
