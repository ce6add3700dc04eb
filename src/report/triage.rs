//! Where hot kernels come from, what could overlap, and what could fuse.

use serde::{Deserialize, Serialize};

use super::tally::Tally;
use super::text::{KernelName, OwnWords, RangeName, SourceLine};
use super::visit::visit_fields;
use crate::trace::{Category, Ns, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Triage {
    pub origins: Vec<OriginRow>,
    pub overlap: Vec<OverlapRow>,
    pub fusions: Vec<FusionRow>,
}

visit_fields! { Triage: origins, overlap, fusions }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FusionRow {
    pub kernels: Vec<KernelName>,
    pub count: u64,
    pub time_ns: Ns,
    /// What would be saved if each run took only as long as its longest kernel, summed over GPUs.
    pub saving_ns: Ns,
    pub known: Vec<OwnWords>,
    pub first: Span,
}

visit_fields! { FusionRow: kernels, count, time_ns, saving_ns, known, first }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OriginRow {
    pub kernel: KernelName,
    pub category: Category,
    pub time_ns: Ns,
    pub operator: Option<RangeName>,
    pub source: Option<SourceLine>,
    /// Such a kernel has no operator, since a replay does not run the code that the graph was captured from.
    pub in_graph: bool,
    /// The share of the kernel's time that comes from this place.
    pub share_pct: f64,
}

visit_fields! { OriginRow: kernel, category, time_ns, operator, source, in_graph, share_pct }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OverlapRow {
    pub name: KernelName,
    pub category: Category,
    pub tally: Tally,
    /// Summed over GPUs.
    pub exposed_ns: Ns,
    /// The part of that spent waiting for a late rank, which overlap would only hide.
    pub waiting_ns: Ns,
    /// The share of its time on the stream that does most of the compute, where nothing can run beside it.
    pub on_compute_stream_pct: f64,
    pub is_pageable: bool,
}

visit_fields! { OverlapRow: name, category, tally, exposed_ns, waiting_ns, on_compute_stream_pct, is_pageable }
