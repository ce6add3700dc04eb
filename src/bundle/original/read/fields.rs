//! Reads the original tool's JSON forgivingly: what is missing or is no number reads as empty or zero.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::trace::{Ns, Span};

/// About 46 days. Times are held below this so that they stay exact as JavaScript numbers.
const LONGEST_NS: f64 = 4e15;

/// A section or one of its rows.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Value);

impl<'a> Fields<'a> {
    pub fn object(self, key: &str) -> Self {
        Self(&self.0[key])
    }

    pub fn rows(self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.0[key].as_array().into_iter().flatten().map(Self)
    }

    /// Whether two rows are about the same thing.
    pub fn agrees_on(self, key: &str, other: Self) -> bool {
        self.0[key] == other.0[key]
    }

    pub fn text<T: From<&'a str>>(self, key: &str) -> T {
        self.0[key].as_str().unwrap_or_default().into()
    }

    pub fn parsed<T: DeserializeOwned>(self, key: &str) -> Option<T> {
        T::deserialize(&self.0[key]).ok()
    }

    pub fn count(self, key: &str) -> u64 {
        self.0[key].as_u64().unwrap_or_else(|| self.number(key).unwrap_or(0.0) as u64)
    }

    pub fn id(self, key: &str) -> Option<i64> {
        self.0[key].as_i64().or_else(|| Some(self.number(key)? as i64))
    }

    /// A report that went through a spreadsheet or another language may have its numbers as text.
    pub fn number(self, key: &str) -> Option<f64> {
        let value = &self.0[key];
        value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
    }

    /// The key's ending gives the unit that the value is in.
    pub fn nanoseconds(self, key: &str) -> Option<f64> {
        let ns_per_unit = match key.rsplit('_').next() {
            Some("ms") => 1e6,
            Some("us") => 1e3,
            _ => 1.0,
        };
        Some((self.number(key)? * ns_per_unit).clamp(-LONGEST_NS, LONGEST_NS))
    }

    pub fn time(self, key: &str) -> Ns {
        Ns::rounded(self.nanoseconds(key).unwrap_or(0.0))
    }

    pub fn span(self, start_key: &str, end_key: &str) -> Span {
        Span::new(self.time(start_key), self.time(end_key))
    }

    /// Sections differ in which of two keys they have for each figure.
    pub fn tally(self) -> Tally {
        let total = self.nanoseconds("total_time_ns").or(self.nanoseconds("total_time_ms"));
        Tally {
            count: self.count("count").max(self.count("call_count")),
            total_ns: Ns::rounded(total.unwrap_or(0.0)),
            max_ns: self.time("max_duration_us").max(self.time("max_duration_ms")),
        }
    }
}

pub fn present_if<T>(is_present: bool, answer: T) -> Section<T> {
    if is_present { Section::Present(answer) } else { Section::default() }
}
