//! Steps through a query's rows. rusqlite makes three calls into SQLite for each value, and for an integer one is
//! enough; a gigabyte holds a hundred million of them.
#![expect(unsafe_code)]

use std::ffi::c_int;
use std::marker::PhantomData;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi};

pub struct RowScan<'a> {
    /// Null for a query of no statement, which every function used here accepts.
    statement: *mut ffi::sqlite3_stmt,
    connection: PhantomData<&'a Connection>,
}

/// What a row lends stays valid while the row lives, as it keeps the scan from moving on.
pub struct SqlRow<'a> {
    scan: &'a RowScan<'a>,
}

/// The place of a value in the rows of one query.
#[derive(Clone, Copy)]
pub struct SqlColumn(c_int);

impl SqlColumn {
    pub const fn at(index: usize) -> Self {
        Self(index as c_int)
    }
}

fn failure(code: c_int) -> rusqlite::Error {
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
        if code == ffi::SQLITE_OK { Ok(Self { statement, connection: PhantomData }) } else { Err(failure(code)) }
    }

    /// Do not call this after the end or an error: the query would start again.
    #[inline]
    pub fn next_row(&mut self) -> rusqlite::Result<Option<SqlRow<'_>>> {
        // SAFETY: the statement is ours, and no `SqlRow` of it is alive.
        match unsafe { ffi::sqlite3_step(self.statement) } {
            ffi::SQLITE_ROW => Ok(Some(SqlRow { scan: self })),
            ffi::SQLITE_DONE => Ok(None),
            code => Err(failure(code)),
        }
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
    #[inline(always)]
    pub fn int(&self, column: SqlColumn) -> Option<i64> {
        // SAFETY: the statement is on a row; a column that it lacks reads as NULL; and no value is converted in place.
        match unsafe { ffi::sqlite3_column_int64(self.scan.statement, column.0) } {
            // NULL and text read as 0 too, so only a 0 needs a look at its type.
            0 => matches!(self.value(column), ValueRef::Integer(_) | ValueRef::Real(_)).then_some(0),
            number => Some(number),
        }
    }

    pub fn value(&self, SqlColumn(column): SqlColumn) -> ValueRef<'_> {
        let statement = self.scan.statement;
        // SAFETY: as for `int`. Each value is read as its own type, so its bytes stay in place until the next step.
        unsafe {
            let bytes = |start: *const u8| {
                if start.is_null() {
                    &[][..]
                } else {
                    std::slice::from_raw_parts(start, ffi::sqlite3_column_bytes(statement, column) as usize)
                }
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
    pub fn text(&self, column: SqlColumn) -> Option<String> {
        match self.value(column) {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
            ValueRef::Integer(number) => Some(number.to_string()),
            ValueRef::Real(_) | ValueRef::Null => None,
        }
    }
}
