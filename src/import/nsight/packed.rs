//! Rows in the form in which they go from the reader of a part to the importer, which may be in another worker.
//!
//! A row is the number of its values, and then each value. An integer is written as its difference from the last one
//! in its column, which is small. The low four bits of its first byte say how many bytes it takes, so that it is written
//! and read as one word, with no loop. Other values have a tag there instead.

use rusqlite::types::ValueRef;

use super::scan::{SqlColumn, SqlRow};

/// No query of events selects more.
const MOST_COLUMNS: usize = 16;

const TAG_BITS: u32 = 4;
const TAG_MASK: u8 = (1 << TAG_BITS) - 1;
const WORD_BYTES: usize = size_of::<u64>();

// The tags below these are the length of a difference in bytes, less one.
const NULL: u8 = 8;
const WHOLE_INTEGER: u8 = 9;
const REAL: u8 = 10;
const TEXT: u8 = 11;
const BLOB: u8 = 12;

/// Without its texts and blobs, no row takes more than this.
const MOST_ROW_BYTES: usize = 1 + MOST_COLUMNS * (1 + WORD_BYTES);

#[derive(Default)]
pub struct RowPacker {
    /// It is longer than the rows in it, so that a value is written with no check for room.
    bytes: Vec<u8>,
    length: usize,
    previous: [i64; MOST_COLUMNS],
}

impl RowPacker {
    pub fn add(&mut self, row: &SqlRow) {
        let count = row.len().min(MOST_COLUMNS);
        let mut at = self.length;
        self.make_room(at);
        self.bytes[at] = count as u8;
        at += 1;
        for index in 0..count {
            at = match row.integer(SqlColumn::at(index)) {
                Some(number) => self.add_integer(at, index, number),
                None => self.add_other(at, row.value(SqlColumn::at(index))),
            };
        }
        self.length = at;
    }

    #[inline(always)]
    fn make_room(&mut self, at: usize) {
        if self.bytes.len() < at + MOST_ROW_BYTES {
            self.bytes.resize(at + MOST_ROW_BYTES + self.bytes.len(), 0);
        }
    }

    /// Like the others that add a value, this returns the place after it.
    #[inline(always)]
    fn add_integer(&mut self, at: usize, index: usize, number: i64) -> usize {
        let difference = number.wrapping_sub(self.previous[index]);
        self.previous[index] = number;
        // The sign goes to the lowest bit, so that small differences of either sign are small numbers.
        let folded = ((difference << 1) ^ (difference >> 63)) as u64;
        if folded >> (u64::BITS - TAG_BITS) != 0 {
            return self.add_word(at, WHOLE_INTEGER, number as u64);
        }
        let length = WORD_BYTES - (folded << TAG_BITS | 1).leading_zeros() as usize / 8;
        self.write(at, folded << TAG_BITS | (length - 1) as u64);
        at + length
    }

    #[inline(always)]
    fn add_other(&mut self, at: usize, value: ValueRef) -> usize {
        match value {
            ValueRef::Null | ValueRef::Integer(_) => {
                self.bytes[at] = NULL;
                at + 1
            }
            ValueRef::Real(real) => self.add_word(at, REAL, real.to_bits()),
            ValueRef::Text(bytes) => self.add_bytes(at, TEXT, bytes),
            ValueRef::Blob(bytes) => self.add_bytes(at, BLOB, bytes),
        }
    }

    fn add_word(&mut self, at: usize, tag: u8, word: u64) -> usize {
        self.bytes[at] = tag;
        self.write(at + 1, word);
        at + 1 + WORD_BYTES
    }

    fn add_bytes(&mut self, at: usize, tag: u8, bytes: &[u8]) -> usize {
        let start = self.add_word(at, tag, bytes.len() as u64);
        let end = start + bytes.len();
        self.make_room(end);
        self.bytes[start..end].copy_from_slice(bytes);
        end
    }

    #[inline(always)]
    fn write(&mut self, at: usize, word: u64) {
        if let Some(place) = self.bytes[at..].first_chunk_mut() {
            *place = word.to_le_bytes();
        }
    }

    /// The rows so far, with room behind them to read the last value as a whole word.
    pub fn finish(&mut self) -> &[u8] {
        self.make_room(self.length);
        &self.bytes[..self.length + WORD_BYTES]
    }

    pub fn clear(&mut self) {
        self.length = 0;
        self.previous = Default::default();
    }
}

/// One row of packed ones, and the way to the next.
pub struct EventRow<'a> {
    rest: &'a [u8],
    count: usize,
    values: [ValueRef<'a>; MOST_COLUMNS],
    previous: [i64; MOST_COLUMNS],
}

impl<'a> EventRow<'a> {
    pub fn before_first(packed: &'a [u8]) -> Self {
        Self { rest: packed, count: 0, values: [ValueRef::Null; MOST_COLUMNS], previous: Default::default() }
    }

    /// Moves to the next row, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<&Self> {
        if self.rest.len() <= WORD_BYTES {
            return None;
        }
        let (count, mut rest) = self.rest.split_first()?;
        self.count = usize::from(*count).min(MOST_COLUMNS);
        for index in 0..self.count {
            let word = u64::from_le_bytes(*rest.first_chunk()?);
            let tag = word as u8 & TAG_MASK;
            if tag < NULL {
                let spare_bits = 8 * (WORD_BYTES as u32 - 1 - u32::from(tag));
                let folded = word << spare_bits >> spare_bits >> TAG_BITS;
                let difference = (folded >> 1) as i64 ^ -((folded & 1) as i64);
                self.previous[index] = self.previous[index].wrapping_add(difference);
                self.values[index] = ValueRef::Integer(self.previous[index]);
                rest = &rest[usize::from(tag) + 1..];
            } else if tag == NULL {
                self.values[index] = ValueRef::Null;
                rest = &rest[1..];
            } else {
                rest = self.read_tagged(index, tag, &rest[1..])?;
            }
        }
        self.rest = rest;
        Some(self)
    }

    /// Gives the bytes after the value.
    fn read_tagged(&mut self, index: usize, tag: u8, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let (word, mut rest) = bytes.split_first_chunk()?;
        let word = u64::from_le_bytes(*word);
        self.values[index] = match tag {
            WHOLE_INTEGER => {
                self.previous[index] = word as i64;
                ValueRef::Integer(word as i64)
            }
            REAL => ValueRef::Real(f64::from_bits(word)),
            TEXT => ValueRef::Text(rest.split_off(..word as usize)?),
            _ => ValueRef::Blob(rest.split_off(..word as usize)?),
        };
        Some(rest)
    }

    /// A column that the row lacks reads as NULL.
    #[inline(always)]
    pub fn value(&self, column: SqlColumn) -> ValueRef<'a> {
        if column.index() < self.count { self.values[column.index() % MOST_COLUMNS] } else { ValueRef::Null }
    }

    #[inline(always)]
    pub fn int(&self, column: SqlColumn) -> Option<i64> {
        match self.value(column) {
            ValueRef::Integer(number) => Some(number),
            ValueRef::Null => None,
            other => as_integer(other),
        }
    }
}

/// SQLite lets any column hold any type, and a table that went through CSV holds its numbers as text.
#[cold]
pub fn as_integer(value: ValueRef) -> Option<i64> {
    match value {
        ValueRef::Integer(number) => Some(number),
        ValueRef::Real(real) => Some(real as i64),
        _ => value.as_str().ok()?.split('.').next()?.trim().parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rusqlite::Connection;
    use rusqlite::types::Value;

    use super::super::scan::RowScan;
    use super::*;
    use crate::testing::seeded;

    fn any_value() -> impl Strategy<Value = Value> {
        prop_oneof![
            Just(Value::Null),
            (any::<i64>(), 0..64u32).prop_map(|(number, shift)| Value::Integer(number >> shift)),
            prop::sample::select(vec![i64::MIN, -1, 0, i64::MAX]).prop_map(Value::Integer),
            (-1e300..1e300).prop_map(Value::Real),
            ".{0,9}".prop_map(Value::Text),
            prop::collection::vec(any::<u8>(), 0..9).prop_map(Value::Blob),
        ]
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn every_value_comes_back_as_it_was(rows in prop::collection::vec([any_value(), any_value()], 0..20)) {
            let connection = Connection::open_in_memory().unwrap();
            connection.execute("CREATE TABLE t (a, b)", []).unwrap();
            for row in &rows {
                connection.execute("INSERT INTO t VALUES (?, ?)", row.clone()).unwrap();
            }
            let mut packer = RowPacker::default();
            let mut scan = RowScan::new(&connection, "SELECT * FROM t").unwrap();
            while let Some(row) = scan.next_row().unwrap() {
                packer.add(&row);
            }
            let mut unpacked = Vec::new();
            let mut packed = EventRow::before_first(packer.finish());
            while let Some(row) = packed.advance() {
                unpacked.push([0, 1].map(|index| row.value(SqlColumn::at(index))));
            }
            let expected: Vec<_> = rows.iter().map(|row| row.each_ref().map(ValueRef::from)).collect();
            prop_assert_eq!(unpacked, expected);
        }
    }
}
