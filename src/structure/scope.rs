//! A trace, seen through a window.

use crate::trace::{Gpu, GpuId, Items, Ns, Span, Trace, TraceFormat, Work, WorkId};

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub trace: &'a Trace,
    /// The time that budgets divide up. It lies between the first GPU activity and the last.
    pub window: Span,
    /// The time in which tables count events. It is the window, but open at an end where nothing was left out, so that
    /// host events before the first kernel count too.
    pub events: Span,
}

impl<'a> Scope<'a> {
    pub fn gpus(&self) -> impl Iterator<Item = (GpuId, &'a Gpu)> + Clone + use<'a> {
        self.trace.gpu_ids().zip(&self.trace.gpus)
    }

    /// The work that starts in the window.
    pub fn work(&self, gpu: &'a Gpu) -> Items<'a, Work> {
        gpu.work.slice(gpu.starting_in(self.events))
    }

    /// The work that starts in the window, each piece with its id.
    pub fn work_with_ids(&self, gpu: GpuId) -> impl Iterator<Item = (WorkId, &'a Work)> + Clone + use<'a> {
        self.with_ids(gpu, self.trace.gpu(gpu).starting_in(self.events))
    }

    /// All work that overlaps `span`, and some that ends before it, each piece with its id.
    pub fn work_touching(&self, gpu: GpuId, span: Span) -> impl Iterator<Item = (WorkId, &'a Work)> + Clone + use<'a> {
        self.with_ids(gpu, self.trace.gpu(gpu).touching(span))
    }

    fn with_ids(
        &self,
        gpu: GpuId,
        indices: std::ops::Range<usize>,
    ) -> impl Iterator<Item = (WorkId, &'a Work)> + Clone + use<'a> {
        let first = indices.start;
        // Unlike `zip`, `enumerate` passes `for_each` on to the column, which runs it chunk by chunk.
        let work = self.trace.gpu(gpu).work.slice(indices).enumerate();
        work.map(move |(offset, work)| (WorkId { gpu, index: (first + offset) as u32 }, work))
    }

    pub fn has_work(&self) -> bool {
        self.trace.gpus.iter().any(|gpu| !gpu.starting_in(self.events).is_empty())
    }

    /// How much of a host event lies in the window, if it is in the window at all.
    #[inline]
    pub fn host_time(&self, span: Span) -> Option<Ns> {
        let is_inside = self.events.holds(span.start) || span.overlaps(self.events);
        is_inside.then(|| span.clip(self.events).duration())
    }

    /// The format whose profiler is named in advice on how to capture. In a run of mixed formats it is PyTorch's.
    pub fn advised_format(&self) -> TraceFormat {
        let precedence = |format: &TraceFormat| match format {
            TraceFormat::Nsight => 0,
            TraceFormat::Pytorch => 1,
        };
        self.trace.files.iter().map(|file| file.format).max_by_key(precedence).unwrap_or_default()
    }
}
