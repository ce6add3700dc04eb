//! Collects the rows that one table gives in one turn.

use serde::{Deserialize, Serialize};

use super::packed::RowPacker;
use super::repeats::{KernelPacker, KernelScan, PackedEntry};
use super::scan::SqlRow;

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

pub struct TurnRows {
    count: u64,
    wanted_count: u64,
    whole_rows: RowPacker,
    kernels: Option<KernelPacker>,
    entries: Vec<PackedEntry>,
}

impl TurnRows {
    pub fn new(kernels: Option<KernelScan>) -> Self {
        Self {
            count: 0,
            wanted_count: 0,
            whole_rows: RowPacker::default(),
            kernels: kernels.map(KernelPacker::new),
            entries: Vec::new(),
        }
    }

    pub fn has_kernels(&self) -> bool {
        self.kernels.is_some()
    }

    /// Takes the leading columns of a kernel's row, and says whether they were enough. Only a whole row can end a turn.
    #[inline(always)]
    pub fn add_if_repeat(&mut self, row: &SqlRow) -> bool {
        let is_repeat = self.count + 1 < self.wanted_count
            && self.kernels.as_mut().is_some_and(|kernels| kernels.add_if_repeat(row, &mut self.entries));
        self.count += u64::from(is_repeat);
        is_repeat
    }

    #[inline(always)]
    pub fn add_whole(&mut self, row: &SqlRow) {
        match &mut self.kernels {
            Some(kernels) => kernels.add_whole(row, &mut self.whole_rows, &mut self.entries),
            None => self.whole_rows.add(row),
        }
        self.count += 1;
    }

    pub fn is_full(&self) -> bool {
        self.count >= self.wanted_count
    }

    pub fn as_batch(&mut self, table: usize, breaks_off: bool) -> RowBatch<'_> {
        let packed = self.whole_rows.finish();
        RowBatch { table, count: self.count, packed, entries: self.entries.as_flattened(), breaks_off }
    }

    pub fn begin(&mut self, wanted_count: u64) {
        self.wanted_count = wanted_count;
        self.count = 0;
        self.whole_rows.clear();
        self.entries.clear();
    }
}
