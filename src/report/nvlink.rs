//! NVLink use during collectives, and outside them.

use serde::{Deserialize, Serialize};

use super::text::{OwnWords, VendorName};
use super::visit::visit_fields;
use crate::trace::{GpuId, Ns};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LinkRow {
    pub gpu: Option<GpuId>,
    /// RX or TX.
    pub direction: Option<OwnWords>,
    pub source_id: Option<i64>,
    pub metrics: Vec<VendorName>,
    /// Whether values are percent of the link's peak. Otherwise they are in the export's own unit.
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

visit_fields! {
    LinkRow: gpu, direction, source_id, metrics, is_percent, samples, samples_during, mean_during, mean_outside,
    max_during, correlation, protocol_during, series
}

/// The mean of consecutive samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LinkPoint {
    pub time_ns: Ns,
    pub value: f64,
    pub share_during: f64,
}

visit_fields! { LinkPoint: time_ns, value, share_during }
