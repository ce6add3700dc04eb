//! Expected values come from arithmetic on published dimensions, or from the publishers' own figures.

mod configs;
mod engine;
mod inputs;
mod launching;
mod logs;
mod physics;
mod profiles;
mod snapshots;
mod traces;
mod traffic;
mod views;

use serde_json::Value;

use super::export::FileKind;
use super::fitted::Preset;
use super::layout::GpuLayout;
use super::scenario::Scenario;
use super::step::{Pricer, Replica};
use super::views::{Answer, screen};
use super::{export, files};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::Precision;
use crate::view::{Block, Table};

/// A replica in BF16, on H100s, under vLLM.
fn replica(model: &str, layout: GpuLayout) -> Replica<'static> {
    let pricer = Pricer::new(Device::find("h100_sxm").unwrap(), Engine::Vllm, Preset::Serving.constants());
    Replica::new(Model::find(model).unwrap(), layout, Precision::default(), pricer)
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual / expected - 1.0).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

/// Tests write scenarios as links do.
fn scenario(query: &str) -> Scenario {
    changed(&Scenario::default(), query)
}

fn changed(scenario: &Scenario, query: &str) -> Scenario {
    let mut changed = scenario.clone();
    changed.apply_query(query);
    changed
}

fn dropped_bytes(bytes: &[u8]) -> Result<Scenario, String> {
    files::open(Scenario::default(), "file", bytes).map_err(|error| error.to_string())
}

fn dropped(json: &Value) -> Result<Scenario, String> {
    dropped_bytes(json.to_string().as_bytes())
}

fn answer(scenario: &Scenario) -> Answer {
    let screen = screen(scenario);
    screen.answer.unwrap_or_else(|| panic!("{:?}", screen.problems))
}

fn exported(scenario: &Scenario, kind: FileKind) -> String {
    export::text(scenario, kind).unwrap()
}

/// The rows of one table of the JSON export.
fn rows(scenario: &Scenario, table: &str) -> Vec<Value> {
    let json: Value = serde_json::from_str(&exported(scenario, FileKind::Json)).unwrap();
    json["tables"][table].as_array().unwrap().clone()
}

#[track_caller]
fn row_where(rows: &[Value], key: &str, text: &str) -> Value {
    rows.iter().find(|row| row[key] == text).unwrap_or_else(|| panic!("no row's {key} is {text}")).clone()
}

fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap_or_else(|| panic!("no {key} in {row}"))
}

fn table(answer: &Answer, title: &str) -> Table {
    let found = export::flattened(&answer.blocks).into_iter().find_map(|block| match block {
        Block::Table(table) if table.title == title => Some(table),
        _ => None,
    });
    found.unwrap_or_else(|| panic!("no {title}: {}", answer.headline))
}

struct LaunchTexts {
    command: String,
    yaml: String,
}

fn launch_texts(scenario: &Scenario) -> LaunchTexts {
    let mut texts = export::flattened(&answer(scenario).blocks).into_iter().filter_map(|block| match block {
        Block::Command(text) => Some(text),
        _ => None,
    });
    LaunchTexts { command: texts.next().unwrap(), yaml: texts.next().unwrap() }
}
