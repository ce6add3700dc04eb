//! Has SQLite pass a query's rows to functions in its `WHERE` clause. It then stays in its own loop, and leaves that only
//! at the end of a turn.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_int};

use rusqlite::{Connection, ffi};

use super::repeats::LEADING_COLUMNS;
use super::scan::{RowScan, SqlRow, failure};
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
    pub fn new(connection: &'a Connection, sql: &str, taken: TurnRows) -> rusqlite::Result<Self> {
        let names = |count: usize| (0..count).map(|column| format!("c{column}")).collect::<Vec<_>>().join(", ");
        let all = names(RowScan::new(connection, sql)?.column_count() as usize);
        let is_wanted =
            if taken.has_kernels() { format!("is_new_kernel({}) AND ", names(LEADING_COLUMNS)) } else { String::new() };
        let sql = format!("WITH fed({all}) AS ({sql}) SELECT 1 FROM fed WHERE {is_wanted}ends_turn({all})");
        Ok(Self { rows: RowScan::new(connection, &sql)?, taken })
    }

    /// Says whether there may be more rows. Do not call it again after the end or an error.
    pub fn take_turn(&mut self) -> rusqlite::Result<bool> {
        self.taken.clear();
        TAKER.set(&raw mut self.taken);
        let has_more = self.rows.step();
        TAKER.set(std::ptr::null_mut());
        has_more
    }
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
