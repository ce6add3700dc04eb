//! Reads and writes report.json.

use serde_json::{Value, json};

use super::original;
use crate::error::Problem;
use crate::report::{FORMAT_VERSION, Report};

impl Report {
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
}
