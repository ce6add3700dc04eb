//! A scenario and its answer, as a file.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::form::Group;
use super::scenario::{FORMAT_VERSION, Scenario};
use super::step::pricing::Operator;
use super::views;
use super::views::Answer;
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

/// Its name and its text.
pub fn file(scenario: &Scenario, kind: FileKind) -> Result<(&'static str, String), Error> {
    let screen = views::screen(scenario);
    let answer =
        screen.answer.ok_or_else(|| Error::new("There is nothing to export until the marked fields are corrected."))?;
    let blocks = flattened(&answer.blocks);
    let tables = blocks
        .iter()
        .filter_map(|block| if let Block::Table(table) = block { table.csv.as_ref().and(Some(table)) } else { None });
    Ok(match kind {
        FileKind::Markdown => ("stallscope-plan.md", as_markdown(scenario, &screen.groups, &answer, &blocks)),
        FileKind::Json => {
            let json = json!({
                "format_version": FORMAT_VERSION,
                "scenario": scenario,
                "summary": answer.headline,
                "basis": answer.basis.as_ref().map(|(badge, _)| badge.text()),
                "warnings": answer.warnings,
                "tables": Map::from_iter(tables.map(|table| (csv::key(&table.title), records(table).into()))),
            });
            ("stallscope-plan.json", format!("{json:#}\n"))
        }
        FileKind::Csv => ("stallscope-plan.csv", as_csv(tables)),
        FileKind::ChromeTrace => ("stallscope-step.trace.json", as_chrome_trace(&answer.headline, &answer.operators)),
    })
}

/// With every alternative of a choice, one after another.
pub fn flattened(blocks: &[Block]) -> Vec<Block> {
    let opened = |block: &Block| match block {
        Block::Choice(options) => options.iter().flat_map(|(_, blocks)| flattened(blocks)).collect(),
        other => vec![other.clone()],
    };
    blocks.iter().flat_map(opened).collect()
}

fn as_markdown(scenario: &Scenario, groups: &[Group], answer: &Answer, blocks: &[Block]) -> String {
    let mut document = Document::default();
    document.paragraph("# Stallscope plan");
    document.paragraph(&markdown::prose(&answer.headline));
    let basis = answer.basis.iter().map(|(badge, text)| format!("Basis: {}. {text}", badge.text()));
    document.bullets(&Vec::from_iter(basis.chain(answer.warnings.iter().cloned())));
    document.blocks(blocks, MARKDOWN_ROWS);
    // Prices are in the tables, so only those that were changed are listed.
    let fields = groups
        .iter()
        .flat_map(|group| &group.fields)
        .filter(|field| field.skip_key.is_none() || scenario.get(&field.key).is_some());
    let inputs = table("Inputs", "", fields).column("Field", |field| &*field.label).column("Value", |field| {
        let value = scenario.get(&field.key).unwrap_or(&field.default);
        let chosen = field.choices.iter().find(|choice| choice.0 == value).map(|choice| &*choice.1);
        chosen.or(field.blank.as_deref().filter(|_| value.is_empty())).unwrap_or(value).to_owned()
    });
    let link = [
        Block::Text("To open it again, put this after the page's address:".into()),
        Block::Command(format!("#{}", scenario.to_fragment())),
    ];
    document.blocks(&[inputs.block()], usize::MAX);
    document.blocks(&link, 0);
    document.0
}

/// Each key ends in its unit, unless its heading names it.
fn records(table: &Table) -> Vec<Map<String, Value>> {
    let entry = |(heading, cell): (&String, &Cell)| {
        let (suffix, value) = match cell {
            Cell::Empty => return None,
            Cell::Amount(Unit::Time | Unit::TimeChange, ns) => ("_ms", json!(ns / 1e6)),
            Cell::Amount(Unit::Bytes | Unit::Memory, bytes) => ("_bytes", json!(bytes.round() as i64)),
            Cell::Amount(Unit::BytesPerSecond, rate) => ("_bytes_per_s", json!(rate)),
            Cell::Amount(Unit::Dollars, dollars) => ("_usd", json!(dollars)),
            Cell::Amount(Unit::Percent, share) => ("_percent", json!(share)),
            Cell::Amount(Unit::Count, count) => ("", json!(count.round() as i64)),
            Cell::Amount(_, value) => ("", json!(value)),
            text => ("", json!(text.text())),
        };
        Some((csv::key(heading) + suffix, value))
    };
    table.rows.iter().map(|row| table.columns.iter().zip(&row.cells).filter_map(entry).collect()).collect()
}

/// The rows of all tables under one header. The first column says which table each is from.
fn as_csv<'a>(tables: impl Iterator<Item = &'a Table>) -> String {
    let rows = Vec::from_iter(
        tables.flat_map(|table| records(table).into_iter().map(|record| (csv::key(&table.title), record))),
    );
    let mut keys: Vec<&String> = Vec::new();
    rows.iter()
        .flat_map(|(_, record)| record.keys())
        .for_each(|key| keys.extend((!keys.contains(&key)).then_some(key)));
    let field = |value: Option<&Value>| match value {
        Some(Value::String(text)) => csv::inert(text),
        other => other.map(Value::to_string).unwrap_or_default(),
    };
    let header = ["table".into()].into_iter().chain(keys.iter().map(|key| (*key).clone())).collect();
    let lines = rows.iter().map(|(table, record)| {
        [table.clone()].into_iter().chain(keys.iter().map(|key| field(record.get(*key)))).collect()
    });
    csv::write([header].into_iter().chain(lines))
}

/// One slice for each operator, holding its runs in all layers.
fn as_chrome_trace(title: &str, operators: &[Operator]) -> String {
    let mut events =
        vec![json!({ "ph": "M", "name": "process_name", "pid": 0, "args": { "name": format!("Predicted: {title}") } })];
    // In whole nanoseconds, so that rounding cannot make neighbours overlap.
    let mut start_ns = 0.0;
    for own in operators {
        let args = json!({ "runs": own.count, "flops": own.flops.0, "bytes": own.bytes.0, "floor_us": own.floor.ns() / 1e3, "bound_by": own.bound.name() });
        let (category, ns) = (own.category.map_or("Idle", |category| category.title()), own.time.ns().round());
        events.push(json!({ "ph": "X", "name": own.name, "cat": category, "pid": 0, "tid": 0, "ts": start_ns / 1e3, "dur": ns / 1e3, "args": args }));
        start_ns += ns;
    }
    format!("{:#}\n", json!({ "traceEvents": events }))
}
