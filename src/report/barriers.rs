//! Where host threads wait or pause.

use enum_map::Enum;
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::tally::Tally;
use super::text::VendorName;
use crate::trace::Ns;

pub const LAUNCHER_GAP: Ns = Ns::from_us(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BarrierKind {
    SyncApi,
    BlockingMemcpy,
    HostWait,
    CpuLauncherGap,
}

impl BarrierKind {
    pub fn title(self) -> &'static str {
        ["Sync call", "Blocking copy", "Host wait", "Launcher gap"][self as usize]
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Barriers {
    pub rows: Vec<BarrierRow>,
    pub processes: Vec<ProcessBarriers>,
    /// Every API call, barrier or not.
    pub calls: Vec<CallRow>,
    pub call_time_ns: Ns,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BarrierRow {
    pub kind: BarrierKind,
    pub api: VendorName,
    pub tally: Tally,
    /// Summed over GPUs.
    pub idle_ns: Option<Ns>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallRow {
    pub api: VendorName,
    pub tally: Tally,
}

#[derive(Clone, Debug, Serialize_tuple, Deserialize_tuple)]
pub struct ProcessBarriers {
    pub pid: i64,
    pub rows: Vec<BarrierRow>,
}
