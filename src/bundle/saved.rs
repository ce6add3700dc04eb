//! Reads and writes report.json.

use serde_json::{Value, json};

use super::original;
use crate::error::Problem;
use crate::report::Report;
use crate::report::json::OriginalMetrics;
use crate::report::migrate::migrate;

/// Reads a report of ours or of the original tool. Their shapes tell them apart, since its version cannot be trusted.
pub fn read_report(json: Value) -> Result<Report, Problem> {
    let mut json = migrate(json)?;
    if json.get("analysis").is_none() {
        return original::import(json);
    }
    let metrics = json["metrics"].take();
    let mut report: Report = serde_json::from_value(json)
        .map_err(|error| Problem::BadReport(format!("part of it is missing or altered ({error})")))?;
    // Our own metrics are made anew from `analysis`. The original tool's hold more than that, so they are kept.
    if report.is_imported() {
        report.original_metrics = Some(OriginalMetrics(metrics));
    }
    Ok(report)
}

impl Report {
    pub fn to_json(&self) -> Value {
        let mut json = json!(self);
        json["metrics"] = original::metrics(self);
        json
    }
}

/// The text of report.json, with only ASCII in it.
///
/// Scripts often open the file without naming an encoding, and on Windows get a legacy code page that garbles or
/// refuses UTF-8. Escapes read the same in all of them.
pub fn ascii_text(json: &Value) -> String {
    let text = format!("{json:#}\n");
    let mut ascii = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_ascii() {
            ascii.push(letter);
        } else {
            ascii.extend(letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    ascii
}
