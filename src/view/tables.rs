//! Tables, which the page, Markdown and CSV all draw from one description.

use serde::{Deserialize, Serialize};

use super::cells::Cell;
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
    /// The indices of the columns that are not empty in every row.
    pub fn filled_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|index| self.rows.iter().any(|row| row.cells[*index] != Cell::Empty)).collect()
    }
}
