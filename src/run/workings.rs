//! What an analysis leaves besides its report. It grows with the trace, and stays beside it.

use crate::analysis::details::Details;
use crate::findings::Diagnosis;
use crate::replay::Replay;
use crate::report::Report;
use crate::structure::Structure;
use crate::structure::scope::Scope;
use crate::trace::{Span, Trace};

pub struct Workings {
    pub structure: Structure,
    /// Absent where the run cannot be replayed. The report says why.
    pub replay: Option<Replay>,
    pub diagnoses: Vec<Diagnosis>,
    /// As in `Scope`.
    pub(super) window: Span,
    pub(super) events: Span,
}

impl Workings {
    pub(super) fn details(&self, trace: &Trace, report: &Report) -> Details {
        let scope = Scope { trace, window: self.window, events: self.events };
        Details::of(scope, &self.structure, &report.analysis)
    }
}
