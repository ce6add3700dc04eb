//! Files dropped on the planner: a model's config, a request log, a Dynamo profile, or an exported scenario.

use serde_json::{Value, json};

use super::form::{self, FormReader};
use super::key::{DROPPED_MODEL, Key};
use super::profile::{Lengths, Profile, npz};
use super::scenario::{PlanView, Scenario, check_version};
use super::search::Mode;
use super::study::{Calibration, profile_subject};
use super::traffic::{RequestLog, read_log};
use crate::error::Error;
use crate::import::unicode;
use crate::knowledge::models::config;
use crate::knowledge::models::video::VideoModel;
use crate::knowledge::precision::NumberFormat;
use crate::text::quoted;
use crate::view::rounded;

pub const MOST_BYTES: u64 = 64 << 20;
const ACCEPTED: &str = "Plan opens a Hugging Face config.json, a request log (CSV or JSON lines with each request's \
    input and output tokens), a Dynamo profile (webui_data.json or raw_data) or an exported scenario. Traces open in \
    Analyze.";
/// A Hugging Face config has at least one of these.
const CONFIG_KEYS: [&str; 4] = ["model_type", "architectures", "_class_name", "text_config"];
const READ_ENDINGS: [&str; 5] = [".json", ".jsonl", ".csv", ".tsv", ".npz"];
/// These parts of a path mark the other files in a model's or a profiler's folder.
const COMPANIONS: &str = "tokenizer vocab special_tokens added_tokens chat_template generation_config processor_config \
    .index.json vae/ text_encoder image_encoder scheduler/ aiperf gap_";
/// These add to a config, so they are read after it.
const SUPPLEMENTS: [&str; 2] = ["hf_quant_config", "model_index"];
const RATE_DIGITS: i32 = 3;

pub fn too_large(name: &str) -> Error {
    Error::new(format!("{} is over {} MiB. {ACCEPTED}", quoted(name), MOST_BYTES >> 20))
}

/// Leaves out what else a dropped folder holds. If that would be everything, all stay, to be refused by name.
pub fn in_reading_order<T>(mut files: Vec<T>, name: fn(&T) -> &str) -> Vec<T> {
    let is_wanted = |file: &T| {
        let name = name(file).to_lowercase();
        let is_companion = COMPANIONS.split_whitespace().any(|part| name.contains(part));
        !is_companion && READ_ENDINGS.iter().any(|ending| name.ends_with(ending))
    };
    if files.iter().any(is_wanted) {
        files.retain(is_wanted);
    }
    let (supplements, mut ordered): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| SUPPLEMENTS.iter().any(|part| name(file).contains(part)));
    ordered.extend(supplements);
    ordered
}

/// Returns the scenario with the file in it.
pub fn open(mut scenario: Scenario, name: &str, bytes: &[u8]) -> Result<Scenario, Error> {
    let refuse = |reason: String| Error::new(format!("{} cannot be used: {reason}.", quoted(name)));
    let foreign = |reason: &str| Error::new(format!("{} {reason}. {ACCEPTED}", quoted(name)));
    scenario.forget_picks();
    let json: Value = match bytes {
        [] => return Err(foreign("is empty")),
        [b'P', b'K', ..] => npz::read(bytes).map_err(refuse)?,
        _ => {
            let text = unicode::decode(bytes);
            if let Some(log) = read_log(&text) {
                add_log(&mut scenario, &log.map_err(refuse)?);
                return Ok(scenario);
            }
            // Python writes `Infinity` into some configs, which is not JSON.
            let json =
                serde_json::from_str(&text).or_else(|_| serde_json::from_str(&text.replace("Infinity", "1e308")));
            let no_log = "is not a request log with columns such as `input_tokens` and `output_tokens`";
            json.map_err(|error| foreign(&format!("{no_log}, and is not valid JSON ({error})")))?
        }
    };
    if let Some(saved) = json.get("scenario") {
        check_version(json["format_version"].as_u64())?;
        return serde_json::from_value(saved.clone())
            .map_err(|_| refuse("its `scenario` is not a set of texts".into()));
    }
    if Profile::is_profiler_file(&json) {
        add_profile(&mut scenario, &json).map_err(refuse)?;
    } else if let Some(video_model) = VideoModel::from_config(&json) {
        video_model.map_err(refuse)?;
        add_video_model(&mut scenario, &json);
    } else if json["_class_name"] == "WanPipeline" {
        scenario.set(Key::VideoNetworks, if json["transformer_2"][0].is_string() { 2 } else { 1 });
    } else if CONFIG_KEYS.iter().any(|key| json.get(key).is_some()) {
        add_language_model(&mut scenario, &json).map_err(refuse)?;
    } else if let Some(settings) = config::separate_quantisation(&json) {
        add_quantisation(&mut scenario, settings).map_err(refuse)?;
    } else {
        return Err(foreign("is not a file that Plan reads"));
    }
    Ok(scenario)
}

fn add_log(scenario: &mut Scenario, log: &RequestLog) {
    scenario.set(Key::Log, log);
    scenario.set(Key::Input, log.mean(|entry| entry.input));
    scenario.set(Key::Output, log.mean(|entry| entry.output).max(2.0));
    match log.requests_per_s() {
        Some(rate) => {
            scenario.set(Key::Rate, rounded(rate, RATE_DIGITS));
            scenario.set(Key::Arrival, "log");
        }
        None if scenario.get(Key::Arrival) == Some("log") => scenario.reset(Key::Arrival),
        None => {}
    }
    if scenario.view() != PlanView::Choose {
        scenario.set(Key::View, PlanView::Size.key());
    }
}

/// Wan 2.2 has two networks with the same config, so that config coming again is the second.
fn add_video_model(scenario: &mut Scenario, json: &Value) {
    let config = config::abridged(json).to_string();
    if scenario.get(Key::VideoConfig) == Some(&config) && scenario.get(Key::VideoModel) == Some(DROPPED_MODEL) {
        scenario.set(Key::VideoNetworks, 2);
    } else {
        scenario.reset(Key::VideoNetworks);
    }
    scenario.set(Key::VideoConfig, config);
    scenario.set(Key::VideoModel, DROPPED_MODEL);
    scenario.set(Key::View, PlanView::Video.key());
}

fn set_config(scenario: &mut Scenario, json: &Value) -> Result<(), String> {
    config::read(json)?;
    scenario.set(Key::Config, config::abridged(json));
    if config::quantisation(json)?.is_some_and(|formats| formats.has_fp8_cache) {
        scenario.set(Key::Kv, NumberFormat::Fp8.key());
    }
    Ok(())
}

fn add_language_model(scenario: &mut Scenario, json: &Value) -> Result<(), String> {
    let had_dropped_model = scenario.get(Key::Model) == Some(DROPPED_MODEL);
    set_config(scenario, json)?;
    scenario.set(Key::Model, DROPPED_MODEL);
    // These described the model that was there before.
    scenario.reset(Key::Hub);
    scenario.apply(&Calibration::removal());
    if had_dropped_model && scenario.has(Key::ProfiledFor) {
        scenario.set(Key::ProfiledFor, "another model");
    }
    if matches!(scenario.view(), PlanView::Video | PlanView::Accuracy) {
        scenario.reset(Key::View);
    }
    Ok(())
}

fn add_quantisation(scenario: &mut Scenario, settings: &Value) -> Result<(), String> {
    match scenario.get(Key::Config).and_then(|text| serde_json::from_str(text).ok()) {
        Some(config) if scenario.get(Key::Model) == Some(DROPPED_MODEL) => {
            set_config(scenario, &config::with_quantisation(config, settings))
        }
        _ => Err("it gives only number formats, so drop it together with its config.json".into()),
    }
}

fn add_profile(scenario: &mut Scenario, json: &Value) -> Result<(), String> {
    let groups = form::groups(PlanView::Size, scenario);
    let mut form = FormReader::new(scenario, &groups);
    let typed_lengths = Lengths { input: form.number(Key::Input), output: form.number(Key::Output) };
    let subject = profile_subject(&form);
    let earlier = scenario.get(Key::Profile).and_then(|text| Profile::from_text(text).ok());
    let profile = earlier.unwrap_or_default().with_file(json, typed_lengths)?;
    if let Some(lengths) = profile.swept_lengths() {
        scenario.set(Key::Input, lengths.input);
        scenario.set(Key::Output, lengths.output);
    }
    scenario.set(Key::Profile, json!(profile));
    scenario.set(Key::ProfiledFor, subject);
    scenario.set(Key::View, PlanView::Size.key());
    scenario.set(Key::Mode, Mode::Ratio.key());
    Ok(())
}
