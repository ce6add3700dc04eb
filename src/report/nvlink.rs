//! NVLink use during collectives, and outside them.

use serde::{Deserialize, Serialize};

use super::text::{OwnWords, VendorName};
use crate::trace::{GpuId, Ns};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LinkRow {
    pub gpu: Option<GpuId>,
    /// RX or TX.
    pub direction: Option<OwnWords>,
    pub source_id: Option<i64>,
    pub metrics: Vec<VendorName>,
    /// Of the link's peak; otherwise in the export's own unit.
    pub is_percent: bool,
    pub samples: u64,
    pub samples_during: u64,
    pub mean_during: Option<f64>,
    pub mean_outside: Option<f64>,
    pub max_during: Option<f64>,
    /// Absent when either side never varies.
    pub correlation: Option<f64>,
    /// Packet headers, which the figures above leave out.
    pub protocol_during: Option<f64>,
    pub series: Vec<LinkPoint>,
}

/// The mean of consecutive samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LinkPoint {
    pub time_ns: Ns,
    pub value: f64,
    pub share_during: f64,
}
