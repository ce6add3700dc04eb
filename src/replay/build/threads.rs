//! Ties each call to the one before it on its thread, by the host's work between them.
//!
//! A thread that is silent may be working or may be waiting for another, as for a backward pass or for a thread that
//! reads the results. No trace says which. It is taken to wait where another thread of its process was active until
//! shortly before it went on. Without that, its silence would stay as long as it was, whatever else got faster.

use super::calls::{Chain, HostCalls, Stop};
use super::meetings::Visit;
use super::waits::Waited;
use crate::replay::cost::UnitCosts;
use crate::replay::graph::{EdgeKind, Graph, HostSpan, NodeId};
use crate::structure::Structure;
use crate::structure::activity::traces_graph_nodes;
use crate::structure::pace::{EagerStep, Pace};
use crate::trace::{Id, Ns, Span, Trace};

/// Waking a thread takes long enough that a shorter silence is no wait.
const SHORTEST_HANDOVER: Ns = Ns::from_us(200);
/// A thread was waiting if the other was active in this last share of its silence.
const HANDOVER_SHARE: f64 = 0.33;
/// On a thread that pauses before every launch, the usual pace holds a pause too. No launch itself is slower.
const SLOWEST_LAUNCH: Ns = Ns::from_us(50);

pub struct Threads<'a> {
    pub trace: &'a Trace,
    pub structure: &'a Structure,
    pub calls: &'a HostCalls<'a>,
    pub paces: &'a [Pace],
    pub costs: UnitCosts,
    pub waited: Waited,
    /// When the process was in a collective on the CPU, in order.
    pub stays: Vec<Span>,
}

/// A moment after which another thread may have work to do: a launch, or the return of a sync that had to wait.
#[derive(Clone, Copy)]
struct Signal {
    moment: Ns,
    node: NodeId,
    chain: usize,
}

impl Threads<'_> {
    /// Adds to `visits` the stays in which the main launcher was silent, and leaves their ends for the caller to tie.
    #[inline(never)]
    pub fn tie(&self, graph: &mut Graph, visits: &mut Vec<Visit>) {
        let signals = self.signals(graph);
        let chains = &self.calls.chains;
        let main = (0..chains.len()).max_by_key(|number| chains[*number].stops.len());
        for number in 0..chains.len() {
            let stays = if Some(number) == main { &self.stays[..] } else { &[] };
            self.tie_chain(number, &signals, stays, graph, visits);
        }
    }

    fn signals(&self, graph: &Graph) -> Vec<Signal> {
        let mut signals = Vec::new();
        if self.calls.chains.len() > 1 {
            for (number, chain) in self.calls.chains.iter().enumerate() {
                let is_signal = |stop: &&Stop| stop.piece.is_some() || self.waited(stop.returned) > Ns::ZERO;
                for stop in chain.stops.iter().filter(is_signal) {
                    signals.push(Signal { moment: graph.recorded(stop.returned), node: stop.returned, chain: number });
                }
            }
        }
        signals.sort_by_key(|signal| signal.moment);
        signals
    }

    fn waited(&self, node: NodeId) -> Ns {
        self.waited.get(&node).copied().unwrap_or_default()
    }

    fn tie_chain(&self, number: usize, signals: &[Signal], stays: &[Span], graph: &mut Graph, visits: &mut Vec<Visit>) {
        let chain = &self.calls.chains[number];
        let mut stays = stays.iter().peekable();
        let only_waits = chain.stops.iter().all(|stop| stop.piece.is_none());
        let mut previous = NodeId::ORIGIN;
        for stop in &chain.stops {
            while let Some(&stay) = stays.next_if(|stay| stay.start < stop.call.span.start) {
                if graph.recorded(previous) <= stay.start && stay.end <= stop.call.span.start {
                    let visit = self.tie_arrival(chain, previous, stay, stop, graph);
                    previous = visit.left;
                    visits.push(visit);
                }
            }
            let mut span = Span::new(graph.recorded(previous), graph.recorded(stop.issued));
            if previous == NodeId::ORIGIN && stop.call.span.start <= span.start {
                graph.add_edge(previous, stop.issued, span.end - span.start, EdgeKind::Anchor);
            } else {
                let handover = handover(signals, number, span, only_waits);
                if let Some(signal) = handover {
                    span.start = signal.moment;
                }
                let waited = self.waited(stop.issued).min(span.duration());
                let working = Span::new(span.start, span.end - waited);
                let kind = graph.add_host_span(self.describe(chain, stop, working));
                graph.add_edge(previous, stop.issued, working.duration(), kind);
                if let Some(signal) = handover {
                    graph.add_edge(signal.node, stop.issued, working.duration(), kind);
                }
            }
            if stop.can_wait() {
                let kind = graph.add_host_span(HostSpan::default());
                graph.add_edge(
                    stop.issued,
                    stop.returned,
                    stop.call.span.duration() - self.waited(stop.returned),
                    kind,
                );
            }
            previous = stop.returned;
        }
    }

    /// The stay lies between the node `previous` and the call `next`.
    fn tie_arrival(&self, chain: &Chain, previous: NodeId, stay: Span, next: &Stop, graph: &mut Graph) -> Visit {
        let working = Span::new(graph.recorded(previous), stay.start);
        let costs = self.costs.within(chain.thread, working, Ns::ZERO);
        let kind = graph.add_host_span(HostSpan { costs, ..HostSpan::default() });
        let arrived = graph.add_node(stay.start, next.gpu.id);
        graph.add_edge(previous, arrived, working.duration(), kind);
        Visit { process: next.gpu.gpu.process, span: stay, arrived, left: graph.add_node(stay.end, next.gpu.id) }
    }

    fn describe(&self, chain: &Chain, stop: &Stop, span: Span) -> HostSpan {
        let pace = &self.paces[chain.id.index()];
        let steps = &self.structure.steps[stop.gpu.id.index()];
        let step = stop.piece.and_then(|piece| EagerStep::of(piece.work, steps));
        let traces_nodes = stop.piece.is_some_and(|piece| traces_graph_nodes(self.trace, stop.call, piece.work));
        let graph_launch = if traces_nodes { stop.call.span.clip(span).duration() } else { Ns::ZERO };
        HostSpan {
            launching: step.filter(|step| step.counts_as_launching(span.duration(), pace)).map(|step| step.kind),
            floor: if step.is_some() { pace.usual.min(SLOWEST_LAUNCH) } else { Ns::ZERO },
            costs: self.costs.within(chain.thread, span, graph_launch),
        }
    }
}

/// The signal of another thread for which this one was waiting during `silence`.
fn handover(signals: &[Signal], chain: usize, silence: Span, only_waits: bool) -> Option<Signal> {
    let last = *signals[..signals.partition_point(|signal| signal.moment < silence.end)].last()?;
    let is_inside = last.chain != chain && last.moment > silence.start;
    let is_shortly_before = (silence.end - last.moment).share_of(silence.duration()) <= HANDOVER_SHARE;
    // A thread that launches nothing has no work of its own that the replay could know of.
    let was_waiting = only_waits || is_shortly_before && silence.duration() >= SHORTEST_HANDOVER;
    if is_inside && was_waiting { Some(last) } else { None }
}
