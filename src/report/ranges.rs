//! Ranges: their host time, and the GPU time of what was launched inside them.

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::text::{PhaseName, RangeName};
use crate::trace::{Ns, Span};

pub const UNMAPPED: &str = "unmapped";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RangeReport {
    pub overall: RangeTotals,
    pub processes: Vec<ProcessRanges>,
    pub longest: Vec<RangeInstance>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RangeTotals {
    pub rows: Vec<RangeRow>,
    /// Kernels and whole graphs, inside ranges or not.
    pub all: Launched,
    pub covered: Launched,
    /// By the user's phase map.
    pub phases: Option<Vec<PhaseRow>>,
    /// By the words prefill, decode and sampling.
    pub worded_phases: Vec<PhaseRow>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launched {
    pub count: u64,
    pub time_ns: Ns,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RangeRow {
    pub name: RangeName,
    pub count: u64,
    pub host_ns: Ns,
    pub host_self_ns: Option<Ns>,
    pub gpu: Option<Launched>,
    pub gpu_self_ns: Option<Ns>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PhaseRow {
    pub phase: PhaseName,
    pub host_ns: Ns,
    pub gpu_ns: Ns,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RangeInstance {
    pub name: RangeName,
    pub span: Span,
    pub pid: Option<i64>,
    pub tid: Option<i64>,
}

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
