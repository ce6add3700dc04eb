//! What a figure rests on, and how far off it may be.

use super::answer::{Basis, Grounds};
use crate::plan::fitted::{ErrorBand, FITTED, Preset};
use crate::plan::search::{Deployment, EngineInstance, Role, Search};
use crate::view::{Tile, Unit, rounded, tile};

const ABOUT_RANGES: &str = "Four in five held-out measurements fell inside ranges like these.";
/// A third digit would claim too much.
const RANGE_DIGITS: i32 = 2;

/// A measurement has no bands.
#[derive(Clone, Copy)]
pub struct Trust {
    pub basis: Basis,
    pub throughput: Option<ErrorBand>,
    pub ttft: Option<ErrorBand>,
    pub tpot: Option<ErrorBand>,
}

impl Trust {
    pub fn of(search: Search, deployment: &Deployment) -> Self {
        Self::new(search, deployment.mode.is_split(), deployment.is_measured())
    }

    pub fn of_instance(search: Search, instance: &EngineInstance) -> Self {
        Self::new(search, instance.role != Role::Both, instance.is_measured)
    }

    fn new(Search { study, device, .. }: Search, is_split: bool, is_measured: bool) -> Self {
        if is_measured {
            return Self { basis: Basis::Measured, throughput: None, ttft: None, tpot: None };
        }
        let bands = &FITTED.bands;
        let is_calibrated = study.correction(device).is_some() || study.preset.was_fitted_on(&device.id);
        Self {
            basis: if is_calibrated { Basis::Calibrated } else { Basis::SpecsOnly },
            throughput: Some(match study.preset {
                Preset::Tuned => bands.mlperf,
                Preset::Serving if is_split => bands.disaggregated_throughput,
                Preset::Serving => bands.throughput,
            }),
            ttft: Some(if is_split { bands.disaggregated_ttft } else { bands.ttft }),
            tpot: Some(if is_split { bands.disaggregated_tpot } else { bands.tpot }),
        }
    }

    pub fn cost(self) -> Option<ErrorBand> {
        self.throughput.map(ErrorBand::inverse)
    }

    pub fn grounds(self, Search { study, device, .. }: Search) -> Grounds {
        let name = &device.name;
        let is_tuned = study.preset == Preset::Tuned;
        let mut explanation = match self.basis {
            Basis::Measured => "Latencies and rates are from the imported profile, interpolated between its points. \
                Replicas, queueing and cost are computed from them."
                .into(),
            Basis::Calibrated if study.correction(device).is_some() => format!(
                "Scaled to the step times of your trace. The ranges are those of the uncalibrated model. {ABOUT_RANGES}"
            ),
            Basis::Calibrated if is_tuned => {
                format!("Fitted to MLPerf results that include the {name}. {ABOUT_RANGES}")
            }
            Basis::Calibrated => format!("Fitted to serving benchmarks that include the {name}. {ABOUT_RANGES}"),
            Basis::SpecsOnly => format!(
                "No such benchmark of the {name} was in the fit. The ranges come from other GPUs, and the real error \
                 may be larger."
            ),
        };
        if is_tuned && self.basis != Basis::Measured {
            explanation += " MLPerf tests only throughput, so these latencies are untested.";
        }
        Grounds { basis: self.basis, explanation }
    }
}

/// The likely range of a value, such as "15 to 26 ms".
pub fn range(band: Option<ErrorBand>, unit: Unit, value: f64) -> Option<String> {
    let band = band?;
    if value <= 0.0 || value.is_nan() {
        return None;
    }
    let low = range_end(unit, value * band.low);
    let high = range_end(unit, value * band.high);
    // Where both ends have the same unit, only the second names it.
    let bare_low = high.find(' ').and_then(|space| low.strip_suffix(&high[space..]));
    Some(format!("{} to {high}", bare_low.unwrap_or(&low)))
}

/// Trailing zeros would suggest more digits than there are, but dollars keep their cents.
fn range_end(unit: Unit, value: f64) -> String {
    let text = unit.format(rounded(value, RANGE_DIGITS));
    let (number, suffix) = text.split_at(text.find(' ').unwrap_or(text.len()));
    if number.contains('.') && unit != Unit::Dollars {
        format!("{}{suffix}", number.trim_end_matches('0').trim_end_matches('.'))
    } else {
        text
    }
}

/// The likely range of a deployment's tokens per second and GPU.
pub fn rate_range(search: Search, deployment: &Deployment) -> Option<String> {
    range(Trust::of(search, deployment).throughput, Unit::Estimate, deployment.tokens_per_gpu_s())
}

pub fn tile_with_range(label: &str, band: Option<ErrorBand>, unit: Unit, value: f64) -> Tile {
    let note = range(band, unit, value).map(|range| format!("likely {range}"));
    tile(label, unit.of(value), note.unwrap_or_default())
}
