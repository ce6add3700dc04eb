//! Accelerators, by their data sheets.

use std::sync::LazyLock;

use serde::Deserialize;

use super::engines::Engine;
use super::precision::NumberFormat;
use super::units::{Bytes, BytesPerSecond, FlopsPerSecond};

const GIB: f64 = (1u64 << 30) as f64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    Nvidia,
    Amd,
    Ascend,
    #[default]
    Custom,
}

impl Vendor {
    pub const ALL: [Self; 4] = [Self::Nvidia, Self::Amd, Self::Ascend, Self::Custom];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interconnect {
    #[default]
    Switch,
    /// Each pair has its own wire, so a small group gets only part of the bandwidth.
    Mesh,
    Pcie,
}

/// Rates are dense, and links are counted one way.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    pub id: String,
    pub name: String,
    pub vendor: Vendor,
    /// The name that the driver reports holds all of these words.
    #[serde(default)]
    pub reported_as: Vec<String>,
    pub bf16_tflops: f64,
    pub fp8_tflops: Option<f64>,
    pub int8_tops: Option<f64>,
    pub fp4_tflops: Option<f64>,
    pub memory_gib: f64,
    pub memory_gb_per_s: f64,
    pub link_gb_per_s: f64,
    /// How many devices the link joins.
    pub link_domain: u32,
    #[serde(default)]
    pub link: Interconnect,
    pub network_gb_per_s: f64,
    /// How many devices one host has.
    pub per_node: u32,
    pub watts: Option<f64>,
    pub price: Option<Price>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Price {
    pub usd_per_hour: f64,
    pub date: String,
    pub basis: String,
}

#[derive(Deserialize)]
struct Table {
    device: Vec<Device>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| crate::knowledge::table(include_str!("data/devices.toml")));

impl Device {
    pub fn all() -> &'static [Self] {
        &TABLE.device
    }

    pub fn find(id: &str) -> Option<&'static Self> {
        Self::all().iter().find(|device| device.id == id)
    }

    /// Finds the device that a driver calls, say, "NVIDIA H100 80GB HBM3". The most specific match wins.
    pub fn reported_as(name: &str) -> Option<&'static Self> {
        let name = name.to_uppercase();
        let words: Vec<_> = name.split(|letter: char| !letter.is_alphanumeric()).collect();
        Self::all()
            .iter()
            .filter(|device| !device.reported_as.is_empty())
            .filter(|device| device.reported_as.iter().all(|word| words.contains(&word.as_str())))
            .max_by_key(|device| device.reported_as.len())
    }

    /// Returns `None` where the device has no such arithmetic, and so widens the values to 16 bits first.
    pub fn native_rate(&self, format: NumberFormat) -> Option<FlopsPerSecond> {
        let tera = match format {
            NumberFormat::Bf16 => Some(self.bf16_tflops),
            NumberFormat::Fp8 => self.fp8_tflops,
            NumberFormat::Int8 => self.int8_tops,
            NumberFormat::Fp4 => self.fp4_tflops,
            NumberFormat::W8a16 | NumberFormat::W4a16 => None,
        };
        tera.map(|tera| FlopsPerSecond(tera * 1e12))
    }

    pub fn peak(&self, format: NumberFormat) -> FlopsPerSecond {
        self.native_rate(format).unwrap_or(FlopsPerSecond(self.bf16_tflops * 1e12))
    }

    pub fn memory(&self) -> Bytes {
        Bytes(self.memory_gib * GIB)
    }

    pub fn bandwidth(&self) -> BytesPerSecond {
        BytesPerSecond(self.memory_gb_per_s * 1e9)
    }

    pub fn network(&self) -> BytesPerSecond {
        BytesPerSecond(self.network_gb_per_s * 1e9)
    }

    /// The bandwidth that each gets when `ranks` devices of one domain exchange data.
    pub fn link(&self, ranks: u32) -> BytesPerSecond {
        let usable_share = match self.link {
            Interconnect::Switch | Interconnect::Pcie => 1.0,
            Interconnect::Mesh => (f64::from(ranks.max(2) - 1) / f64::from(self.link_domain.max(2) - 1)).min(1.0),
        };
        BytesPerSecond(self.link_gb_per_s * 1e9 * usable_share)
    }

    pub fn runs(&self, engine: Engine) -> bool {
        match engine {
            Engine::Vllm | Engine::Sglang => true,
            Engine::Trtllm => matches!(self.vendor, Vendor::Nvidia | Vendor::Custom),
        }
    }

    pub fn is_on_pcie(&self) -> bool {
        self.link == Interconnect::Pcie
    }

    pub fn usd_per_hour(&self) -> Option<f64> {
        self.price.as_ref().map(|price| price.usd_per_hour)
    }
}
