//! Reads one part of an export: a range of rows from each large table, with their stretch of the file in memory.
//!
//! An export interleaves its tables page by page, roughly in order of time. Every table has a cursor, and the one that
//! is least far into the file goes next. Kernels and copies then arrive nearly sorted.

use std::io;
use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::packed::RowPacker;
use super::repeats::{KernelPacker, KernelScan, PackedEntry};
use super::scan::RowFeed;
use super::vfs::Database;
use crate::error::Problem;
use crate::import::cache::{Cached, Loaded};
use crate::import::source::Source;

/// The limits are checked about this often. A browser also optimises SQLite's loop only for its next call.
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
    pub kernels: Option<KernelScan>,
}

/// Some rows of one table, in their order.
#[derive(Serialize, Deserialize)]
pub struct RowBatch<'a> {
    pub(super) table: usize,
    pub(super) count: u64,
    #[serde(with = "serde_bytes")]
    pub(super) packed: &'a [u8],
    /// For kernels, the entry of each row. Only those that repeat no other are then in `packed`.
    #[serde(with = "serde_bytes")]
    pub(super) entries: &'a [u8],
    /// The table is damaged after these rows.
    pub(super) breaks_off: bool,
}

impl ExportPart {
    /// The bytes that are worth having in memory before the rows are read.
    pub fn wanted(&self) -> Range<u64> {
        if self.scans.is_empty() { 0..0 } else { self.home.clone() }
    }

    pub fn load(&self, source: &dyn Source) -> io::Result<Loaded> {
        let Range { start, end } = self.wanted();
        let length = (end - start) as usize;
        let mut bytes = vec![0; length];
        source.read_at(start, &mut bytes)?;
        Ok(Loaded { start, bytes })
    }

    /// `progress` is told how much of the part has been read, from 0 to 1.
    pub fn read(
        &self,
        source: Rc<dyn Source>,
        loaded: Loaded,
        progress: &dyn Fn(f64),
        mut deliver: impl FnMut(RowBatch) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let file_size = source.size();
        let home_bytes = (self.home.end - self.home.start).max(1);
        let database = Database::open_cached(Cached::around(source, loaded))?;
        RowFeed::enable(&database.connection).map_err(|error| database.explain(&error))?;
        let mut cursors = self.scans.iter().map(|scan| Cursor::open(&database, scan)).collect::<Result<Vec<_>, _>>()?;
        let mut packer = RowPacker::default();
        let mut entries = Vec::new();
        let mut total_rows = 0;
        while let Some(next) = (0..cursors.len()).min_by_key(|index| cursors[*index].file_offset) {
            let cursor = &mut cursors[next];
            progress(cursor.file_offset.saturating_sub(self.home.start).min(home_bytes) as f64 / home_bytes as f64);
            packer.clear();
            entries.clear();
            let Turn { count, outcome } = cursor.take_turn(&database, &mut packer, &mut entries);
            if let Some(problem) = database.read_failure() {
                return Err(problem);
            }
            let packed = packer.finish();
            deliver(RowBatch {
                table: cursor.table,
                count,
                packed,
                entries: entries.as_flattened(),
                breaks_off: outcome.is_err(),
            })?;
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
        (self.home.end - self.home.start) as f64 / file_size.max(1) as f64
    }
}

struct Cursor<'a> {
    table: usize,
    rows: RowFeed<'a>,
    kernels: Option<KernelPacker>,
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
        let on_demand = scan.kernels.map(|kernels| kernels.shape.first_on_demand);
        let rows =
            RowFeed::new(&database.connection, &scan.sql, on_demand).map_err(|error| database.explain(&error))?;
        Ok(Self { table: scan.table, rows, kernels: scan.kernels.map(KernelPacker::new), file_offset: 0 })
    }

    fn take_turn(&mut self, database: &Database, packer: &mut RowPacker, entries: &mut Vec<PackedEntry>) -> Turn {
        let read_before_turn = database.source.last_read();
        let mut count = 0;
        let outcome = self.rows.run(&mut |row| {
            match &mut self.kernels {
                Some(kernels) if kernels.is_in_part(row) => {
                    let is_repeat = kernels.add_if_repeat(row, entries);
                    count += u64::from(is_repeat);
                    return !is_repeat;
                }
                Some(kernels) => kernels.add_whole(row, packer, entries),
                None => packer.add(row),
            }
            count += 1;
            count >= ROWS_PER_TURN
        });
        if database.source.last_read() != read_before_turn {
            self.file_offset = database.source.last_read();
        }
        Turn { count, outcome }
    }
}
