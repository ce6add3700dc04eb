//! Steps through a query's rows. rusqlite makes three calls into SQLite for each value, and for an integer one is
//! enough; a gigabyte holds a hundred million of them.
#![expect(unsafe_code)]

use std::ffi::c_int;
use std::marker::PhantomData;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi};

pub struct Scan<'a> {
    /// Null for a query of no statement, which every function used here accepts.
    statement: *mut ffi::sqlite3_stmt,
    connection: PhantomData<&'a Connection>,
}

/// What it lends stays valid while it lives, as it keeps the scan from moving on.
pub struct Row<'a>(&'a Scan<'a>);

fn failure(code: c_int) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), None)
}

impl<'a> Scan<'a> {
    pub fn new(connection: &'a Connection, sql: &str) -> rusqlite::Result<Self> {
        let (length, mut statement) = (c_int::try_from(sql.len()).unwrap_or(0), std::ptr::null_mut());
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
        if code == ffi::SQLITE_OK { Ok(Self { statement, connection: PhantomData }) } else { Err(failure(code)) }
    }

    /// After the end or an error, it would start again.
    #[inline]
    pub fn next_row(&mut self) -> rusqlite::Result<Option<Row<'_>>> {
        // SAFETY: the statement is ours, and no `Row` of it is alive.
        match unsafe { ffi::sqlite3_step(self.statement) } {
            ffi::SQLITE_ROW => Ok(Some(Row(self))),
            ffi::SQLITE_DONE => Ok(None),
            code => Err(failure(code)),
        }
    }

    pub fn collect<T>(mut self, read: impl Fn(&Row) -> T) -> rusqlite::Result<Vec<T>> {
        std::iter::from_fn(|| self.next_row().map(|row| row.as_ref().map(&read)).transpose()).collect()
    }
}

impl Drop for Scan<'_> {
    fn drop(&mut self) {
        // SAFETY: the statement is ours, and is not used again.
        unsafe { ffi::sqlite3_finalize(self.statement) };
    }
}

impl Row<'_> {
    #[inline(always)]
    pub fn int(&self, column: c_int) -> Option<i64> {
        // SAFETY: the statement is on a row; a column that it lacks reads as NULL; and no value is converted in place.
        match unsafe { ffi::sqlite3_column_int64(self.0.statement, column) } {
            0 => matches!(self.value(column), ValueRef::Integer(_) | ValueRef::Real(_)).then_some(0),
            number => Some(number),
        }
    }

    pub fn value(&self, column: c_int) -> ValueRef<'_> {
        let statement = self.0.statement;
        // SAFETY: as for `int`. Each value is read as its own type, so its bytes stay in place until the next step.
        unsafe {
            let bytes = |start: *const u8| match start.is_null() {
                true => &[][..],
                false => std::slice::from_raw_parts(start, ffi::sqlite3_column_bytes(statement, column) as usize),
            };
            match ffi::sqlite3_column_type(statement, column) {
                ffi::SQLITE_INTEGER => ValueRef::Integer(ffi::sqlite3_column_int64(statement, column)),
                ffi::SQLITE_FLOAT => ValueRef::Real(ffi::sqlite3_column_double(statement, column)),
                ffi::SQLITE_TEXT => ValueRef::Text(bytes(ffi::sqlite3_column_text(statement, column))),
                ffi::SQLITE_BLOB => ValueRef::Blob(bytes(ffi::sqlite3_column_blob(statement, column).cast())),
                _ => ValueRef::Null,
            }
        }
    }

    /// Exports hold invalid UTF-8, so text is decoded lossily.
    pub fn text(&self, column: c_int) -> Option<String> {
        match self.value(column) {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
            ValueRef::Integer(number) => Some(number.to_string()),
            ValueRef::Real(_) | ValueRef::Null => None,
        }
    }
}
