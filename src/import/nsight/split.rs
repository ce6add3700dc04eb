//! Cuts an export into parts that can be read side by side.
//!
//! An export interleaves its tables page by page. For each part to read its own stretch of the file and little else,
//! every table is cut at the row that lies where the stretch begins. That row is found by interpolating between rows
//! whose places are known. A poor cut costs only time: the parts' ranges of ids always cover the table exactly once.

use std::rc::Rc;

use super::columns::EventColumns;
use super::cursor::TableScan;
use super::part::ExportPart;
use super::query::RowIds;
use super::repeats::KernelScan;
use super::survey::{Probe, Surveyor, TableEnds};
use super::tables::EventTable;
use crate::import::source::CHUNK_BYTES;

/// The parts depend on the file alone, and not on the machine, so that every machine gives the same report.
const PART_BYTES: u64 = 2 * CHUNK_BYTES as u64;

/// A cut this near to where it should be is good enough.
const NEAR_BYTES: u64 = PART_BYTES / 64;
const MOST_PROBES_PER_CUT: usize = 5;

/// Finds each part only when it is asked for, so that readers can begin before the whole file has been probed.
pub struct Parts {
    surveyor: Surveyor,
    /// Those that have rows left.
    tables: Vec<TableCuts>,
    file_size: u64,
    next_start: u64,
}

impl Parts {
    #[inline(never)]
    pub fn new(surveyor: Surveyor, tables: &[Rc<EventTable>], file_size: u64) -> Self {
        let cuts_of = |(index, table): (usize, &Rc<EventTable>)| {
            let ends = if file_size > PART_BYTES { surveyor.ends(table) } else { None };
            TableCuts { index, table: table.clone(), cutter: ends.map(|ends| Cutter::new(ends, file_size)), from: None }
        };
        Self { tables: tables.iter().enumerate().map(cuts_of).collect(), surveyor, file_size, next_start: 0 }
    }

    pub fn are_several(&self) -> bool {
        self.file_size > PART_BYTES
    }
}

impl Iterator for Parts {
    type Item = ExportPart;

    #[inline(never)]
    fn next(&mut self) -> Option<ExportPart> {
        let start = self.next_start;
        if start >= self.file_size {
            return None;
        }
        self.next_start += PART_BYTES;
        let mut scans = Vec::new();
        self.tables.retain_mut(|cuts| {
            let before =
                cuts.cutter.as_mut().and_then(|cutter| cutter.row_at(&self.surveyor, &cuts.table, self.next_start));
            scans.extend(cuts.scan_up_to(before));
            before.is_some()
        });
        Some(ExportPart { home: start..self.file_size.min(self.next_start), scans })
    }
}

struct TableCuts {
    /// The table's place among the export's tables of events.
    index: usize,
    table: Rc<EventTable>,
    /// A table that cannot be probed is read in one piece.
    cutter: Option<Cutter>,
    /// The id of the latest cut.
    from: Option<i64>,
}

impl TableCuts {
    /// Gives `None` if no row lies between the latest cut and this one.
    fn scan_up_to(&mut self, before: Option<i64>) -> Option<TableScan> {
        let first_of_table = self.cutter.as_ref().map(|cutter| cutter.first_id);
        let first = self.from.or(first_of_table);
        if before.is_some() && before <= first {
            return None;
        }
        let rows_before = first.zip(first_of_table).map_or(0, |(first, of_table)| first.abs_diff(of_table));
        let kernels = match &self.table.columns {
            EventColumns::Kernel { name, shape, .. } => Some(KernelScan { shape: shape.key(*name), rows_before }),
            _ => None,
        };
        let ids = RowIds { from: self.from, before };
        self.from = before;
        Some(TableScan { table: self.index, rows: self.table.rows.clone(), ids, kernels })
    }
}

#[derive(Clone, Copy)]
struct PlacedRow {
    id: i64,
    offset: u64,
}

impl PlacedRow {
    fn of(probe: Probe, offset_if_unknown: u64) -> Self {
        Self { id: probe.row_id, offset: probe.offset.unwrap_or(offset_if_unknown) }
    }
}

struct Cutter {
    first_id: i64,
    /// The latest row that is known to lie before the next cut.
    passed: PlacedRow,
    /// The rows that are known to lie after it, the nearest last.
    ahead: Vec<PlacedRow>,
}

impl Cutter {
    fn new(ends: TableEnds, file_size: u64) -> Self {
        let last = PlacedRow::of(ends.last, file_size - 1);
        Self { first_id: ends.first.row_id, passed: PlacedRow::of(ends.first, 0), ahead: vec![last] }
    }

    /// The id of a row near `offset`, or `None` if the table ends before it. Offsets must rise from call to call.
    fn row_at(&mut self, surveyor: &Surveyor, table: &EventTable, offset: u64) -> Option<i64> {
        while let Some(row) = self.ahead.pop_if(|row| row.offset < offset) {
            self.passed = row;
        }
        for attempt in 0..MOST_PROBES_PER_CUT {
            let low = self.passed;
            let high = *self.ahead.last()?;
            if low.offset + NEAR_BYTES >= offset {
                return Some(low.id);
            } else if high.offset <= offset + NEAR_BYTES {
                return Some(high.id);
            }
            let share = (offset - low.offset) as f64 / (high.offset - low.offset) as f64;
            // Interpolation only creeps up on a cut among rows that lie unevenly, so later attempts lean to the middle.
            let share = if attempt < 2 { share } else { share.midpoint(0.5) };
            let guess = low.id.saturating_add((share * (high.id as f64 - low.id as f64)) as i64);
            let Some(Probe { row_id: id, offset: Some(found), .. }) = surveyor.locate(table, guess) else {
                return Some(guess);
            };
            if found < offset {
                self.passed = PlacedRow { id, offset: found };
            } else {
                self.ahead.push(PlacedRow { id, offset: found });
            }
        }
        Some(self.passed.id)
    }
}
