//! An answer, or the reason why there is none. "Could not tell" must never look like "nothing wrong".

use serde::{Deserialize, Serialize};

use super::text::OwnWords;
use super::visit::{TextVisitor, VisitText, visit_fields};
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

visit_fields! { Absence: reason, remedy }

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

    pub fn is_present(&self) -> bool {
        matches!(self, Self::Present(_))
    }

    /// One of the answer's lists, which is empty where there is no answer.
    pub fn rows<Row>(&self, list: impl FnOnce(&T) -> &Vec<Row>) -> &[Row] {
        self.get().map_or(&[], |answer| list(answer))
    }

    pub fn as_result(&self) -> Result<&T, &Absence> {
        match self {
            Self::Present(value) => Ok(value),
            Self::Absent(absence) => Err(absence),
        }
    }
}

impl<T: VisitText> VisitText for Section<T> {
    fn visit_text(&mut self, visitor: &mut dyn TextVisitor) {
        match self {
            Self::Present(answer) => answer.visit_text(visitor),
            Self::Absent(absence) => absence.visit_text(visitor),
        }
    }
}

/// What a saved report has for a section that was added after it was written.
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
