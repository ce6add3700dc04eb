//! Stretches of the recording that an edit leaves out.

use super::graph::Node;
use crate::trace::{GpuId, Id, Intervals, Ns, Span};

/// Indexed by `GpuId`, as far as the last that has any. Each list is in order, and without overlaps.
#[derive(Default)]
pub struct Skipped(Vec<Vec<Span>>);

impl Skipped {
    pub fn add(&mut self, gpu: GpuId, spans: &[Span]) {
        self.0.resize(self.0.len().max(gpu.index() + 1), Vec::new());
        let mut all = [&self.0[gpu.index()], spans].concat();
        all.sort();
        self.0[gpu.index()] = Intervals::from_iter(all).iter().collect();
    }

    /// How much is left out of the `length` of recorded time that ends at `node`.
    #[inline(always)]
    pub fn before(&self, node: &Node, length: Ns) -> Ns {
        if self.0.is_empty() { Ns::ZERO } else { self.look_up(node, length) }
    }

    fn look_up(&self, node: &Node, length: Ns) -> Ns {
        let Some(spans) = self.0.get(node.gpu.index()) else { return Ns::ZERO };
        let recorded = Span::new(node.recorded - length, node.recorded);
        let later = &spans[spans.partition_point(|span| span.end <= recorded.start)..];
        later.iter().take_while(|span| span.start < recorded.end).map(|span| span.clip(recorded).duration()).sum()
    }
}
