//! The analyses that no finding rests on. They come last, so that the page can show the findings meanwhile.

use super::{barriers, concurrency, launches, steps, triage};
use crate::report::analysis::Analysis;
use crate::report::barriers::Barriers;
use crate::report::concurrency::Concurrency;
use crate::report::launches::Launches;
use crate::report::section::Section;
use crate::report::steps::StepGroup;
use crate::report::triage::OverlapRow;
use crate::structure::Structure;
use crate::structure::scope::Scope;

#[derive(Clone)]
pub struct Details {
    launches: Section<Launches>,
    barriers: Section<Barriers>,
    concurrency: Section<Concurrency>,
    overlap: Vec<OverlapRow>,
    step_groups: Vec<StepGroup>,
}

impl Details {
    pub fn of(scope: Scope, structure: &Structure, analysis: &Analysis) -> Self {
        Self {
            launches: launches::analyse(scope),
            barriers: barriers::analyse(scope, structure),
            concurrency: concurrency::analyse(scope, structure),
            overlap: triage::overlap::candidates(scope, structure, analysis.copies.get()),
            step_groups: steps::summarise_with_compute(scope.trace, &structure.steps),
        }
    }

    pub fn add_to(self, analysis: &mut Analysis) {
        analysis.launches = self.launches;
        analysis.barriers = self.barriers;
        analysis.concurrency = self.concurrency;
        if let Section::Present(triage) = &mut analysis.triage {
            triage.overlap = self.overlap;
        }
        if let Section::Present(steps) = &mut analysis.steps {
            steps.groups = self.step_groups;
        }
    }
}
