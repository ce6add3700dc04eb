//! What each view shows for a scenario, as blocks.

mod accuracy;
mod answer;
mod calibrate;
mod choose;
mod cost_frontier;
mod from_trace;
mod launching;
mod load_curve;
mod marks;
mod measured_step;
mod offer;
mod operators;
mod other_devices;
mod picks;
mod relax;
mod replica_frontier;
mod shortlist;
mod side_by_side;
mod size;
mod step;
mod summary;
mod sweep;
mod traffic;
mod trust;
mod video;
mod words;

pub use self::answer::{Action, Answer, Screen};
pub use self::from_trace::beside_trace;
use super::form::{self, FormReader};
use super::key::{DROPPED_MODEL, Key};
use super::scenario::{Edits, PlanView, Scenario};
use super::search::{Role, Search};
use super::step::Correction;
use super::study::{Calibration, Study};
use crate::knowledge::engines::Engine;
use crate::knowledge::precision::NumberFormat;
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
    let case_index = picks::case_index(form, study.cases.len());
    let case = study.cases.get(case_index)?;
    let search = Search { study: &study, case, device: &study.devices.main };
    let mut answer = view(search, form)?;
    answer.picked.push(picks::case(case_index).to_query());
    answer.warnings.extend(model_warnings(search, form));
    if form.scenario.has(Key::CalibratedFor) {
        answer.warnings.extend(calibration_warning(search).map(String::from));
        answer.actions.push(Action::new("Remove the calibration", &Calibration::removal()));
    }
    if form.scenario.has(Key::Log) {
        if study.traffic.is_none() {
            answer.warnings.push("The request log is not in use until you enter the requests per second.".into());
        }
        answer.actions.push(Action::new("Remove the log", &Edits::removing(Key::Log)));
    }
    Some(answer)
}

fn model_warnings(search: Search, form: &FormReader) -> Vec<String> {
    let model = &search.study.model;
    let mut warnings = Vec::new();
    let longest = search.longest_context(Role::Both);
    if longest > f64::from(model.max_context) {
        let length = count(longest as u64);
        let most = count(model.max_context.into());
        warnings.push(format!("A request has {length} tokens, and {} is configured for {most}.", model.name));
    }
    if model.id == DROPPED_MODEL && model.format == NumberFormat::Bf16 && form.text(Key::Weights).is_empty() {
        let warning = "The config names no quantisation, so the weights are taken to be BF16. If the checkpoint has an \
            `hf_quant_config.json`, drop that too.";
        warnings.push(warning.into());
    }
    warnings
}

fn calibration_warning(Search { study, device, .. }: Search) -> Option<&'static str> {
    match study.devices.compared.iter().find_map(|device| study.calibration(device)) {
        None if study.correction(device) != Correction::NONE => {
            Some("The trace had another GPU, so only its host's times are in use.")
        }
        None => Some("The calibration is not in use: its trace had another model, engine, GPU or tuning."),
        Some(calibration) if calibration.is_of_first_fit && study.engine == Engine::Vllm => {
            Some("This calibration is from an earlier version, which left out vLLM's host. Plan from the trace again.")
        }
        Some(_) => None,
    }
}
