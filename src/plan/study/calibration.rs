//! How a scenario keeps what was measured in a trace, and what it was measured on.

use crate::knowledge::units::Seconds;
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::scenario::{CALIBRATION, Edits, Scenario};
use crate::plan::step::{Correction, StepCorrection};

/// A scale means something only beside the constants that it was measured against. Scenarios that name no fit have
/// the first.
const CURRENT_FIT: &str = "2";

/// Where the correction of one kind of step is kept.
#[derive(Clone, Copy)]
struct CorrectionKeys {
    scale: Key,
    host: Key,
}

const DECODE: CorrectionKeys = CorrectionKeys { scale: Key::DecodeScale, host: Key::DecodeHost };
const PREFILL: CorrectionKeys = CorrectionKeys { scale: Key::PrefillScale, host: Key::PrefillHost };

impl CorrectionKeys {
    fn read(self, form: &mut FormReader) -> StepCorrection {
        StepCorrection { scale: form.number(self.scale), host: form.optional(self.host).map(Seconds::from_ms) }
    }

    fn write(self, correction: StepCorrection, scenario: &mut Scenario) {
        if let Some(host) = correction.host {
            scenario.set(self.scale, format!("{:.3}", correction.scale));
            scenario.set(self.host, format!("{:.3}", host.ms()));
        }
    }
}

pub struct Calibration {
    pub device_id: String,
    pub correction: Correction,
    pub is_of_first_fit: bool,
}

impl Calibration {
    /// Returns `None` unless there is one that was measured with the form's model and engine.
    pub fn read(form: &mut FormReader) -> Option<Self> {
        let measured_on = form.scenario.get(Key::CalibratedFor)?;
        let is_of_first_fit = !form.scenario.has(Key::CalibratedFit);
        let correction = Correction {
            decode: DECODE.read(form),
            prefill: PREFILL.read(form),
            launch_scale: if is_of_first_fit { form.number(Key::LaunchScale) } else { 1.0 },
        };
        let (device_id, setting) = measured_on.split_once('/')?;
        if setting != model_and_engine(form.text(Key::Model), form.text(Key::Engine)) {
            return None;
        }
        Some(Self { device_id: device_id.into(), correction, is_of_first_fit })
    }

    /// Ties a correction to the model, the engine and the GPU that the scenario names.
    pub fn write(correction: Correction, scenario: &mut Scenario) {
        let [device, model, engine] =
            [Key::Device, Key::Model, Key::Engine].map(|key| scenario.get(key).unwrap_or_default());
        let measured_on = format!("{device}/{}", model_and_engine(model, engine));
        scenario.set(Key::CalibratedFor, measured_on);
        scenario.set(Key::CalibratedFit, CURRENT_FIT);
        DECODE.write(correction.decode, scenario);
        PREFILL.write(correction.prefill, scenario);
    }

    pub fn removal() -> Edits {
        Edits::resetting(&CALIBRATION)
    }
}

fn model_and_engine(model: &str, engine: &str) -> String {
    format!("{model}/{engine}")
}
