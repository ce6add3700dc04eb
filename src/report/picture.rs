//! A small picture of a finding's place on the timeline. It is saved, so that it can be drawn without the trace.

use enum_map::{Enum, EnumMap};
use serde::{Deserialize, Serialize};

use super::Report;
use super::text::{OwnWords, Sentence};
use super::visit::visit_fields;
use crate::trace::{Category, Phase, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlacePicture {
    /// An index into the report's findings.
    pub finding: usize,
    #[serde(flatten)]
    pub span: Span,
    pub lanes: Vec<PictureLane>,
    /// What the picture leaves out, if anything.
    pub note: Option<OwnWords>,
}

visit_fields! { PlacePicture: finding, span, lanes, note }

impl Report {
    pub fn picture_of(&self, finding: usize) -> Option<&PlacePicture> {
        self.pictures.iter().find(|picture| picture.finding == finding)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PictureLane {
    pub title: OwnWords,
    /// The span is cut into equal columns, and each has the letter of its `Fill`.
    pub columns: OwnWords,
    pub labels: Vec<PictureLabel>,
}

visit_fields! { PictureLane: title, columns, labels }

/// The name of an event that is wide enough to carry one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PictureLabel {
    pub first_column: usize,
    pub columns: usize,
    pub text: Sentence,
}

visit_fields! { PictureLabel: first_column, columns, text }

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum Fill {
    Nothing,
    Work(Category),
    /// In a collective, for a late rank.
    Waiting,
    /// Behind a collective of the same stream.
    Blocked,
    Idle,
    /// Idle, because the host is late.
    Starved,
    Step(Phase),
    /// Neighbours take turns between two shades.
    Range,
    OtherRange,
    LaunchCall,
    BlockingCall,
    OtherCall,
}

impl Fill {
    pub fn all() -> impl Iterator<Item = Self> {
        EnumMap::from_fn(|fill: Self| fill).into_values()
    }

    /// The letters are part of the saved format.
    pub fn letter(self) -> char {
        match self {
            Self::Nothing => ' ',
            Self::Work(Category::Gemm) => 'g',
            Self::Work(Category::Attention) => 'a',
            Self::Work(Category::Moe) => 'm',
            Self::Work(Category::Norm) => 'n',
            Self::Work(Category::Rope) => 'r',
            Self::Work(Category::Activation) => 'v',
            Self::Work(Category::KvCache) => 'k',
            Self::Work(Category::Sampling) => 's',
            Self::Work(Category::Quantisation) => 'q',
            Self::Work(Category::Glue) => 'e',
            Self::Work(Category::Other) => 'o',
            Self::Work(Category::Graph) => 'h',
            Self::Work(Category::Collective) => 'c',
            Self::Work(Category::Copy) => 'y',
            Self::Waiting => '~',
            Self::Blocked => '^',
            Self::Idle => '.',
            Self::Starved => '!',
            Self::Step(Phase::Prefill) => 'P',
            Self::Step(Phase::Mixed) => 'M',
            Self::Step(Phase::Decode) => 'D',
            Self::Step(Phase::Unknown) => 'U',
            Self::Range => '-',
            Self::OtherRange => '=',
            Self::LaunchCall => 'L',
            Self::BlockingCall => 'B',
            Self::OtherCall => 'C',
        }
    }

    pub fn of_letter(letter: char) -> Self {
        Self::all().find(|fill| fill.letter() == letter).unwrap_or(Self::Nothing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fill_has_a_letter_of_its_own() {
        for fill in Fill::all() {
            assert_eq!(Fill::of_letter(fill.letter()), fill);
        }
    }
}
