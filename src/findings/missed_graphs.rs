//! The steps that miss their CUDA graph. `graph-miss` counts their late launches, so `launch-bound` must not.

use std::collections::BTreeSet;

use super::input::RuleInput;
use crate::report::idle::Cause;
use crate::structure::pace::StepKind;
use crate::structure::steps::Step;
use crate::trace::{Ns, Phase};

/// The phases in which some step replays a graph.
pub struct GraphedPhases(BTreeSet<Phase>);

impl GraphedPhases {
    pub fn of(input: &RuleInput) -> Self {
        let phases = input.steps().filter(|step| step.graph_launches > 0).map(|step| step.batch.phase);
        // A step of unknown phase that has no graph may simply be prefill.
        Self(phases.filter(|phase| *phase != Phase::Unknown).collect())
    }

    pub fn is_missed_by(&self, step: &Step) -> bool {
        self.is_missed_by_kind(StepKind::of(step))
    }

    pub fn is_missed_by_kind(&self, kind: StepKind) -> bool {
        !kind.has_graphs && self.0.contains(&kind.phase)
    }

    /// What late launches cost in all steps that miss their graph, summed over GPUs.
    pub fn loss(&self, input: &RuleInput) -> Ns {
        input.steps().filter(|step| self.is_missed_by(step)).map(lost_to_late_launches).sum()
    }
}

/// The step's idle time before late launches, and its waiting for the late launches of other ranks.
pub fn lost_to_late_launches(step: &Step) -> Ns {
    step.host_idle[Cause::LateLaunch] + step.host_wait[Cause::LateLaunch]
}
