//! A scenario and its answer, as a file.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::form::{Field, FieldGroup};
use super::scenario::{FORMAT_VERSION, Scenario};
use super::views::{self, Answer};
use crate::error::Error;
use crate::view::markdown::{self, Document};
use crate::view::{Block, Cell, Table, Unit, csv, table};

const MARKDOWN_ROWS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileKind {
    Markdown,
    Json,
    Csv,
    ChromeTrace,
}

/// A row of a table, by the keys of its columns.
type Record = Map<String, Value>;

impl FileKind {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Markdown => "stallscope-plan.md",
            Self::Json => "stallscope-plan.json",
            Self::Csv => "stallscope-plan.csv",
            Self::ChromeTrace => "stallscope-step.trace.json",
        }
    }
}

pub fn text(scenario: &Scenario, kind: FileKind) -> Result<String, Error> {
    let screen = views::screen(scenario);
    let Some(answer) = &screen.answer else {
        return Err(Error::new("There is nothing to export until the marked fields are corrected."));
    };
    Ok(match kind {
        FileKind::Markdown => as_markdown(scenario, &screen.groups, answer),
        FileKind::Json => as_json(scenario, answer),
        FileKind::Csv => as_csv(answer),
        FileKind::ChromeTrace => as_chrome_trace(answer),
    })
}

/// The blocks, with the alternatives of each choice set one after another.
pub fn flattened(blocks: &[Block]) -> Vec<Block> {
    let mut flat = Vec::new();
    for block in blocks {
        match block {
            Block::Choice(options) => flat.extend(options.iter().flat_map(|option| flattened(&option.blocks))),
            other => flat.push(other.clone()),
        }
    }
    flat
}

/// A table as scripts read it. Its name and its keys are fixed, whatever its title and its headings say.
struct ExportedTable {
    name: String,
    records: Vec<Record>,
}

fn exported_tables(answer: &Answer) -> impl Iterator<Item = ExportedTable> {
    flattened(&answer.blocks).into_iter().filter_map(|block| match block {
        Block::Table(table) => Some(ExportedTable { name: table.csv.clone()?, records: records(&table) }),
        _ => None,
    })
}

fn as_markdown(scenario: &Scenario, groups: &[FieldGroup], answer: &Answer) -> String {
    let mut notes = Vec::new();
    if let Some(grounds) = &answer.grounds {
        notes.push(format!("Basis: {}. {}", grounds.basis.name(), grounds.explanation));
    }
    notes.extend(answer.warnings.iter().cloned());
    let ending = [
        inputs_table(scenario, groups),
        Block::Text("To open it again, put this after the page's address:".into()),
        Block::Command(format!("#{}", scenario.to_fragment())),
    ];
    let mut document = Document::default();
    document.paragraph("# Stallscope plan");
    document.paragraph(&markdown::prose(&answer.headline));
    document.bullets(&notes);
    document.blocks(&flattened(&answer.blocks), MARKDOWN_ROWS);
    document.blocks(&ending, usize::MAX);
    document.0
}

fn inputs_table(scenario: &Scenario, groups: &[FieldGroup]) -> Block {
    // Prices are in the other tables, so only those that were changed are listed.
    let is_listed = |field: &&Field| field.skip_key.is_none() || scenario.has(field.key);
    table("Inputs", "", groups.iter().flat_map(|group| &group.fields).filter(is_listed))
        .column("Field", |field| &*field.label)
        .column("Value", |field| shown_value(field, scenario))
        .block()
}

fn shown_value<'a>(field: &'a Field, scenario: &'a Scenario) -> &'a str {
    let value = field.value_in(scenario);
    if let Some(choice) = field.choices.iter().find(|choice| choice.value == value) {
        return &choice.name;
    }
    match &field.blank {
        Some(meaning) if value.is_empty() => meaning,
        _ => value,
    }
}

fn as_json(scenario: &Scenario, answer: &Answer) -> String {
    let tables: Map<_, _> = exported_tables(answer).map(|table| (table.name, table.records.into())).collect();
    let json = json!({
        "format_version": FORMAT_VERSION,
        "scenario": scenario,
        "summary": answer.headline,
        "basis": answer.grounds.as_ref().map(|grounds| grounds.basis.name()),
        "warnings": answer.warnings,
        "tables": tables,
    });
    format!("{json:#}\n")
}

fn records(table: &Table) -> Vec<Record> {
    let record =
        |cells: &[Cell]| table.keys.iter().zip(cells).filter_map(|(key, cell)| entry(key.clone()?, cell)).collect();
    table.rows.iter().map(|row| record(&row.cells)).collect()
}

/// A cell's key and value. The key ends in the unit.
fn entry(key: String, cell: &Cell) -> Option<(String, Value)> {
    Some(match cell {
        Cell::Empty => return None,
        Cell::Amount(Unit::Time | Unit::TimeChange, ns) => (key + "_ms", json!(ns / 1e6)),
        Cell::Amount(Unit::Bytes | Unit::Memory, bytes) => (key + "_bytes", json!(bytes.round() as i64)),
        Cell::Amount(Unit::BytesPerSecond, rate) => (key + "_bytes_per_s", json!(rate)),
        Cell::Amount(Unit::Dollars, dollars) => (key + "_usd", json!(dollars)),
        Cell::Amount(Unit::Percent, share) => (key + "_percent", json!(share)),
        Cell::Amount(Unit::Count, count) => (key, json!(count.round() as i64)),
        Cell::Amount(_, value) => (key, json!(value)),
        text => (key, json!(text.text())),
    })
}

/// The rows of all tables stand under one header. The first column says which table each is from.
fn as_csv(answer: &Answer) -> String {
    let mut rows = Vec::new();
    for table in exported_tables(answer) {
        for mut record in table.records {
            record.insert("table".into(), table.name.clone().into());
            rows.push(record);
        }
    }
    let mut header = vec!["table".to_owned()];
    for key in rows.iter().flat_map(Record::keys) {
        if !header.contains(key) {
            header.push(key.clone());
        }
    }
    let lines = rows.iter().map(|record| header.iter().map(|key| csv_field(record.get(key))).collect());
    csv::write(std::iter::once(header.clone()).chain(lines))
}

fn csv_field(value: Option<&Value>) -> String {
    match value {
        Some(Value::String(text)) => csv::inert(text),
        Some(number) => number.to_string(),
        None => String::new(),
    }
}

/// Each operator is one slice, which holds its runs in all layers.
fn as_chrome_trace(answer: &Answer) -> String {
    let process = format!("Predicted: {}", answer.headline);
    let mut events = vec![json!({ "ph": "M", "name": "process_name", "pid": 0, "args": { "name": process } })];
    let mut start_ns = 0.0;
    for operator in &answer.operators {
        // Times are whole nanoseconds, so that rounding cannot make neighbours overlap.
        let duration_ns = operator.time.ns().round();
        events.push(json!({
            "ph": "X",
            "name": operator.name,
            "cat": operator.category.map_or("Idle", |category| category.title()),
            "pid": 0,
            "tid": 0,
            "ts": start_ns / 1e3,
            "dur": duration_ns / 1e3,
            "args": {
                "runs": operator.count,
                "flops": operator.flops.0,
                "bytes": operator.bytes.0,
                "floor_us": operator.floor.ns() / 1e3,
                "bound_by": operator.bound.name(),
            },
        }));
        start_ns += duration_ns;
    }
    format!("{:#}\n", json!({ "traceEvents": events }))
}
