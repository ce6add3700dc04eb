//! What each view shows for a scenario, as blocks.

mod accuracy;
mod answer;
mod calibrate;
mod choose;
mod cost_frontier;
mod floor;
mod marks;
mod measured_step;
mod offer;
mod operators;
mod other_devices;
mod picks;
mod relax;
mod replica_frontier;
mod side_by_side;
mod size;
mod step;
mod summary;
mod sweep;
mod trust;
mod video;
mod words;

pub use self::answer::{Action, Answer, Screen};
pub use self::floor::beside_trace;
use super::form::{self, FormReader};
use super::key::Key;
use super::scenario::{PlanView, Scenario};
use super::search::Search;
use super::study::{Calibration, Study};
use crate::text::count;

pub fn screen(scenario: &Scenario) -> Screen {
    let view = scenario.view();
    Screen::new(form::groups(view, scenario), scenario, |form| match view {
        PlanView::Choose => language_model_answer(form, choose::answer),
        PlanView::Size => language_model_answer(form, size::answer),
        PlanView::Step => language_model_answer(form, step::answer),
        PlanView::Video => video::answer(form),
        PlanView::Accuracy => Some(accuracy::answer()),
        // This view needs a trace, so `beside_trace` answers it.
        PlanView::Floor => None,
    })
}

/// Gives `view` the search for the picked workload on the main device, and adds the notes that all such views share.
fn language_model_answer(form: &mut FormReader, view: fn(Search, &mut FormReader) -> Option<Answer>) -> Option<Answer> {
    let study = Study::read(form)?;
    let case_index = form.text(Key::Case).parse().ok().filter(|index| *index < study.cases.len()).unwrap_or(0);
    let case = study.cases.get(case_index)?;
    let mut answer = view(Search { study: &study, case, device: &study.devices.main }, form)?;
    answer.picked.push(picks::case(case_index).to_query());
    if case.workload.full_length() > f64::from(study.model.max_context) {
        let length = count(case.workload.full_length() as u64);
        let most = count(study.model.max_context.into());
        answer
            .warnings
            .push(format!("A request has {length} tokens, and {} is configured for {most}.", study.model.name));
    }
    if form.scenario.has(Key::CalibratedFor) {
        if study.devices.compared.iter().all(|device| study.correction(device).is_none()) {
            let warning = "The calibration is not in use: its trace had another model, engine, GPU or tuning.";
            answer.warnings.push(warning.into());
        }
        answer.actions.push(Action::new("Remove the calibration", &Calibration::removal()));
    }
    Some(answer)
}
