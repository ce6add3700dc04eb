//! Finds tables and columns by name, since exports add, drop and rename them between releases.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::scan::Scan;

pub struct Table {
    pub name: String,
    /// Names and declared types.
    pub columns: Vec<(String, String)>,
}

pub fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&str> {
        self.columns.iter().map(|(own, _)| own.as_str()).find(|own| own.eq_ignore_ascii_case(name))
    }

    /// Selects one value for each entry, which lists the names that its column may have, split by `|`.
    /// An absent column reads as NULL, and `pid` as the global id that Nsight would have made of it.
    pub fn select(&self, wanted: &[&str]) -> String {
        let expression = |names: &&str| match names.split('|').find_map(|name| self.column(name)) {
            Some(column) if names.starts_with("global") && !column.starts_with("global") => {
                format!("{} << 24", quoted(column))
            }
            Some(column) => quoted(column),
            None => "NULL".into(),
        };
        format!("SELECT {} FROM {}", wanted.iter().map(expression).collect::<Vec<_>>().join(", "), quoted(&self.name))
    }
}

pub const PROCESS: &str = "globalPid|pid|processId";
pub const THREAD: &str = "globalTid|global_tid|globalPid|pid|processId";
pub const CORRELATION: &str = "correlationId|correlation_id";

pub const STRINGS: &[&str] = &["StringIds", "Strings", "StringIdsV2", "StringTable"];
pub const KERNELS: &[&str] =
    &["CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL", "CUDA_GPU_KERNEL", "GPU_KERNEL"];
pub const CALLS: &[&str] = &["CUPTI_ACTIVITY_KIND_RUNTIME", "CUDA_API_RUNTIME", "CUDA_RUNTIME"];
pub const NVTX: &[&str] = &["NVTX_EVENTS", "NVTX"];
pub const GRAPHS: &[&str] = &["CUPTI_ACTIVITY_KIND_GRAPH_TRACE"];
pub const SAMPLES: &[&str] = &["GPU_METRICS"];
pub const METRIC_NAMES: &[&str] = &["TARGET_INFO_GPU_METRICS"];

pub struct Schema {
    pub tables: Vec<Table>,
}

impl Schema {
    /// Views and virtual tables are left out: reading one runs whatever the file's author wrote.
    pub fn read(connection: &Connection) -> rusqlite::Result<Self> {
        let names = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 ORDER BY name";
        let mut tables = Vec::new();
        for name in Scan::new(connection, names)?.collect(|row| row.text(0).unwrap_or_default())? {
            let columns = Scan::new(connection, &format!("PRAGMA table_info({})", quoted(&name)))?;
            let columns = columns.collect(|row| (row.text(1).unwrap_or_default(), row.text(2).unwrap_or_default()))?;
            tables.push(Table { name, columns });
        }
        Ok(Self { tables })
    }

    /// The tables of these names, bare or with a suffix like `_V2`, in that order.
    pub fn find_all<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a Table> {
        let is_version = |suffix: &str| {
            suffix.is_empty() || suffix.strip_prefix("_V").is_some_and(|digits| digits.parse::<u8>().is_ok())
        };
        names.iter().flat_map(move |name| {
            self.tables.iter().filter(move |table| table.name.strip_prefix(name).is_some_and(is_version))
        })
    }

    pub fn find<'a>(&'a self, names: &'a [&str]) -> Option<&'a Table> {
        self.find_all(names).next()
    }

    pub fn is_nsight(&self) -> bool {
        let telling = ["CUPTI_", "TARGET_INFO_", "META_DATA_", "OSRT_API", "StringIds"];
        self.tables.iter().any(|table| telling.iter().any(|start| table.name.starts_with(start)))
            || [KERNELS, CALLS, NVTX].iter().any(|names| self.find(names).is_some())
    }

    /// The `schema` section of report.json.
    pub fn describe(&self) -> Value {
        let name = |names| self.find(names).map(|table| table.name.clone());
        let source = |names, columns: &str| {
            self.find(names).and_then(|table| columns.split('|').find_map(|column| table.column(column)))
        };
        let abilities = |names, columns: &[&str]| {
            let table = self.find(names);
            let has = |column: &&str| {
                (format!("has_{column}"), json!(table.is_some_and(|table| table.column(column).is_some())))
            };
            columns.iter().map(has).chain([("present".into(), json!(table.is_some()))]).collect::<Value>()
        };
        let tables = self.tables.iter().map(|table| {
            let columns: Vec<_> = table.columns.iter().map(|(name, _)| name).collect();
            (
                table.name.clone(),
                json!({ "columns": columns, "types": table.columns.iter().cloned().collect::<Value>() }),
            )
        });
        let graphs = name(GRAPHS).or_else(|| name(&["CUDA_GRAPH_EVENTS"]));
        json!({
            "sqlite_version": rusqlite::version(),
            "string_table": name(STRINGS), "kernel_table": name(KERNELS), "runtime_table": name(CALLS),
            "nvtx_table": name(NVTX), "sync_table": name(CALLS), "gpu_metrics_table": name(SAMPLES),
            "target_info_gpu_metrics_table": name(METRIC_NAMES), "cuda_graph_table": graphs,
            "kernel_pid_source": source(KERNELS, PROCESS), "runtime_pid_source": source(CALLS, THREAD),
            "nvtx_pid_source": source(NVTX, THREAD),
            "tables": tables.collect::<Value>(),
            "capabilities": {
                "has_string_table": name(STRINGS).is_some(),
                "kernel_table": abilities(KERNELS, &["deviceId", "globalPid", "pid", "processId", "correlationId"]),
                "runtime_table": abilities(CALLS, &["nameId", "name", "globalTid", "pid", "processId", "correlationId"]),
                "nvtx_table": abilities(NVTX, &["end", "text", "textId", "globalTid"]),
                "gpu_metrics_table": {
                    "present": name(SAMPLES).is_some(), "table": name(SAMPLES), "target_info_table": name(METRIC_NAMES),
                },
                "cuda_graph_table": { "present": graphs.is_some(), "table": graphs },
            },
        })
    }
}
