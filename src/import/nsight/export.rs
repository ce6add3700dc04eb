//! A database that is known to be an Nsight Systems export.

use std::rc::Rc;

use super::query::SelectQuery;
use super::scan::{RowScan, SqlRow};
use super::schema::Schema;
use super::vfs::Database;
use crate::error::Problem;
use crate::import::cache::Cached;
use crate::import::source::Source;

pub struct OpenExport {
    pub database: Database,
    pub schema: Schema,
}

impl OpenExport {
    pub fn open(source: Rc<dyn Source>) -> Result<Self, Problem> {
        // Only its small tables are read here, and those may lie anywhere in the file.
        let database = Database::open_cached(Cached::sparse(source))?;
        let schema = Schema::read(&database.connection).map_err(|error| database.explain(&error))?;
        if schema.is_nsight() {
            Ok(Self { database, schema })
        } else if database.cut_from.is_some() {
            Err(Problem::Damaged("it ends before its list of tables does".into()))
        } else {
            Err(Problem::OtherDatabase)
        }
    }

    /// Begins a query on the first of these tables that exists.
    pub fn query<'a>(&'a self, table_names: &'a [&str]) -> Option<SelectQuery<'a>> {
        self.schema.find(table_names).map(SelectQuery::new)
    }

    /// Reads a small table that the analysis can do without, so damage only ends it early.
    pub fn each_row(&self, query: &SelectQuery, mut visit: impl FnMut(&SqlRow)) {
        let Ok(mut rows) = RowScan::new(&self.database.connection, &query.sql()) else { return };
        while let Ok(Some(row)) = rows.next_row() {
            visit(&row);
        }
    }
}
