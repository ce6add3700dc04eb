//! How a scenario keeps the scales that were measured in a trace, and what they were measured on.

use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::scenario::{Edits, Scenario};
use crate::plan::step::Correction;

pub struct Calibration {
    pub device_id: String,
    pub correction: Correction,
}

impl Calibration {
    /// Returns `None` unless there is one that was measured with the form's model and engine.
    pub fn read(form: &mut FormReader) -> Option<Self> {
        let measured_on = form.scenario.get(Key::CalibratedFor)?;
        let correction = Correction {
            decode: form.number(Key::DecodeScale),
            prefill: form.number(Key::PrefillScale),
            launch: form.number(Key::LaunchScale),
        };
        let (device_id, setting) = measured_on.split_once('/')?;
        if setting != model_and_engine(form.text(Key::Model), form.text(Key::Engine)) {
            return None;
        }
        Some(Self { device_id: device_id.into(), correction })
    }

    /// Ties the calibration to the model and the engine that the scenario names.
    pub fn write(&self, scenario: &mut Scenario) {
        let [model, engine] = [Key::Model, Key::Engine].map(|key| scenario.get(key).unwrap_or_default());
        let measured_on = format!("{}/{}", self.device_id, model_and_engine(model, engine));
        scenario.set(Key::CalibratedFor, measured_on);
        scenario.set(Key::DecodeScale, format!("{:.3}", self.correction.decode));
        scenario.set(Key::PrefillScale, format!("{:.3}", self.correction.prefill));
        scenario.set(Key::LaunchScale, format!("{:.3}", self.correction.launch));
    }

    pub fn removal() -> Edits {
        Edits::resetting(&[Key::CalibratedFor, Key::DecodeScale, Key::PrefillScale, Key::LaunchScale])
    }
}

fn model_and_engine(model: &str, engine: &str) -> String {
    format!("{model}/{engine}")
}
