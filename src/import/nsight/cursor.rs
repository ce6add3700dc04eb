//! Goes through a range of one table's rows, a turn at a time.
//!
//! Holding each row's id against the end of the range takes a tenth of SQLite's time. But an export numbers its rows
//! without gaps, so counting them does as well. The last id of each turn proves that. If it shows a gap, the turn is
//! taken again, and every id is checked from there on.

use serde::{Deserialize, Serialize};

use super::feed::{RowFeed, TurnEnd};
use super::query::{RowIds, WantedRows};
use super::repeats::KernelScan;
use super::turn::{RowBatch, TurnRows};
use super::vfs::Database;
use crate::error::Problem;

/// The limits are checked about this often. A browser also optimises SQLite's loop only for its next call.
const ROWS_PER_TURN: u64 = if cfg!(test) { 200 } else { 2048 };

#[derive(Clone, Serialize, Deserialize)]
pub struct TableScan {
    /// Its place among the export's tables of events.
    pub table: usize,
    pub rows: WantedRows,
    pub ids: RowIds,
    pub kernels: Option<KernelScan>,
}

pub struct TableCursor<'a> {
    database: &'a Database,
    scan: &'a TableScan,
    feed: RowFeed<'a>,
    /// The ids that are left, while they have had no gap.
    counted_ids: Option<std::ops::Range<i64>>,
    /// Where the page lies that was last read for this table.
    pub file_offset: u64,
}

impl<'a> TableCursor<'a> {
    pub fn open(database: &'a Database, scan: &'a TableScan) -> Result<Self, Problem> {
        let (counted_ids, checked_ids) = match scan.ids {
            RowIds { from: Some(from), before: Some(before) } if scan.rows.conditions.is_empty() => {
                (Some(from..before), RowIds { from: Some(from), before: None })
            }
            ids => (None, ids),
        };
        let feed = feed_of(database, scan, checked_ids).map_err(|error| database.explain(&error))?;
        Ok(Self { database, scan, feed, counted_ids, file_offset: 0 })
    }

    /// Says whether the range may have more rows.
    pub fn take_turn(&mut self) -> rusqlite::Result<bool> {
        let read_before_turn = self.database.source.last_read();
        let has_more = self.take_rows();
        if self.database.source.last_read() != read_before_turn {
            self.file_offset = self.database.source.last_read();
        }
        has_more
    }

    fn take_rows(&mut self) -> rusqlite::Result<bool> {
        if let Some(ids) = self.counted_ids.take() {
            let next = ids.start.saturating_add_unsigned(ROWS_PER_TURN).min(ids.end);
            if self.feed.take_turn(next.abs_diff(ids.start)) == Ok(TurnEnd::Paused { id: Some(next - 1) }) {
                self.counted_ids = Some(next..ids.end);
                return Ok(next < ids.end);
            }
            self.feed.taken.begin(0);
            self.feed = feed_of(self.database, self.scan, RowIds { from: Some(ids.start), before: Some(ids.end) })?;
        }
        Ok(self.feed.take_turn(ROWS_PER_TURN)? != TurnEnd::NoRowsLeft)
    }

    /// The rows of the latest turn.
    pub fn batch(&mut self, breaks_off: bool) -> RowBatch<'_> {
        self.feed.taken.as_batch(self.scan.table, breaks_off)
    }
}

fn feed_of<'a>(database: &'a Database, scan: &TableScan, ids: RowIds) -> rusqlite::Result<RowFeed<'a>> {
    RowFeed::new(&database.connection, &scan.rows, ids, TurnRows::new(scan.kernels))
}
