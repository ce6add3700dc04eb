//! Files dropped on the planner: a model's config, a Dynamo profile, or an exported scenario.

use serde_json::{Value, json};

use super::form::{self, FormReader};
use super::key::{DROPPED_MODEL, Key};
use super::profile::{Lengths, Profile, npz};
use super::scenario::{PlanView, Scenario, check_version};
use super::search::Mode;
use crate::error::Error;
use crate::import::unicode;
use crate::knowledge::models::config;
use crate::knowledge::models::video::VideoModel;
use crate::text::quoted;

pub const MOST_BYTES: u64 = 8 << 20;
const ACCEPTED: &str = "Plan opens a Hugging Face config.json, a Dynamo profile (webui_data.json or raw_data) or an \
    exported scenario. Traces open in Analyze.";
/// A Hugging Face config has at least one of these.
const CONFIG_KEYS: [&str; 4] = ["model_type", "architectures", "_class_name", "text_config"];

pub fn too_large(name: &str) -> Error {
    Error::new(format!("{} is over {} MiB. {ACCEPTED}", quoted(name), MOST_BYTES >> 20))
}

/// Returns the scenario with the file in it.
pub fn open(mut scenario: Scenario, name: &str, bytes: &[u8]) -> Result<Scenario, Error> {
    let refuse = |reason: String| Error::new(format!("{} cannot be used: {reason}.", quoted(name)));
    let foreign = |reason: &str| Error::new(format!("{} {reason}. {ACCEPTED}", quoted(name)));
    let json: Value = match bytes {
        [] => return Err(foreign("is empty")),
        [b'P', b'K', ..] => npz::read(bytes).map_err(refuse)?,
        _ => serde_json::from_str(&unicode::decode(bytes))
            .map_err(|error| foreign(&format!("is not valid JSON ({error})")))?,
    };
    scenario.forget_picks();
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
    } else if CONFIG_KEYS.iter().any(|key| json.get(key).is_some()) {
        config::read(&json).map_err(refuse)?;
        add_language_model(&mut scenario, &json);
    } else {
        return Err(foreign("is not a file that Plan reads"));
    }
    Ok(scenario)
}

fn add_video_model(scenario: &mut Scenario, json: &Value) {
    scenario.set(Key::VideoConfig, config::abridged(json));
    scenario.set(Key::VideoModel, DROPPED_MODEL);
    scenario.set(Key::View, PlanView::Video.key());
}

fn add_language_model(scenario: &mut Scenario, json: &Value) {
    scenario.set(Key::Config, config::abridged(json));
    scenario.set(Key::Model, DROPPED_MODEL);
    // These two described the model that was there before.
    scenario.reset(Key::Hub);
    scenario.reset(Key::CalibratedFor);
    if matches!(scenario.view(), PlanView::Video | PlanView::Accuracy) {
        scenario.reset(Key::View);
    }
}

fn add_profile(scenario: &mut Scenario, json: &Value) -> Result<(), String> {
    let groups = form::groups(PlanView::Size, scenario);
    let mut form = FormReader::new(scenario, &groups);
    let typed_lengths = Lengths { input: form.number(Key::Input), output: form.number(Key::Output) };
    let earlier = scenario.get(Key::Profile).and_then(|text| Profile::from_text(text).ok());
    let profile = earlier.unwrap_or_default().with_file(json, typed_lengths)?;
    if let Some(lengths) = profile.swept_lengths() {
        scenario.set(Key::Input, lengths.input);
        scenario.set(Key::Output, lengths.output);
    }
    scenario.set(Key::Profile, json!(profile));
    scenario.set(Key::View, PlanView::Size.key());
    scenario.set(Key::Mode, Mode::Ratio.key());
    Ok(())
}
