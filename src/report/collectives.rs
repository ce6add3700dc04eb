//! Collectives: transfer against waiting, per operation and rank.

use serde::{Deserialize, Serialize};

use super::copies::bytes_per_s;
use super::tally::Tally;
use super::text::{KernelName, OwnWords};
use super::visit::{holds_no_text, visit_fields};
use crate::text::counted;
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
    /// Reports that were saved without it do not say.
    pub coverage: Option<RankCoverage>,
}

visit_fields! { Collectives: instances, transfer_ns, ranks, operations, messages, windows, coverage }

/// Whether the trace has every rank of the run. Only then is a collective's shortest kernel its transfer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RankCoverage {
    /// The trace states how many ranks there are, and has them all.
    Complete,
    /// It does not state that, and its GPUs are taken to be all.
    #[default]
    Assumed,
    /// It does not state that, and gives too little to go on.
    Doubtful,
    /// A rank, or a part of a file, is known to be missing.
    Missing,
}

holds_no_text! { RankCoverage }

impl RankCoverage {
    pub fn lacks_ranks(self) -> bool {
        matches!(self, Self::Doubtful | Self::Missing)
    }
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
    /// Counts only instances in which every rank was seen.
    pub exposed_transfer_ns: Ns,
    /// Wall time beside nothing but blocked kernels. It is part of neither the overlap nor the exposed time.
    #[serde(default)]
    pub blocked_ns: Ns,
    /// Kernels that were matched, but not with every rank of their group.
    #[serde(default)]
    pub incomplete: u64,
}

visit_fields! {
    Totals: kernels, unmatched, wait_ns, overlap_ns, exposed_ns, exposed_wait_ns, exposed_transfer_ns, blocked_ns,
    incomplete
}

/// What others lost by waiting for a rank.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lateness {
    pub times_late: u64,
    pub caused_wait_ns: Ns,
    pub by_host_ns: Ns,
    pub by_gpu_ns: Ns,
    /// The part of `by_gpu_ns` in which the rank had a larger batch.
    #[serde(default)]
    pub by_load_ns: Ns,
}

visit_fields! { Lateness: times_late, caused_wait_ns, by_host_ns, by_gpu_ns, by_load_ns }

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
            "allgather" | "reducescatter" | "gather" | "scatter" => ranks? - 1.0,
            "alltoall" | "allgatherv" => (ranks? - 1.0) / ranks?,
            _ => 1.0,
        };
        bytes_per_s(Some(self.bytes), self.median_ns).map(|rate| rate * factor)
    }
}

impl RankRow {
    /// Without all ranks, the one that seems late may itself have been waiting.
    pub fn late_reason(&self) -> Option<LateReason> {
        if self.totals.is_split() { self.lateness.reason() } else { None }
    }
}

impl OperationRow {
    /// The rank that the others waited for longest.
    pub fn straggler(&self) -> Option<&RankRow> {
        // Exposed time of which none is known to be transfer means that ranks are missing, and one of them may be late.
        let is_certain = self.totals.exposed_transfer_ns > Ns::ZERO || self.totals.exposed_ns == Ns::ZERO;
        if !is_certain || !self.totals.is_split() {
            return None;
        }
        self.ranks
            .iter()
            .filter(|rank| rank.lateness.caused_wait_ns > Ns::ZERO)
            .max_by_key(|rank| rank.lateness.caused_wait_ns)
    }
}

impl Totals {
    /// Whether the transfer and the late ranks are known: kernels were matched, and most of those with all their ranks.
    pub fn is_split(&self) -> bool {
        self.incomplete.saturating_mul(2) < self.kernels.count.saturating_sub(self.unmatched)
    }

    pub fn merge(&mut self, other: &Self) {
        self.kernels.merge(other.kernels);
        self.unmatched += other.unmatched;
        self.wait_ns += other.wait_ns;
        self.overlap_ns += other.overlap_ns;
        self.exposed_ns += other.exposed_ns;
        self.exposed_wait_ns += other.exposed_wait_ns;
        self.exposed_transfer_ns += other.exposed_transfer_ns;
        self.blocked_ns += other.blocked_ns;
        self.incomplete += other.incomplete;
    }
}

impl Lateness {
    pub fn merge(&mut self, other: &Self) {
        self.times_late += other.times_late;
        self.caused_wait_ns += other.caused_wait_ns;
        self.by_host_ns += other.by_host_ns;
        self.by_gpu_ns += other.by_gpu_ns;
        self.by_load_ns += other.by_load_ns;
    }

    pub fn reason(&self) -> Option<LateReason> {
        /// No reason is given unless host and GPU together explain this share of the waiting.
        const LEAST_EXPLAINED_SHARE: f64 = 0.25;
        if (self.by_host_ns + self.by_gpu_ns).share_of(self.caused_wait_ns) < LEAST_EXPLAINED_SHARE {
            None
        } else if self.by_host_ns >= self.by_gpu_ns {
            Some(LateReason::Host)
        } else if self.by_load_ns.share_of(self.by_gpu_ns) > 0.5 {
            Some(LateReason::Load)
        } else {
            Some(LateReason::Gpu)
        }
    }
}

impl Collectives {
    /// The caveat, where the findings about collectives rest on it.
    pub fn assumption(&self) -> Option<String> {
        if self.coverage == Some(RankCoverage::Assumed) { self.caveat() } else { None }
    }

    /// What a reader must know before trusting the transfer times and the late ranks.
    pub fn caveat(&self) -> Option<String> {
        if self.instances == 0 {
            return None;
        }
        let gpus = counted(self.ranks.len() as u64, "GPU");
        match self.coverage? {
            RankCoverage::Assumed => Some(format!(
                "The trace does not say how many ranks the run has, so its {gpus} are assumed to be all. If there are \
                 more, part of the transfer is waiting, and the late rank may be one that is not here."
            )),
            RankCoverage::Doubtful => Some(format!(
                "The {gpus} come from separate files that do not say how many ranks the run has, and share only {}. \
                 Other ranks may be missing, so no transfer time and no late rank is given.",
                counted(self.instances, "collective")
            )),
            RankCoverage::Missing if self.totals().incomplete > 0 => Some(
                "The trace lacks ranks, or part of their work. Where a collective is not whole, even its shortest \
                 kernel may be waiting for one of those, so no transfer time and no late rank is given."
                    .into(),
            ),
            RankCoverage::Missing | RankCoverage::Complete => None,
        }
    }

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
    Load,
}

impl LateReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Gpu => "GPU",
            Self::Load => "larger batch",
        }
    }
}
