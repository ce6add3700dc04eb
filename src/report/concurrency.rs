//! How much work runs side by side on a GPU.

use serde::{Deserialize, Serialize};

use super::text::KernelName;
use super::visit::visit_fields;
use crate::trace::{Category, GpuId, Ns, Span};

/// Wall times, summed over GPUs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Concurrency {
    pub compute_ns: Ns,
    pub collective_ns: Ns,
    pub copy_ns: Ns,
    pub compute_and_collective_ns: Ns,
    pub compute_and_copy_ns: Ns,
    pub collective_and_copy_ns: Ns,
    pub compute_beside_either_ns: Ns,
    pub collective_beside_either_ns: Ns,
    pub copy_beside_either_ns: Ns,
    pub most_at_once: u64,
    pub longest: Vec<LongEvent>,
}

visit_fields! {
    Concurrency: compute_ns, collective_ns, copy_ns, compute_and_collective_ns, compute_and_copy_ns,
    collective_and_copy_ns, compute_beside_either_ns, collective_beside_either_ns, copy_beside_either_ns, most_at_once,
    longest
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LongEvent {
    pub name: KernelName,
    pub category: Category,
    pub gpu: GpuId,
    pub stream: i64,
    pub span: Span,
}

visit_fields! { LongEvent: name, category, gpu, stream, span }
