//! Moments, and the dependencies between them.
//!
//! A node is a moment: a launch is issued, a kernel starts or ends, a sync returns. An edge says that its node comes at
//! least so long after another. To play the graph is to give each node the latest time that its edges ask for.

use enum_map::EnumMap;

use crate::report::replay::CostSource;
use crate::structure::pace::StepKind;
use crate::trace::{Category, GpuId, Ns, WorkName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// The start of the replayed stretch. It alone has no edges, and keeps its recorded time.
    pub const ORIGIN: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    pub recorded: Ns,
    /// The GPU on which it happens, or which its thread feeds.
    pub gpu: GpuId,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: NodeId,
    pub to: NodeId,
    /// As recorded.
    pub lag: Ns,
    pub kind: EdgeKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum EdgeKind {
    /// Stands for whatever came before the replayed stretch.
    Anchor,
    /// A thread at work. The number is a place in `Graph::host_spans`.
    Host(u32),
    /// From a launch to the start of its work.
    Launch,
    /// From a copy's call to its start. The driver stages pageable data in this time.
    Staging,
    /// From the end of one piece of GPU work to the start of another: in a stream, or behind an event.
    Dispatch(Option<StepKind>),
    Work {
        name: WorkName,
        category: Category,
    },
    /// From one rank's start of a collective to the moment when all have started. `lateness` is how much its slower
    /// GPU work made the others wait.
    Arrival {
        lateness: Ns,
    },
    /// From that moment to one rank's end.
    Transfer,
    /// From a host's arrival at a collective on the CPU to the moment when it and those before it have arrived.
    Meeting,
    /// From GPU work to the return of the sync that waits for it. `drains` says that nothing else was queued.
    Sync {
        drains: bool,
    },
    /// From a copy's start to the return of the call that it holds up.
    HeldByCopy {
        drains: bool,
    },
    /// From GPU work to a call that it would still hold up if syncs were put off, or the host were far ahead.
    RunAhead,
    /// From the GPU work whose end made room in a full queue, to the launch that waited for it.
    QueueFull,
    /// From one copy's end to that of the next in its direction. It counts only when copies are taken out of line.
    CopyEngine,
}

/// What a thread did between two of its nodes.
#[derive(Default)]
pub struct HostSpan {
    /// The kind of step whose kernels it is launching one by one; `None` for any other work.
    pub launching: Option<StepKind>,
    /// What would be left without the other work: a pause between two launches still ends in a launch.
    pub floor: Ns,
    /// The likely part of it that is the profiler's.
    pub costs: EnumMap<CostSource, Ns>,
}

pub struct Graph {
    pub nodes: Vec<Node>,
    /// Once the graph is ordered, every edge into a node comes before any edge out of it.
    pub edges: Vec<Edge>,
    pub host_spans: Vec<HostSpan>,
}

/// The recorded dependencies go in a circle, so they cannot all be true.
#[derive(Debug)]
pub struct Circle;

impl Graph {
    pub fn starting_at(origin: Ns) -> Self {
        let nodes = vec![Node { recorded: origin, gpu: GpuId::default() }];
        Self { nodes, edges: Vec::new(), host_spans: Vec::new() }
    }

    pub fn add_node(&mut self, recorded: Ns, gpu: GpuId) -> NodeId {
        self.nodes.push(Node { recorded, gpu });
        NodeId(self.nodes.len() as u32 - 1)
    }

    pub fn add_edge(&mut self, from: NodeId, to: NodeId, lag: Ns, kind: EdgeKind) {
        self.edges.push(Edge { from, to, lag, kind });
    }

    pub fn add_host_span(&mut self, span: HostSpan) -> EdgeKind {
        self.host_spans.push(span);
        EdgeKind::Host(self.host_spans.len() as u32 - 1)
    }

    pub fn host_span(&self, number: u32) -> &HostSpan {
        let index = number as usize;
        &self.host_spans[index]
    }

    pub fn recorded(&self, node: NodeId) -> Ns {
        self.nodes[node.index()].recorded
    }

    /// Puts the edges in an order in which one pass plays them, by Kahn's algorithm.
    #[inline(never)]
    pub fn order(&mut self) -> Result<(), Circle> {
        self.edges.sort_by_key(|edge| edge.from);
        let mut waiting_for = vec![0u32; self.nodes.len()];
        let mut first_out = vec![0; self.nodes.len() + 1];
        for edge in &self.edges {
            waiting_for[edge.to.index()] += 1;
            first_out[edge.from.index() + 1] += 1;
        }
        for node in 0..self.nodes.len() {
            first_out[node + 1] += first_out[node];
        }
        let mut ordered = Vec::with_capacity(self.edges.len());
        let mut ready = vec![NodeId::ORIGIN];
        while let Some(node) = ready.pop() {
            for edge in &self.edges[first_out[node.index()]..first_out[node.index() + 1]] {
                ordered.push(*edge);
                waiting_for[edge.to.index()] -= 1;
                if waiting_for[edge.to.index()] == 0 {
                    ready.push(edge.to);
                }
            }
        }
        if ordered.len() < self.edges.len() {
            return Err(Circle);
        }
        self.edges = ordered;
        Ok(())
    }

    /// The time of each node. `lag_of` gives each edge's length, or `None` to take the edge away.
    pub fn play(&self, lag_of: impl Fn(&Edge) -> Option<Ns>) -> Times {
        let mut times = vec![Ns::MIN; self.nodes.len()];
        times[NodeId::ORIGIN.index()] = self.recorded(NodeId::ORIGIN);
        for edge in &self.edges {
            if let Some(lag) = lag_of(edge) {
                times[edge.to.index()] = times[edge.to.index()].max(times[edge.from.index()] + lag);
            }
        }
        Times(times)
    }
}

pub struct Times(Vec<Ns>);

impl Times {
    pub fn of(&self, node: NodeId) -> Ns {
        self.0[node.index()]
    }
}
