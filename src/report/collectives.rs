//! Collectives: transfer against waiting, per operation and rank.

use serde::{Deserialize, Serialize};

use super::copies::bytes_per_s;
use super::tally::Tally;
use super::text::{KernelName, OwnWords};
use super::visit::visit_fields;
use crate::trace::{GpuId, Ns, Span};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Collectives {
    pub instances: u64,
    /// Counts each instance once, not once for each rank.
    pub transfer_ns: Ns,
    pub ranks: Vec<RankRow>,
    pub operations: Vec<OperationRow>,
    pub messages: Vec<MessageRow>,
    /// The first stretches in which any GPU runs a collective.
    pub windows: Vec<Span>,
}

visit_fields! { Collectives: instances, transfer_ns, ranks, operations, messages, windows }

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
    /// Counts only instances in which every rank was seen.
    pub exposed_transfer_ns: Ns,
}

visit_fields! { Totals: kernels, unmatched, wait_ns, overlap_ns, exposed_ns, exposed_wait_ns, exposed_transfer_ns }

/// What others lost by waiting for a rank.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lateness {
    pub times_late: u64,
    pub caused_wait_ns: Ns,
    pub by_host_ns: Ns,
    pub by_gpu_ns: Ns,
}

visit_fields! { Lateness: times_late, caused_wait_ns, by_host_ns, by_gpu_ns }

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RankRow {
    pub gpu: GpuId,
    pub totals: Totals,
    pub lateness: Lateness,
}

visit_fields! { RankRow: gpu, totals, lateness }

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

visit_fields! { OperationRow: operation, backends, kernel, totals, instances, transfer_ns, longest_transfer, ranks }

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

visit_fields! { MessageRow: operation, bytes, ranks, count, median_ns, includes_waiting }

impl MessageRow {
    /// Follows the conventions of nccl-tests, so that figures compare with it and with the link's rate.
    pub fn bus_bytes_per_s(&self) -> Option<f64> {
        let ranks = self.ranks.map(f64::from);
        let factor = match self.operation.as_str() {
            "allreduce" => 2.0 * (ranks? - 1.0) / ranks?,
            "allgather" | "reducescatter" => ranks? - 1.0,
            "alltoall" => (ranks? - 1.0) / ranks?,
            _ => 1.0,
        };
        bytes_per_s(Some(self.bytes), self.median_ns).map(|rate| rate * factor)
    }
}

impl OperationRow {
    /// The rank that the others waited for longest.
    pub fn straggler(&self) -> Option<&RankRow> {
        // Exposed time of which none is known to be transfer means that ranks are missing, and one of them may be late.
        let is_certain = self.totals.exposed_transfer_ns > Ns::ZERO || self.totals.exposed_ns == Ns::ZERO;
        if !is_certain {
            return None;
        }
        self.ranks
            .iter()
            .filter(|rank| rank.lateness.caused_wait_ns > Ns::ZERO)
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
        /// No reason is given unless host and GPU together explain this share of the waiting.
        const LEAST_EXPLAINED_SHARE: f64 = 0.25;
        if (self.by_host_ns + self.by_gpu_ns).share_of(self.caused_wait_ns) < LEAST_EXPLAINED_SHARE {
            None
        } else if self.by_host_ns >= self.by_gpu_ns {
            Some(LateReason::Host)
        } else {
            Some(LateReason::Gpu)
        }
    }
}

impl Collectives {
    pub fn totals(&self) -> Totals {
        let mut sum = Totals::default();
        for row in &self.operations {
            sum.merge(&row.totals);
        }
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
