//! The files of a bundle.

pub mod finding;
mod metric_sections;
mod original;
mod redact;
mod report_html;
mod report_md;
mod saved;
mod strip;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use enum_map::EnumMap;
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub use self::redact::redacted;
pub use self::saved::read_report;
#[cfg(not(target_arch = "wasm32"))]
use crate::compare::gate::{Gate, GateOutcome};
use crate::error::Error;
use crate::pages::Page;
use crate::pages::answer::verdict_title;
use crate::report::Report;
#[cfg(not(target_arch = "wasm32"))]
use crate::report::comparison::Comparison;

pub const JSON: &str = "report.json";

pub const MARKDOWN: &str = "report.md";

pub const HTML: &str = "report.html";

/// The files that a report exports to, sorted by path.
pub struct Bundle {
    files: BTreeMap<String, String>,
    headline: String,
    #[cfg(not(target_arch = "wasm32"))]
    comparison: Option<Comparison>,
}

impl Bundle {
    pub(crate) fn of(report: &Report) -> Self {
        let mut json = report.to_json();
        json.sort_all_objects();
        let pages = EnumMap::from_fn(|page: Page| page.blocks(report));
        let mut files = tables::files(report, &json["metrics"], &pages);
        files.insert(MARKDOWN.into(), report_md::write(report, &json["metrics"], &pages));
        files.insert(JSON.into(), saved::ascii_text(&json));
        files.insert(HTML.into(), report_html::write(report, &pages));
        Self {
            files,
            headline: headline(report),
            #[cfg(not(target_arch = "wasm32"))]
            comparison: report.comparison.clone(),
        }
    }

    /// The answer, then any warnings, then any verdict against a baseline, in a line each.
    pub fn headline(&self) -> &str {
        &self.headline
    }

    /// Judges the comparison with the first baseline.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn check(&self, gate: Gate) -> GateOutcome {
        gate.check(self.comparison.as_ref())
    }

    /// Paths and contents.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(path, text)| (path.as_str(), text.as_str()))
    }

    pub fn file(&self, path: &str) -> Option<&str> {
        self.files.get(path).map(String::as_str)
    }

    pub fn zip(&self) -> Result<Vec<u8>, Error> {
        self.write_zip().map_err(|error| Error::new(format!("The zip could not be written: {error}.")))
    }

    fn write_zip(&self) -> ZipResult<Vec<u8>> {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (path, text) in self.files() {
            zip.start_file(path, options)?;
            zip.write_all(text.as_bytes())?;
        }
        Ok(zip.finish()?.into_inner())
    }
}

fn headline(report: &Report) -> String {
    let mut lines = vec![report.summary.to_string()];
    lines.extend(report.warnings.iter().map(|warning| format!("Warning: {warning}")));
    if let Some(comparison) = &report.comparison {
        lines.push(format!("{}. {}", verdict_title(comparison), comparison.summary));
        lines.extend(comparison.caveats.iter().map(|caveat| format!("Caveat: {caveat}")));
    }
    // A saved report can hold anything, and a terminal obeys control characters.
    lines.iter().map(|line| line.replace(char::is_control, " ")).collect::<Vec<_>>().join("\n")
}
