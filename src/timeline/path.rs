//! The critical path, dealt out to the GPUs that it runs on.

use crate::replay::PathPiece;
use crate::report::Report;
use crate::report::replay::PathCause;
use crate::run::Workings;
use crate::text::percent;
use crate::trace::{GpuId, Id, Ns, Span};

#[derive(Clone, Copy)]
pub struct PathEvent {
    pub span: Span,
    pub cause: PathCause,
    /// The other GPU that the path comes from at the start.
    pub comes_from: Option<GpuId>,
    /// The other GPU that the path goes to at the end.
    pub goes_to: Option<GpuId>,
}

/// The path passes from one GPU, or its host, to another.
#[derive(Clone, Copy)]
pub struct PathHop {
    pub moment: Ns,
    pub from: GpuId,
    pub to: GpuId,
}

/// Its size follows the replay's, and not the trace's.
pub struct DrawnPath {
    /// For each GPU, by start.
    pub(super) events: Vec<Vec<PathEvent>>,
    /// In order of time.
    pub(super) hops: Vec<PathHop>,
    /// The longest stretch in which the path is unbroken.
    pub longest_stretch: Option<Span>,
    replayed_pct: f64,
}

impl DrawnPath {
    pub fn of(report: &Report, workings: &Workings) -> Self {
        let pieces = workings.replay.as_ref().map(|replay| replay.recorded_path()).unwrap_or_default();
        let replayed_pct = report.analysis.replay.get().map_or(0.0, |replay| replay.replayed_pct);
        Self::new(&pieces, report.analysis.gpus.len(), replayed_pct)
    }

    pub(super) fn new(pieces: &[PathPiece], gpu_count: usize, replayed_pct: f64) -> Self {
        let mut events = vec![Vec::new(); gpu_count];
        let mut hops = Vec::new();
        let mut stretches = Vec::new();
        for stretch in pieces.chunk_by(|one, next| one.span.end == next.span.start) {
            stretches.extend(stretch.iter().map(|piece| piece.span).reduce(Span::hull));
            for (index, piece) in stretch.iter().enumerate() {
                let other_gpu = |neighbour: Option<&PathPiece>| Some(neighbour?.gpu).filter(|gpu| *gpu != piece.gpu);
                let comes_from = other_gpu(stretch[..index].last());
                let goes_to = other_gpu(stretch.get(index + 1));
                events[piece.gpu.index()].push(PathEvent { span: piece.span, cause: piece.cause, comes_from, goes_to });
                hops.extend(goes_to.map(|to| PathHop { moment: piece.span.end, from: piece.gpu, to }));
            }
        }
        // The last work of one stretch can outlast the start of the next.
        for of_gpu in &mut events {
            of_gpu.sort_by_key(|event| event.span);
        }
        hops.sort_by_key(|hop| hop.moment);
        let longest_stretch = stretches.into_iter().max_by_key(|stretch| stretch.duration());
        Self { events, hops, longest_stretch, replayed_pct }
    }

    pub(super) fn hops_in(&self, span: Span) -> &[PathHop] {
        let before = |moment| self.hops.partition_point(|hop| hop.moment < moment);
        &self.hops[before(span.start)..before(span.end.max(span.start))]
    }

    pub(super) fn note(&self) -> String {
        if self.replayed_pct < 100.0 {
            format!("Only {} of the window was replayed. The rest is blank.", percent(self.replayed_pct))
        } else if self.hops.is_empty() {
            "The longest chain of recorded dependencies.".into()
        } else {
            "The longest chain of recorded dependencies. Zoom in for every hop.".into()
        }
    }
}
