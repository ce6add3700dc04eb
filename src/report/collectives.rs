//! Collectives: transfer against waiting, per operation and rank.

use serde::{Deserialize, Serialize};

use super::tally::Tally;
use super::text::{KernelName, OwnWords};
use crate::trace::{GpuId, Ns, Span};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Collectives {
    pub instances: u64,
    /// Each instance once.
    pub transfer_ns: Ns,
    pub ranks: Vec<RankRow>,
    pub operations: Vec<OperationRow>,
    pub messages: Vec<MessageRow>,
    /// The first stretches in which any GPU runs a collective.
    pub windows: Vec<Span>,
}

/// What a set of collective kernels adds up to.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub kernels: Tally,
    pub unmatched: u64,
    pub wait_ns: Ns,
    /// Wall time beside compute on the same GPU.
    pub overlap_ns: Ns,
    pub exposed_ns: Ns,
    pub exposed_wait_ns: Ns,
    /// Only where every rank was seen.
    pub exposed_transfer_ns: Ns,
}

/// What others lost by waiting for a rank.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lateness {
    pub times_late: u64,
    pub caused_wait_ns: Ns,
    pub by_host_ns: Ns,
    pub by_gpu_ns: Ns,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RankRow {
    pub gpu: GpuId,
    pub totals: Totals,
    pub lateness: Lateness,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OperationRow {
    pub operation: OwnWords,
    pub backends: Vec<OwnWords>,
    pub kernel: KernelName,
    pub totals: Totals,
    pub instances: u64,
    pub transfer_ns: Ns,
    pub longest_transfer: Span,
    pub ranks: Vec<RankRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageRow {
    pub operation: OwnWords,
    pub bytes: u64,
    pub ranks: Option<u32>,
    pub count: u64,
    pub median_ns: Ns,
    /// The time is a whole kernel's, waiting included, so the bandwidth is a floor.
    pub includes_waiting: bool,
}

impl MessageRow {
    /// By the conventions of nccl-tests, so that figures compare with it and with the link's rate.
    pub fn bus_bytes_per_s(&self) -> Option<f64> {
        let others = || self.ranks.map(|ranks| f64::from(ranks) - 1.0);
        let factor = match self.operation.as_str() {
            "allreduce" => 2.0 * others()? / (others()? + 1.0),
            "allgather" | "reducescatter" => others()?,
            "alltoall" => others()? / (others()? + 1.0),
            _ => 1.0,
        };
        super::copies::bytes_per_s(Some(self.bytes), self.median_ns).map(|rate| rate * factor)
    }
}

impl OperationRow {
    /// The rank that the others waited for longest.
    pub fn straggler(&self) -> Option<&RankRow> {
        let is_certain = self.totals.exposed_transfer_ns > Ns::ZERO || self.totals.exposed_ns == Ns::ZERO;
        self.ranks
            .iter()
            .filter(|rank| is_certain && rank.lateness.caused_wait_ns > Ns::ZERO)
            .max_by_key(|rank| rank.lateness.caused_wait_ns)
    }
}

impl Totals {
    pub fn merge(&mut self, other: &Self) {
        self.kernels.merge(other.kernels);
        self.unmatched += other.unmatched;
        self.wait_ns += other.wait_ns;
        self.overlap_ns += other.overlap_ns;
        self.exposed_ns += other.exposed_ns;
        self.exposed_wait_ns += other.exposed_wait_ns;
        self.exposed_transfer_ns += other.exposed_transfer_ns;
    }
}

impl Lateness {
    pub fn merge(&mut self, other: &Self) {
        self.times_late += other.times_late;
        self.caused_wait_ns += other.caused_wait_ns;
        self.by_host_ns += other.by_host_ns;
        self.by_gpu_ns += other.by_gpu_ns;
    }

    pub fn reason(&self) -> Option<LateReason> {
        let explained = (self.by_host_ns + self.by_gpu_ns).share_of(self.caused_wait_ns) >= 0.25;
        explained.then_some(if self.by_host_ns >= self.by_gpu_ns { LateReason::Host } else { LateReason::Gpu })
    }
}

impl Collectives {
    pub fn totals(&self) -> Totals {
        let mut sum = Totals::default();
        self.operations.iter().for_each(|row| sum.merge(&row.totals));
        sum
    }
}

pub const LISTED_WINDOWS: usize = 2000;

/// Why a rank reached its collectives after the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LateReason {
    Host,
    Gpu,
}

impl LateReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Gpu => "GPU",
        }
    }
}
