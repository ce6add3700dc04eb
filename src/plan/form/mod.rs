//! The fields that a view has, and the reading of what was typed in them.

mod reader;

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

pub use self::reader::Reader;
use super::scenario::{Scenario, View};
use super::video::VIDEO_MODELS;
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::Format;

/// The id of a model that was read from a dropped file.
pub const DROPPED: &str = "config";
pub const CUSTOM: &str = "custom";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    pub title: String,
    pub note: String,
    pub is_open: bool,
    /// They choose what the results show, and stand above them.
    pub is_options: bool,
    pub fields: Vec<Field>,
    views: Vec<View>,
    /// A view in which it starts closed all the same.
    folded_in: Option<View>,
    /// A key without which the group is left out.
    needs: Option<String>,
    has_prices: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Field {
    pub key: String,
    pub label: String,
    pub hint: String,
    pub default: String,
    /// What leaving it empty means, if that is allowed.
    pub blank: Option<String>,
    /// Keys and names.
    pub choices: Vec<(String, String)>,
    pub is_list: bool,
    pub is_wide: bool,
    /// The key that is set while the field's checkbox is cleared.
    pub skip_key: Option<String>,
    range: Option<(f64, f64)>,
    is_whole: bool,
    only_with: Option<(String, String)>,
}

/// The key of a field, and what is wrong with its value.
pub type Problem = (String, String);

#[derive(Deserialize)]
struct Table {
    group: Vec<Group>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| crate::knowledge::table(include_str!("../data/fields.toml")));

pub fn groups(view: View, scenario: &Scenario) -> Vec<Group> {
    let is_shown =
        |group: &&Group| group.views.contains(&view) && group.needs.iter().all(|key| scenario.get(key).is_some());
    let mut groups = Vec::from_iter(TABLE.group.iter().filter(is_shown).cloned());
    for group in &mut groups {
        group.is_open &= group.folded_in != Some(view);
        group.fields.retain(|field| field.only_with.iter().all(|(key, value)| scenario.get(key) == Some(value)));
        for field in &mut group.fields {
            field.choices.extend(listed_choices(&field.key, view, scenario));
        }
        if group.has_prices {
            group.fields.extend(Device::all().iter().map(price_field));
        }
    }
    groups
}

fn listed_choices(key: &str, view: View, scenario: &Scenario) -> Vec<(String, String)> {
    let dropped = |key: &str| scenario.get(key).map(|_| (DROPPED, "The dropped config.json"));
    let custom = (view != View::Floor).then_some((CUSTOM, "A custom device"));
    let pairs: Vec<(&str, &str)> = match key {
        "model" => Model::all().iter().map(|model| (&*model.id, &*model.name)).chain(dropped("config")).collect(),
        "video" => VIDEO_MODELS.iter().map(|model| (model.id, model.name)).chain(dropped("video_config")).collect(),
        "device" => Device::all().iter().map(|device| (&*device.id, &*device.name)).chain(custom).collect(),
        "weights" | "video_weights" => Format::ALL.map(|format| (format.key(), format.name())).into(),
        "engine" => Engine::ALL.map(|engine| (super::engine_key(engine), engine.name())).into(),
        _ => Vec::new(),
    };
    pairs.into_iter().map(|(key, name)| (key.into(), name.into())).collect()
}

fn price_field(device: &Device) -> Field {
    let price = device.price.as_ref();
    Field {
        key: format!("price.{}", device.id),
        label: device.name.clone(),
        hint: price
            .map(|price| format!("${:.2} on {}, {}", price.usd_per_hour, price.date, price.basis))
            .unwrap_or_default(),
        default: price.map(|price| price.usd_per_hour.to_string()).unwrap_or_default(),
        blank: Some("no price".into()),
        skip_key: Some(format!("skip.{}", device.id)),
        range: Some((0.001, 1e5)),
        is_wide: true,
        ..Field::default()
    }
}
