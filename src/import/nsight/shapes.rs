//! Reads how each kernel was launched.
//!
//! A shape takes more columns than all the rest of a kernel's row, and a large export repeats a few shapes millions of
//! times. So after its first kernels, a name and grid width that have always had one shape are taken to have it again,
//! and only some of their rows are checked. Once they show a second shape, all their rows are read. Each part of
//! an export earns that trust anew, so that its reader needs nothing from the others.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::packed::EventRow;
use super::query::SelectQuery;
use super::scan::{SqlColumn, SqlRow};
use crate::trace::{Extent, LaunchShape};

/// The shapes of this many kernels are read whatever they repeat.
const READ_IN_FULL: u64 = if cfg!(test) { 1000 } else { 500_000 };
/// A shape is trusted once it has come this often, and is then checked in one row of `CHECKED_EVERY`. That is a prime,
/// so that it does not fall in step with a model's layers.
const TRUSTED_AFTER: u32 = 250;
const CHECKED_EVERY: u32 = 31;
const MOST_REMEMBERED: usize = 100_000;

pub struct ShapeColumns {
    grid: ExtentColumns,
    block: ExtentColumns,
    registers: SqlColumn,
    static_shared: SqlColumn,
    dynamic_shared: SqlColumn,
}

struct ExtentColumns {
    x: SqlColumn,
    y: SqlColumn,
    z: SqlColumn,
}

impl ExtentColumns {
    #[inline]
    fn read(&self, row: &EventRow) -> Option<Extent> {
        let length = |column| u32::try_from(row.int(column)?).ok().filter(|length| *length > 0);
        Some(Extent { x: length(self.x)?, y: length(self.y)?, z: length(self.z)? })
    }
}

impl ShapeColumns {
    pub fn select(query: &mut SelectQuery, grid_width: SqlColumn) -> Self {
        Self {
            grid: ExtentColumns { x: grid_width, y: query.column("gridY"), z: query.column("gridZ") },
            registers: query.column("registersPerThread"),
            block: ExtentColumns { x: query.column("blockX"), y: query.column("blockY"), z: query.column("blockZ") },
            static_shared: query.column("staticSharedMemory"),
            dynamic_shared: query.column("dynamicSharedMemory"),
        }
    }

    /// The shape's columns, apart from the grid's width, must be the last of their query.
    pub fn key(&self, name: SqlColumn) -> ShapeKeyColumns {
        ShapeKeyColumns { name, grid_width: self.grid.x, first_on_demand: self.grid.y }
    }

    pub fn read(&self, row: &EventRow) -> Option<LaunchShape> {
        let bytes = |column| u32::try_from(row.int(column)?).ok();
        let shared_bytes = || bytes(self.static_shared)?.checked_add(bytes(self.dynamic_shared)?);
        let registers = || u16::try_from(row.int(self.registers)?).ok().filter(|count| *count > 0);
        Some(LaunchShape {
            grid: self.grid.read(row)?,
            block: self.block.read(row)?,
            registers_per_thread: registers(),
            shared_bytes: shared_bytes(),
        })
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ShapeKeyColumns {
    pub name: SqlColumn,
    pub grid_width: SqlColumn,
    pub first_on_demand: SqlColumn,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShapeKey {
    pub name_id: i64,
    pub grid_width: i64,
}

impl ShapeKey {
    #[inline(always)]
    pub fn read(columns: &ShapeKeyColumns, row: &SqlRow) -> Option<Self> {
        Some(Self { name_id: row.integer(columns.name)?, grid_width: row.integer(columns.grid_width)? })
    }
}

/// The values that are read on demand.
type RestOfShape = [Option<i64>; 8];

struct ShapeHistory {
    first: RestOfShape,
    has_varied: bool,
    /// How many more of its rows are read whole before any is taken on trust.
    left_to_earn: u32,
}

/// A place in `ShapeSampler::histories`.
#[derive(Clone, Copy)]
pub struct HistoryId(usize);

/// Decides of which kernels the whole row is read.
pub struct ShapeSampler {
    columns: ShapeKeyColumns,
    ids: HashMap<ShapeKey, HistoryId>,
    histories: Vec<ShapeHistory>,
    /// For each history, how many rows are taken on trust before the next check. Every row looks here, so it is compact.
    left_to_check: Vec<u32>,
    left_to_read_in_full: u64,
}

impl ShapeSampler {
    pub fn new(columns: ShapeKeyColumns, rows_before: u64) -> Self {
        let left_to_read_in_full = READ_IN_FULL.saturating_sub(rows_before);
        Self {
            columns,
            ids: HashMap::default(),
            histories: Vec::new(),
            left_to_check: Vec::new(),
            left_to_read_in_full,
        }
    }

    /// Whether one more row is taken to have the history's first shape.
    #[inline(always)]
    pub fn trusts(&mut self, id: HistoryId) -> bool {
        let left = &mut self.left_to_check[id.0];
        let is_trusted = *left > 0;
        *left -= u32::from(is_trusted);
        is_trusted
    }

    /// Takes a whole row, and gives its history if it has that history's first shape.
    pub fn remember(&mut self, row: &SqlRow) -> Option<HistoryId> {
        self.left_to_read_in_full = self.left_to_read_in_full.saturating_sub(1);
        let key = ShapeKey::read(&self.columns, row)?;
        let mut rest = RestOfShape::default();
        for (index, value) in rest.iter_mut().enumerate() {
            *value = row.integer(SqlColumn::at(self.columns.first_on_demand.index() + index));
        }
        let id = self.ids.get(&key).copied().or_else(|| self.begin_history(key, rest))?;
        let history = &mut self.histories[id.0];
        let is_as_first = history.first == rest;
        history.has_varied |= !is_as_first;
        history.left_to_earn = history.left_to_earn.saturating_sub(1);
        let is_trusted = self.left_to_read_in_full == 0 && history.left_to_earn == 0 && !history.has_varied;
        self.left_to_check[id.0] = if is_trusted { CHECKED_EVERY - 1 } else { 0 };
        is_as_first.then_some(id)
    }

    fn begin_history(&mut self, key: ShapeKey, first: RestOfShape) -> Option<HistoryId> {
        if self.histories.len() == MOST_REMEMBERED {
            return None;
        }
        let id = HistoryId(self.histories.len());
        self.histories.push(ShapeHistory { first, has_varied: false, left_to_earn: TRUSTED_AFTER });
        self.left_to_check.push(0);
        self.ids.insert(key, id);
        Some(id)
    }
}
