//! Builds the graph of one stretch of a trace.
//!
//! 1. Each piece of GPU work gets a start and an end node (`pieces`).
//! 2. So does each call that launches work or can wait for it (`calls`).
//! 3. Each call that the GPU can hold up is tied to the work that lets it go on (`targets` and `waits`).
//! 4. Each call is tied to the one before it on its thread (`threads`).
//! 5. Each start is tied to its launch, its stream and the events that it waits for (`starts`).
//! 6. Each end is tied to its start or, in a collective, to the starts of all ranks (`ends`).
//! 7. Hosts that wait for each other in a collective on the CPU are tied together (`meetings`).
//!
//! Where a node has several edges, the one that came last in the recording gets the recorded delay, and the others get
//! the usual delay of their kind. Giving all of them their recorded delay would be simpler, but then no edit could ever
//! bring a node forward.

mod calls;
mod ends;
mod meetings;
mod pieces;
mod starts;
mod targets;
mod threads;
mod waits;

use self::calls::HostCalls;
pub use self::calls::LinkCounts;
use self::pieces::GpuPieces;
use self::starts::Starts;
use self::targets::Targets;
use self::threads::Threads;
use super::cost::UnitCosts;
use super::graph::{Circle, Graph, NodeId};
use crate::structure::Structure;
use crate::structure::steps::Step;
use crate::trace::{Id, Ns, Phase, Span, Trace};

/// A stretch of the run, ready to be played.
pub struct Segment {
    pub graph: Graph,
    pub periods: Vec<Period>,
    /// The last node of each stream.
    pub ends: Vec<NodeId>,
    pub links: LinkCounts,
    /// Whether the tracer's cost for a call could be gauged in every process.
    pub is_call_cost_measured: bool,
}

/// One step on one GPU.
pub struct Period {
    pub phase: Phase,
    pub from: NodeId,
    pub to: NodeId,
    pub recorded: Ns,
}

/// A step that no other follows has no period. Its own length counts only where there is nothing else.
pub fn measured_steps(steps: &[Step]) -> &[Step] {
    match steps {
        [followed @ .., _] if !followed.is_empty() => followed,
        alone => alone,
    }
}

/// Its stages are not inlined, since a browser optimises a hot function only for its next call.
#[inline(never)]
pub fn build(trace: &Trace, structure: &Structure, stretch: Span) -> Result<Segment, Circle> {
    let mut graph = Graph::starting_at(stretch.start);
    let gpus: Vec<_> = trace.gpu_ids().map(|gpu| GpuPieces::new(trace, gpu, stretch, &mut graph)).collect();
    let mut links = LinkCounts::default();
    let mut is_call_cost_measured = true;
    let mut visits = Vec::new();
    let by_process: Vec<_> = gpus.chunk_by(|a, b| a.gpu.process == b.gpu.process).collect();
    for &siblings in &by_process {
        let process = trace.process_of(siblings[0].gpu);
        let launching = siblings.iter().filter_map(|gpu| gpu.launching).reduce(Span::hull).unwrap_or_default();
        let calls = HostCalls::new(trace, process, siblings, launching, &mut graph, &mut links);
        let format = trace.files[process.file.index()].format;
        let costs = UnitCosts::of(process, format, launching, calls.launch_times(&graph));
        is_call_cost_measured &= costs.is_call_cost_measured;
        let targets = Targets::new(trace, process, siblings, &calls);
        let waited = waits::tie(&calls, &targets, siblings, &mut graph);
        let paces = &structure.paces[siblings[0].gpu.process.index()];
        let stays = if by_process.len() > 1 { meetings::stays_of(trace, process, launching) } else { Vec::new() };
        Threads { trace, structure, paces, calls: &calls, costs, waited, stays }.tie(&mut graph, &mut visits);
        let event_waits = targets.of_streams();
        for gpu in siblings {
            let steps = &structure.steps[gpu.id.index()];
            Starts { gpu, steps, issued: &calls.issued, event_waits: &event_waits }.tie(&mut graph);
        }
    }
    ends::tie(trace, &gpus, structure, stretch, &mut graph);
    meetings::tie(visits, by_process.len(), &mut graph);
    graph.order()?;
    for piece in gpus.iter().flat_map(|gpu| &gpu.pieces) {
        links.work += 1;
        links.work_without_launch += u64::from(piece.launched_at.is_none());
    }
    Ok(Segment {
        graph,
        periods: gpus.iter().flat_map(|gpu| periods(gpu, &structure.steps[gpu.id.index()], stretch)).collect(),
        ends: gpus.iter().flat_map(GpuPieces::last_nodes).collect(),
        links,
        is_call_cost_measured,
    })
}

fn periods(gpu: &GpuPieces, steps: &[Step], stretch: Span) -> Vec<Period> {
    let period = |step: &Step| {
        let to = if step.has_next {
            gpu.first_from(step.period().end)?.start
        } else {
            gpu.pieces.iter().filter(|piece| piece.span.end <= step.span.end).max_by_key(|piece| piece.span.end)?.end
        };
        Some(Period {
            phase: step.batch.phase,
            from: gpu.first_from(step.span.start)?.start,
            to,
            recorded: step.period_ns,
        })
    };
    measured_steps(steps).iter().filter(|step| stretch.encloses(step.period())).filter_map(period).collect()
}
