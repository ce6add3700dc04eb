//! CSV files, as Python's `csv` module writes them, and safe to open in a spreadsheet.

use super::{Cell, Table, Unit};

/// A spreadsheet runs a cell that starts like a formula; a leading apostrophe keeps it text.
pub fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.into() }
}

pub fn write(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).flexible(true).from_writer(Vec::new());
    // Writing to memory cannot fail.
    rows.into_iter().for_each(|row| drop(writer.write_record(row)));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// "Tokens/s per GPU" as `tokens_per_s_per_gpu`.
pub fn key(heading: &str) -> String {
    let heading = heading.to_lowercase().replace('\'', "").replace("/s", " per s").replace("1,000", "1000");
    Vec::from_iter(heading.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())).join("_")
}

/// Headings become keys. Times are in nanoseconds, sizes in bytes, shares in percent.
pub fn from_table(table: &Table) -> String {
    let cell = |cell: &Cell| match cell {
        Cell::Empty => String::new(),
        Cell::Amount(Unit::Time | Unit::TimeChange | Unit::Moment, ns) => ns.round().to_string(),
        Cell::Amount(_, value) => value.to_string(),
        Cell::Name { full: text, .. } | Cell::Text(text) | Cell::Prose(text) | Cell::Tag(text, _) => inert(text),
    };
    write(
        [table.columns.iter().map(|heading| key(heading)).collect()]
            .into_iter()
            .chain(table.rows.iter().map(|row| row.cells.iter().map(cell).collect())),
    )
}
