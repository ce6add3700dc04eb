//! Files dropped on the planner: a model's config, a Dynamo profile, or an exported scenario.

use serde_json::{Value, json};

use super::form::{self, DROPPED, Reader};
use super::profile::{Profile, npz};
use super::scenario::{Scenario, View, check_version};
use super::video::VideoModel;
use crate::error::Error;
use crate::import::unicode;
use crate::knowledge::models::config;
use crate::text::quoted;

pub const MOST_BYTES: u64 = 8 << 20;
const ACCEPTED: &str = "Plan opens a Hugging Face config.json, a Dynamo profile (webui_data.json or raw_data) or an exported \
    scenario. Traces open in Analyze.";

pub fn too_large(name: &str) -> Error {
    Error::new(format!("{} is over {} MiB. {ACCEPTED}", quoted(name), MOST_BYTES >> 20))
}

/// The scenario with the file in it.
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
    } else if Profile::is_source(&json) {
        add_profile(&mut scenario, &json).map_err(refuse)?;
    } else if let Some(video) = VideoModel::from_config(&json) {
        video.map_err(refuse)?;
        scenario.set("video_config", config::abridged(&json).to_string());
        scenario.apply(&format!("video={DROPPED}&view=video"));
    } else if ["model_type", "architectures", "_class_name", "text_config"].iter().any(|key| json.get(key).is_some()) {
        config::read(&json).map_err(refuse)?;
        scenario.set("config", config::abridged(&json).to_string());
        scenario.apply(&format!("model={DROPPED}&hub&calibrated_for"));
        if matches!(scenario.view(), View::Video | View::Accuracy) {
            scenario.take("view");
        }
    } else {
        return Err(foreign("is not a file that Plan reads"));
    }
    Ok(scenario)
}

fn add_profile(scenario: &mut Scenario, json: &Value) -> Result<(), String> {
    let groups = form::groups(View::Size, scenario);
    let mut form = Reader::new(scenario, &groups);
    let lengths = (form.number("input"), form.number("output"));
    let earlier = scenario.get("profile").and_then(|text| Profile::from_text(text).ok());
    let profile = earlier.unwrap_or_default().with(json, lengths)?;
    if let Some((input, output)) = profile.lengths() {
        scenario.apply(&format!("input={input}&output={output}"));
    }
    scenario.set("profile", json!(profile).to_string());
    scenario.apply("view=size&mode=ratio");
    Ok(())
}
