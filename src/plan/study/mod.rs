//! The inputs of a search, read from the form.

mod calibration;
mod cases;
mod devices;
mod lists;
mod setups;
mod traffic;
mod videos;

pub use self::calibration::Calibration;
pub use self::cases::{CaseField, WorkloadCase};
pub use self::devices::Devices;
pub use self::setups::Setup;
pub use self::traffic::TrafficSettings;
pub use self::videos::read_videos;
use super::fitted::{Preset, first_fit};
use super::form::FormReader;
use super::key::{DROPPED_MODEL, Key};
use super::profile::Profile;
use super::scenario::PlanView;
use super::step::{Correction, Pricer, Replica};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::{Model, config};

pub struct Study {
    pub model: Model,
    pub engine: Engine,
    pub preset: Preset,
    pub devices: Devices,
    /// Neither of these two lists is ever empty.
    pub cases: Vec<WorkloadCase>,
    pub setups: Vec<Setup>,
    /// When this is empty, the search chooses the loads.
    pub concurrencies: Vec<f64>,
    pub most_gpus: u32,
    pub most_usd_per_hour: Option<f64>,
    pub least_tokens_per_s: Option<f64>,
    /// GPUs are ranked by their throughput, so a floor on it is no reason to stop adding replicas.
    pub wants_most: bool,
    pub compares_gpus: bool,
    pub traffic: Option<TrafficSettings>,
    calibration: Option<Calibration>,
    pub profile: Option<Profile>,
    /// The form names another model or GPU than it did when the profile was added.
    pub is_profile_of_other: bool,
}

impl Study {
    /// Returns `None` if the form has problems. Every field is read first, so that all of them are noted.
    pub fn read(form: &mut FormReader) -> Option<Self> {
        let model = read_model(form);
        let devices = Devices::read(form);
        let most_gpus = form.whole_number(Key::Gpus);
        let cases = cases::read_cases(form, model.as_ref());
        let setups = setups::read_setups(form, model.as_ref(), most_gpus, cases.len());
        let calibration = Calibration::read(form);
        let profile = read_profile(form);
        let engine = form.choice(Key::Engine);
        let preset = form.choice(Key::Tuning);
        let concurrencies = form.numbers(Key::Concurrency);
        let most_usd_per_hour = form.optional(Key::Budget);
        let least_tokens_per_s = form.optional(Key::ThroughputFloor);
        let traffic = TrafficSettings::read(form);
        let compares_gpus = form.scenario.view() == PlanView::Choose;
        if !form.problems.is_empty() {
            return None;
        }
        Some(Self {
            model: model?,
            engine: engine?,
            preset: preset?,
            devices: devices?,
            cases,
            setups,
            concurrencies,
            most_gpus,
            most_usd_per_hour,
            least_tokens_per_s,
            wants_most: compares_gpus && form.text(Key::Rank) == "second",
            compares_gpus,
            traffic,
            calibration,
            profile,
            is_profile_of_other: form
                .scenario
                .get(Key::ProfiledFor)
                .is_some_and(|subject| subject != profile_subject(form)),
        })
    }

    /// A calibration was measured against the untuned preset, so it means nothing for the other.
    pub fn calibration(&self, device: &Device) -> Option<&Calibration> {
        self.calibration
            .as_ref()
            .filter(|calibration| calibration.device_id == device.id && self.preset == Preset::Serving)
    }

    /// A slow host is as slow with any GPU. Were only the trace's GPU charged for it, every other would seem a cure.
    pub fn correction(&self, device: &Device) -> Correction {
        match &self.calibration {
            Some(calibration) if self.calibration(device).is_some() => calibration.correction,
            Some(calibration) if self.preset == Preset::Serving => calibration.correction.of_the_host_alone(),
            Some(_) | None => Correction::NONE,
        }
    }

    /// The smallest deployment that does the job is the best, and not the fastest.
    pub fn wants_fewest_gpus(&self) -> bool {
        self.traffic.is_some() || (self.least_tokens_per_s.is_some() && !self.wants_most)
    }

    pub fn replica<'a>(&'a self, device: &'a Device, setup: &Setup) -> Replica<'a> {
        let engine = match self.preset {
            Preset::Serving => self.engine,
            // MLPerf submissions of every engine were fitted as one, under TensorRT-LLM's constants.
            Preset::Tuned => Engine::Trtllm,
        };
        let is_of_first_fit = self.calibration(device).is_some_and(|calibration| calibration.is_of_first_fit);
        let pricer = Pricer::new(device, engine, if is_of_first_fit { first_fit() } else { self.preset.constants() });
        Replica {
            correction: self.correction(device),
            ..Replica::new(&self.model, setup.layout, setup.precision, pricer)
        }
    }
}

pub fn read_model(form: &mut FormReader) -> Option<Model> {
    let id = form.chosen_id(Key::Model);
    if id != DROPPED_MODEL {
        return Model::find(id).cloned();
    }
    let json = serde_json::from_str(form.text(Key::Config)).map_err(|_| "it was cut short".to_owned());
    match json.and_then(|json| config::read(&json)) {
        Ok(model) if form.text(Key::Hub).is_empty() => Some(model),
        Ok(model) => Some(Model { hub: form.text(Key::Hub).into(), ..model }),
        Err(reason) => {
            form.refuse(Key::Model, format!("The config cannot be used: {reason}."));
            None
        }
    }
}

/// A profile names no model or GPU, so a scenario notes those of its form.
pub fn profile_subject(form: &FormReader) -> String {
    format!("{}/{}", form.text(Key::Device), form.text(Key::Model))
}

fn read_profile(form: &mut FormReader) -> Option<Profile> {
    match Profile::from_text(form.scenario.get(Key::Profile)?) {
        Ok(profile) => Some(profile),
        Err(reason) => {
            form.refuse(Key::Profile, format!("The imported profile cannot be used: {reason}."));
            None
        }
    }
}
