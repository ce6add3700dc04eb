//! The saved types: what an analysis found, independent of the trace. Pages and exports are made from them alone.
//!
//! Their field names are the keys of report.json. Renaming one, or adding one without a default, needs a step in
//! migrate.rs. Each type is followed by a line that lets redaction visit it, which visit.rs explains.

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
pub mod host;
pub mod idle;
pub mod json;
pub mod kernels;
pub mod launches;
pub mod layers;
pub mod memory;
pub mod migrate;
pub mod modules;
pub mod nvlink;
pub mod operators;
pub mod picture;
pub mod ranges;
pub mod replay;
pub mod roofline;
pub mod section;
pub mod setup;
pub mod steps;
pub mod tally;
pub mod text;
pub mod triage;
pub mod visit;
pub mod window;

use serde::{Deserialize, Serialize};

use self::analysis::Analysis;
use self::comparison::Comparison;
use self::finding::Finding;
use self::json::{ExportSchema, OriginalMetrics};
pub use self::migrate::FORMAT_VERSION;
use self::picture::PlacePicture;
use self::text::{FileName, OwnWords, Sentence};
use self::visit::visit_fields;
use self::window::Window;
use crate::knowledge::engines::Engine;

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
    /// The places of the main findings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<PlacePicture>,
    pub schema: ExportSchema,
    pub analysis: Analysis,
    /// How many of the kernels in `analysis` are listed.
    pub kernel_limit: usize,
    /// The month in which the engine flags of the advice were last checked.
    pub advice_as_of: Option<OwnWords>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// Set when the figures are the original tool's, uncorrected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported_from: Option<Tool>,
    /// Such a report's own `metrics`, which are exported as they came.
    #[serde(skip)]
    pub original_metrics: Option<OriginalMetrics>,
}

visit_fields! {
    Report: format_version, tool, generated_at, trace, window, summary, warnings, findings, pictures, schema, analysis,
    kernel_limit, advice_as_of, comparison, imported_from, original_metrics
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tool {
    pub name: OwnWords,
    pub version: OwnWords,
}

visit_fields! { Tool: name, version }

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

visit_fields! { TraceInfo: path, engine, synthetic, partial, redacted }

impl Report {
    pub fn is_imported(&self) -> bool {
        self.imported_from.is_some()
    }
}
