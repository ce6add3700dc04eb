//! The ranges of one thread that may be steps.

use crate::knowledge::labels::{LabelSource, Pass, StepLabel};
use crate::trace::{Phase, Span};

#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub span: Span,
    pub label: StepLabel,
}

impl Mark {
    pub fn phase(&self) -> Phase {
        self.label.batch.phase
    }

    pub fn is_from(&self, source: LabelSource) -> bool {
        self.label.source == source
    }

    /// Whether it is a bare `prefill` or `decode`.
    pub fn is_phase_word(&self) -> bool {
        self.is_from(LabelSource::Word) && self.label.pass == Pass::Whole
    }
}

/// Of nested marks, only the outermost is a step. `marks` are in order of their starts, outer before inner.
pub(super) fn outermost(marks: impl IntoIterator<Item = Mark>) -> Vec<Mark> {
    let mut marks = Vec::from_iter(marks);
    marks.dedup_by(|inner, outer| inner.span.start < outer.span.end);
    marks
}

/// The steps that a script marks, and the bare `prefill` ranges beside them.
pub(super) fn of_script(marks: &[Mark]) -> Vec<Mark> {
    let of_script = || marks.iter().copied().filter(|mark| mark.is_from(LabelSource::Script));
    let with_phase = outermost(of_script().filter(|mark| mark.phase() != Phase::Unknown));
    // An `iter_0` around several decode steps is a whole request.
    let is_request = |mark: &Mark| {
        let before = |moment| with_phase.partition_point(|inner| inner.span.start < moment);
        mark.phase() == Phase::Unknown && before(mark.span.end) - before(mark.span.start) > 1
    };
    let steps = outermost(of_script().filter(|mark| !is_request(mark)));
    if steps.is_empty() {
        return steps;
    }
    let touches_a_step = |mark: &Mark| {
        let next = steps.partition_point(|step| step.span.end <= mark.span.start);
        steps.get(next).is_some_and(|step| step.span.start < mark.span.end)
    };
    let prefills = marks.iter().copied().filter(|mark| mark.is_phase_word() && mark.phase() == Phase::Prefill);
    let mut all = outermost(prefills.filter(|mark| !touches_a_step(mark)));
    all.extend(steps);
    all.sort_by_key(|mark| mark.span);
    all
}
