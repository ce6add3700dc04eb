//! Reads one part of an export: a range of rows from each large table, in one pass over their stretch of the file.
//!
//! An export interleaves its tables page by page, so reading them in turn would read that stretch once for each.
//! Instead every table has a cursor, and the one that is least far into the file goes next, until it leaves the chunk
//! of the file that it was in.

use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::packed::RowPacker;
use super::scan::{Next, RowFeed};
use super::shapes::{ShapeKeyColumns, ShapeSampler};
use super::vfs::Database;
use crate::error::Problem;
use crate::import::cache::Cached;
use crate::import::source::{CHUNK_BYTES, Source};

/// The limits are checked at least this often. A browser also optimises SQLite's loop only for its next call.
const ROWS_PER_TURN: u64 = 2048;

#[derive(Clone, Serialize, Deserialize)]
pub struct ExportPart {
    /// The bytes of the file in which most of its rows lie.
    pub(super) home: Range<u64>,
    pub(super) scans: Vec<TableScan>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TableScan {
    /// Its place among the export's tables of events.
    pub table: usize,
    pub sql: String,
    pub shapes: Option<SampledShapes>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SampledShapes {
    pub key: ShapeKeyColumns,
    /// About how many rows the earlier parts have.
    pub rows_before: u64,
}

/// Some rows of one table, in their order.
#[derive(Serialize, Deserialize)]
pub struct RowBatch<'a> {
    pub(super) table: usize,
    pub(super) count: u64,
    #[serde(with = "serde_bytes")]
    pub(super) packed: &'a [u8],
    /// The table is damaged after these rows.
    pub(super) breaks_off: bool,
}

impl ExportPart {
    /// `progress` is told how much of the part has been read, from 0 to 1.
    pub fn read(
        &self,
        source: Rc<dyn Source>,
        progress: &dyn Fn(f64),
        mut deliver: impl FnMut(RowBatch) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let file_size = source.size();
        let home_bytes = self.home.end.min(file_size).saturating_sub(self.home.start).max(1);
        let database = Database::open_cached(Cached::for_part(source, self.home.clone()))?;
        RowFeed::enable(&database.connection).map_err(|error| database.explain(&error))?;
        let mut cursors = self.scans.iter().map(|scan| Cursor::open(&database, scan)).collect::<Result<Vec<_>, _>>()?;
        let mut packer = RowPacker::default();
        let mut total_rows = 0;
        while let Some(next) = (0..cursors.len()).min_by_key(|index| cursors[*index].file_offset) {
            let cursor = &mut cursors[next];
            progress(cursor.file_offset.saturating_sub(self.home.start).min(home_bytes) as f64 / home_bytes as f64);
            packer.clear();
            let Turn { count, outcome } = cursor.take_turn(&database, &mut packer);
            if let Some(problem) = database.read_failure() {
                return Err(problem);
            }
            deliver(RowBatch { table: cursor.table, count, packed: packer.finish(), breaks_off: outcome.is_err() })?;
            total_rows += count;
            // A page that points back at an earlier one would otherwise be read for ever.
            if total_rows > file_size {
                return Err(Problem::Damaged("its tables have more rows than the file has room for".into()));
            }
            if !outcome.unwrap_or(false) {
                cursors.swap_remove(next);
            }
        }
        Ok(())
    }

    /// Its share of a file of that size.
    pub fn share_of(&self, file_size: u64) -> f64 {
        self.home.end.min(file_size).saturating_sub(self.home.start) as f64 / file_size.max(1) as f64
    }
}

struct Cursor<'a> {
    table: usize,
    rows: RowFeed<'a>,
    shapes: Option<ShapeSampler>,
    /// Where the page lies that was last read for this table.
    file_offset: u64,
}

struct Turn {
    count: u64,
    /// Whether the table may have more rows.
    outcome: rusqlite::Result<bool>,
}

impl<'a> Cursor<'a> {
    fn open(database: &'a Database, scan: &TableScan) -> Result<Self, Problem> {
        let on_demand = scan.shapes.as_ref().map(|shapes| shapes.key.first_on_demand);
        let rows =
            RowFeed::new(&database.connection, &scan.sql, on_demand).map_err(|error| database.explain(&error))?;
        let shapes = scan.shapes.as_ref().map(|shapes| ShapeSampler::new(shapes.key, shapes.rows_before));
        Ok(Self { table: scan.table, rows, shapes, file_offset: 0 })
    }

    /// Reads on until the table moves to another chunk of the file.
    fn take_turn(&mut self, database: &Database, packer: &mut RowPacker) -> Turn {
        let chunk = self.file_offset / CHUNK_BYTES as u64;
        let read_before_turn = database.source.last_read();
        let mut count = 0;
        let outcome = self.rows.run(&mut |row| {
            if let Some(shapes) = &mut self.shapes
                && !shapes.is_enough(row)
            {
                return Next::WholeRow;
            }
            packer.add(row);
            count += 1;
            if database.source.last_read() != read_before_turn {
                self.file_offset = database.source.last_read();
            }
            let goes_on = count < ROWS_PER_TURN && self.file_offset / CHUNK_BYTES as u64 == chunk;
            if goes_on { Next::Row } else { Next::Pause }
        });
        Turn { count, outcome }
    }
}
