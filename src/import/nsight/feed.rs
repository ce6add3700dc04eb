//! Has SQLite pass a query's rows to functions in its `WHERE` clause. It then stays in its own loop, and leaves that only
//! at the end of a turn.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_int};

use rusqlite::{Connection, ffi};

use super::query::{RowIds, WantedRows};
use super::repeats::LEADING_COLUMNS;
use super::scan::{RowScan, SqlColumn, SqlRow, failure};
use super::turn::TurnRows;

type SqlFunction = unsafe extern "C" fn(*mut ffi::sqlite3_context, c_int, *mut *mut ffi::sqlite3_value);

thread_local! {
    /// That of the feed that is running, and null while none is.
    static TAKER: Cell<*mut TurnRows> = const { Cell::new(std::ptr::null_mut()) };
}

pub struct RowFeed<'a> {
    rows: RowScan<'a>,
    pub taken: TurnRows,
}

impl<'a> RowFeed<'a> {
    /// Call this once, before the connection's first feed.
    pub fn enable(connection: &Connection) -> rusqlite::Result<()> {
        add_function(connection, c"is_new_kernel", is_new_kernel)?;
        add_function(connection, c"ends_turn", ends_turn)
    }

    /// Of a kernel that repeats an earlier one, only the leading columns are read.
    pub fn new(
        connection: &'a Connection,
        wanted: &WantedRows,
        ids: RowIds,
        taken: TurnRows,
    ) -> rusqlite::Result<Self> {
        let WantedRows { table, columns, conditions } = wanted;
        let mut terms = Vec::new();
        terms.extend(ids.from.map(|id| format!("_rowid_ >= {id}")));
        terms.extend(ids.before.map(|id| format!("_rowid_ < {id}")));
        // Some tables have no ids.
        let id = if terms.is_empty() { "NULL" } else { "_rowid_" };
        terms.extend_from_slice(conditions);
        if taken.has_kernels() {
            terms.push(format!("is_new_kernel({})", columns[..LEADING_COLUMNS].join(", ")));
        }
        terms.push(format!("ends_turn({})", columns.join(", ")));
        let sql = format!("SELECT {id} FROM {table} NOT INDEXED WHERE ({})", terms.join(") AND ("));
        Ok(Self { rows: RowScan::new(connection, &sql)?, taken })
    }

    /// Takes so many rows, or those that are left. Do not call it again after the table's end or an error.
    pub fn take_turn(&mut self, row_count: u64) -> rusqlite::Result<TurnEnd> {
        self.taken.begin(row_count);
        TAKER.set(&raw mut self.taken);
        let last_row = self.rows.next_row();
        TAKER.set(std::ptr::null_mut());
        Ok(last_row?.map_or(TurnEnd::NoRowsLeft, |row| TurnEnd::Paused { id: row.integer(SqlColumn::at(0)) }))
    }
}

#[derive(PartialEq)]
pub enum TurnEnd {
    /// `id` is that of the last row that was taken.
    Paused {
        id: Option<i64>,
    },
    NoRowsLeft,
}

fn add_function(connection: &Connection, name: &CStr, function: SqlFunction) -> rusqlite::Result<()> {
    // A file's own schema cannot call a function that is "direct only".
    let flags = ffi::SQLITE_UTF8 | ffi::SQLITE_DIRECTONLY;
    let data = std::ptr::null_mut();
    // SAFETY: the connection is open, the name ends in a zero, and the function has no data of its own.
    let code = unsafe {
        let connection = connection.handle();
        ffi::sqlite3_create_function_v2(connection, name.as_ptr(), -1, flags, data, Some(function), None, None, None)
    };
    if code == ffi::SQLITE_OK { Ok(()) } else { Err(failure(code)) }
}

// The result of these two is NULL unless they set it, and that counts as false.

unsafe extern "C" fn is_new_kernel(
    context: *mut ffi::sqlite3_context,
    count: c_int,
    values: *mut *mut ffi::sqlite3_value,
) {
    // SAFETY: a pointer that is not null is the one that `take_turn` lends for this step, and its methods run no query.
    // The context and the values are those of this call.
    unsafe {
        if let Some(taken) = TAKER.get().as_mut()
            && !taken.add_if_repeat(&SqlRow::of_arguments(count, values))
        {
            ffi::sqlite3_result_int(context, 1);
        }
    }
}

unsafe extern "C" fn ends_turn(context: *mut ffi::sqlite3_context, count: c_int, values: *mut *mut ffi::sqlite3_value) {
    // SAFETY: as for `is_new_kernel`.
    unsafe {
        let Some(taken) = TAKER.get().as_mut() else { return };
        taken.add_whole(&SqlRow::of_arguments(count, values));
        if taken.is_full() {
            ffi::sqlite3_result_int(context, 1);
        }
    }
}
