//! Packs the rows of kernels, which are most of a large export.
//!
//! Apart from its times and its correlation id, a kernel's row mostly repeats an earlier one. So the first row of each
//! kind goes to the importer whole, and a later one only as those three numbers and the id of its kind. Every row has
//! an entry, which keeps them in order.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::packed::RowPacker;
use super::scan::SqlRow;
use super::shapes::{HistoryId, ShapeKey, ShapeKeyColumns, ShapeSampler};
use crate::trace::{Ns, Span};

/// Rows of further kinds go whole.
const MOST_KINDS: usize = if cfg!(test) { 50 } else { u16::MAX as usize };

/// A power of two.
const RECENT_KINDS: usize = if cfg!(test) { 4 } else { 4096 };

/// So many of the query's first columns are read of every row, and the others on demand.
pub const LEADING_COLUMNS: usize = 8;

/// What a reader must know of one part's kernels.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KernelScan {
    pub shape: ShapeKeyColumns,
    /// About how many rows the earlier parts have.
    pub rows_before: u64,
}

/// Each part numbers its kinds anew.
#[derive(Clone, Copy)]
pub struct KernelKindId(u16);

impl KernelKindId {
    /// For a row that no other will repeat.
    const SPARE: Self = Self(0);

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub kind: KernelKindId,
    start: i64,
    /// Zero stands for the next whole row, which is then what its kind repeats.
    duration: u32,
    pub correlation: u32,
}

const ENTRY_BYTES: usize = 18;

/// A vector of these takes one without a call to copy it, as a vector of bytes would not.
pub type PackedEntry = [u8; ENTRY_BYTES];

impl Entry {
    fn whole(kind: KernelKindId) -> Self {
        Self { kind, start: 0, duration: 0, correlation: 0 }
    }

    /// `None` if the row has to go whole, as one with an impossible time does.
    #[inline(always)]
    fn repeat(kind: KernelKindId, row: &LeadingValues) -> Option<Self> {
        let duration = u32::try_from(row.end.checked_sub(row.start)?).ok()?;
        (duration > 0).then_some(Self { kind, start: row.start, duration, correlation: row.correlation as u32 })
    }

    /// `None` for a whole row.
    #[inline(always)]
    pub fn span(self) -> Option<Span> {
        (self.duration > 0).then(|| Span::new(Ns(self.start), Ns(self.start.wrapping_add(self.duration.into()))))
    }

    #[inline(always)]
    fn write(self, entries: &mut Vec<PackedEntry>) {
        let numbers = u64::from(self.duration) | u64::from(self.correlation) << 32;
        let mut entry = [0; ENTRY_BYTES];
        entry[..8].copy_from_slice(&self.start.to_le_bytes());
        entry[8..16].copy_from_slice(&numbers.to_le_bytes());
        entry[16..].copy_from_slice(&self.kind.0.to_le_bytes());
        entries.push(entry);
    }

    /// Takes the next entry off the front.
    #[inline(always)]
    pub fn read(bytes: &mut &[u8]) -> Option<Self> {
        let (start, rest) = bytes.split_first_chunk()?;
        let (duration, rest) = rest.split_first_chunk()?;
        let (correlation, rest) = rest.split_first_chunk()?;
        let (kind, rest) = rest.split_first_chunk()?;
        *bytes = rest;
        Some(Self {
            kind: KernelKindId(u16::from_le_bytes(*kind)),
            start: i64::from_le_bytes(*start),
            duration: u32::from_le_bytes(*duration),
            correlation: u32::from_le_bytes(*correlation),
        })
    }
}

/// What the rows of one kind share, besides the rest of their shape.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct KindKey {
    process: i64,
    device: i64,
    stream: i64,
    shape: ShapeKey,
}

impl KindKey {
    /// The usual bits of the fields lie side by side, and one product spreads them over the highest bits.
    #[inline(always)]
    fn slot(&self) -> usize {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let ShapeKey { name_id, grid_width } = self.shape;
        let place = self.stream ^ self.device.rotate_left(12) ^ self.process.rotate_right(8);
        let bits = name_id ^ grid_width.rotate_left(16) ^ place.rotate_left(32);
        ((bits as u64).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - RECENT_KINDS.ilog2())) as usize
    }
}

/// The columns that are read of every kernel.
struct LeadingValues {
    key: KindKey,
    start: i64,
    end: i64,
    correlation: i64,
}

impl LeadingValues {
    /// The order is that of `columns::kernel`.
    #[inline(always)]
    fn read(row: &SqlRow) -> Option<Self> {
        let [grid_width, start, end, process, device, stream, correlation, name_id] =
            row.first_integers::<LEADING_COLUMNS>()?;
        let key = KindKey { process, device, stream, shape: ShapeKey { name_id, grid_width } };
        Some(Self { key, start, end, correlation })
    }
}

#[derive(Clone, Copy)]
struct Kind {
    key: KindKey,
    id: KernelKindId,
    /// The kind has the first shape of this history.
    history: HistoryId,
}

pub struct KernelPacker {
    kinds: HashMap<KindKey, Kind>,
    /// Few kinds are in use at a time, so this spares most rows the map.
    recent_kinds: Vec<Option<Kind>>,
    shapes: ShapeSampler,
}

impl KernelPacker {
    pub fn new(scan: KernelScan) -> Self {
        let shapes = ShapeSampler::new(scan.shape, scan.rows_before);
        Self { kinds: HashMap::default(), recent_kinds: vec![None; RECENT_KINDS], shapes }
    }

    #[inline(always)]
    fn kind(&mut self, key: &KindKey) -> Option<&Kind> {
        let recent = &mut self.recent_kinds[key.slot()];
        if recent.as_ref().is_none_or(|kind| kind.key != *key) {
            *recent = look_up(&self.kinds, *key);
        }
        recent.as_ref()
    }

    /// Says whether the row was taken. If not, it must come again with all its columns.
    #[inline(always)]
    pub fn add_if_repeat(&mut self, row: &SqlRow, entries: &mut Vec<PackedEntry>) -> bool {
        if let Some(leading) = LeadingValues::read(row)
            && let Some(&Kind { id, history, .. }) = self.kind(&leading.key)
            && self.shapes.trusts(history)
            && let Some(entry) = Entry::repeat(id, &leading)
        {
            entry.write(entries);
            return true;
        }
        false
    }

    #[inline(never)]
    pub fn add_whole(&mut self, row: &SqlRow, whole_rows: &mut RowPacker, entries: &mut Vec<PackedEntry>) {
        self.entry_of_whole(row, whole_rows).write(entries);
    }

    fn entry_of_whole(&mut self, row: &SqlRow, whole_rows: &mut RowPacker) -> Entry {
        let mut id = KernelKindId::SPARE;
        if let Some(history) = self.shapes.remember(row)
            && let Some(leading) = LeadingValues::read(row)
            && let Some(entry) = Entry::repeat(id, &leading)
        {
            let key = leading.key;
            if let Some(kind) = self.kind(&key) {
                return Entry { kind: kind.id, ..entry };
            } else if self.kinds.len() < MOST_KINDS {
                id = KernelKindId(self.kinds.len() as u16 + 1);
                self.kinds.insert(key, Kind { key, id, history });
            }
        }
        whole_rows.add(row);
        Entry::whole(id)
    }
}

#[cold]
#[inline(never)]
fn look_up(kinds: &HashMap<KindKey, Kind>, key: KindKey) -> Option<Kind> {
    kinds.get(&key).copied()
}
