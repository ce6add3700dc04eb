//! CSV files, as Python's `csv` module writes them, and safe to open in a spreadsheet.

use super::cells::{Cell, Unit};
use super::tables::Table;

/// A spreadsheet runs a cell that starts like a formula; a leading apostrophe keeps it text.
pub fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.into() }
}

pub fn write(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).flexible(true).from_writer(Vec::new());
    for row in rows {
        // Writing to memory cannot fail.
        drop(writer.write_record(row));
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// Writes "Tokens/s per GPU" as `tokens_per_s_per_gpu`.
pub fn key(heading: &str) -> String {
    let heading = heading.to_lowercase().replace('\'', "").replace("/s", " per s").replace("1,000", "1000");
    let words = heading.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// The columns' names in the file.
pub fn header(table: &Table) -> Vec<String> {
    let names = table.keys.iter().zip(&table.columns).map(|(fixed, heading)| match fixed {
        Some(fixed) => fixed.clone(),
        None => key(heading),
    });
    names.collect()
}

/// The unit in which a column is written, if its cells have one.
pub fn unit_of(table: &Table, column: usize) -> Option<&'static str> {
    let Cell::Amount(unit, _) = table.rows.iter().map(|row| &row.cells[column]).find(|cell| cell.amount().is_some())?
    else {
        return None;
    };
    match unit {
        Unit::Time | Unit::TimeChange | Unit::Moment => Some("ns"),
        Unit::Percent | Unit::PercentChange => Some("percent"),
        Unit::Bytes | Unit::Memory => Some("bytes"),
        Unit::BytesPerSecond => Some("bytes/s"),
        Unit::Dollars => Some("dollars"),
        Unit::Count | Unit::Id | Unit::Number | Unit::Estimate => None,
    }
}

pub fn from_table(table: &Table) -> String {
    let mut rows = vec![header(table)];
    rows.extend(table.rows.iter().map(|row| row.cells.iter().map(field).collect()));
    write(rows)
}

fn field(cell: &Cell) -> String {
    match cell {
        Cell::Empty => String::new(),
        Cell::Amount(Unit::Time | Unit::TimeChange | Unit::Moment, ns) => ns.round().to_string(),
        Cell::Amount(_, value) => value.to_string(),
        Cell::Name { full: text, .. } | Cell::Text(text) | Cell::Prose(text) | Cell::Tag(text, _) => inert(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::Ns;
    use crate::view::table;

    #[test]
    fn a_fixed_key_wins_over_the_heading() {
        let table = table("", "", [Ns(1500)]).keyed("idle", "Time lost", |time| *time).column("Tokens/s", |_| 7_u64);
        assert_eq!(from_table(&table.finish()), "idle,tokens_per_s\r\n1500,7\r\n");
    }
}
