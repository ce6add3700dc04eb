//! Ties the hosts of several ranks to each other, where they meet in a collective on the CPU.
//!
//! A host that arrives early only waits. Were that time taken for work, every host would seem as slow as the slowest,
//! and none would get faster when the late one does.
//!
//! 1. Visits of different processes that overlap in time are one meeting.
//! 2. A meeting counts only if every process comes to it once. Ranks of separate groups overlap only by chance.
//! 3. A host leaves after the last arrival that came before it left. What remains from then on is its own work.

use crate::knowledge::host_code;
use crate::replay::graph::{EdgeKind, Graph, HostSpan, NodeId};
use crate::trace::{Ns, Process, ProcessId, Span, Trace};

/// One process's stay in a meeting, as two nodes of its launching thread.
pub struct Visit {
    pub process: ProcessId,
    pub span: Span,
    pub arrived: NodeId,
    pub left: NodeId,
}

/// When the process was in a collective on the CPU, in order. Any of its threads may run one for the launcher.
pub fn stays_of(trace: &Trace, process: &Process, during: Span) -> Vec<Span> {
    let mut stays = Vec::new();
    for thread in &process.threads {
        let ranges = thread.annotations.0.slice(thread.annotations.starting_in(during));
        let collectives = ranges.filter(|range| host_code::is_host_collective(&trace.labels[range.name]));
        stays.extend(collectives.map(|range| range.span));
    }
    stays.sort();
    stays
}

pub fn tie(mut visits: Vec<Visit>, processes: usize, graph: &mut Graph) {
    visits.sort_by_key(|visit| visit.span);
    let mut rest = &visits[..];
    while !rest.is_empty() {
        let (meeting, later) = rest.split_at(overlapping(rest));
        let mut present: Vec<_> = meeting.iter().map(|visit| visit.process).collect();
        present.sort();
        present.dedup();
        if present.len() == processes && meeting.len() == processes {
            tie_meeting(meeting, graph);
        } else {
            meeting.chunks(1).for_each(|alone| tie_meeting(alone, graph));
        }
        rest = later;
    }
}

/// How many of the first visits follow each other without a break.
fn overlapping(visits: &[Visit]) -> usize {
    let mut end = Ns::MIN;
    for (place, visit) in visits.iter().enumerate() {
        if place > 0 && visit.span.start >= end {
            return place;
        }
        end = end.max(visit.span.end);
    }
    visits.len()
}

fn tie_meeting(visits: &[Visit], graph: &mut Graph) {
    // One node for each visit says that it and all before it have arrived, which spares an edge for each pair.
    let mut arrivals: Vec<NodeId> = Vec::new();
    for visit in visits {
        let so_far = graph.add_node(visit.span.start, graph.nodes[visit.arrived.index()].gpu);
        for from in [visit.arrived].into_iter().chain(arrivals.last().copied()) {
            graph.add_edge(from, so_far, Ns::ZERO, EdgeKind::Meeting);
        }
        arrivals.push(so_far);
    }
    for (place, visit) in visits.iter().enumerate() {
        let arrived = visits.partition_point(|other| other.span.start < visit.span.end).max(place + 1);
        let last = arrivals[arrived - 1];
        let kind = graph.add_host_span(HostSpan::default());
        graph.add_edge(last, visit.left, visit.span.end - graph.recorded(last), kind);
    }
}
