//! One simulated rank. It has a host clock and a GPU clock, and work starts when it is both launched and next.

use crate::trace::{Ns, Span};

/// The least time between two pieces of work on a GPU.
const DISPATCH: Ns = Ns(800);
/// From the end of a launch to the start of its work on an idle GPU.
const LAUNCH_LATENCY: Ns = Ns::from_us(3);
/// From the end of the GPU's work to the end of a sync that waits for it.
const WAKE_UP: Ns = Ns::from_us(2);
/// Keeps one host event from touching the next.
const HOST_GAP: Ns = Ns(100);
const CALL_US: f64 = 3.0;

pub enum GpuAction {
    Kernel(&'static str),
    Upload { bytes: i64 },
    Download { bytes: i64 },
}

pub struct SimulatedWork {
    pub span: Span,
    pub action: GpuAction,
    pub call_index: usize,
}

pub struct SimulatedCall {
    pub span: Span,
    pub name: &'static str,
}

pub struct SimulatedRange {
    pub span: Span,
    pub name: String,
    /// Only NCCL's ranges have a message.
    pub message_bytes: Option<u64>,
}

#[derive(Default)]
pub struct SimulatedRank {
    pub work: Vec<SimulatedWork>,
    pub calls: Vec<SimulatedCall>,
    pub ranges: Vec<SimulatedRange>,
    pub prefill_steps: Vec<Span>,
    pub host_clock: Ns,
    pub gpu_clock: Ns,
    /// What a launch costs this host.
    pub launch_us: f64,
    /// How many times as long this GPU's kernels take.
    pub slowness: f64,
}

pub fn microseconds(time: f64) -> Ns {
    Ns::rounded(time * 1e3)
}

impl SimulatedRank {
    /// Makes a call that returns no earlier than `until`.
    pub fn call(&mut self, name: &'static str, until: Ns) {
        let span = Span::new(self.host_clock, (self.host_clock + microseconds(CALL_US)).max(until));
        self.calls.push(SimulatedCall { span, name });
        self.host_clock = span.end + HOST_GAP;
    }

    pub fn launch(&mut self, name: &'static str) {
        self.host_clock += microseconds((self.launch_us - CALL_US).max(0.0));
        self.call(name, Ns::ZERO);
    }

    /// When a sync that waits for all work so far would return.
    pub fn drained_at(&self) -> Ns {
        self.gpu_clock + WAKE_UP
    }

    /// When work that the latest call launched can start.
    pub fn next_start(&self) -> Ns {
        let launched = self.calls.last().map_or(Ns::ZERO, |call| call.span.end);
        (self.gpu_clock + DISPATCH).max(launched + LAUNCH_LATENCY)
    }

    pub fn run_for(&mut self, action: GpuAction, duration: Ns) {
        self.run_until(action, self.next_start() + duration);
    }

    pub fn run_until(&mut self, action: GpuAction, end: Ns) {
        let span = Span::new(self.next_start(), end);
        self.work.push(SimulatedWork { span, action, call_index: self.calls.len() - 1 });
        self.gpu_clock = end;
    }

    /// Ends a range now.
    pub fn end_range(&mut self, start: Ns, name: &str, message_bytes: Option<u64>) {
        self.ranges.push(SimulatedRange { span: Span::new(start, self.host_clock), name: name.into(), message_bytes });
        self.host_clock += HOST_GAP;
    }
}
