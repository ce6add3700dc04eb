//! The inputs of a search, read from the form.

mod calibration;
mod cases;
mod devices;
mod lists;
mod setups;

pub use self::calibration::Calibration;
pub use self::cases::{CaseField, WorkloadCase};
pub use self::devices::Devices;
pub use self::setups::Setup;
use super::fitted::Preset;
use super::form::FormReader;
use super::key::{DROPPED_MODEL, Key};
use super::profile::Profile;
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
    calibration: Option<Calibration>,
    pub profile: Option<Profile>,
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
            calibration,
            profile,
        })
    }

    /// A calibration was measured against the untuned preset, so it means nothing for the other.
    pub fn correction(&self, device: &Device) -> Option<Correction> {
        let calibration = self.calibration.as_ref()?;
        let applies = calibration.device_id == device.id && self.preset == Preset::Serving;
        applies.then_some(calibration.correction)
    }

    pub fn replica<'a>(&'a self, device: &'a Device, setup: &Setup) -> Replica<'a> {
        let engine = match self.preset {
            Preset::Serving => self.engine,
            // MLPerf submissions of every engine were fitted as one, under TensorRT-LLM's constants.
            Preset::Tuned => Engine::Trtllm,
        };
        let pricer = Pricer::new(device, engine, self.preset.constants());
        let correction = self.correction(device).unwrap_or(Correction::NONE);
        Replica { correction, ..Replica::new(&self.model, setup.layout, setup.precision, pricer) }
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

fn read_profile(form: &mut FormReader) -> Option<Profile> {
    match Profile::from_text(form.scenario.get(Key::Profile)?) {
        Ok(profile) => Some(profile),
        Err(reason) => {
            form.refuse(Key::Profile, format!("The imported profile cannot be used: {reason}."));
            None
        }
    }
}
