//! The way from the open report into Plan, which asks the reader nothing.

use serde::{Deserialize, Serialize};

use crate::plan::key::Key;
use crate::plan::scenario::Scenario;
use crate::plan::views::beside_trace;
use crate::report::Report;
use crate::report::setup::{Provenance, RunSetup};
use crate::view::Block;

#[derive(Clone, Serialize, Deserialize)]
pub struct TracePlan {
    pub scenario: Scenario,
    /// What the plan does not take from the trace, or takes with doubt.
    pub caveats: Vec<String>,
}

/// `given` holds a model's config if the reader gave one. All else is what the analysis took to have run.
pub fn plan_from(report: &Report, given: Scenario) -> TracePlan {
    let setup = report.analysis.setup.get().cloned().unwrap_or_default();
    let mut uncalibrated = given;
    if let Some(model) = &setup.model
        && !uncalibrated.has(Key::Model)
    {
        uncalibrated.set(Key::Model, &model.value);
    }
    if let Some(device) = &setup.device {
        uncalibrated.set(Key::Device, &device.value);
    }
    let screen = beside_trace(report, &with_layout_and_load(uncalibrated.clone(), &setup));
    let answer = screen.answer.unwrap_or_default();
    if let Some(Ok(scenario)) = answer.actions.first().and_then(|action| Scenario::from_fragment(&action.query)) {
        return TracePlan { scenario, caveats: answer.warnings };
    }
    let mut caveats = vec!["The plan will not be scaled to this trace's steps.".to_owned()];
    caveats.extend(screen.problems.into_iter().map(|problem| problem.message));
    caveats.extend(answer.warnings.into_iter().take(1));
    for block in answer.blocks {
        if let Block::Absent(absence) = block {
            caveats.push(absence.reason);
        }
    }
    TracePlan { scenario: uncalibrated, caveats }
}

fn with_layout_and_load(mut scenario: Scenario, setup: &RunSetup) -> Scenario {
    for (key, format) in [(Key::Weights, setup.weights), (Key::Kv, setup.cache)] {
        // Without a sign of its own, the format is the model's, which may be another than the analysis assumed.
        if let Some(format) =
            format.filter(|format| !matches!(format.source, Provenance::Published | Provenance::Usual))
        {
            scenario.set(key, format.value.key());
        }
    }
    for (key, number) in [(Key::Tp, setup.tp), (Key::Batch, setup.batch), (Key::Context, setup.context)] {
        // Labels give each step its own batch and context, which one figure for all would only blur.
        if let Some(number) = number.filter(|number| number.source != Provenance::Labels) {
            scenario.set(key, number.value);
        }
    }
    scenario
}
