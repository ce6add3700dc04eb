//! Reads one part of an export: a range of rows from each large table, with their stretch of the file in memory.
//!
//! An export interleaves its tables page by page, roughly in order of time. Every table has a cursor, and the one that
//! is least far into the file goes next. Kernels and copies then arrive nearly sorted.

use std::io;
use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::cursor::{TableCursor, TableScan};
use super::feed::RowFeed;
use super::turn::RowBatch;
use super::vfs::Database;
use crate::error::Problem;
use crate::import::cache::{Cached, Loaded};
use crate::import::source::Source;

#[derive(Clone, Serialize, Deserialize)]
pub struct ExportPart {
    /// The bytes of the file in which most of its rows lie.
    pub(super) home: Range<u64>,
    pub(super) scans: Vec<TableScan>,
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

    /// Its share of a file of that size.
    pub fn share_of(&self, file_size: u64) -> f64 {
        (self.home.end - self.home.start) as f64 / file_size.max(1) as f64
    }
}

/// A scan reads each page once. In a cache this small, the copy that SQLite makes stays in the processor's own.
const CACHED_PAGES: u32 = 32;

/// Reads parts of one export, in any order.
pub struct PartReader(Database);

impl PartReader {
    pub fn open(source: Rc<dyn Source>) -> Result<Self, Problem> {
        let database = Database::open_cached(Cached::sparse(source))?;
        let connection = &database.connection;
        let prepared =
            RowFeed::enable(connection).and_then(|()| connection.pragma_update(None, "cache_size", CACHED_PAGES));
        prepared.map_err(|error| database.explain(&error))?;
        Ok(Self(database))
    }

    /// `progress` is told how much of the part has been read, from 0 to 1.
    pub fn read(
        &self,
        part: &ExportPart,
        loaded: Loaded,
        progress: &dyn Fn(f64),
        deliver: impl FnMut(RowBatch) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let database = &self.0;
        let cursors = part.scans.iter().map(|scan| TableCursor::open(database, scan)).collect::<Result<_, _>>()?;
        // The cursors take turns by the pages that they read, so none may be left over from another part.
        database.connection.release_memory().map_err(|error| database.explain(&error))?;
        database.source.settle_in(loaded);
        let outcome = self.take_turns(cursors, &part.home, progress, deliver);
        database.source.settle_in(Loaded::default());
        outcome
    }

    #[inline(never)]
    fn take_turns(
        &self,
        mut cursors: Vec<TableCursor>,
        home: &Range<u64>,
        progress: &dyn Fn(f64),
        mut deliver: impl FnMut(RowBatch) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let database = &self.0;
        let home_bytes = (home.end - home.start).max(1);
        let mut total_rows = 0;
        while let Some(next) = (0..cursors.len()).min_by_key(|index| cursors[*index].file_offset) {
            let cursor = &mut cursors[next];
            progress(cursor.file_offset.saturating_sub(home.start).min(home_bytes) as f64 / home_bytes as f64);
            let has_more = cursor.take_turn();
            if let Some(problem) = database.read_failure() {
                return Err(problem);
            }
            let batch = cursor.batch(has_more.is_err());
            total_rows += batch.count;
            deliver(batch)?;
            // A page that points back at an earlier one would otherwise be read for ever.
            if total_rows > database.source.size() {
                return Err(Problem::Damaged("its tables have more rows than the file has room for".into()));
            }
            if !has_more.unwrap_or(false) {
                cursors.swap_remove(next);
            }
        }
        Ok(())
    }
}
