//! Physical devices, and what was sampled from them.

use serde::{Deserialize, Serialize};

use super::column::Column;
use super::time::Ns;

/// A physical device, which several processes may share.
#[derive(Default, Serialize, Deserialize)]
pub struct Hardware {
    pub name: Option<String>,
    pub memory_bytes: Option<u64>,
    pub memory_bytes_per_s: Option<u64>,
    /// On AMD's GPUs, the compute units.
    pub sm_count: Option<u32>,
    pub capability: Option<ComputeCapability>,
    /// Such as `gfx942`. Only AMD's GPUs have one.
    pub amd_architecture: Option<String>,
    pub peak_clock_hz: Option<u64>,
    pub sm_limits: SmLimits,
    pub counters: Vec<Counter>,
}

/// NVIDIA's generation of a GPU. ROCm fills it too, with the first two digits of the architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ComputeCapability {
    pub major: u32,
    pub minor: u32,
}

/// What one SM can hold at a time, as far as the file says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SmLimits {
    pub threads_per_warp: Option<u32>,
    pub threads: Option<u32>,
    pub blocks: Option<u32>,
    pub registers: Option<u32>,
    pub shared_bytes: Option<u32>,
}

impl Hardware {
    pub fn is_amd(&self) -> bool {
        self.amd_architecture.is_some()
    }

    pub fn counter(&self, channel: Channel) -> Option<&Counter> {
        self.counters.iter().find(|counter| counter.channel == channel && !counter.samples.is_empty())
    }
}

/// The sum of the profiler's metrics that measure one thing.
#[derive(Serialize, Deserialize)]
pub struct Counter {
    pub channel: Channel,
    pub source_id: i64,
    pub metric_names: Vec<String>,
    pub is_percent: bool,
    /// The value that fills a lane: 100 for a percentage, else the highest sample.
    pub full_scale: f64,
    pub samples: Column<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CounterUnit {
    Percent,
    Hertz,
    /// Whatever the counter's name says.
    Plain,
}

impl Counter {
    pub fn title(&self) -> &str {
        match self.channel {
            Channel::NvlinkRx => "NVLink RX",
            Channel::NvlinkTx => "NVLink TX",
            Channel::NvlinkRxProtocol => "NVLink RX protocol",
            Channel::NvlinkTxProtocol => "NVLink TX protocol",
            Channel::SmActive => "SM active",
            Channel::TensorActive => "Tensor active",
            Channel::Dram => "DRAM",
            Channel::Flops => "FLOPs",
            Channel::DramBytes => "DRAM bytes",
            Channel::Clock => "SM clock",
            Channel::PcieRx => "PCIe to the GPU",
            Channel::PcieTx => "PCIe from the GPU",
            Channel::OtherClock | Channel::Other => {
                let name = self.metric_names.first().map_or("", String::as_str);
                // The name ends with its unit, which matters only where we do not know it.
                if self.unit() == CounterUnit::Plain { name } else { name.split(" [").next().unwrap_or(name) }
            }
        }
    }

    pub fn unit(&self) -> CounterUnit {
        if matches!(self.channel, Channel::Clock | Channel::OtherClock) {
            CounterUnit::Hertz
        } else if self.is_percent {
            CounterUnit::Percent
        } else {
            CounterUnit::Plain
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    PcieRx,
    PcieTx,
    /// Each metric of these two is a counter of its own.
    OtherClock,
    Other,
}

impl Channel {
    /// Whether all of its samples are kept, however many there are. The rest are thinned out in a long capture.
    pub fn is_kept_whole(self) -> bool {
        !matches!(self, Self::PcieRx | Self::PcieTx | Self::OtherClock | Self::Other)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    #[serde(rename = "time_ns")]
    pub time: Ns,
    pub value: f64,
}
