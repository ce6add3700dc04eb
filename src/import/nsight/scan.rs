//! Reads a query's rows. rusqlite makes three calls into SQLite for each value and one more step for each row, and a
//! gigabyte holds well over a hundred million values.
#![expect(unsafe_code)]

use std::ffi::c_int;
use std::marker::PhantomData;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi};
use serde::{Deserialize, Serialize};

pub struct RowScan<'a> {
    /// Null for a query of no statement, which every function used here accepts.
    statement: *mut ffi::sqlite3_stmt,
    /// Those of the current row.
    values: Vec<*mut ffi::sqlite3_value>,
    connection: PhantomData<&'a Connection>,
}

/// What a row lends stays valid while the row lives, as it keeps the scan from moving on.
pub struct SqlRow<'a> {
    values: &'a [*mut ffi::sqlite3_value],
}

/// The place of a value in the rows of one query.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SqlColumn(usize);

impl SqlColumn {
    pub const fn at(index: usize) -> Self {
        Self(index)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0
    }
}

pub fn failure(code: c_int) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), None)
}

impl<'a> RowScan<'a> {
    pub fn new(connection: &'a Connection, sql: &str) -> rusqlite::Result<Self> {
        let length = c_int::try_from(sql.len()).unwrap_or(0);
        let mut statement = std::ptr::null_mut();
        // SAFETY: the connection is open and outlives the scan, and SQLite reads no more than `length` bytes.
        let code = unsafe {
            ffi::sqlite3_prepare_v2(
                connection.handle(),
                sql.as_ptr().cast(),
                length,
                &mut statement,
                std::ptr::null_mut(),
            )
        };
        if code == ffi::SQLITE_OK {
            Ok(Self { statement, values: Vec::new(), connection: PhantomData })
        } else {
            Err(failure(code))
        }
    }

    /// Do not call this after the end or an error: the query would start again.
    pub fn next_row(&mut self) -> rusqlite::Result<Option<SqlRow<'_>>> {
        if !self.step()? {
            return Ok(None);
        }
        self.values.clear();
        for column in 0..self.column_count() {
            // SAFETY: the statement is on a row. The connection has no mutex, so its values need no protection.
            self.values.push(unsafe { ffi::sqlite3_column_value(self.statement, column) });
        }
        Ok(Some(SqlRow { values: &self.values }))
    }

    fn step(&mut self) -> rusqlite::Result<bool> {
        // SAFETY: the statement is ours, and no `SqlRow` of it is alive.
        match unsafe { ffi::sqlite3_step(self.statement) } {
            ffi::SQLITE_ROW => Ok(true),
            ffi::SQLITE_DONE => Ok(false),
            code => Err(failure(code)),
        }
    }

    fn column_count(&self) -> c_int {
        // SAFETY: the statement is ours.
        unsafe { ffi::sqlite3_column_count(self.statement) }
    }

    pub fn collect<T>(mut self, read: impl Fn(&SqlRow) -> T) -> rusqlite::Result<Vec<T>> {
        let mut items = Vec::new();
        while let Some(row) = self.next_row()? {
            items.push(read(&row));
        }
        Ok(items)
    }
}

impl Drop for RowScan<'_> {
    fn drop(&mut self) {
        // SAFETY: the statement is ours, and is not used again.
        unsafe { ffi::sqlite3_finalize(self.statement) };
    }
}

impl SqlRow<'_> {
    /// # Safety
    ///
    /// The values must be the arguments of an SQL function, and the row must not outlive its call.
    #[inline(always)]
    pub unsafe fn of_arguments(count: c_int, values: *mut *mut ffi::sqlite3_value) -> Self {
        // SAFETY: SQLite passes `count` values, or else no pointer.
        Self {
            values: if values.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(values, count as usize) } },
        }
    }

    /// The first values, if all are numbers. A browser inlines SQLite's calls into this one loop, and would not do so at
    /// as many places as there are values.
    #[inline(always)]
    pub fn first_integers<const COUNT: usize>(&self) -> Option<[i64; COUNT]> {
        let mut integers = [0; COUNT];
        for (index, integer) in integers.iter_mut().enumerate() {
            *integer = self.int(SqlColumn(index))?;
        }
        Some(integers)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Unlike `int`, this converts no value of another type.
    #[inline(always)]
    pub fn integer(&self, column: SqlColumn) -> Option<i64> {
        let value = *self.values.get(column.0)?;
        // SAFETY: the value is valid while the row lives, and neither call converts it in place.
        unsafe { (ffi::sqlite3_value_type(value) == ffi::SQLITE_INTEGER).then(|| ffi::sqlite3_value_int64(value)) }
    }

    #[inline(always)]
    pub fn int(&self, column: SqlColumn) -> Option<i64> {
        let value = *self.values.get(column.0)?;
        // SAFETY: the value is valid while the row lives, and neither call converts it in place.
        unsafe {
            match ffi::sqlite3_value_int64(value) {
                // NULL and text read as 0 too, so only a 0 needs a look at its type.
                0 => matches!(ffi::sqlite3_value_type(value), ffi::SQLITE_INTEGER | ffi::SQLITE_FLOAT).then_some(0),
                number => Some(number),
            }
        }
    }

    /// A column that the row lacks reads as NULL.
    #[inline]
    pub fn value(&self, column: SqlColumn) -> ValueRef<'_> {
        let Some(&value) = self.values.get(column.0) else { return ValueRef::Null };
        // SAFETY: as for `int`. Each value is read as its own type, so its bytes stay in place while the row lives.
        unsafe {
            let bytes = |start: *const u8| {
                if start.is_null() {
                    &[][..]
                } else {
                    std::slice::from_raw_parts(start, ffi::sqlite3_value_bytes(value) as usize)
                }
            };
            match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => ValueRef::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => ValueRef::Real(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => ValueRef::Text(bytes(ffi::sqlite3_value_text(value))),
                ffi::SQLITE_BLOB => ValueRef::Blob(bytes(ffi::sqlite3_value_blob(value).cast())),
                _ => ValueRef::Null,
            }
        }
    }

    /// Exports hold invalid UTF-8, so text is decoded lossily.
    pub fn text(&self, column: SqlColumn) -> Option<String> {
        match self.value(column) {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
            ValueRef::Integer(number) => Some(number.to_string()),
            ValueRef::Real(_) | ValueRef::Null => None,
        }
    }
}
