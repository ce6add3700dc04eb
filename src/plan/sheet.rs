//! A CSV file, read by column name.

use std::collections::HashMap;

pub struct Sheet {
    columns: HashMap<String, usize>,
    records: Vec<csv::StringRecord>,
}

#[derive(Clone, Copy)]
pub struct SheetLine<'a> {
    sheet: &'a Sheet,
    record: &'a csv::StringRecord,
}

impl Sheet {
    pub fn parse(text: &str, required: &[&str]) -> Result<Self, String> {
        let mut reader = csv::ReaderBuilder::new().flexible(true).trim(csv::Trim::All).from_reader(text.as_bytes());
        let names = reader.headers().map_err(|error| error.to_string())?;
        let columns: HashMap<_, _> =
            names.iter().enumerate().map(|(index, name)| (name.to_lowercase(), index)).collect();
        if let Some(missing) = required.iter().find(|name| !columns.contains_key(**name)) {
            return Err(format!("The file has no `{missing}` column."));
        }
        let mut records = reader.records().collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
        records.retain(|record| record.iter().any(|field| !field.is_empty()));
        Ok(Self { columns, records })
    }

    pub fn lines(&self) -> impl Iterator<Item = SheetLine<'_>> {
        self.records.iter().map(|record| SheetLine { sheet: self, record })
    }
}

impl<'a> SheetLine<'a> {
    pub fn text(self, column: &str) -> &'a str {
        self.sheet.columns.get(column).and_then(|index| self.record.get(*index)).unwrap_or_default()
    }

    /// Returns `None` for a blank or a zero, which these files write for "does not apply".
    pub fn optional(self, column: &str) -> Result<Option<f64>, String> {
        match self.text(column) {
            "" => Ok(None),
            text => match text.parse::<f64>() {
                Ok(value) if (0.0..=1e8).contains(&value) => Ok((value > 0.0).then_some(value)),
                _ => Err(format!("`{column}` is not a number from 0 to 100,000,000")),
            },
        }
    }

    pub fn number(self, column: &str) -> Result<f64, String> {
        self.optional(column)?.ok_or_else(|| format!("`{column}` is blank"))
    }
}
