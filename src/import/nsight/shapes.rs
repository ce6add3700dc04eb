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
const TRUSTED_AFTER: u64 = 500;
const CHECKED_EVERY: u64 = 31;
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
    fn select(query: &mut SelectQuery, prefix: &str) -> Self {
        let mut axis = |axis| query.column(&format!("{prefix}{axis}"));
        Self { x: axis('X'), y: axis('Y'), z: axis('Z') }
    }

    #[inline]
    fn read(&self, row: &EventRow) -> Option<Extent> {
        let length = |column| u32::try_from(row.int(column)?).ok().filter(|length| *length > 0);
        Some(Extent { x: length(self.x)?, y: length(self.y)?, z: length(self.z)? })
    }
}

impl ShapeColumns {
    pub fn select(query: &mut SelectQuery) -> Self {
        Self {
            grid: ExtentColumns::select(query, "grid"),
            registers: query.column("registersPerThread"),
            block: ExtentColumns::select(query, "block"),
            static_shared: query.column("staticSharedMemory"),
            dynamic_shared: query.column("dynamicSharedMemory"),
        }
    }

    /// The shape's columns must be the last of their query.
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
    name_id: i64,
    grid_width: i64,
}

impl ShapeKey {
    #[inline(always)]
    pub fn new(name_id: Option<i64>, grid_width: Option<i64>) -> Option<Self> {
        Some(Self { name_id: name_id?, grid_width: grid_width? })
    }
}

/// Something for each of the first keys that are seen.
pub struct ByShapeKey<T>(HashMap<ShapeKey, T>);

impl<T> ByShapeKey<T> {
    pub fn new() -> Self {
        Self(HashMap::default())
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: Option<ShapeKey>) -> Option<&mut T> {
        self.0.get_mut(&key?)
    }

    pub fn insert(&mut self, key: Option<ShapeKey>, value: T) {
        if let Some(key) = key
            && (self.0.len() < MOST_REMEMBERED || self.0.contains_key(&key))
        {
            self.0.insert(key, value);
        }
    }
}

/// The values that are read on demand.
type RestOfShape = [Option<i64>; 8];

struct ShapeHistory {
    first: RestOfShape,
    has_varied: bool,
    rows: u64,
}

/// Decides of which kernels the whole row is read.
pub struct ShapeSampler {
    columns: ShapeKeyColumns,
    histories: ByShapeKey<ShapeHistory>,
    left_to_read_in_full: u64,
}

impl ShapeSampler {
    pub fn new(columns: ShapeKeyColumns, rows_before: u64) -> Self {
        Self { columns, histories: ByShapeKey::new(), left_to_read_in_full: READ_IN_FULL.saturating_sub(rows_before) }
    }

    /// Whether the row's shape can be told from the columns that it has.
    #[inline(always)]
    pub fn is_enough(&mut self, row: &SqlRow) -> bool {
        let key = ShapeKey::new(row.integer(self.columns.name), row.integer(self.columns.grid_width));
        if row.len() > self.columns.first_on_demand.index() {
            self.remember(key, row);
            return true;
        }
        let Some(history) = self.histories.get_mut(key) else { return false };
        history.rows += 1;
        self.left_to_read_in_full == 0
            && !history.has_varied
            && history.rows > TRUSTED_AFTER
            && !history.rows.is_multiple_of(CHECKED_EVERY)
    }

    fn remember(&mut self, key: Option<ShapeKey>, row: &SqlRow) {
        self.left_to_read_in_full = self.left_to_read_in_full.saturating_sub(1);
        let first = self.columns.first_on_demand.index();
        let rest = || std::array::from_fn(|index| row.integer(SqlColumn::at(first + index)));
        match self.histories.get_mut(key) {
            Some(history) => history.has_varied = history.has_varied || history.first != rest(),
            None => self.histories.insert(key, ShapeHistory { first: rest(), has_varied: false, rows: 1 }),
        }
    }
}
