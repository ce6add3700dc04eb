//! What the worker sends to the page for one scenario.

use serde::{Deserialize, Serialize};

use crate::plan::form::{FieldGroup, FormReader, Problem};
use crate::plan::scenario::{Edits, Scenario};
use crate::plan::step::Operator;
use crate::view::{Block, Cell, Tone};

/// A form, and either what is wrong in it or the answer to it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Screen {
    pub groups: Vec<FieldGroup>,
    pub problems: Vec<Problem>,
    pub answer: Option<Answer>,
}

impl Screen {
    /// An answer that was computed from stand-ins for bad values is dropped.
    pub(super) fn new(
        groups: Vec<FieldGroup>,
        scenario: &Scenario,
        view: impl FnOnce(&mut FormReader) -> Option<Answer>,
    ) -> Self {
        let mut form = FormReader::new(scenario, &groups);
        let answer = view(&mut form);
        let problems = form.problems;
        Self { answer: if problems.is_empty() { answer } else { None }, groups, problems }
    }
}

/// The key of each row or point that can be picked is a query, as `Scenario::apply_query` takes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub headline: String,
    pub grounds: Option<Grounds>,
    pub warnings: Vec<String>,
    pub actions: Vec<Action>,
    /// The keys of the rows and points that are shown as picked.
    pub picked: Vec<String>,
    pub blocks: Vec<Block>,
    /// The operators of the step that is shown, for its Chrome trace.
    #[serde(skip)]
    pub(in crate::plan) operators: Vec<Operator>,
}

/// A button beside the headline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Action {
    pub label: String,
    pub query: String,
}

impl Action {
    pub(super) fn new(label: &str, edits: &Edits) -> Self {
        Self { label: label.into(), query: edits.to_query() }
    }
}

/// What an answer's figures rest on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grounds {
    pub basis: Basis,
    pub explanation: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Basis {
    Measured,
    Calibrated,
    /// The GPU was in the fit, but nothing like this deployment was.
    Extrapolated,
    SpecsOnly,
}

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Calibrated => "calibrated",
            Self::Extrapolated => "extrapolated",
            Self::SpecsOnly => "specs only",
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Measured => "good".into(),
            Self::Calibrated => "accent".into(),
            Self::Extrapolated | Self::SpecsOnly => "medium".into(),
        }
    }
}

impl From<Basis> for Cell {
    fn from(basis: Basis) -> Self {
        Self::Tag(basis.name().into(), basis.tone())
    }
}
