//! The time from a launch call's end to its kernel's start.

use serde::{Deserialize, Serialize};

use super::tally::Tally;
use super::text::{CallName, KernelName};
use super::visit::visit_fields;
use crate::trace::{GpuId, Ns, Span};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launches {
    pub all: Latency,
    pub onto_idle: Option<Latency>,
    pub queued: Option<Latency>,
    pub histogram: Vec<Bin>,
    /// The slowest onto an idle GPU, then the slowest queued.
    pub worst: Vec<LaunchRow>,
}

visit_fields! { Launches: all, onto_idle, queued, histogram, worst }

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Latency {
    #[serde(flatten)]
    pub tally: Tally,
    pub p50_ns: f64,
    pub p95_ns: f64,
    pub p99_ns: f64,
}

visit_fields! { Latency: tally, p50_ns, p95_ns, p99_ns }

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bin {
    pub latency: Span,
    pub count: u64,
    pub onto_idle: Option<u64>,
}

visit_fields! { Bin: latency, count, onto_idle }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchRow {
    pub gpu: Option<GpuId>,
    pub stream: Option<i64>,
    pub api: CallName,
    pub kernel: KernelName,
    pub call: Span,
    pub work: Span,
    pub queued: Option<bool>,
}

visit_fields! { LaunchRow: gpu, stream, api, kernel, call, work, queued }

impl LaunchRow {
    pub fn latency(&self) -> Ns {
        Span::new(self.call.end, self.work.start).duration()
    }
}
