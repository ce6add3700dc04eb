//! Looks at single rows of a table, to learn where in the file and in time its rows lie without reading them all.

use std::rc::Rc;

use super::packed::as_integer;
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
        self.read(table, &format!("WHERE _rowid_ >= ? LIMIT {PROBED_ROWS}"), Some(from_id))
    }

    /// The same with a density that is only a guess, since it may take another page to learn.
    pub fn locate(&self, table: &EventTable, from_id: i64) -> Option<Probe> {
        self.read(table, "WHERE _rowid_ >= ? LIMIT 1", Some(from_id))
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
        let time = table.time.as_deref().unwrap_or("NULL");
        let sql = format!("SELECT _rowid_, {time} FROM {} {clauses}", quoted(&table.name));
        let mut statement = self.0.connection.prepare_cached(&sql).ok()?;
        let mut rows = statement.query(rusqlite::params_from_iter(from_id)).ok()?;
        let read_before = self.0.source.last_read();
        let row = rows.next().ok()??;
        let read_after = self.0.source.last_read();
        let mut probe = Probe {
            row_id: row.get(0).ok()?,
            time: as_integer(row.get_ref(1).ok()?).map(Ns),
            offset: (read_after != read_before).then_some(read_after),
            density: 1.0,
        };
        let mut count = 1.0;
        let mut last_id = probe.row_id;
        while let Ok(Some(row)) = rows.next() {
            count += 1.0;
            last_id = row.get(0).ok()?;
        }
        probe.density = count / (last_id as f64 - from_id.unwrap_or(probe.row_id) as f64 + 1.0).max(count);
        Some(probe)
    }
}
