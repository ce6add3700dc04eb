//! Tables, which the page, Markdown and CSV all draw from one description.

use serde::{Deserialize, Serialize};

use super::cells::Cell;
use crate::text::count;
use crate::trace::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub title: String,
    pub about: String,
    /// The name of its file in the bundle, if it has one.
    pub csv: Option<String>,
    /// The headings.
    pub columns: Vec<String>,
    /// For each column, its name in the CSV file. Where there is none, it is made from the heading.
    pub keys: Vec<Option<String>>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub cells: Vec<Cell>,
    /// Where it is on the timeline.
    pub place: Option<Span>,
    pub pick: Option<Pick>,
}

/// Makes a row or a point selectable. Those with one key stand for one thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pick {
    pub key: String,
    /// The word on its button.
    pub verb: String,
}

impl Table {
    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row.cells[column].amount().is_some())
    }

    /// What to say below a table of which only `shown_rows` are written, if that leaves any out.
    pub fn note_of_cut(&self, shown_rows: usize) -> Option<String> {
        if self.rows.len() <= shown_rows {
            return None;
        }
        let rest = match &self.csv {
            Some(name) => format!("The rest is in `tables/{name}.csv`."),
            None => "Open `report.json` in Stallscope for the rest.".into(),
        };
        Some(format!("The first {shown_rows} of {} rows. {rest}", count(self.rows.len() as u64)))
    }

    /// The indices of the columns that are not empty in every row.
    pub fn filled_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|index| self.rows.iter().any(|row| row.cells[*index] != Cell::Empty)).collect()
    }
}
