//! The length that a set of changes gives each edge.

use enum_map::EnumMap;

use super::change::Change;
use super::cost::Outlook;
use super::graph::{Edge, EdgeKind, Graph, HostSpan, Node};
use super::skipped::Skipped;
use crate::report::replay::CostSource;
use crate::structure::pace::StepKind;
use crate::trace::{Category, GpuId, Id, Ns, Span, WorkName};

/// Tracing a kernel adds its two timestamps, which may lengthen it by this much.
const MOST_TRACING_PER_KERNEL: Ns = Ns(250);
/// Even at the fast bound, this much of a host span that is not a known cost is the program's.
const LEAST_OF_A_SPAN: f64 = 0.15;

/// Changes, folded into what each kind of edge needs to know.
pub struct EdgeLengths {
    /// How many times its likely size each of the profiler's costs is taken out.
    removed: EnumMap<CostSource, f64>,
    tracing_per_kernel: Ns,
    gap_in_graph: Ns,
    graphed: Vec<StepKind>,
    has_no_host_work: bool,
    defers_syncs: bool,
    hides_copies: bool,
    evens_ranks: bool,
    host: f64,
    link: f64,
    /// Indexed by `WorkName`, as far as the last that is changed.
    kernels: Vec<f64>,
    categories: EnumMap<Category, f64>,
    /// By GPU and start.
    stretches: Vec<ScaledStretch>,
    skipped_on_host: Skipped,
    skipped_on_gpu: Skipped,
    /// The share of each GPU whose compute is changed as a whole.
    gpus: Vec<(GpuId, f64)>,
}

struct ScaledStretch {
    gpu: GpuId,
    span: Span,
    share: f64,
}

impl EdgeLengths {
    /// The run as it was recorded.
    pub fn none() -> Self {
        Self::without_costs(EnumMap::default())
    }

    pub fn without_costs(removed: EnumMap<CostSource, f64>) -> Self {
        Self {
            removed,
            tracing_per_kernel: Ns::ZERO,
            gap_in_graph: Ns::ZERO,
            graphed: Vec::new(),
            has_no_host_work: false,
            defers_syncs: false,
            hides_copies: false,
            evens_ranks: false,
            host: 1.0,
            link: 1.0,
            kernels: Vec::new(),
            categories: EnumMap::from_fn(|_| 1.0),
            stretches: Vec::new(),
            skipped_on_host: Skipped::default(),
            skipped_on_gpu: Skipped::default(),
            gpus: Vec::new(),
        }
    }

    pub fn with(mut self, changes: &[Change], bound: Outlook) -> Self {
        self.tracing_per_kernel = if bound == Outlook::Fast { MOST_TRACING_PER_KERNEL } else { Ns::ZERO };
        self.gap_in_graph = match bound {
            Outlook::Fast => Ns::ZERO,
            Outlook::Likely => Ns(200),
            Outlook::Slow => Ns::from_us(1),
        };
        for change in changes {
            self.apply(change, bound);
        }
        self.stretches.sort_by_key(|stretch| (stretch.gpu, stretch.span));
        self
    }

    fn apply(&mut self, change: &Change, bound: Outlook) {
        match change {
            Change::Graphs(kinds) => self.graphed.extend(kinds),
            Change::NoHostWork => self.has_no_host_work = true,
            Change::DeferSyncs => self.defers_syncs = true,
            Change::HideCopies => self.hides_copies = true,
            Change::EvenRanks => self.evens_ranks = true,
            Change::Host(share) => self.host *= share,
            Change::Link(share) => self.link *= share,
            Change::Category(category, share) => self.categories[*category] *= share,
            Change::Stretch(gpu, span, share) => {
                self.stretches.push(ScaledStretch { gpu: *gpu, span: *span, share: *share });
            }
            Change::SkipHostTime(gpu, spans) => self.skipped_on_host.add(*gpu, spans),
            Change::MaySkipHostTime(..) if bound == Outlook::Slow => {}
            Change::MaySkipHostTime(gpu, spans) => self.skipped_on_host.add(*gpu, spans),
            Change::SkipGpuTime(gpu, spans) => self.skipped_on_gpu.add(*gpu, spans),
            Change::Compute(gpu, share) => self.gpus.push((*gpu, share.at(bound))),
            Change::Kernels(names, share) => {
                for name in names {
                    self.kernels.resize(self.kernels.len().max(name.index() + 1), 1.0);
                    self.kernels[name.index()] *= share.at(bound);
                }
            }
        }
    }

    /// The edge's length, or `None` where it no longer holds.
    #[inline(always)]
    pub fn lag(&self, graph: &Graph, edge: &Edge) -> Option<Ns> {
        let node = &graph.nodes[edge.to.index()];
        let lag = match edge.kind {
            EdgeKind::Launch
            | EdgeKind::Staging
            | EdgeKind::Dispatch(_)
            | EdgeKind::Work { .. }
            | EdgeKind::HeldByCopy { .. } => edge.lag - self.skipped_on_gpu.before(node, edge.lag),
            _ => edge.lag,
        };
        match edge.kind {
            EdgeKind::Sync { drains: true } | EdgeKind::HeldByCopy { drains: true } if self.defers_syncs => None,
            EdgeKind::Staging | EdgeKind::HeldByCopy { .. } if self.hides_copies => Some(Ns::ZERO),
            EdgeKind::Staging | EdgeKind::HeldByCopy { .. } => Some(part(lag, self.categories[Category::Copy])),
            EdgeKind::CopyEngine if self.hides_copies => Some(part(lag, self.categories[Category::Copy])),
            EdgeKind::CopyEngine => None,
            EdgeKind::Sync { .. } if self.skipped_on_host.before(node, Ns(1)) > Ns::ZERO => None,
            EdgeKind::Host(span) => {
                let skipped = self.skipped_on_host.before(node, lag).share_of(lag);
                Some(part(self.host_time(graph.host_span(span), lag), 1.0 - skipped))
            }
            EdgeKind::Dispatch(Some(kind)) if self.graphed.contains(&kind) => Some(lag.min(self.gap_in_graph)),
            EdgeKind::Work { name, category } => {
                Some(self.work_time(&graph.nodes[edge.from.index()], lag, name, category))
            }
            EdgeKind::Arrival { lateness } if self.evens_ranks => Some(lag - lateness),
            EdgeKind::Transfer => Some(part(lag, self.link * self.categories[Category::Collective])),
            EdgeKind::Anchor
            | EdgeKind::Launch
            | EdgeKind::Dispatch(_)
            | EdgeKind::Arrival { .. }
            | EdgeKind::Meeting
            | EdgeKind::Sync { .. }
            | EdgeKind::RunAhead
            | EdgeKind::QueueFull => Some(lag),
        }
    }

    fn host_time(&self, span: &HostSpan, recorded: Ns) -> Ns {
        let cost: f64 = span.costs.iter().map(|(source, cost)| cost.as_f64() * self.removed[source]).sum();
        let known = span.costs[CostSource::GraphNodes] + span.costs[CostSource::Flushes];
        let unprofiled = (recorded - Ns::rounded(cost)).max((recorded - known).scaled(LEAST_OF_A_SPAN));
        let fixed = match span.launching {
            Some(kind) if self.graphed.contains(&kind) => Ns::ZERO,
            None if self.has_no_host_work => unprofiled.min(span.floor),
            Some(_) | None => unprofiled,
        };
        part(fixed, self.host)
    }

    #[inline(always)]
    fn work_time(&self, start: &Node, length: Ns, name: WorkName, category: Category) -> Ns {
        let share = self.kernels.get(name.index()).unwrap_or(&1.0) * self.categories[category];
        match category {
            Category::Copy if self.hides_copies => Ns::ZERO,
            // An unmatched collective holds waiting too, so a faster link would shorten an unknown part of it.
            Category::Copy | Category::Collective => part(length, share),
            _ => {
                let untraced = (length - self.tracing_per_kernel).max(Ns::ZERO);
                // The node is seldom in the processor's cache, and few changes need it.
                if self.gpus.is_empty() && self.stretches.is_empty() {
                    return part(untraced, share);
                }
                let of_gpu: f64 =
                    self.gpus.iter().filter(|(gpu, _)| *gpu == start.gpu).map(|(_, share)| share).product();
                part(untraced, share * of_gpu * self.stretch_share(start.gpu, start.recorded))
            }
        }
    }

    fn stretch_share(&self, gpu: GpuId, moment: Ns) -> f64 {
        let after = self.stretches.partition_point(|stretch| (stretch.gpu, stretch.span.start) <= (gpu, moment));
        match self.stretches[..after].last() {
            Some(stretch) if stretch.gpu == gpu && stretch.span.holds(moment) => stretch.share,
            _ => 1.0,
        }
    }
}

/// Most edges keep their length under any one change, and rounding is what a replay would spend its time on.
#[inline(always)]
fn part(length: Ns, share: f64) -> Ns {
    if share == 1.0 { length } else { length.scaled(share) }
}
