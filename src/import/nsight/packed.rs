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

#[derive(Default)]
pub struct RowPacker {
    bytes: Vec<u8>,
    previous: [i64; MOST_COLUMNS],
}

impl RowPacker {
    #[inline(always)]
    pub fn add(&mut self, row: &SqlRow) {
        let count = row.len().min(MOST_COLUMNS);
        self.bytes.push(count as u8);
        for index in 0..count {
            match row.integer(SqlColumn::at(index)) {
                Some(number) => self.add_integer(index, number),
                None => self.add_other(row.value(SqlColumn::at(index))),
            }
        }
    }

    #[inline(always)]
    fn add_integer(&mut self, index: usize, number: i64) {
        let difference = number.wrapping_sub(self.previous[index]);
        self.previous[index] = number;
        // The sign goes to the lowest bit, so that small differences of either sign are small numbers.
        let folded = ((difference << 1) ^ (difference >> 63)) as u64;
        if folded.leading_zeros() < TAG_BITS {
            return self.add_word(WHOLE_INTEGER, number as u64);
        }
        let spare_bytes = (folded << TAG_BITS | 1).leading_zeros() as usize / 8;
        let word = folded << TAG_BITS | (WORD_BYTES - 1 - spare_bytes) as u64;
        self.bytes.extend_from_slice(&word.to_le_bytes());
        self.bytes.truncate(self.bytes.len() - spare_bytes);
    }

    fn add_other(&mut self, value: ValueRef) {
        match value {
            ValueRef::Null | ValueRef::Integer(_) => self.bytes.push(NULL),
            ValueRef::Real(real) => self.add_word(REAL, real.to_bits()),
            ValueRef::Text(bytes) => self.add_bytes(TEXT, bytes),
            ValueRef::Blob(bytes) => self.add_bytes(BLOB, bytes),
        }
    }

    fn add_word(&mut self, tag: u8, word: u64) {
        self.bytes.push(tag);
        self.bytes.extend_from_slice(&word.to_le_bytes());
    }

    fn add_bytes(&mut self, tag: u8, bytes: &[u8]) {
        self.add_word(tag, bytes.len() as u64);
        self.bytes.extend_from_slice(bytes);
    }

    /// The rows so far, with room behind them to read the last value as a whole word.
    pub fn finish(&mut self) -> &[u8] {
        self.bytes.extend_from_slice(&[0; WORD_BYTES]);
        &self.bytes
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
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
    #[inline(always)]
    pub fn each_of(packed: &'a [u8], mut visit: impl FnMut(&Self)) {
        let mut row =
            Self { rest: packed, count: 0, values: [ValueRef::Null; MOST_COLUMNS], previous: Default::default() };
        while row.rest.len() > WORD_BYTES && row.advance().is_some() {
            visit(&row);
        }
    }

    #[inline(always)]
    fn advance(&mut self) -> Option<()> {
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
        Some(())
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

    #[inline(always)]
    pub fn has(&self, column: SqlColumn) -> bool {
        column.index() < self.count
    }

    /// A column that the row lacks reads as NULL.
    #[inline(always)]
    pub fn value(&self, column: SqlColumn) -> ValueRef<'a> {
        if self.has(column) { self.values[column.index() % MOST_COLUMNS] } else { ValueRef::Null }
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
fn as_integer(value: ValueRef) -> Option<i64> {
    if let ValueRef::Real(real) = value {
        return Some(real as i64);
    }
    value.as_str().ok()?.split('.').next()?.trim().parse().ok()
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
            EventRow::each_of(packer.finish(), |row| unpacked.push([0, 1].map(|index| row.value(SqlColumn::at(index)))));
            let expected: Vec<_> = rows.iter().map(|row| row.each_ref().map(ValueRef::from)).collect();
            prop_assert_eq!(unpacked, expected);
        }
    }
}
