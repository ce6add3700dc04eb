//! Where host threads wait or pause.

use enum_map::Enum;
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::tally::Tally;
use super::text::CallName;
use super::visit::{holds_no_text, visit_fields};
use crate::trace::Ns;

/// The shortest pause between two launches that counts as a barrier.
pub const LAUNCHER_GAP: Ns = Ns::from_us(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BarrierKind {
    SyncApi,
    BlockingMemcpy,
    HostWait,
    CpuLauncherGap,
}

holds_no_text! { BarrierKind }

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Barriers {
    pub rows: Vec<BarrierRow>,
    pub processes: Vec<ProcessBarriers>,
    /// Every API call, barrier or not.
    pub calls: Vec<CallRow>,
    pub call_time_ns: Ns,
}

visit_fields! { Barriers: rows, processes, calls, call_time_ns }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BarrierRow {
    pub kind: BarrierKind,
    pub api: CallName,
    pub tally: Tally,
    /// The GPU idle time that it caused, summed over GPUs.
    pub idle_ns: Option<Ns>,
}

visit_fields! { BarrierRow: kind, api, tally, idle_ns }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallRow {
    pub api: CallName,
    pub tally: Tally,
}

visit_fields! { CallRow: api, tally }

#[derive(Clone, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct ProcessBarriers {
    pub pid: i64,
    pub rows: Vec<BarrierRow>,
}

visit_fields! { ProcessBarriers: pid, rows }
