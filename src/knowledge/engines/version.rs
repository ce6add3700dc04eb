//! An engine's release.

use std::fmt;

use serde::Deserialize;

/// Only the numbers: what follows them, such as `+acme.1`, may name a company.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct EngineVersion {
    major: u16,
    minor: u16,
    patch: u16,
}

impl EngineVersion {
    pub const fn new(major: u16, minor: u16, patch: u16) -> Self {
        Self { major, minor, patch }
    }

    /// Reads the version with which `text` begins. A build without a tag calls itself `0.1.dev7`, which is none.
    pub fn leading(text: &str) -> Option<Self> {
        let end = text.find(|letter: char| !letter.is_ascii_digit() && letter != '.').unwrap_or(text.len());
        let mut numbers = text[..end].split('.').map(|digits| digits.parse().ok());
        let version = Self::new(numbers.next()??, numbers.next()??, numbers.next()??);
        if version == Self::new(0, 0, 0) { None } else { Some(version) }
    }
}

impl TryFrom<String> for EngineVersion {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::leading(&text).ok_or("a version has three numbers")
    }
}

impl fmt::Display for EngineVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
