//! Reads all large tables in one pass over the file.
//!
//! An export interleaves its tables page by page, so reading them in turn would read the whole file once for each.
//! Instead every table has a cursor, and the one that is least far into the file goes next, until it leaves the chunk
//! of the file that it was in.

use super::columns::{EVENT_TABLES, EventColumns};
use super::events::RowImporter;
use super::export::OpenExport;
use super::query::SelectQuery;
use super::scan::RowScan;
use super::schema::SqlTable;
use super::vfs::Database;
use crate::error::Problem;
use crate::import::source::{CHUNK_BYTES, Source};
use crate::text;

/// The limits are checked at least this often.
const ROWS_PER_TURN: usize = 2048;

/// Returns the number of rows that were read.
pub fn read_event_tables(
    export: &OpenExport,
    importer: &mut RowImporter,
    progress: &dyn Fn(f64),
) -> Result<u64, Problem> {
    let file_size = export.database.source.size();
    let mut cursors = open_cursors(export, importer)?;
    let mut total_rows = 0;
    while let Some(next) = (0..cursors.len()).min_by_key(|index| cursors[*index].file_offset) {
        let cursor = &mut cursors[next];
        progress(cursor.file_offset as f64 / file_size as f64);
        let rows_before = cursor.rows_read;
        let has_more = cursor.take_turn(&export.database, importer)?;
        total_rows += cursor.rows_read - rows_before;
        importer.builder.check_limits()?;
        // A page that points back at an earlier one would otherwise be read for ever.
        if total_rows > file_size {
            return Err(Problem::Damaged("its tables have more rows than the file has room for".into()));
        }
        if !has_more {
            cursors.swap_remove(next);
        }
    }
    Ok(total_rows)
}

fn open_cursors<'a>(export: &'a OpenExport, importer: &RowImporter) -> Result<Vec<Cursor<'a>>, Problem> {
    let OpenExport { database, schema } = export;
    let mut cursors = Vec::new();
    for wanted in &EVENT_TABLES {
        // Tables under alternative names may be copies of one another, so only the first with rows is read.
        let Some(table) = schema.find_all(wanted.names).find(|table| may_have_rows(database, table)) else { continue };
        let mut query = SelectQuery::new(table);
        let columns = (wanted.select)(&mut query);
        let mut sql = query.sql();
        if matches!(columns, EventColumns::Sample(_)) && table.column("metricId").is_some() {
            sql = format!("{sql} WHERE {}", importer.counters.sql_condition());
        }
        let rows = RowScan::new(&database.connection, &sql).map_err(|error| database.explain(&error))?;
        cursors.push(Cursor { table, columns, rows, file_offset: 0, rows_read: 0 });
    }
    Ok(cursors)
}

/// A damaged table counts too, so that reading it reports the loss.
fn may_have_rows(database: &Database, table: &SqlTable) -> bool {
    let mut query = SelectQuery::new(table);
    query.column("start");
    database.connection.prepare(&query.sql()).and_then(|mut statement| statement.exists([])).unwrap_or(true)
}

struct Cursor<'a> {
    table: &'a SqlTable,
    columns: EventColumns,
    rows: RowScan<'a>,
    /// Where the page lies that was last read for this table.
    file_offset: u64,
    rows_read: u64,
}

impl Cursor<'_> {
    /// Reads on until the table moves to another chunk of the file, and says whether it may have more rows.
    /// It is not inlined, since a browser optimises a hot function only for its next call.
    #[inline(never)]
    fn take_turn(&mut self, database: &Database, importer: &mut RowImporter) -> Result<bool, Problem> {
        let chunk = self.file_offset / CHUNK_BYTES as u64;
        let read_before_turn = database.source.last_read();
        for _ in 0..ROWS_PER_TURN {
            match self.rows.next_row() {
                Ok(Some(row)) => importer.add(&self.columns, &row),
                Ok(None) => return Ok(false),
                Err(_) => {
                    if let Some(problem) = database.read_failure() {
                        return Err(problem);
                    }
                    let loss = format!("{} breaks off after {}", self.table.name, text::counted(self.rows_read, "row"));
                    importer.builder.file().losses.push(loss);
                    return Ok(false);
                }
            }
            self.rows_read += 1;
            if database.source.last_read() != read_before_turn {
                self.file_offset = database.source.last_read();
                if self.file_offset / CHUNK_BYTES as u64 != chunk {
                    break;
                }
            }
        }
        Ok(true)
    }
}
