//! An engine's settings as typed values. No text of a log or a command is a value, so values can be shown.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The variables that are read from the environment. All others may be private.
pub const VARIABLES: [&str; 4] =
    ["CUDA_LAUNCH_BLOCKING", "PYTORCH_NO_CUDA_MEMORY_CACHING", "VLLM_BATCH_INVARIANT", "VLLM_LOG_STATS_INTERVAL"];

/// The values other than numbers and switches that are recognised.
const CHOICES: [&str; 11] = [
    "disabled",
    "fp8",
    "fp8_e4m3",
    "fp8_e5m2",
    "fp8_ds_mla",
    "fp4_e2m1",
    "nvfp4",
    "FULL",
    "PIECEWISE",
    "FULL_AND_PIECEWISE",
    "FULL_DECODE_ONLY",
];

/// For most settings `auto` leaves things as they are, but any value of this one turns a feature on.
const ON_WITH_ANY_VALUE: &str = "flashinfer_allreduce_fusion_backend";

/// The suffixes of vLLM's numbers.
const MULTIPLES: [(char, f64); 6] =
    [('k', 1e3), ('m', 1e6), ('g', 1e9), ('K', 1024.0), ('M', 1_048_576.0), ('G', 1_073_741_824.0)];

/// No setting is larger, and a whole number up to this prints exactly.
const LARGEST_NUMBER: f64 = 1e15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SettingValue {
    On,
    /// False, or not set.
    Off,
    Number(f64),
    Choice(&'static str),
    /// The engine has the setting, but its value is text that we do not know.
    Other,
}

/// A later source overrules an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SettingSource {
    Default,
    Environment,
    Command,
    Trace,
    Log,
}

/// Names are looked up in any spelling: `--max-num-seqs` is `max_num_seqs`.
#[derive(Default)]
pub struct EngineSettings(BTreeMap<String, BTreeMap<SettingSource, SettingValue>>);

impl EngineSettings {
    pub fn set(&mut self, name: &str, value: SettingValue, source: SettingSource) {
        self.0.entry(key(name)).or_default().insert(source, value);
    }

    pub fn stated_by(&self, name: &str, source: SettingSource) -> Option<SettingValue> {
        self.0.get(&key(name))?.get(&source).copied()
    }

    /// The value that holds, and where it was found.
    pub fn resolved(&self, name: &str) -> Option<(&SettingSource, &SettingValue)> {
        self.0.get(&key(name))?.last_key_value()
    }

    pub fn get(&self, name: &str) -> Option<SettingValue> {
        self.resolved(name).map(|(_, value)| *value)
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.get(name)?.number()
    }

    pub fn is_on(&self, name: &str) -> bool {
        matches!(self.get(name), Some(SettingValue::On | SettingValue::Choice(_)))
    }

    /// Reads every `name=value` and `'name': value`, as Python prints objects and as JSON is written. Where a name
    /// comes twice, the first counts, since the later one belongs to something nested.
    pub fn read_pairs(&mut self, text: &str, source: SettingSource) {
        for (position, _) in text.rmatch_indices(['=', ':']) {
            let before = text[..position].trim_end_matches(['\'', '"']);
            let name = &before[before.trim_end_matches(is_of_name).len()..];
            let after = text[position + 1..].trim_start_matches([' ', '\'', '"', '<']);
            let is_of_value = |letter: char| is_of_name(letter) || letter == '.' || letter == '-';
            let value = &after[..after.len() - after.trim_start_matches(is_of_value).len()];
            if !name.is_empty() {
                self.set(name, SettingValue::of(name, value), source);
            }
        }
    }

    /// Reads the flags among the words of a command.
    pub fn read_flags(&mut self, words: &[&str]) {
        for (index, word) in words.iter().enumerate().filter(|(_, word)| word.starts_with('-')) {
            let name = key(word.rsplit('.').next().unwrap_or(word));
            let value = match words.get(index + 1) {
                Some(next) if !next.starts_with('-') => SettingValue::of(&name, next),
                _ => SettingValue::On,
            };
            match name.strip_prefix("no_") {
                Some(negated) => self.set(negated, SettingValue::Off, SettingSource::Command),
                None => self.set(&name, value, SettingSource::Command),
            }
        }
    }
}

fn key(name: &str) -> String {
    name.trim_start_matches('-').replace('-', "_").to_ascii_lowercase()
}

fn is_of_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

impl SettingValue {
    fn of(name: &str, text: &str) -> Self {
        if let Some(number) = number(text) {
            return Self::Number(number);
        }
        // Python prints a member of an enum after the enum's name.
        match text.rsplit('.').next().unwrap_or(text) {
            "True" | "true" => Self::On,
            "False" | "false" | "None" | "NONE" | "null" => Self::Off,
            _ if name == ON_WITH_ANY_VALUE => Self::On,
            word => CHOICES.into_iter().find(|choice| *choice == word).map_or(Self::Other, Self::Choice),
        }
    }

    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

fn number(text: &str) -> Option<f64> {
    let scaled = MULTIPLES.iter().find_map(|(suffix, multiple)| Some((text.strip_suffix(*suffix)?, *multiple)));
    let (digits, multiple) = scaled.unwrap_or((text, 1.0));
    let number = digits.parse::<f64>().ok()? * multiple;
    if (0.0..=LARGEST_NUMBER).contains(&number) { Some(number) } else { None }
}

impl fmt::Display for SettingValue {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::On => formatter.write_str("on"),
            Self::Off => formatter.write_str("off"),
            Self::Number(number) => number.fmt(formatter),
            Self::Choice(choice) => formatter.write_str(choice),
            Self::Other => formatter.write_str("other"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::SettingValue::*;
    use super::*;

    #[test]
    fn pairs_are_read_as_python_prints_them() {
        let mut settings = EngineSettings::default();
        let text = "Args(model='org/secret', eager=True, size=8, draft={'size': 2, 'mode': <Mode.FULL: 2>}, cap=None)";
        settings.read_pairs(text, SettingSource::Log);
        let values = ["model", "eager", "size", "mode", "cap"].map(|name| settings.get(name).unwrap());
        assert_eq!(values, [Other, On, Number(8.0), Choice("FULL"), Off]);
    }

    #[test]
    fn the_log_overrules_the_command() {
        let mut settings = EngineSettings::default();
        settings.read_flags(&["serve", "--a-b", "2k", "--c", "2K", "--no-d", "--e", "--f", "inf"]);
        let values = ["a_b", "--c", "d", "e", "f"].map(|name| settings.get(name).unwrap());
        assert_eq!(values, [Number(2000.0), Number(2048.0), Off, On, Other]);
        settings.read_pairs("e=False", SettingSource::Log);
        assert!(!settings.is_on("--e"));
    }
}
