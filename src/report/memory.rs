//! GPU memory in use over time.

use serde::{Deserialize, Serialize};

use super::visit::visit_fields;
use crate::trace::{GpuId, Sample};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemoryRow {
    pub gpu: GpuId,
    pub peak_bytes: f64,
    pub final_bytes: f64,
    /// The most in use in each of equal slices of the window.
    pub series: Vec<Sample>,
}

visit_fields! { MemoryRow: gpu, peak_bytes, final_bytes, series }
