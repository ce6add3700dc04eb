//! Turns typed text into values. A bad value is noted at its field and a stand-in is returned, so that one pass finds
//! every problem.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fields::{Field, FieldGroup};
use super::numbers;
use crate::plan::key::Key;
use crate::plan::scenario::Scenario;
use crate::text::quoted;

/// What is wrong with the value of a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub key: Key,
    pub message: String,
}

pub struct FormReader<'a> {
    pub scenario: &'a Scenario,
    groups: &'a [FieldGroup],
    pub problems: Vec<Problem>,
}

impl<'a> FormReader<'a> {
    pub fn new(scenario: &'a Scenario, groups: &'a [FieldGroup]) -> Self {
        Self { scenario, groups, problems: Vec::new() }
    }

    fn field(&self, key: Key) -> Option<&'a Field> {
        self.groups.iter().flat_map(|group| &group.fields).find(|field| field.key == key)
    }

    fn default_text(&self, key: Key) -> &'a str {
        self.field(key).map_or("", |field| &field.default)
    }

    /// Only a field's first problem is kept.
    pub fn refuse(&mut self, key: Key, message: impl Into<String>) {
        if self.problems.iter().all(|problem| problem.key != key) {
            self.problems.push(Problem { key, message: message.into() });
        }
    }

    pub fn text(&self, key: Key) -> &'a str {
        self.scenario.get(key).unwrap_or_else(|| self.default_text(key)).trim()
    }

    /// The chosen values, in the order in which the field offers them.
    fn chosen_ids(&mut self, key: Key) -> Vec<&'a str> {
        let typed: Vec<_> = self.text(key).split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
        let choices = self.field(key).map_or(&[][..], |field| &field.choices);
        let offered: Vec<_> = choices.iter().map(|choice| choice.value.as_str()).collect();
        if let Some(unknown) = typed.iter().find(|item| !offered.contains(item)) {
            self.refuse(key, format!("{} is not one of the choices.", quoted(unknown)));
        }
        offered.into_iter().filter(|id| typed.contains(id)).collect()
    }

    /// The one chosen value, for a field whose choices are the rows of a table.
    pub fn chosen_id(&mut self, key: Key) -> &'a str {
        if let [only] = self.chosen_ids(key)[..] {
            return only;
        }
        self.refuse(key, "Choose one.");
        self.default_text(key)
    }

    /// The one chosen value, for a field whose choices are the variants of an enum.
    pub fn choice<T: DeserializeOwned>(&mut self, key: Key) -> Option<T> {
        let id = self.chosen_id(key);
        self.variant(key, id)
    }

    pub fn choices<T: DeserializeOwned>(&mut self, key: Key) -> Vec<T> {
        self.chosen_ids(key).into_iter().filter_map(|id| self.variant(key, id)).collect()
    }

    /// This fails only if the form offers a choice that the enum lacks.
    fn variant<T: DeserializeOwned>(&mut self, key: Key, id: &str) -> Option<T> {
        let variant = serde_json::from_value(id.into()).ok();
        if variant.is_none() {
            self.refuse(key, format!("{} is not supported.", quoted(id)));
        }
        variant
    }

    /// The list is empty only where the field may be left blank.
    pub fn numbers(&mut self, key: Key) -> Vec<f64> {
        let Some(field) = self.field(key) else {
            self.refuse(key, format!("This view has no field {}.", quoted(&key.name())));
            return Vec::new();
        };
        numbers::parse(field, self.text(key)).unwrap_or_else(|message| {
            self.refuse(key, message);
            numbers::parse(field, &field.default).unwrap_or_default()
        })
    }

    pub fn optional(&mut self, key: Key) -> Option<f64> {
        self.numbers(key).first().copied()
    }

    pub fn number(&mut self, key: Key) -> f64 {
        self.optional(key).unwrap_or_else(|| {
            self.refuse(key, "Enter a number.");
            1.0
        })
    }

    pub fn whole_number(&mut self, key: Key) -> u32 {
        self.number(key) as u32
    }
}
