//! What is known about a file besides its events.

use serde::{Deserialize, Serialize};

use super::time::Ns;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TraceFormat {
    #[default]
    Nsight,
    Pytorch,
}

#[derive(Default, Serialize, Deserialize)]
pub struct TraceFile {
    pub name: String,
    pub format: TraceFormat,
    pub version: Option<String>,
    /// Whether our simulator wrote the file.
    pub is_synthetic: bool,
    /// The moment that the file's times count from, since 1970.
    pub epoch: Option<Ns>,
    /// How far the file's clock was moved to make its collectives end with those of the others.
    pub clock_correction: Ns,
    pub world_size: Option<u32>,
    /// The size that all of its process groups share, if they do. Groups of one rank do not count.
    pub only_group_size: Option<u32>,
    /// The profiled command. It picks advice, and is never exported.
    pub command: Vec<String>,
    /// The few variables of its environment that bear on speed, as `NAME=value`. Never exported.
    pub environment: Vec<String>,
    /// The lines of its output in which an engine reports on itself. Never exported.
    pub log: Vec<String>,
    /// The same moment as `epoch`, by the clock that stamps the log: `2026-01-31T23:59:59`.
    pub local_start: Option<String>,
    /// The machine that it was recorded on. Never exported.
    pub host: Option<String>,
    /// User and host names, to be removed from other text. Never exported.
    pub identities: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// What a cut or damaged file no longer holds.
    pub losses: Vec<String>,
    /// The `schema` section of report.json.
    #[serde(with = "super::json_as_text")]
    pub schema: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: DiagnosticSeverity,
    pub text: String,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiagnosticSeverity {
    Error,
    Warning,
    Info,
}
