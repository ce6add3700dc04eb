//! The CSV files of a bundle.

use serde_json::Value;

use crate::pages::original_tables::TABLES;
use crate::view::Block;
use crate::view::csv::{from_table, inert, write};

pub fn files<'a>(metrics: &Value, blocks: impl Iterator<Item = &'a Block>) -> Vec<(String, String)> {
    let original = TABLES.iter().map(|table| {
        let rows = table.rows(metrics).iter().map(|row| table.columns().map(|column| field(&row[column])).collect());
        (table.name, write([table.columns().map(Into::into).collect()].into_iter().chain(rows)))
    });
    let own = blocks.filter_map(|block| match block {
        Block::Table(table) => Some((table.csv.as_deref()?, from_table(table))),
        _ => None,
    });
    original.chain(own).map(|(name, text)| (format!("tables/{name}.csv"), text)).collect()
}

fn field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(is_true) => if *is_true { "True" } else { "False" }.into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => inert(text),
        nested => inert(&nested.to_string()),
    }
}
