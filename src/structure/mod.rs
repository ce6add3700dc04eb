//! What several analyses share: gaps, matched collectives and steps.

pub mod blame;
pub mod gaps;
pub mod matching;
pub mod scope;
pub mod steps;
pub mod sweep;
pub mod waits;
pub mod window;
use crate::trace::Column;

/// Per GPU, and too large for a report: what the rules and the timeline need besides.
pub struct Structure {
    pub gaps: Vec<gaps::Gaps>,
    pub waits: Vec<Column<waits::Wait>>,
    pub steps: Vec<Vec<steps::Step>>,
}
