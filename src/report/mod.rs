//! The report: what an analysis found, independent of the trace. Pages and exports are made from it alone.

pub mod analysis;
pub mod barriers;
pub mod budget;
pub mod capture;
pub mod collectives;
pub mod comparison;
pub mod concurrency;
pub mod copies;
pub mod counters;
pub mod finding;
pub mod idle;
pub mod kernels;
pub mod launches;
pub mod memory;
pub mod nvlink;
pub mod ranges;
pub mod section;
pub mod steps;
pub mod tally;
pub mod text;
pub mod triage;
pub mod window;

use serde::{Deserialize, Serialize};

use self::analysis::Analysis;
use self::comparison::Comparison;
use self::finding::Finding;
use self::text::{FileName, OwnWords, Sentence};
use self::window::Window;
use crate::knowledge::engines::Engine;
use serde_json::Value;

pub const FORMAT_VERSION: u64 = 1;

pub const DEFAULT_KERNEL_LIMIT: usize = 50;

/// Serialised, this is report.json without `metrics`, which is projected from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub format_version: u64,
    pub tool: Tool,
    pub generated_at: OwnWords,
    pub trace: TraceInfo,
    pub window: Window,
    pub summary: Sentence,
    pub warnings: Vec<Sentence>,
    pub findings: Vec<Finding>,
    pub schema: Value,
    pub analysis: Analysis,
    pub kernel_limit: usize,
    /// The month of the table of engine flags.
    pub advice_as_of: Option<OwnWords>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// Set when the figures are the original tool's, uncorrected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported_from: Option<Tool>,
    /// Such a report's own `metrics`, which are exported as they came.
    #[serde(skip)]
    pub original_metrics: Option<Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tool {
    pub name: OwnWords,
    pub version: OwnWords,
}

impl Tool {
    pub fn ours() -> Self {
        Self { name: env!("CARGO_PKG_NAME").into(), version: env!("CARGO_PKG_VERSION").into() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TraceInfo {
    /// The file's name, never its folder.
    pub path: FileName,
    pub engine: Option<Engine>,
    pub synthetic: bool,
    pub partial: bool,
    pub redacted: bool,
}

impl Report {
    pub fn is_imported(&self) -> bool {
        self.imported_from.is_some()
    }
}
