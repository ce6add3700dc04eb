//! Looks at single rows of a table, to learn where in the file and in time its rows lie without reading them all.

use std::rc::Rc;

use super::scan::{RowScan, SqlColumn};
use super::schema::quoted;
use super::tables::EventTable;
use super::vfs::Database;
use crate::error::Problem;
use crate::import::cache::Cached;
use crate::import::source::Source;
use crate::trace::Ns;

/// Rows may have been deleted, so a probe reads this many to see how closely their ids follow each other.
const PROBED_ROWS: usize = 8;

#[derive(Clone, Copy)]
pub struct Probe {
    pub row_id: i64,
    pub time: Option<Ns>,
    /// Where its page lies. SQLite does not read a page that it has cached, and then this is unknown.
    pub offset: Option<u64>,
    /// The share of the ids around it that have a row.
    pub density: f64,
}

/// The first and the last row of a table.
#[derive(Clone, Copy)]
pub struct TableEnds {
    pub first: Probe,
    pub last: Probe,
}

impl TableEnds {
    pub fn id_count(self) -> f64 {
        self.last.row_id as f64 - self.first.row_id as f64 + 1.0
    }
}

pub struct Surveyor(Database);

impl Surveyor {
    pub fn open(source: Rc<dyn Source>) -> Result<Self, Problem> {
        Database::open_cached(Cached::scattered(source)).map(Self)
    }

    /// The first row from that id on. There is none past the end, in a damaged stretch, or in a table without ids.
    pub fn probe(&self, table: &EventTable, from_id: i64) -> Option<Probe> {
        self.read(table, &format!("WHERE _rowid_ >= {from_id} LIMIT {PROBED_ROWS}"), Some(from_id))
    }

    /// The same without its density, which may take another page to learn.
    pub fn locate(&self, table: &EventTable, from_id: i64) -> Option<Probe> {
        self.read(table, &format!("WHERE _rowid_ >= {from_id} LIMIT 1"), None)
    }

    pub fn ends(&self, table: &EventTable) -> Option<TableEnds> {
        let first = self.read(table, "ORDER BY _rowid_ LIMIT 1", None)?;
        let last = self.read(table, "ORDER BY _rowid_ DESC LIMIT 1", None);
        Some(TableEnds { first, last: last.unwrap_or_else(|| self.last_before_cut(table, first)) })
    }

    /// A table that is cut short has lost its last page, so its end is found by halving.
    fn last_before_cut(&self, table: &EventTable, first: Probe) -> Probe {
        let mut last = first;
        let mut stride = self.0.source.size().next_power_of_two() as i64;
        while stride > 0 {
            last = self.probe(table, last.row_id.saturating_add(stride)).unwrap_or(last);
            stride /= 2;
        }
        last
    }

    fn read(&self, table: &EventTable, clauses: &str, from_id: Option<i64>) -> Option<Probe> {
        const ROW_ID: SqlColumn = SqlColumn::at(0);
        const TIME: SqlColumn = SqlColumn::at(1);
        let time = table.time.as_deref().unwrap_or("NULL");
        let sql = format!("SELECT _rowid_, {time} FROM {} {clauses}", quoted(&table.name));
        let mut rows = RowScan::new(&self.0.connection, &sql).ok()?;
        let read_before = self.0.source.last_read();
        let row = rows.next_row().ok()??;
        let read_after = self.0.source.last_read();
        let mut probe = Probe {
            row_id: row.int(ROW_ID)?,
            time: row.int(TIME).map(Ns),
            offset: (read_after != read_before).then_some(read_after),
            density: 1.0,
        };
        let mut count = 1.0;
        let mut last_id = probe.row_id;
        while let Ok(Some(row)) = rows.next_row() {
            count += 1.0;
            last_id = row.int(ROW_ID)?;
        }
        probe.density = count / (last_id as f64 - from_id.unwrap_or(probe.row_id) as f64 + 1.0).max(count);
        Some(probe)
    }
}
