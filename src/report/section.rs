//! "Could not tell" must never look like "nothing wrong".

use serde::{Deserialize, Serialize};

use super::text::OwnWords;
use crate::view::{Block, Unavailable};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Section<T> {
    Present(T),
    Absent(Absence),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Absence {
    pub reason: OwnWords,
    /// What would supply it: a sentence with the flag between backticks.
    pub remedy: Option<OwnWords>,
}

impl<T> Section<T> {
    pub fn absent(reason: &str) -> Self {
        Self::Absent(Absence { reason: reason.into(), remedy: None })
    }

    pub fn lacking(reason: &str, remedy: &str) -> Self {
        Self::Absent(Absence { reason: reason.into(), remedy: Some(remedy.into()) })
    }

    pub fn get(&self) -> Option<&T> {
        self.as_result().ok()
    }

    pub fn as_result(&self) -> Result<&T, &Absence> {
        match self {
            Self::Present(value) => Ok(value),
            Self::Absent(absence) => Err(absence),
        }
    }
}

impl<T> Default for Section<T> {
    fn default() -> Self {
        Self::lacking("The report does not hold this.", "Drop the trace itself to get it.")
    }
}

impl From<&Absence> for Block {
    fn from(absence: &Absence) -> Self {
        Self::Absent(Unavailable {
            reason: absence.reason.to_string(),
            remedy: absence.remedy.as_ref().map(ToString::to_string),
        })
    }
}
