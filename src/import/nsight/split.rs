//! Cuts an export into parts that can be read side by side.
//!
//! An export interleaves its tables page by page. For each part to read its own stretch of the file and little else,
//! every table is cut at the row that lies where the stretch begins. That row is found by interpolating between rows
//! whose places are known. A poor cut costs only time: the parts' ranges of ids always cover the table exactly once.

use super::columns::EventColumns;
use super::part::{ExportPart, TableScan};
use super::repeats::KernelScan;
use super::survey::{Probe, Surveyor, TableEnds};
use super::tables::EventTable;
use crate::import::source::CHUNK_BYTES;

/// The parts depend on the file alone, and not on the machine, so that every machine gives the same report.
const PART_BYTES: u64 = 2 * CHUNK_BYTES as u64;

/// A cut this near to where it should be is good enough.
const NEAR_BYTES: u64 = PART_BYTES / 64;
const MOST_PROBES_PER_CUT: usize = 5;

pub fn split(surveyor: &Surveyor, tables: &[EventTable], file_size: u64) -> Vec<ExportPart> {
    let count = file_size.div_ceil(PART_BYTES).max(1);
    let blank =
        |index| ExportPart { home: index * PART_BYTES..file_size.min((index + 1) * PART_BYTES), scans: Vec::new() };
    let mut parts: Vec<_> = (0..count).map(blank).collect();
    for (index, table) in tables.iter().enumerate() {
        let ends = if count > 1 { surveyor.ends(table) } else { None };
        let mut cutter = ends.map(|ends| Cutter::new(surveyor, table, ends, file_size));
        let mut from = None;
        for part in &mut parts {
            let before = cutter.as_mut().and_then(|cutter| cutter.row_at(part.home.start + PART_BYTES));
            let first = from.or(ends.map(|ends| ends.first.row_id));
            if before.is_some() && before <= first {
                continue;
            }
            let rows_before = first.zip(ends).map_or(0, |(first, ends)| first.abs_diff(ends.first.row_id));
            let kernels = match &table.columns {
                EventColumns::Kernel { gpu, name, shape } => {
                    Some(KernelScan { gpu: *gpu, shape: shape.key(*name), rows_before })
                }
                _ => None,
            };
            part.scans.push(TableScan { table: index, sql: table.sql(from, before), kernels });
            from = before;
            if before.is_none() {
                break;
            }
        }
    }
    parts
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

struct Cutter<'a> {
    surveyor: &'a Surveyor,
    table: &'a EventTable,
    /// The latest row that is known to lie before the next cut.
    passed: PlacedRow,
    /// The rows that are known to lie after it, the nearest last.
    ahead: Vec<PlacedRow>,
}

impl<'a> Cutter<'a> {
    fn new(surveyor: &'a Surveyor, table: &'a EventTable, ends: TableEnds, file_size: u64) -> Self {
        let last = PlacedRow::of(ends.last, file_size - 1);
        Self { surveyor, table, passed: PlacedRow::of(ends.first, 0), ahead: vec![last] }
    }

    /// The id of a row near `offset`, or `None` if the table ends before it. Offsets must rise from call to call.
    fn row_at(&mut self, offset: u64) -> Option<i64> {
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
            let Some(Probe { row_id: id, offset: Some(found), .. }) = self.surveyor.probe(self.table, guess) else {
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
