//! The CSV files of a bundle: the original tool's, and the tables of the pages that name a file.

use std::collections::BTreeMap;

use enum_map::EnumMap;
use serde_json::Value;

use crate::pages::Page;
use crate::pages::original_tables::{CSV_TABLES, MetricsTable};
use crate::view::{Block, csv};

/// The text of each file, by its path.
pub fn files(metrics: &Value, pages: &EnumMap<Page, Vec<Block>>) -> BTreeMap<String, String> {
    let path = |name: &str| format!("tables/{name}.csv");
    let mut files = BTreeMap::new();
    for table in CSV_TABLES {
        files.insert(path(table.name), from_metrics(table, metrics));
    }
    for block in pages.values().flatten() {
        if let Block::Table(table) = block
            && let Some(name) = &table.csv
        {
            // A table can be on two pages.
            files.entry(path(name)).or_insert_with(|| csv::from_table(table));
        }
    }
    files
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
