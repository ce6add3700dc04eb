//! Expected values come from arithmetic on published dimensions, or from the publishers' own figures.

mod engine;
mod inputs;
mod physics;
mod views;

use serde_json::Value;

use super::constants::Preset;
use super::export;
use super::export::FileKind;
use super::layout::Layout;
use super::scenario::Scenario;
use super::step::Replica;
use super::step::pricing::Pricer;
use super::views::{Answer, screen};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::Precision;
use crate::view::Block;

/// In BF16, on H100s, under vLLM.
fn replica(model: &str, layout: Layout) -> Replica<'static> {
    let pricer = Pricer::new(Device::find("h100_sxm").unwrap(), Engine::Vllm, Preset::Serving.constants());
    Replica::new(Model::find(model).unwrap(), layout, Precision::default(), pricer)
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual / expected - 1.0).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

fn scenario(fields: &str) -> Scenario {
    Scenario::default().with(fields)
}

fn answer(scenario: &Scenario) -> Answer {
    let screen = screen(scenario);
    screen.answer.unwrap_or_else(|| panic!("{:?}", screen.problems))
}

fn exported(scenario: &Scenario, kind: FileKind) -> String {
    export::file(scenario, kind).unwrap().1
}

/// The rows of one table of the JSON export.
fn rows(scenario: &Scenario, table: &str) -> Vec<Value> {
    let json: Value = serde_json::from_str(&exported(scenario, FileKind::Json)).unwrap();
    json["tables"][table].as_array().unwrap().clone()
}

fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap_or_else(|| panic!("no {key} in {row}"))
}

/// The engine's command, then the YAML.
fn commands(scenario: &Scenario) -> Vec<String> {
    let text = |block| if let Block::Command(text) = block { Some(text) } else { None };
    export::flattened(&answer(scenario).blocks).into_iter().filter_map(text).collect()
}
