//! Builds a `SELECT` column by column. A column is looked up by name once, and its handle then reads it from each row.

use serde::{Deserialize, Serialize};

use super::packed::EventRow;
use super::scan::SqlColumn;
use super::schema::{SqlTable, quoted};
use crate::import::builder::RawProcess;

pub struct SelectQuery<'a> {
    table: &'a SqlTable,
    expressions: Vec<String>,
}

impl<'a> SelectQuery<'a> {
    pub fn new(table: &'a SqlTable) -> Self {
        Self { table, expressions: Vec::new() }
    }

    /// A column that the table lacks reads as NULL.
    pub fn column(&mut self, name: &str) -> SqlColumn {
        self.first_of(&[name])
    }

    pub fn has(&self, name: &str) -> bool {
        self.table.first_column(&[name]).is_some()
    }

    /// For a column whose name differs between releases.
    pub fn first_of(&mut self, names: &[&str]) -> SqlColumn {
        let expression = self.table.first_column(names).map_or_else(|| "NULL".into(), quoted);
        self.select(expression)
    }

    /// For a `GlobalId`. A table that has only a plain pid gives the id that Nsight would have made of it.
    pub fn global_id(&mut self, names: &[&str]) -> SqlColumn {
        match self.table.first_column(names) {
            Some(pid) if !pid.starts_with("global") => self.select(format!("{} << {ID_BITS}", quoted(pid))),
            _ => self.first_of(names),
        }
    }

    fn select(&mut self, expression: String) -> SqlColumn {
        self.expressions.push(expression);
        SqlColumn::at(self.expressions.len() - 1)
    }

    pub fn sql(&self) -> String {
        format!("SELECT {} FROM {}", self.expressions.join(", "), quoted(&self.table.name))
    }

    pub fn into_rows(self) -> WantedRows {
        WantedRows { table: quoted(&self.table.name), columns: self.expressions, conditions: Vec::new() }
    }
}

/// The clauses of a query, each in SQL.
#[derive(Clone, Serialize, Deserialize)]
pub struct WantedRows {
    pub table: String,
    pub columns: Vec<String>,
    /// All of them hold for a row that is worth reading.
    pub conditions: Vec<String>,
}

/// The ids of a table's rows from one up to another. Either end may be open.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RowIds {
    pub from: Option<i64>,
    pub before: Option<i64>,
}

const ID_BITS: u32 = 24;
const ID_MASK: i64 = (1 << ID_BITS) - 1;

/// Holds the thread in bits 0 to 23, the process in 24 to 47, and the machine above.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GlobalId(i64);

impl GlobalId {
    #[inline(always)]
    pub fn new(number: Option<i64>) -> Self {
        Self(number.unwrap_or(0))
    }

    #[inline(always)]
    pub fn read(row: &EventRow, column: SqlColumn) -> Self {
        Self::new(row.int(column))
    }

    pub fn process(self) -> RawProcess {
        let key = self.0 >> ID_BITS;
        RawProcess { key, pid: key & ID_MASK }
    }

    pub fn tid(self) -> i64 {
        self.0 & ID_MASK
    }
}
