//! Builds a table from a list of items, column by column.

use super::blocks::Block;
use super::cells::Cell;
use super::tables::{Pick, Row, Table};
use crate::trace::Span;

/// A table in the making, with one item for each row.
pub struct TableOf<T> {
    items: Vec<T>,
    table: Table,
}

pub fn table<T>(title: &str, about: impl Into<String>, items: impl IntoIterator<Item = T>) -> TableOf<T> {
    let items = Vec::from_iter(items);
    let table = Table {
        title: title.into(),
        about: about.into(),
        csv: None,
        columns: Vec::new(),
        keys: Vec::new(),
        rows: vec![Row::default(); items.len()],
    };
    TableOf { items, table }
}

impl<T> TableOf<T> {
    pub fn column<C: Into<Cell>>(self, heading: &str, cell: impl Fn(&T) -> C) -> Self {
        self.add_column(None, heading, cell)
    }

    /// A column that scripts read from a CSV file. Its key stays when its heading is reworded.
    pub fn keyed<C: Into<Cell>>(self, key: &str, heading: &str, cell: impl Fn(&T) -> C) -> Self {
        self.add_column(Some(key), heading, cell)
    }

    fn add_column<C: Into<Cell>>(mut self, key: Option<&str>, heading: &str, cell: impl Fn(&T) -> C) -> Self {
        self.table.columns.push(heading.into());
        self.table.keys.push(key.map(Into::into));
        for (row, item) in self.table.rows.iter_mut().zip(&self.items) {
            row.cells.push(cell(item).into());
        }
        self
    }

    /// Links each row to the timeline.
    pub fn places(mut self, place: impl Fn(&T) -> Span) -> Self {
        for (row, item) in self.table.rows.iter_mut().zip(&self.items) {
            row.place = Some(place(item));
        }
        self
    }

    /// Gives each row a button that selects it.
    pub fn picks(mut self, verb: &str, key: impl Fn(&T) -> String) -> Self {
        for (row, item) in self.table.rows.iter_mut().zip(&self.items) {
            row.pick = Some(Pick { key: key(item), verb: verb.into() });
        }
        self
    }

    /// Names the table's CSV file.
    pub fn csv(mut self, name: &str) -> Self {
        self.table.csv = Some(name.into());
        self
    }

    pub fn finish(self) -> Table {
        self.table
    }

    pub fn block(self) -> Block {
        Block::Table(self.finish())
    }
}
