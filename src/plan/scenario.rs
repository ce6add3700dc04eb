//! What the user typed, as text by field. It is all that a link, the history or an export keeps, and the only part of
//! the planner that the page itself links.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// Raise it when a key or a default changes its meaning.
pub const FORMAT_VERSION: u64 = 1;
const VERSION_KEY: &str = "plan";
/// What was picked from one set of results, and means nothing for another.
const PICKS: [&str; 5] = ["pick_mode", "pick_both", "pick_prefill", "pick_decode", "case"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scenario(BTreeMap<String, String>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    Choose,
    Size,
    Step,
    Video,
    Accuracy,
    /// Analyze's, beside a trace.
    Floor,
}

impl View {
    /// Those of the Plan workspace, with their keys and titles.
    pub const TABS: [(Self, &str, &str); 5] = [
        (Self::Choose, "choose", "Choose a GPU"),
        (Self::Size, "size", "Size a deployment"),
        (Self::Step, "step", "Inside a step"),
        (Self::Video, "video", "Inside a video step"),
        (Self::Accuracy, "accuracy", "Accuracy"),
    ];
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

impl Scenario {
    /// With the fields that `apply` would set.
    pub fn with(mut self, changes: &str) -> Self {
        self.apply(changes);
        self
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        self.0.insert(key.into(), value.into());
    }

    pub fn take(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    pub fn forget_picks(&mut self) {
        self.0.retain(|key, _| !PICKS.contains(&key.as_str()));
    }

    pub fn view(&self) -> View {
        View::TABS.into_iter().find(|tab| Some(tab.1) == self.get("view")).map_or(View::Choose, |tab| tab.0)
    }

    /// Sets the fields of a text such as `device=l4&gpus=2`. A key with no `=` goes back to its default.
    pub fn apply(&mut self, changes: &str) {
        for change in changes.split('&').filter(|change| !change.is_empty()) {
            match change.split_once('=') {
                Some((key, value)) => self.set(&decode(key), decode(value)),
                None => drop(self.take(&decode(change))),
            }
        }
    }

    /// Without its `#`.
    pub fn to_fragment(&self) -> String {
        let fields = self.0.iter().map(|(key, value)| format!("&{}={}", encode(key), encode(value)));
        format!("{VERSION_KEY}={FORMAT_VERSION}{}", String::from_iter(fields))
    }

    /// None for a fragment that is not a scenario's.
    pub fn from_fragment(fragment: &str) -> Option<Result<Self, Error>> {
        let mut scenario = Self::default().with(fragment.trim_start_matches('#'));
        let version = scenario.take(VERSION_KEY)?;
        Some(check_version(version.parse().ok()).map(|()| scenario))
    }
}

fn encode(text: &str) -> String {
    let piece = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(piece).collect()
}

fn decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(b"%".iter().chain(piece.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
