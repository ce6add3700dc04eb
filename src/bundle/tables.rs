//! The CSV files of a bundle: the original tool's, and the tables of the pages that name a file.

use std::collections::BTreeMap;

use enum_map::EnumMap;
use serde_json::Value;

use crate::pages::Page;
use crate::pages::original_tables::{CSV_TABLES, MetricsTable};
use crate::report::Report;
use crate::view::{Block, Cell, Table, csv, table, unfolded};

/// The text of each file, by its path.
pub fn files(report: &Report, metrics: &Value, pages: &EnumMap<Page, Vec<Block>>) -> BTreeMap<String, String> {
    let path = |name: &str| format!("tables/{name}.csv");
    let mut files = BTreeMap::new();
    for table in CSV_TABLES {
        files.insert(path(table.name), from_metrics(table, metrics));
    }
    // A table can be on two pages.
    let mut ours = BTreeMap::new();
    let phases = mapped_phases(report);
    for block in pages.values().flat_map(|blocks| unfolded(blocks)).chain(&phases) {
        if let Block::Table(table) = block
            && let Some(name) = &table.csv
            && !files.contains_key(&path(name))
        {
            files.insert(path(name), csv::from_table(table));
            ours.insert(name.as_str(), table);
        }
    }
    files.insert(path("units"), units(&ours));
    files
}

fn mapped_phases(report: &Report) -> Option<Block> {
    let phases = report.analysis.ranges.get()?.overall.phases.as_ref()?;
    let rows = table("", "", phases)
        .csv("phase_map")
        .column("phase", |row| Cell::name(&row.phase))
        .column("host_time_ns", |row| row.host_ns)
        .column("gpu_time_ns", |row| row.gpu_ns);
    Some(rows.block())
}

/// Scripts rely on the headings of our own tables, and most of those name no unit. So a file of its own does.
fn units(tables: &BTreeMap<&str, &Table>) -> String {
    let mut records = vec![["file", "column", "unit"].map(String::from).into()];
    for (name, table) in tables {
        for (index, column) in csv::header(table).into_iter().enumerate() {
            if let Some(unit) = csv::unit_of(table, index) {
                records.push(vec![format!("{name}.csv"), column, unit.into()]);
            }
        }
    }
    csv::write(records)
}

fn from_metrics(table: &MetricsTable, metrics: &Value) -> String {
    let mut records = vec![table.keys.iter().map(ToString::to_string).collect()];
    for row in table.rows(metrics) {
        records.push(table.keys.iter().map(|key| field(&row[key])).collect());
    }
    csv::write(records)
}

/// Spells a value as Python does.
fn field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => csv::inert(text),
        nested => csv::inert(&nested.to_string()),
    }
}
