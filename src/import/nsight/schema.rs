//! Finds tables and columns by name, since exports add, drop and rename them between releases.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::scan::{RowScan, SqlColumn};

pub struct SqlTable {
    pub name: String,
    pub columns: Vec<DeclaredColumn>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeclaredColumn {
    pub name: String,
    pub declared_type: String,
}

/// An identifier as SQL needs it.
pub fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

impl SqlTable {
    fn read(connection: &Connection, name: String) -> rusqlite::Result<Self> {
        // SQLite fixes the columns that this pragma gives.
        const NAME: SqlColumn = SqlColumn::at(1);
        const TYPE: SqlColumn = SqlColumn::at(2);
        let rows = RowScan::new(connection, &format!("PRAGMA table_info({})", quoted(&name)))?;
        let columns = rows.collect(|row| DeclaredColumn {
            name: row.text(NAME).unwrap_or_default(),
            declared_type: row.text(TYPE).unwrap_or_default(),
        })?;
        Ok(Self { name, columns })
    }

    /// The column's name as this table spells it.
    pub fn column(&self, name: &str) -> Option<&str> {
        self.columns.iter().map(|column| column.name.as_str()).find(|spelt| spelt.eq_ignore_ascii_case(name))
    }

    pub fn first_column(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.column(name))
    }

    fn describe(&self) -> Value {
        let names: Vec<_> = self.columns.iter().map(|column| &column.name).collect();
        let types: Value = self.columns.iter().map(|column| (&column.name, column.declared_type.as_str())).collect();
        json!({ "columns": names, "types": types })
    }
}

// The names that a column has had, the preferred one first.
pub const PROCESS: &[&str] = &["globalPid", "pid", "processId"];
pub const THREAD: &[&str] = &["globalTid", "global_tid", "globalPid", "pid", "processId"];
pub const CORRELATION: &[&str] = &["correlationId", "correlation_id"];

// The same for tables.
pub const STRINGS: &[&str] = &["StringIds", "Strings", "StringIdsV2", "StringTable"];
pub const KERNELS: &[&str] =
    &["CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL", "CUDA_GPU_KERNEL", "GPU_KERNEL"];
pub const CALLS: &[&str] = &["CUPTI_ACTIVITY_KIND_RUNTIME", "CUDA_API_RUNTIME", "CUDA_RUNTIME"];
pub const NVTX: &[&str] = &["NVTX_EVENTS", "NVTX"];
pub const GRAPHS: &[&str] = &["CUPTI_ACTIVITY_KIND_GRAPH_TRACE"];
pub const SAMPLES: &[&str] = &["GPU_METRICS"];
pub const METRIC_NAMES: &[&str] = &["TARGET_INFO_GPU_METRICS"];

pub struct Schema {
    pub tables: Vec<SqlTable>,
}

impl Schema {
    /// Views and virtual tables are left out: reading one runs whatever the file's author wrote.
    pub fn read(connection: &Connection) -> rusqlite::Result<Self> {
        const NAME: SqlColumn = SqlColumn::at(0);
        let sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 ORDER BY name";
        let names = RowScan::new(connection, sql)?.collect(|row| row.text(NAME).unwrap_or_default())?;
        let tables = names.into_iter().map(|name| SqlTable::read(connection, name)).collect::<Result<_, _>>()?;
        Ok(Self { tables })
    }

    /// The tables of these names, bare or with a suffix like `_V2`, in that order.
    pub fn find_all<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a SqlTable> {
        let is_version = |suffix: &str| {
            suffix.is_empty() || suffix.strip_prefix("_V").is_some_and(|digits| digits.parse::<u8>().is_ok())
        };
        names.iter().flat_map(move |name| {
            self.tables.iter().filter(move |table| table.name.strip_prefix(name).is_some_and(is_version))
        })
    }

    pub fn find<'a>(&'a self, names: &'a [&str]) -> Option<&'a SqlTable> {
        self.find_all(names).next()
    }

    pub fn is_nsight(&self) -> bool {
        let telling = ["CUPTI_", "TARGET_INFO_", "META_DATA_", "OSRT_API", "StringIds"];
        self.tables.iter().any(|table| telling.iter().any(|start| table.name.starts_with(start)))
            || [KERNELS, CALLS, NVTX].iter().any(|names| self.find(names).is_some())
    }

    /// The `schema` section of report.json.
    pub fn describe(&self) -> Value {
        let name = |names| self.find(names).map(|table| table.name.as_str());
        let source = |names, columns| self.find(names).and_then(|table| table.first_column(columns));
        let tables: Value = self.tables.iter().map(|table| (&table.name, table.describe())).collect();
        let graphs = name(GRAPHS).or_else(|| name(&["CUDA_GRAPH_EVENTS"]));
        let kernel_columns = ["deviceId", "globalPid", "pid", "processId", "correlationId"];
        let call_columns = ["nameId", "name", "globalTid", "pid", "processId", "correlationId"];
        json!({
            "sqlite_version": rusqlite::version(),
            "string_table": name(STRINGS), "kernel_table": name(KERNELS), "runtime_table": name(CALLS),
            "nvtx_table": name(NVTX), "sync_table": name(CALLS), "gpu_metrics_table": name(SAMPLES),
            "target_info_gpu_metrics_table": name(METRIC_NAMES), "cuda_graph_table": graphs,
            "kernel_pid_source": source(KERNELS, PROCESS), "runtime_pid_source": source(CALLS, THREAD),
            "nvtx_pid_source": source(NVTX, THREAD),
            "tables": tables,
            "capabilities": {
                "has_string_table": name(STRINGS).is_some(),
                "kernel_table": capabilities(self.find(KERNELS), &kernel_columns),
                "runtime_table": capabilities(self.find(CALLS), &call_columns),
                "nvtx_table": capabilities(self.find(NVTX), &["end", "text", "textId", "globalTid"]),
                "gpu_metrics_table": {
                    "present": name(SAMPLES).is_some(), "table": name(SAMPLES), "target_info_table": name(METRIC_NAMES),
                },
                "cuda_graph_table": { "present": graphs.is_some(), "table": graphs },
            },
        })
    }
}

/// Says which of `columns` the table has, and whether it exists at all.
fn capabilities(table: Option<&SqlTable>, columns: &[&str]) -> Value {
    let mut flags = serde_json::Map::new();
    for column in columns {
        flags.insert(format!("has_{column}"), table.is_some_and(|table| table.column(column).is_some()).into());
    }
    flags.insert("present".into(), table.is_some().into());
    flags.into()
}
