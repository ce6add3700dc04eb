//! What a figure rests on, and how far off it may be.

use super::answer::{Basis, Grounds};
use crate::plan::fitted::{ErrorBand, FITTED, Preset};
use crate::plan::search::{Deployment, EngineInstance, Role, Search};
use crate::plan::study::{Calibration, Setup};
use crate::view::{Tile, Unit, rounded, tile};

const ABOUT_RANGES: &str = "Four in five held-out measurements fell inside ranges like these.";
/// A third digit would claim too much.
const RANGE_DIGITS: i32 = 2;

/// A measurement has no bands.
#[derive(Clone, Copy)]
pub struct Trust {
    pub basis: Basis,
    /// What the deployment does that no measurement in the fit did.
    unfitted: Option<&'static str>,
    pub throughput: Option<ErrorBand>,
    pub ttft: Option<ErrorBand>,
    pub tpot: Option<ErrorBand>,
}

impl Trust {
    pub fn of(search: Search, deployment: &Deployment) -> Self {
        Self::new(search, &deployment.decode.instance.setup, deployment.mode.is_split(), deployment.is_measured())
    }

    pub fn of_instance(search: Search, instance: &EngineInstance) -> Self {
        Self::new(search, &instance.setup, instance.role != Role::Both, instance.is_measured)
    }

    fn new(search: Search, setup: &Setup, is_split: bool, is_measured: bool) -> Self {
        let Search { study, device, .. } = search;
        if is_measured {
            return Self { basis: Basis::Measured, unfitted: None, throughput: None, ttft: None, tpot: None };
        }
        let bands = &FITTED.bands;
        let is_calibrated = study.calibration(device).is_some() || study.preset.was_fitted_on(&device.id);
        let unfitted = unfitted_feature(search, setup, is_split);
        Self {
            basis: match unfitted {
                _ if !is_calibrated => Basis::SpecsOnly,
                Some(_) => Basis::Extrapolated,
                None => Basis::Calibrated,
            },
            unfitted,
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
        let source = match study.calibration(device) {
            Some(calibration) => calibration_source(calibration),
            None if is_tuned => format!("Fitted to MLPerf results that include the {name}."),
            None => format!("Fitted to serving benchmarks that include the {name}."),
        };
        let mut explanation = match self.basis {
            Basis::Measured => "Latencies and rates are from the imported profile, interpolated between its points. \
                Replicas, queueing and cost are computed from them."
                .into(),
            Basis::Calibrated => format!("{source} {ABOUT_RANGES}"),
            Basis::Extrapolated => {
                format!(
                    "{source} Nothing in the fit had {}, so that part is computed.",
                    self.unfitted.unwrap_or_default()
                )
            }
            Basis::SpecsOnly => format!(
                "No such benchmark of the {name} was in the fit. The ranges come from other GPUs, and the real error \
                 may be larger."
            ),
        };
        if study.traffic.is_some() {
            explanation += " The tails are simulated, and have been checked only against queueing theory and bursts.";
        }
        if is_tuned && self.basis != Basis::Measured {
            explanation += " MLPerf tests only throughput, so these latencies are untested.";
        }
        Grounds { basis: self.basis, explanation }
    }
}

/// The first thing, if any, that no measurement in the fit had.
fn unfitted_feature(Search { study, case, device }: Search, setup: &Setup, is_split: bool) -> Option<&'static str> {
    let is_serving = study.preset == Preset::Serving;
    let features = [
        (study.traffic.is_some(), "an arrival rate"),
        (is_split, "separate prefill and decode replicas"),
        (is_serving && setup.drafts > 0.0, "speculation"),
        (is_serving && setup.layout.pp > 1, "pipeline stages"),
        (setup.layout.gpus() > device.per_node.max(device.link_domain), "a replica on several nodes"),
        (case.workload.prefix_hit > 0.0, "a prefix cache"),
        (case.workload.images > 0.0, "images"),
    ];
    features.into_iter().find(|(applies, _)| *applies).map(|(_, feature)| feature)
}

fn calibration_source(calibration: &Calibration) -> String {
    let correction = calibration.correction;
    let steps = match [correction.decode.host, correction.prefill.host] {
        [Some(_), None] => "decode steps of your trace, which had no prompts",
        [None, Some(_)] => "prefill steps of your trace, which had no decoding",
        [Some(_), Some(_)] | [None, None] => "step times of your trace",
    };
    format!("Scaled to the {steps}. The ranges are those of the uncalibrated model.")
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
