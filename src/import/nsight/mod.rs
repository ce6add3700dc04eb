//! Reads an Nsight Systems SQLite export. SQL only scans tables; joins happen later, in Rust.

mod counters;
mod events;
mod metadata;
mod payload;
mod scan;
pub mod schema;
mod strings;
mod vfs;

use std::rc::Rc;

pub use vfs::Database;

use self::events::{Events, Kind};
use self::scan::{Row, Scan};
use self::schema::{Schema, Table};
use super::builder::Builder;
use super::source::{CHUNK_BYTES, Source};
use crate::error::Problem;
use crate::text;

/// Between checks of the limits.
const ROWS_PER_TURN: usize = 2048;

struct Export<'a> {
    database: &'a Database,
    schema: &'a Schema,
}

impl Export<'_> {
    /// Reads a small table that the analysis can do without, so damage only ends it early.
    fn each_row(&self, names: &[&str], columns: &[&str], mut visit: impl FnMut(&Row)) {
        let Some(table) = self.schema.find(names) else { return };
        let Ok(mut rows) = Scan::new(&self.database.connection, &table.select(columns)) else { return };
        while let Ok(Some(row)) = rows.next_row() {
            visit(&row);
        }
    }
}

pub fn import(source: Rc<dyn Source>, builder: &mut Builder, progress: &dyn Fn(f64)) -> Result<(), Problem> {
    let database = Database::open(source)?;
    let schema = Schema::read(&database.connection).map_err(|error| database.explain(&error))?;
    if !schema.is_nsight() {
        return Err(match database.cut_from {
            Some(_) => Problem::Damaged("it ends before its list of tables does".into()),
            None => Problem::OtherDatabase,
        });
    }
    let export = Export { database: &database, schema: &schema };
    builder.file().schema = schema.describe();
    if let Some(promised) = database.cut_from {
        let (size, promised) = (text::bytes(database.source.size() as f64), text::bytes(promised as f64));
        builder.file().losses.push(format!("the file is cut short, at {size} of {promised}"));
    }
    metadata::read_settings(&export, builder.file());
    let mut events = Events::new(&export, builder);
    let rows = scan(&export, &mut events, progress)?;
    let counters = events.finish();
    if let Some(problem) = database.read_failure() {
        return Err(problem);
    }
    if rows == 0 && !builder.file().losses.is_empty() {
        return Err(Problem::Damaged(builder.file().losses.join("; ") + ", and no event is left"));
    }
    metadata::attach_hardware(&export, builder, counters);
    Ok(())
}

/// An export interleaves its tables page by page, so reading them in turn would read the whole file once for each.
/// Instead the cursor that is least far into the file goes next.
fn scan(export: &Export, events: &mut Events, progress: &dyn Fn(f64)) -> Result<u64, Problem> {
    let Export { database, schema } = export;
    let mut cursors = Vec::new();
    for kind in Kind::ALL {
        // Of a role's alternative tables, the first that has rows; they may be copies of one another.
        let has_rows = |table: &&Table| {
            let first =
                database.connection.prepare(&table.select(&["start"])).and_then(|mut statement| statement.exists([]));
            first.unwrap_or(true)
        };
        let Some(table) = schema.find_all(kind.tables()).find(has_rows) else { continue };
        let rows =
            Scan::new(&database.connection, &events.query(kind, table)).map_err(|error| database.explain(&error))?;
        cursors.push(Cursor { kind, table, rows, position: 0, count: 0 });
    }
    let mut total = 0;
    while let Some(next) = (0..cursors.len()).min_by_key(|index| cursors[*index].position) {
        let cursor = &mut cursors[next];
        progress(cursor.position as f64 / database.source.size() as f64);
        let before = cursor.count;
        let has_more = cursor.take_turn(database, events)?;
        total += cursor.count - before;
        events.builder.check_limits()?;
        // A page that points back at an earlier one would otherwise be read for ever.
        if total > database.source.size() {
            return Err(Problem::Damaged("its tables have more rows than the file has room for".into()));
        }
        if !has_more {
            drop(cursors.swap_remove(next));
        }
    }
    Ok(total)
}

struct Cursor<'a> {
    kind: Kind,
    table: &'a Table,
    rows: Scan<'a>,
    /// In the file.
    position: u64,
    count: u64,
}

impl Cursor<'_> {
    /// Reads on until the table moves to another chunk of the file. False at its end.
    /// Not inlined, since a browser optimises a hot function only for its next call.
    #[inline(never)]
    fn take_turn(&mut self, database: &Database, events: &mut Events) -> Result<bool, Problem> {
        let (chunk, last_read) = (self.position / CHUNK_BYTES as u64, database.source.last_read());
        for _ in 0..ROWS_PER_TURN {
            match self.rows.next_row() {
                Ok(Some(row)) => events.add(self.kind, &row),
                Ok(None) => return Ok(false),
                Err(_) => {
                    database.read_failure().map_or(Ok(()), Err)?;
                    let loss = format!("{} breaks off after {}", self.table.name, text::counted(self.count, "row"));
                    events.builder.file().losses.push(loss);
                    return Ok(false);
                }
            }
            self.count += 1;
            if database.source.last_read() != last_read {
                self.position = database.source.last_read();
                if self.position / CHUNK_BYTES as u64 != chunk {
                    break;
                }
            }
        }
        Ok(true)
    }
}
