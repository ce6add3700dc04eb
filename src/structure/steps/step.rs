//! One iteration of the engine on one GPU.

use std::ops::Range;

use crate::report::budget::Budget;
use crate::structure::host_time::HostTime;
use crate::trace::{Batch, Call, Gpu, Ns, Origin, Span, Work};

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub batch: Batch,
    /// From the start of the first GPU work that was launched in the step to the end of the last.
    pub span: Span,
    /// The time to the next step's start. The last step has its own duration here.
    pub period_ns: Ns,
    pub has_next: bool,
    pub kernel_count: u32,
    pub graph_launches: u32,
    /// When the step's first launch call began, or `Ns::MAX` if none was recorded.
    pub first_launch: Ns,
    /// Whether pauses take most of the time from its first launch to its last.
    pub is_mostly_pauses: bool,
    /// Divides up the period.
    pub budget: Budget,
    /// The idle time in the period that this GPU's host caused.
    pub host_idle: HostTime,
    /// The part of `host_idle` that lies before the step's last work, and not between steps.
    pub host_idle_inside: HostTime,
    /// The waiting inside collectives that no compute hides.
    pub exposed_wait: Ns,
    /// The part of `exposed_wait` that another rank's host caused.
    pub host_wait: HostTime,
}

impl Step {
    /// A step with no work yet. Its span is inside out, so that the first work to be included replaces it.
    pub fn new(batch: Batch) -> Self {
        Self { batch, span: Span::new(Ns::MAX, Ns::MIN), first_launch: Ns::MAX, ..Self::default() }
    }

    #[inline(always)]
    pub fn include(&mut self, launched: &[Work], launch: Option<&Call>) {
        for work in launched {
            self.span = self.span.hull(work.span);
            self.kernel_count += u32::from(work.category.is_kernel());
            self.graph_launches += u32::from(work.origin == Origin::FirstOfGraph);
        }
        if let Some(launch) = launch {
            self.first_launch = self.first_launch.min(launch.span.start);
        }
    }

    /// As `Gpu::starting_in` gives them. `near` keeps the place between steps, which makes a walk in order of time fast.
    pub fn work_indices(&self, gpu: &Gpu, near: &mut usize) -> Range<usize> {
        let before = |moment, guess| gpu.work.partition_point_near(guess, |work| work.span.start < moment);
        let start = before(self.span.start, *near);
        *near = before(self.span.end, start + self.kernel_count as usize);
        start..*near
    }

    pub fn has_kernels(&self) -> bool {
        self.kernel_count + self.graph_launches > 0
    }

    #[inline(always)]
    pub fn period(&self) -> Span {
        Span::new(self.span.start, self.span.start + self.period_ns)
    }
}
