//! Engine iterations: from their labels, else from repetition.

pub mod accounts;
pub mod inferred;
pub mod labelled;
mod period;
use super::gaps::HostTime;
use crate::report::budget::Budget;
use crate::trace::{Batch, Call, Gpu, Ns, Origin, Span, Work};

/// A step is whole if no more of its GPU time than this lies before the window.
const TRIMMED_SHARE: f64 = 0.005;

/// One step on one GPU.
#[derive(Clone, Debug)]
pub struct Step {
    pub batch: Batch,
    /// Of the GPU work launched in it.
    pub span: Span,
    /// To the next step's start; for the last step, its own duration.
    pub period_ns: Ns,
    pub has_next: bool,
    pub kernel_count: u32,
    pub graph_launches: u32,
    pub first_launch: Ns,
    pub budget: Budget,
    pub host_idle: HostTime,
    /// The part of that before the step's last work, rather than between steps.
    pub host_idle_inside: HostTime,
    pub exposed_wait: Ns,
    /// The part of that which another rank's host caused.
    pub host_wait: HostTime,
}

impl Step {
    pub fn new(batch: Batch) -> Self {
        let (host_idle, host_idle_inside, host_wait, budget) = Default::default();
        let span = Span::new(Ns::MAX, Ns::MIN);
        Self {
            batch,
            span,
            period_ns: Ns::ZERO,
            has_next: false,
            kernel_count: 0,
            graph_launches: 0,
            first_launch: Ns::MAX,
            budget,
            host_idle,
            host_idle_inside,
            exposed_wait: Ns::ZERO,
            host_wait,
        }
    }

    #[inline]
    pub fn include(&mut self, work: &Work, call: Option<&Call>) {
        self.span = self.span.hull(work.span);
        self.kernel_count += u32::from(work.category.is_kernel());
        self.graph_launches += u32::from(work.origin == Origin::FirstOfGraph);
        self.first_launch = self.first_launch.min(call.map_or(Ns::MAX, |call| call.span.start));
    }

    /// A profiler's own start-up can fall after a step's first few kernels. The step then counts from `start`.
    pub fn trim(&mut self, gpu: &Gpu, start: Ns) {
        let time = |span| gpu.work.slice(gpu.starting_in(span)).map(|work| work.span.duration()).sum::<Ns>();
        if time(Span::new(self.span.start, start)).share_of(time(self.span)) <= TRIMMED_SHARE {
            self.span.start = start;
        }
    }

    pub fn has_kernels(&self) -> bool {
        self.kernel_count + self.graph_launches > 0
    }

    #[inline]
    pub fn period(&self) -> Span {
        Span::new(self.span.start, self.span.start + self.period_ns)
    }
}
