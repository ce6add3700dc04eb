//! The files of a bundle.

pub mod original;
mod redact;
mod report_md;
mod saved;
mod tables;
#[cfg(test)]
mod tests;

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use crate::error::Error;
use crate::pages::Page;
use crate::report::Report;

pub const JSON: &str = "report.json";

pub const MARKDOWN: &str = "report.md";

/// The files that a report exports to, sorted by path.
pub struct Bundle {
    files: Vec<(String, String)>,
}

impl Bundle {
    pub(crate) fn of(report: &Report) -> Self {
        let mut json = report.to_json();
        json.sort_all_objects();
        let pages: Vec<_> = Page::ALL.into_iter().map(|page| (page, page.blocks(report))).collect();
        let mut files = tables::files(&json["metrics"], pages.iter().flat_map(|(_, blocks)| blocks));
        files.push((MARKDOWN.into(), report_md::write(report, &json["metrics"], &pages)));
        files.push((JSON.into(), ascii(&format!("{json:#}\n"))));
        files.sort_by(|a, b| a.0.cmp(&b.0));
        files.dedup_by(|a, b| a.0 == b.0);
        Self { files }
    }

    /// Paths and contents.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(path, text)| (path.as_str(), text.as_str()))
    }

    pub fn file(&self, path: &str) -> Option<&str> {
        self.files().find(|(own, _)| *own == path).map(|(_, text)| text)
    }

    pub fn zip(&self) -> Result<Vec<u8>, Error> {
        let write = || {
            let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
            for (path, text) in self.files() {
                zip.start_file(
                    path,
                    SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated),
                )?;
                zip.write_all(text.as_bytes())?;
            }
            zip.finish().map(Cursor::into_inner)
        };
        write().map_err(|error| Error::new(format!("The zip could not be written: {error}.")))
    }
}

/// JSON with everything else escaped, as the original tool writes it.
fn ascii(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter.is_ascii() {
            true => text.push(letter),
            false => text.extend(letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
        }
    }
    text
}
