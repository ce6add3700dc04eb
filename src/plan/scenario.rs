//! What the user typed, as text by key. It is all that a link, the history or an export keeps.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::key::Key;
use crate::error::Error;

/// Raise it when a key or a default changes its meaning.
pub const FORMAT_VERSION: u64 = 1;
const VERSION_NAME: &str = "plan";

/// These say what was picked from one set of results, and mean nothing for another.
const PICKS: [Key; 5] = [Key::PickMode, Key::PickBoth, Key::PickPrefill, Key::PickDecode, Key::Case];

pub const CALIBRATION: [Key; 7] = [
    Key::CalibratedFor,
    Key::CalibratedFit,
    Key::DecodeScale,
    Key::DecodeHost,
    Key::PrefillScale,
    Key::PrefillHost,
    Key::LaunchScale,
];
/// These make one workload, so they are kept or replaced together.
const WORKLOAD: [Key; 5] = [Key::Input, Key::Output, Key::Rate, Key::Log, Key::Concurrency];
const LIMITS: [Key; 3] = [Key::Ttft, Key::Tpot, Key::Gpus];
/// A trace's plan has these only if the trace's run did.
const OF_ANOTHER_RUN: [Key; 7] =
    [Key::Config, Key::Hub, Key::Tuning, Key::Drafts, Key::Images, Key::Profile, Key::ProfiledFor];

/// A link escapes all but the unreserved characters of RFC 3986. Unlike in a form's query, `+` is not a space.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Entries are kept by name, so that one which this version does not know stays in the link.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scenario(BTreeMap<String, String>);

impl Scenario {
    pub fn get(&self, key: Key) -> Option<&str> {
        self.0.get(&*key.name()).map(String::as_str)
    }

    pub fn has(&self, key: Key) -> bool {
        self.get(key).is_some()
    }

    pub fn set(&mut self, key: Key, value: impl ToString) {
        self.0.insert(key.into(), value.to_string());
    }

    /// Puts a field back to its default.
    pub fn reset(&mut self, key: Key) {
        self.0.remove(&*key.name());
    }

    pub fn forget_picks(&mut self) {
        for key in PICKS {
            self.reset(key);
        }
    }

    pub fn view(&self) -> PlanView {
        let is_named = |view: &PlanView| Some(view.key()) == self.get(Key::View);
        PlanView::TABS.into_iter().find(is_named).unwrap_or(PlanView::Choose)
    }

    pub fn apply(&mut self, edits: &Edits) {
        for edit in &edits.0 {
            match &edit.value {
                Some(value) => self.set(edit.key, value),
                None => self.reset(edit.key),
            }
        }
    }

    /// Takes what ran from a trace's plan, and keeps the prices, the workload and the limits that were typed here.
    pub fn with_trace(&self, of_trace: &Self) -> Self {
        let mut merged = self.clone();
        merged.forget_picks();
        merged.apply(&Edits::resetting(&CALIBRATION));
        if of_trace.has(Key::Model) {
            merged.apply(&Edits::resetting(&OF_ANOTHER_RUN));
        }
        // An earlier trace's workload and limits were not typed by the user.
        let is_typed = !self.has(Key::CalibratedFor) || self.has(Key::Rate);
        let mut taken = of_trace.clone();
        if is_typed && WORKLOAD.into_iter().any(|key| self.has(key)) {
            taken.apply(&Edits::resetting(&WORKLOAD).and(Edits::resetting(&LIMITS)));
        } else {
            merged.apply(&Edits::resetting(&WORKLOAD));
            for key in LIMITS.into_iter().filter(|key| is_typed && self.has(*key)) {
                taken.reset(key);
            }
        }
        merged.0.extend(taken.0);
        merged
    }

    /// Applies a text such as `device=l4&gpus=2`, from a link or a pick. A name with no `=` goes back to its default.
    pub fn apply_query(&mut self, query: &str) {
        for entry in query.split('&').filter(|entry| !entry.is_empty()) {
            match entry.split_once('=') {
                Some((name, value)) => self.0.insert(decoded(name), decoded(value)),
                None => self.0.remove(&decoded(entry)),
            };
        }
    }

    /// The fragment of a link to the scenario, without its `#`.
    pub fn to_fragment(&self) -> String {
        let mut entries = vec![format!("{VERSION_NAME}={FORMAT_VERSION}")];
        entries.extend(self.0.iter().map(|(name, value)| encoded_entry(name, value)));
        entries.join("&")
    }

    /// Returns `None` for a fragment that is not a scenario's.
    pub fn from_fragment(fragment: &str) -> Option<Result<Self, Error>> {
        let mut scenario = Self::default();
        scenario.apply_query(fragment.trim_start_matches('#'));
        let version = scenario.0.remove(VERSION_NAME)?;
        Some(check_version(version.parse().ok()).map(|()| scenario))
    }
}

pub fn check_version(version: Option<u64>) -> Result<(), Error> {
    match version {
        Some(1..=FORMAT_VERSION) => Ok(()),
        Some(newer) if newer > FORMAT_VERSION => Err(Error::new(format!(
            "The scenario is of format version {newer}, which is newer than this page. Open it with a newer Stallscope."
        ))),
        _ => Err(Error::new("The scenario has no valid format version. It may have been cut short or edited.")),
    }
}

fn encoded_entry(name: &str, value: &str) -> String {
    format!("{}={}", utf8_percent_encode(name, ESCAPED), utf8_percent_encode(value, ESCAPED))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Changes to a scenario, such as a pick or a suggestion makes. They apply in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edits(Vec<Edit>);

#[derive(Clone, Debug, PartialEq)]
struct Edit {
    key: Key,
    /// `None` puts the field back to its default.
    value: Option<String>,
}

impl Edits {
    pub fn setting(key: Key, value: impl ToString) -> Self {
        Self::default().and_set(key, value)
    }

    pub fn resetting(keys: &[Key]) -> Self {
        Self(keys.iter().map(|&key| Edit { key, value: None }).collect())
    }

    /// Takes out what a dropped file put in.
    pub fn removing(key: Key) -> Self {
        match key {
            Key::Log => Self::resetting(&[Key::Log, Key::Arrival]),
            Key::Profile => Self::resetting(&[Key::Profile, Key::ProfiledFor]),
            other => Self::resetting(&[other]),
        }
    }

    pub fn and_set(mut self, key: Key, value: impl ToString) -> Self {
        self.0.push(Edit { key, value: Some(value.to_string()) });
        self
    }

    pub fn and(mut self, later: Self) -> Self {
        self.0.extend(later.0);
        self
    }

    /// The key of a row or a button that makes these edits. `Scenario::apply_query` reads it.
    pub fn to_query(&self) -> String {
        let entry = |edit: &Edit| match &edit.value {
            Some(value) => encoded_entry(&edit.key.name(), value),
            None => edit.key.into(),
        };
        self.0.iter().map(entry).collect::<Vec<_>>().join("&")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanView {
    Choose,
    Size,
    Step,
    Video,
    Accuracy,
    /// This one is never shown. Its fields check what is said to have run in a trace.
    Floor,
}

impl PlanView {
    /// The views of the Plan workspace.
    pub const TABS: [Self; 5] = [Self::Choose, Self::Size, Self::Step, Self::Video, Self::Accuracy];

    pub fn key(self) -> &'static str {
        match self {
            Self::Choose => "choose",
            Self::Size => "size",
            Self::Step => "step",
            Self::Video => "video",
            Self::Accuracy => "accuracy",
            Self::Floor => "floor",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Choose => "Choose a GPU",
            Self::Size => "Size a deployment",
            Self::Step => "Inside a step",
            Self::Video => "Inside a video step",
            Self::Accuracy => "Accuracy",
            Self::Floor => "What ran",
        }
    }
}
