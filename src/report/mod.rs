//! The report: what an analysis found, independent of the trace. Pages and exports are made from it alone.

pub mod export;
mod original;
pub mod pages;
mod redact;
#[cfg(test)]
mod tests;
pub mod view;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::analysis::phase_map::PhaseMap;
use crate::analysis::window::{self, Window, WindowChoice};
use crate::analysis::{self, Analysis, Detail};
use crate::compare::Comparison;
use crate::error::Problem;
use crate::findings::{self, Case, Finding};
use crate::knowledge::advice::{self, Adviser};
use crate::knowledge::engines::Engine;
use crate::trace::{Ns, Trace};

pub const FORMAT_VERSION: u64 = 1;
pub const DEFAULT_KERNEL_LIMIT: usize = 50;

/// Serialised, this is report.json without `metrics`, which is projected from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub format_version: u64,
    pub tool: Tool,
    pub generated_at: String,
    pub trace: TraceInfo,
    pub window: Window,
    pub summary: String,
    pub warnings: Vec<String>,
    pub findings: Vec<Finding>,
    pub schema: Value,
    pub analysis: Analysis,
    pub kernel_limit: usize,
    /// The month of the table of engine flags.
    pub advice_as_of: Option<String>,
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
    pub name: String,
    pub version: String,
}

impl Tool {
    fn ours() -> Self {
        Self { name: env!("CARGO_PKG_NAME").into(), version: env!("CARGO_PKG_VERSION").into() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TraceInfo {
    /// The file's name, never its folder.
    pub path: String,
    pub engine: Option<Engine>,
    pub synthetic: bool,
    pub partial: bool,
    pub redacted: bool,
}

impl Report {
    pub fn of(
        trace: &Trace,
        choice: WindowChoice,
        phase_map: Option<&PhaseMap>,
        progress: &dyn Fn(&str, f64),
    ) -> (Self, Detail) {
        let (scope, window) = window::choose(trace, choice);
        let engine = Engine::detect(trace);
        let (analysis, detail) = analysis::analyse(scope, engine, phase_map, progress);
        let adviser = Adviser::new(engine, trace.files.iter().flat_map(|file| &file.command));
        let findings = findings::find(&Case { analysis: &analysis, detail: &detail, window: window.span, adviser });
        let path = match &trace.files[..] {
            [] => String::new(),
            [only] => only.name.clone(),
            [first, rest @ ..] => format!("{} and {} more", first.name, rest.len()),
        };
        let report = Self {
            format_version: FORMAT_VERSION,
            tool: Tool::ours(),
            generated_at: crate::clock::timestamp(crate::clock::now_ms()),
            summary: findings::summary::summarise(&analysis, &window, &findings),
            warnings: findings::warnings::collect(&analysis, window.span, &trace.caveats),
            schema: schema(trace, &path, window.capture.duration()),
            trace: TraceInfo {
                path,
                engine,
                synthetic: trace.files.iter().any(|file| file.is_synthetic),
                partial: trace.is_partial(),
                redacted: false,
            },
            window,
            findings,
            analysis,
            kernel_limit: DEFAULT_KERNEL_LIMIT,
            advice_as_of: Some(advice::as_of().into()),
            comparison: None,
            imported_from: None,
            original_metrics: None,
        };
        (report, detail)
    }

    /// Ours or the original tool's, told apart by shape: its version string cannot be trusted.
    pub fn from_json(mut json: Value) -> Result<Self, Problem> {
        if let Some(version) = json["format_version"].as_u64().filter(|version| *version > FORMAT_VERSION) {
            return Err(Problem::NewerReport(version));
        }
        if json.get("analysis").is_none() {
            return original::import(json);
        }
        let metrics = json["metrics"].take();
        let report: Self = serde_json::from_value(json)
            .map_err(|error| Problem::BadReport(format!("part of it is missing or altered ({error})")))?;
        Ok(Self { original_metrics: report.imported_from.is_some().then_some(metrics), ..report })
    }

    pub fn to_json(&self) -> Value {
        let mut json = json!(self);
        json["metrics"] = original::metrics(self);
        json
    }

    pub fn is_imported(&self) -> bool {
        self.imported_from.is_some()
    }
}

/// PyTorch traces have no tables, so theirs is that of an empty export.
fn schema(trace: &Trace, path: &str, length: Ns) -> Value {
    let described = trace.files.iter().map(|file| &file.schema).find(|schema| schema.is_object()).cloned();
    let mut schema =
        described.unwrap_or_else(|| crate::import::nsight::schema::Schema { tables: Vec::new() }.describe());
    let (guess, basis) = match length.0 {
        1_000_000_000.. => ("ns", Some("kernel_window_ns_ge_1s")),
        1_000_000.. => ("ns_likely", Some("kernel_window_ns_ge_1ms")),
        _ => ("unknown", None),
    };
    schema["path"] = json!(path);
    schema["timestamp_unit_assumed"] = json!("ns");
    schema["timestamp_unit_guess"] = json!(guess);
    schema["timestamp_unit_guess_basis"] = json!(basis);
    schema
}
