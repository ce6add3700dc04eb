//! The groups of fields in each view. They come from `data/fields.toml`, and from the tables of models and devices.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::models::video::VIDEO_MODELS;
use crate::knowledge::precision::NumberFormat;
use crate::plan::engine;
use crate::plan::key::{CUSTOM_DEVICE, DROPPED_MODEL, Key};
use crate::plan::scenario::{PlanView, Scenario};

const PRICE_RANGE: NumberRange = NumberRange { least: 0.001, most: 1e5 };
/// With an arrival rate, the number of GPUs is the answer, so its limit starts out of the way.
const GPUS_UNDER_TRAFFIC: &str = "512";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FieldGroup {
    pub title: String,
    pub note: String,
    pub is_open: bool,
    /// Its fields choose what the results show, and stand above them.
    pub is_options: bool,
    pub fields: Vec<Field>,
    views: Vec<PlanView>,
    /// In this view the group starts closed, whatever `is_open` says.
    folded_in: Option<PlanView>,
    /// The group is left out unless the scenario has this key.
    needs: Option<Key>,
    has_prices: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub key: Key,
    pub label: String,
    #[serde(default)]
    pub hint: String,
    #[serde(default)]
    pub default: String,
    /// What leaving it empty means, if that is allowed.
    pub blank: Option<String>,
    #[serde(default)]
    pub choices: Vec<FieldChoice>,
    #[serde(default)]
    pub is_list: bool,
    #[serde(default)]
    pub is_wide: bool,
    /// The key that is set while the field's checkbox is cleared.
    pub skip_key: Option<Key>,
    pub(super) range: Option<NumberRange>,
    #[serde(default)]
    pub(super) is_whole: bool,
    only_with: Option<Condition>,
    needs: Option<Key>,
    without: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldChoice {
    /// What the scenario holds when this is chosen.
    pub value: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NumberRange {
    pub least: f64,
    pub most: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Condition {
    key: Key,
    value: String,
}

#[derive(Deserialize)]
struct Table {
    group: Vec<FieldGroup>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| crate::knowledge::table(include_str!("../data/fields.toml")));

pub fn groups(view: PlanView, scenario: &Scenario) -> Vec<FieldGroup> {
    let shown = TABLE.group.iter().filter(|group| group.is_shown(view, scenario));
    shown.map(|group| group.clone().completed(view, scenario)).collect()
}

impl FieldGroup {
    fn is_shown(&self, view: PlanView, scenario: &Scenario) -> bool {
        self.views.contains(&view) && self.needs.is_none_or(|key| scenario.has(key))
    }

    fn completed(mut self, view: PlanView, scenario: &Scenario) -> Self {
        if self.folded_in == Some(view) {
            self.is_open = false;
        }
        self.fields.retain(|field| field.is_shown(scenario));
        for field in &mut self.fields {
            field.choices.extend(choices_from_tables(field.key, view, scenario));
            if field.key == Key::Gpus && scenario.get(Key::Rate).is_some_and(|rate| !rate.trim().is_empty()) {
                field.default = GPUS_UNDER_TRAFFIC.into();
            }
        }
        if self.has_prices {
            self.fields.extend(Device::all().iter().map(price_field));
        }
        self
    }
}

impl Field {
    fn is_shown(&self, scenario: &Scenario) -> bool {
        self.only_with.as_ref().is_none_or(|condition| scenario.get(condition.key) == Some(&condition.value))
            && self.needs.is_none_or(|key| scenario.has(key))
            && self.without.is_none_or(|key| !scenario.has(key))
    }

    /// What the field shows: the scenario's text, or else the default.
    pub fn value_in<'a>(&'a self, scenario: &'a Scenario) -> &'a str {
        scenario.get(self.key).unwrap_or(&self.default)
    }
}

fn choice(value: &str, name: &str) -> FieldChoice {
    FieldChoice { value: value.into(), name: name.into() }
}

fn choices_from_tables(key: Key, view: PlanView, scenario: &Scenario) -> Vec<FieldChoice> {
    let mut choices: Vec<_> = match key {
        Key::Model => Model::all().iter().map(|model| choice(&model.id, &model.name)).collect(),
        Key::VideoModel => VIDEO_MODELS.map(|model| choice(model.id, model.name)).into(),
        Key::Device => Device::all().iter().map(|device| choice(&device.id, &device.name)).collect(),
        Key::Weights | Key::VideoWeights => NumberFormat::ALL.map(|format| choice(format.key(), &format.name())).into(),
        Key::Engine => Engine::ALL.map(|engine| choice(engine::traits(engine).key, engine.name())).into(),
        _ => Vec::new(),
    };
    let has_dropped_config = match key {
        Key::Model => scenario.has(Key::Config),
        Key::VideoModel => scenario.has(Key::VideoConfig),
        _ => false,
    };
    if has_dropped_config {
        choices.push(choice(DROPPED_MODEL, "The dropped config.json"));
    }
    if key == Key::Arrival && scenario.has(Key::Log) {
        choices.push(choice("log", "As in the log"));
    }
    if key == Key::Device && view != PlanView::Floor {
        choices.push(choice(CUSTOM_DEVICE, "A custom device"));
    }
    choices
}

fn price_field(device: &'static Device) -> Field {
    let price = device.price.as_ref();
    let hint = price.map(|price| format!("${:.2} on {}, {}", price.usd_per_hour, price.date, price.basis));
    Field {
        key: Key::Price(&device.id),
        label: device.name.clone(),
        hint: hint.unwrap_or_default(),
        default: price.map(|price| price.usd_per_hour.to_string()).unwrap_or_default(),
        blank: Some("no price".into()),
        choices: Vec::new(),
        is_list: false,
        is_wide: true,
        skip_key: Some(Key::Skip(&device.id)),
        range: Some(PRICE_RANGE),
        is_whole: false,
        only_with: None,
        needs: None,
        without: None,
    }
}
