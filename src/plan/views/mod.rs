//! What each view shows for a scenario, as blocks.

mod accuracy;
mod choose;
mod floor;
mod frontiers;
mod operators;
mod relax;
mod size;
mod step;
mod sweep;
mod trust;
mod video;
mod words;

use serde::{Deserialize, Serialize};

pub use self::floor::beside_trace;
use super::form;
use super::form::{Group, Problem, Reader};
use super::scenario::{Scenario, View};
use super::search::Search;
use super::step::pricing::Operator;
use super::study::{Case, Study};
use crate::knowledge::hardware::Device;
use crate::text::count;
use crate::view::{Block, Cell};

/// A form, and either what is wrong in it or the answer to it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Screen {
    pub groups: Vec<Group>,
    pub problems: Vec<Problem>,
    pub answer: Option<Answer>,
}

/// The key of every pick and action in it is a change to the scenario, as `Scenario::apply` takes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub headline: String,
    /// A badge that says what the figures rest on, and a sentence about it.
    pub basis: Option<(Cell, String)>,
    pub warnings: Vec<String>,
    /// Labels and keys.
    pub actions: Vec<(String, String)>,
    pub picked: Vec<String>,
    pub blocks: Vec<Block>,
    /// Those of the step that is shown, for its Chrome trace.
    #[serde(skip)]
    pub(super) operators: Vec<Operator>,
}

/// A valid form, and the one of its swept workloads that is shown in full.
#[derive(Clone, Copy)]
struct Asked<'a> {
    scenario: &'a Scenario,
    study: &'a Study,
    case: &'a Case,
}

impl<'a> Asked<'a> {
    fn on(self, device: &'a Device) -> Search<'a> {
        Search { study: self.study, case: self.case, device }
    }

    fn main(self) -> Search<'a> {
        self.on(&self.study.devices.main)
    }
}

pub fn screen(scenario: &Scenario) -> Screen {
    let groups = form::groups(scenario.view(), scenario);
    let mut form = Reader::new(scenario, &groups);
    let answer = match scenario.view() {
        View::Choose => serving(&mut form, choose::answer),
        View::Size => serving(&mut form, size::answer),
        View::Step => serving(&mut form, step::answer),
        View::Video => video::answer(&mut form),
        View::Accuracy | View::Floor => Some(accuracy::answer()),
    };
    let problems = form.problems;
    Screen { answer: answer.filter(|_| problems.is_empty()), groups, problems }
}

fn serving(form: &mut Reader, view: fn(Asked, &mut Reader) -> Answer) -> Option<Answer> {
    let study = Study::read(form)?;
    let index = form.text("case").parse().ok().filter(|index| *index < study.cases.len()).unwrap_or(0);
    let asked = Asked { scenario: form.scenario, study: &study, case: study.cases.get(index)? };
    let mut answer = view(asked, form);
    answer.picked.push(sweep::key(index));
    let (model, length) = (&study.model, asked.case.workload.input + asked.case.workload.output);
    if length > f64::from(model.max_context) {
        let (length, most) = (count(length as u64), count(model.max_context.into()));
        answer.warnings.push(format!("A request has {length} tokens, and {} is configured for {most}.", model.name));
    }
    if form.scenario.get("calibrated_for").is_some() {
        if study.devices.compared.iter().all(|device| study.correction(device).is_none()) {
            answer
                .warnings
                .push("The calibration is not in use: its trace had another model, engine, GPU or tuning.".into());
        }
        answer
            .actions
            .push(("Remove the calibration".into(), "calibrated_for&decode_scale&prefill_scale&launch_scale".into()));
    }
    Some(answer)
}
