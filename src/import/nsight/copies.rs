//! Puts copies and memsets among their GPU's kernels.
//!
//! They come from tables of their own, and each table is nearly in order of time. Were their rows added as they come,
//! a GPU's work would need a real sort. Merged in at the end, it mostly needs only a check.

use crate::trace::{Column, GpuId, Id, Trace, Work};

/// For each GPU.
#[derive(Default)]
pub struct CopiesAside(Vec<Column<Work>>);

impl CopiesAside {
    pub fn add(&mut self, gpu: GpuId, copy: Work) {
        self.0.resize_with(self.0.len().max(gpu.index() + 1), Column::default);
        self.0[gpu.index()].push(copy);
    }

    pub fn merge_into(self, trace: &mut Trace) {
        for (gpu, mut copies) in trace.gpus.iter_mut().zip(self.0) {
            copies.sort_by_key(|copy| copy.span.start);
            gpu.work.merge_in(&copies, |work| work.span.start);
        }
    }
}
