//! The files of a bundle.

mod metric_sections;
mod original;
mod redact;
mod report_md;
mod saved;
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
use crate::error::Error;
use crate::pages::Page;
use crate::report::Report;

pub const JSON: &str = "report.json";

pub const MARKDOWN: &str = "report.md";

/// The files that a report exports to, sorted by path.
pub struct Bundle {
    files: BTreeMap<String, String>,
}

impl Bundle {
    pub(crate) fn of(report: &Report) -> Self {
        let mut json = report.to_json();
        json.sort_all_objects();
        let pages = EnumMap::from_fn(|page: Page| page.blocks(report));
        let mut files = tables::files(&json["metrics"], &pages);
        files.insert(MARKDOWN.into(), report_md::write(report, &json["metrics"], &pages));
        files.insert(JSON.into(), saved::ascii_text(&json));
        Self { files }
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
