//! The user's own names for groups of ranges.

use regex_lite::Regex;
use serde_json::Value;

use crate::error::Error;
use crate::import::unicode;
use crate::text::quoted;

const EXPECTED_SHAPE: &str = r#"It should look like `{"prefill": ["prefill", "re:^ctx_"], "decode": "decode"}`."#;

const REGEX_PREFIX: &str = "re:";

pub struct PhaseMap {
    /// In the order of the file.
    phases: Vec<MappedPhase>,
}

struct MappedPhase {
    name: String,
    matchers: Vec<Matcher>,
}

enum Matcher {
    Regex(Regex),
    /// It is kept in lower case, and matches in any case.
    Substring(String),
}

impl PhaseMap {
    /// Blank text is no map.
    pub fn parse(text: &str) -> Result<Option<Self>, Error> {
        let text = unicode::decode(text.as_bytes());
        let text = text.trim();
        if text.is_empty() {
            return Ok(None);
        }
        let json: Value = serde_json::from_str(text)
            .map_err(|error| Error::new(format!("The phase map is not valid JSON: {error}. {EXPECTED_SHAPE}")))?;
        let Value::Object(entries) = json else {
            return Err(Error::new(format!("The phase map is not a JSON object. {EXPECTED_SHAPE}")));
        };
        let mut phases = Vec::new();
        for (name, value) in entries {
            let patterns = match value {
                Value::Array(patterns) => patterns,
                pattern => vec![pattern],
            };
            let matchers = patterns.iter().map(|pattern| Matcher::parse(&name, pattern)).collect::<Result<_, _>>()?;
            phases.push(MappedPhase { name, matchers });
        }
        Ok(Some(Self { phases }))
    }

    /// The first phase that matches.
    pub fn phase(&self, label: &str) -> Option<&str> {
        let label = label.trim();
        let lower_case = label.to_lowercase();
        let matches = |matcher: &Matcher| match matcher {
            Matcher::Regex(regex) => regex.is_match(label),
            Matcher::Substring(part) => lower_case.contains(part),
        };
        self.phases.iter().find(|phase| phase.matchers.iter().any(matches)).map(|phase| phase.name.as_str())
    }
}

impl Matcher {
    fn parse(phase: &str, pattern: &Value) -> Result<Self, Error> {
        let phase = quoted(phase);
        let Value::String(pattern) = pattern else {
            let message = format!("In the phase map, {phase} has a pattern that is not text. {EXPECTED_SHAPE}");
            return Err(Error::new(message));
        };
        let Some(regex) = pattern.strip_prefix(REGEX_PREFIX) else {
            return Ok(Self::Substring(pattern.to_lowercase()));
        };
        Regex::new(regex).map(Self::Regex).map_err(|error| {
            Error::new(format!("In the phase map, the pattern {} of {phase} cannot be used: {error}.", quoted(pattern)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_phase_in_the_file_wins() {
        let map = PhaseMap::parse(r#"{"z": ["re:^Step\\d"], "a": "STEP"}"#).unwrap().unwrap();
        assert_eq!(map.phase(" Step1 "), Some("z"));
        assert_eq!(map.phase("step1"), Some("a"));
        assert_eq!(map.phase("other"), None);
    }

    #[test]
    fn a_map_may_begin_with_a_byte_order_mark() {
        let map = PhaseMap::parse("\u{feff}{\"a\": \"step\"}\r\n").unwrap().unwrap();
        assert_eq!(map.phase("step1"), Some("a"));
    }

    #[test]
    fn a_bad_map_is_explained() {
        let cases = [
            ("{", "line 1"),
            ("[]", "not a JSON object"),
            (r#"{"a": [1]}"#, "`a` has a pattern"),
            (r#"{"a": "re:(?=x)"}"#, "look-around"),
        ];
        for (text, expected) in cases {
            let message = PhaseMap::parse(text).err().unwrap().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
