//! Read-only SQL on an Nsight Systems export.

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::import::Input;
use crate::import::nsight::Database;
use crate::import::nsight::schema::{DeclaredColumn, Schema, quoted};
use crate::text::truncated;
use crate::view::csv;

pub const PAGE_ROWS: usize = 100;

/// This many rows are kept from one run of a query, so that turning a page seldom runs it again.
const KEPT_ROWS: usize = 50 * PAGE_ROWS;

const SHOWN_CHARS: usize = 1000;

const CSV_BYTES: usize = 512 << 20;

/// One value of a result. A number is kept as text, since JavaScript's numbers would round a 64-bit id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Datum {
    Null,
    Number(String),
    Text(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rows {
    pub columns: Vec<String>,
    /// How many rows of the result come before these.
    pub skipped: usize,
    pub rows: Vec<Vec<Datum>>,
    /// Known once the query has run to its end.
    pub total: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableInfo {
    pub name: String,
    pub columns: Vec<DeclaredColumn>,
    /// A query that shows the table's rows.
    pub query: String,
}

pub struct Console {
    database: Database,
    pub tables: Vec<TableInfo>,
    kept: Option<KeptRows>,
}

struct KeptRows {
    sql: String,
    rows: Rows,
}

fn only_reading(context: AuthContext) -> Authorization {
    const PRAGMAS: [&str; 5] = ["table_info", "table_xinfo", "table_list", "index_list", "index_info"];
    match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Function { .. } | AuthAction::Recursive => {
            Authorization::Allow
        }
        AuthAction::Pragma { pragma_name, .. } if PRAGMAS.contains(&pragma_name.to_lowercase().as_str()) => {
            Authorization::Allow
        }
        _ => Authorization::Deny,
    }
}

fn datum(value: ValueRef, most_chars: usize) -> Datum {
    match value {
        ValueRef::Null => Datum::Null,
        ValueRef::Integer(number) => Datum::Number(number.to_string()),
        ValueRef::Real(number) => Datum::Number(format!("{number:?}")),
        ValueRef::Text(bytes) => Datum::Text(truncated(&String::from_utf8_lossy(bytes), most_chars)),
        ValueRef::Blob(bytes) => {
            let hex: String = bytes.iter().take(most_chars).map(|byte| format!("{byte:02x}")).collect();
            Datum::Text(truncated(&format!("x'{hex}'"), most_chars))
        }
    }
}

impl Console {
    pub fn open(input: &Input) -> Result<Self, Error> {
        let in_file = |problem| Error::in_file(&input.name, &problem);
        let mut database = Database::open(input.source.clone()).map_err(in_file)?;
        let mut tables = match Schema::read(&database.connection) {
            Ok(schema) => schema.tables,
            Err(error) => return Err(in_file(database.explain(&error))),
        };
        if let Err(error) = database.connection.authorizer(Some(only_reading)) {
            return Err(in_file(database.explain(&error)));
        }
        // Dozens of lists of constants would bury the events.
        tables.sort_by_key(|table| table.name.starts_with("ENUM_"));
        let tables = tables.into_iter().map(|table| TableInfo {
            query: format!("SELECT * FROM {}", quoted(&table.name)),
            name: table.name,
            columns: table.columns,
        });
        Ok(Self { database, tables: tables.collect(), kept: None })
    }

    /// `None` for a table that a damaged file holds only part of.
    pub fn count(&self, table: &str) -> Option<u64> {
        let sql = format!("SELECT count(*) FROM {}", quoted(table));
        self.database.connection.query_row(&sql, [], |row| row.get::<_, i64>(0)).ok().map(i64::unsigned_abs)
    }

    pub fn page(&mut self, sql: &str, page: usize) -> Result<Rows, Error> {
        let first = page.saturating_mul(PAGE_ROWS);
        let skipped = first / KEPT_ROWS * KEPT_ROWS;
        let kept = match self.kept.take() {
            Some(kept) if kept.sql == sql && kept.rows.skipped == skipped => kept.rows,
            _ => self.rows_after(sql, skipped)?,
        };
        let rows = kept.rows.iter().skip(first - skipped).take(PAGE_ROWS).cloned().collect();
        let page = Rows { columns: kept.columns.clone(), skipped: first, rows, total: kept.total };
        self.kept = Some(KeptRows { sql: sql.into(), rows: kept });
        Ok(page)
    }

    /// Reads one row more than `KEPT_ROWS`, which shows whether the result ends among them.
    fn rows_after(&self, sql: &str, skipped: usize) -> Result<Rows, Error> {
        let mut rows = Vec::new();
        let mut seen = 0;
        let columns = self.run(sql, SHOWN_CHARS, |row| {
            seen += 1;
            if seen > skipped {
                rows.push(row);
            }
            rows.len() <= KEPT_ROWS
        })?;
        let has_ended = rows.len() <= KEPT_ROWS;
        Ok(Rows { columns, skipped, rows, total: has_ended.then_some(seen) })
    }

    /// Every row, uncut.
    pub fn csv(&self, sql: &str) -> Result<String, Error> {
        let field = |datum| match datum {
            Datum::Null => String::new(),
            Datum::Number(number) => number,
            Datum::Text(text) => csv::inert(&text),
        };
        let mut text = String::new();
        let mut batch = Vec::new();
        let columns = self.run(sql, usize::MAX, |row| {
            batch.push(row.into_iter().map(field).collect());
            if batch.len() == PAGE_ROWS {
                text += &csv::write(batch.drain(..));
            }
            text.len() <= CSV_BYTES
        })?;
        if text.len() > CSV_BYTES {
            return Err(Error::new(format!(
                "The result is over {} MiB as CSV. Select fewer rows or columns.",
                CSV_BYTES >> 20
            )));
        }
        text.insert_str(0, &csv::write([columns.iter().map(|name| csv::inert(name)).collect()]));
        Ok(text + &csv::write(batch))
    }

    /// Passes rows to `take` until it returns false, and gives the names of the columns.
    fn run(
        &self,
        sql: &str,
        most_chars: usize,
        mut take: impl FnMut(Vec<Datum>) -> bool,
    ) -> Result<Vec<String>, Error> {
        let explain = |error| self.explain(&error);
        let mut statement = self.database.connection.prepare(sql).map_err(explain)?;
        if statement.column_count() == 0 {
            return Err(Error::new("There is no query to run. Write a SELECT, or pick an example."));
        }
        let columns: Vec<String> = statement.column_names().map(Into::into).collect();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(explain)? {
            let values =
                (0..columns.len()).map(|index| datum(row.get_ref(index).unwrap_or(ValueRef::Null), most_chars));
            if !take(values.collect()) {
                break;
            }
        }
        Ok(columns)
    }

    fn explain(&self, error: &rusqlite::Error) -> Error {
        if let Some(problem) = self.database.read_failure() {
            return Error::new(format!("The file {problem}"));
        }
        let said = match error {
            rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
            other => other.to_string(),
        };
        Error::new(match error {
            rusqlite::Error::MultipleStatement => "Run one statement at a time.".into(),
            _ if said.contains("not authorized") => {
                "The console only reads: it runs SELECT, WITH and `PRAGMA table_info`.".into()
            }
            _ => format!("SQLite says: {}.", said.replace('`', "'")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::Simulation;

    fn console() -> Console {
        Console::open(&Simulation::default().input().unwrap()).unwrap()
    }

    #[test]
    fn ids_of_64_bits_stay_exact() {
        let rows = console().page("SELECT 9007199254740993, NULL, x'00ff'", 0).unwrap().rows;
        assert_eq!(rows, [[Datum::Number("9007199254740993".into()), Datum::Null, Datum::Text("x'00ff'".into())]]);
    }

    #[test]
    fn pages_follow_on_beyond_the_rows_that_are_kept() {
        let mut console = console();
        let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5150) SELECT i FROM n";
        for (page, first, count, total) in [(0, 1, 100, None), (49, 4901, 100, None), (51, 5101, 50, Some(5150))] {
            let rows = console.page(sql, page).unwrap();
            assert_eq!(rows.rows[0][0], Datum::Number(first.to_string()));
            assert_eq!(rows.rows.len(), count);
            assert_eq!(rows.total, total);
        }
        assert_eq!(console.csv(sql).unwrap().lines().count(), 5151);
    }

    #[test]
    fn nothing_but_reading_runs() {
        let mut console = console();
        for sql in [
            "DELETE FROM StringIds",
            "CREATE TEMP TABLE t (a)",
            "ATTACH ':memory:' AS m",
            "PRAGMA page_size = 512",
            "VACUUM",
        ] {
            assert!(console.page(sql, 0).is_err(), "{sql}");
        }
        assert!(console.page("DROP TABLE StringIds", 0).unwrap_err().message.contains("only reads"));
        assert!(console.page("SELECT 1; SELECT 2", 0).unwrap_err().message.contains("one statement"));
        assert_eq!(console.count("TARGET_INFO_GPU"), Some(2));
    }

    #[test]
    fn text_in_the_csv_is_no_formula_and_numbers_keep_their_sign() {
        assert_eq!(console().csv("SELECT '=1+1' AS \"@a\", -5 AS b").unwrap(), "'@a,b\r\n'=1+1,-5\r\n");
    }
}
