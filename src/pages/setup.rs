//! What is taken to have run, and where each value comes from.

use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::report::Report;
use crate::report::setup::{Known, Provenance, RunSetup};
use crate::text::{bytes, count};
use crate::view::{Block, table};

struct Assumption {
    what: &'static str,
    value: Option<Known<String>>,
}

fn assumption<T>(what: &'static str, known: Option<&Known<T>>, show: impl Fn(&T) -> String) -> Assumption {
    Assumption { what, value: known.map(|known| Known { value: show(&known.value), source: known.source }) }
}

/// A redacted report has a placeholder for the id.
fn name_of_model(id: &str) -> String {
    Model::find(id).map_or(id, |model| &model.name).into()
}

pub fn model_name(report: &Report) -> Option<String> {
    Some(name_of_model(&report.analysis.setup.get()?.model.as_ref()?.value))
}

pub fn blocks(report: &Report) -> Vec<Block> {
    let Some(setup) = report.analysis.setup.get() else { return Vec::new() };
    let table = table("What was assumed", "The rates rest on these values.", assumptions(setup))
        .csv("assumed")
        .keyed("what", "What", |row| row.what)
        .keyed("value", "Value", |row| row.value.as_ref().map_or("Not known", |known| &known.value).to_owned())
        .keyed("source", "From", |row| row.value.as_ref().map(|known| source_name(known.source)));
    setup.notes.iter().map(|note| Block::Text(note.to_string())).chain([table.block()]).collect()
}

fn assumptions(setup: &RunSetup) -> [Assumption; 9] {
    let tokens = |tokens: &u32| count((*tokens).into());
    [
        assumption("Model", setup.model.as_ref(), |id| name_of_model(id)),
        assumption("GPU", setup.device.as_ref(), |id| {
            Device::find(id).map_or(id.as_str(), |device| &device.name).into()
        }),
        assumption("Memory bandwidth", setup.bytes_per_s.as_ref(), |rate| format!("{}/s", bytes(*rate))),
        assumption("Peak in 16 bits", setup.flops_per_s.as_ref(), |rate| {
            format!("{} TFLOP/s", count((rate / 1e12) as u64))
        }),
        assumption("GPUs for each layer", setup.tp.as_ref(), u32::to_string),
        assumption("Weights", setup.weights.as_ref(), |format| format.name()),
        assumption("KV cache", setup.cache.as_ref(), |format| format.name()),
        assumption("Tokens in a step", setup.batch.as_ref(), tokens),
        assumption("Context of a request", setup.context.as_ref(), tokens),
    ]
}

fn source_name(source: Provenance) -> &'static str {
    match source {
        Provenance::User => "Your correction",
        Provenance::File => "The file",
        Provenance::DataSheet => "The data sheet",
        Provenance::Command => "The command line",
        Provenance::Log => "The engine's log",
        Provenance::Frames => "Python frames, and the number of layers",
        Provenance::Shapes => "The operators' shapes, and the number of layers",
        Provenance::Labels => "The steps' labels",
        Provenance::Kernels => "The kernels",
        Provenance::Published => "How the model is published",
        Provenance::Usual => "The usual value",
    }
}
