//! Physical devices, and what was sampled from them.

use serde::{Deserialize, Serialize};

use super::column::Column;
use super::time::Ns;

/// A physical device, which several processes may share.
#[derive(Default)]
pub struct Hardware {
    pub name: Option<String>,
    pub memory_bytes: Option<u64>,
    pub memory_bytes_per_s: Option<u64>,
    pub counters: Vec<Counter>,
}

impl Hardware {
    pub fn counter(&self, channel: Channel) -> Option<&Counter> {
        self.counters.iter().find(|counter| counter.channel == channel && !counter.samples.is_empty())
    }
}

/// The sum of the profiler's metrics that measure one thing.
pub struct Counter {
    pub channel: Channel,
    pub source_id: i64,
    pub metric_names: Vec<String>,
    pub is_percent: bool,
    pub samples: Column<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    NvlinkRx,
    NvlinkTx,
    NvlinkRxProtocol,
    NvlinkTxProtocol,
    SmActive,
    TensorActive,
    Dram,
    Flops,
    DramBytes,
    /// The clock of the SMs, in hertz whatever the metric's name says.
    Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    #[serde(rename = "time_ns")]
    pub time: Ns,
    pub value: f64,
}
