//! The user's own names for groups of ranges.

use serde_json::Value;

use crate::error::Error;
use crate::text::quoted;

enum Matcher {
    Regex(regex_lite::Regex),
    /// In lower case.
    Substring(String),
}

pub struct PhaseMap(Vec<(String, Vec<Matcher>)>);

const SHAPE: &str = r#"It should look like `{"prefill": ["prefill", "re:^ctx_"], "decode": "decode"}`."#;

impl PhaseMap {
    /// Blank text is no map.
    pub fn parse(text: &str) -> Result<Option<Self>, Error> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Ok(None);
        }
        let json: Value = serde_json::from_str(text)
            .map_err(|error| Error::new(format!("The phase map is not valid JSON: {error}. {SHAPE}")))?;
        let phases =
            json.as_object().ok_or_else(|| Error::new(format!("The phase map is not a JSON object. {SHAPE}")))?;
        let phase = |(name, patterns): (&String, &Value)| {
            let patterns = patterns.as_array().map_or(std::slice::from_ref(patterns), Vec::as_slice);
            Ok((name.clone(), patterns.iter().map(|pattern| matcher(name, pattern)).collect::<Result<_, _>>()?))
        };
        phases.iter().map(phase).collect::<Result<_, _>>().map(|phases| Some(Self(phases)))
    }

    /// The first phase that matches.
    pub fn phase(&self, label: &str) -> Option<&str> {
        let (label, lower) = (label.trim(), label.trim().to_lowercase());
        let matches = |matcher: &Matcher| match matcher {
            Matcher::Regex(regex) => regex.is_match(label),
            Matcher::Substring(part) => lower.contains(part),
        };
        self.0.iter().find(|(_, matchers)| matchers.iter().any(matches)).map(|(name, _)| name.as_str())
    }
}

fn matcher(phase: &str, pattern: &Value) -> Result<Matcher, Error> {
    let phase = quoted(phase);
    let pattern = pattern
        .as_str()
        .ok_or_else(|| Error::new(format!("In the phase map, {phase} has a pattern that is not text. {SHAPE}")))?;
    let Some(regex) = pattern.strip_prefix("re:") else { return Ok(Matcher::Substring(pattern.to_lowercase())) };
    let unusable = |error| {
        Error::new(format!("In the phase map, the pattern {} of {phase} cannot be used: {error}.", quoted(pattern)))
    };
    regex_lite::Regex::new(regex).map(Matcher::Regex).map_err(unusable)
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
