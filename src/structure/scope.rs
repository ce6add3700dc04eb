//! A trace, seen through a window.

use crate::trace::{Gpu, GpuId, Ns, Span, Trace, TraceFormat, Work};

/// A trace, seen through a window.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub trace: &'a Trace,
    /// What budgets divide up.
    pub window: Span,
    /// What tables count: the window, but open at an end where nothing was left out.
    pub events: Span,
}

impl<'a> Scope<'a> {
    /// The work that starts in the window.
    pub fn work(&self, gpu: &'a Gpu) -> impl Iterator<Item = &'a Work> + Clone + use<'a> {
        gpu.work.slice(gpu.starting_in(self.events))
    }

    pub fn gpus(&self) -> impl Iterator<Item = (GpuId, &'a Gpu)> + Clone + use<'a> {
        self.trace.gpu_ids().zip(&self.trace.gpus)
    }

    /// A host event's part in the window, if it has one.
    #[inline]
    pub fn host_time(&self, span: Span) -> Option<Ns> {
        (self.events.holds(span.start) || span.overlaps(self.events)).then(|| span.clip(self.events).duration())
    }

    pub fn is_from(&self, format: TraceFormat) -> bool {
        self.trace.files.iter().any(|file| file.format == format)
    }
}
