//! Ranges: their host time, and the GPU time of what was launched inside them.

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::text::{PhaseName, RangeName};
use super::visit::visit_fields;
use crate::trace::{Ns, Span};

/// The phase of time that no range with a phase covers.
pub const UNMAPPED: &str = "unmapped";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RangeReport {
    pub overall: RangeTotals,
    pub processes: Vec<ProcessRanges>,
    pub longest: Vec<RangeInstance>,
}

visit_fields! { RangeReport: overall, processes, longest }

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RangeTotals {
    pub rows: Vec<RangeRow>,
    /// Kernels and whole graphs, inside ranges or not.
    pub all: Launched,
    pub covered: Launched,
    /// The time of each phase of the user's phase map, if there is one.
    pub phases: Option<Vec<PhaseRow>>,
    /// The time of ranges whose names hold the words prefill, decode or sampling.
    pub worded_phases: Vec<PhaseRow>,
}

visit_fields! { RangeTotals: rows, all, covered, phases, worded_phases }

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launched {
    pub count: u64,
    pub time_ns: Ns,
}

visit_fields! { Launched: count, time_ns }

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RangeRow {
    pub name: RangeName,
    pub count: u64,
    pub host_ns: Ns,
    pub host_self_ns: Option<Ns>,
    pub gpu: Option<Launched>,
    pub gpu_self_ns: Option<Ns>,
}

visit_fields! { RangeRow: name, count, host_ns, host_self_ns, gpu, gpu_self_ns }

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PhaseRow {
    pub phase: PhaseName,
    pub host_ns: Ns,
    pub gpu_ns: Ns,
}

visit_fields! { PhaseRow: phase, host_ns, gpu_ns }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RangeInstance {
    pub name: RangeName,
    pub span: Span,
    pub pid: Option<i64>,
    pub tid: Option<i64>,
}

visit_fields! { RangeInstance: name, span, pid, tid }

impl Launched {
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.time_ns += other.time_ns;
    }
}

#[derive(Clone, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct ProcessRanges {
    pub pid: i64,
    pub totals: RangeTotals,
}

visit_fields! { ProcessRanges: pid, totals }
