//! What a figure rests on, and how far off it may be.

use crate::plan::constants::{Band, FITTED, Preset};
use crate::plan::search::{Deployment, Instance, Mode, Role, Search};
use crate::view::{Cell, Tile, Unit, rounded, tile};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    Measured,
    Calibrated,
    SpecsOnly,
}

impl From<Basis> for Cell {
    fn from(basis: Basis) -> Self {
        let (name, tone) = [("measured", "good"), ("calibrated", "accent"), ("specs only", "medium")][basis as usize];
        Self::Tag(name.into(), tone.into())
    }
}

/// A measurement has no bands.
#[derive(Clone, Copy)]
pub struct Trust {
    pub basis: Basis,
    pub throughput: Option<Band>,
    pub ttft: Option<Band>,
    pub tpot: Option<Band>,
}

pub const RANGES: &str = "Four in five held-out measurements fell inside ranges like these.";

impl Trust {
    pub fn of(search: Search, deployment: &Deployment) -> Self {
        Self::new(search, deployment.mode != Mode::Aggregated, deployment.is_measured())
    }

    pub fn of_instance(search: Search, instance: &Instance) -> Self {
        Self::new(search, instance.role != Role::Both, instance.is_measured)
    }

    fn new(Search { study, device, .. }: Search, is_split: bool, is_measured: bool) -> Self {
        let bands = FITTED.bands;
        let [throughput, ttft, tpot] = match is_split {
            true => [bands.disaggregated_throughput, bands.disaggregated_ttft, bands.disaggregated_tpot],
            false => [bands.throughput, bands.ttft, bands.tpot],
        };
        let throughput = if study.preset == Preset::Tuned { bands.mlperf } else { throughput };
        let basis = match study.correction(device).is_some() || study.preset.was_fitted_on(&device.id) {
            _ if is_measured => Basis::Measured,
            true => Basis::Calibrated,
            false => Basis::SpecsOnly,
        };
        let [throughput, ttft, tpot] = [throughput, ttft, tpot].map(|band| (!is_measured).then_some(band));
        Self { basis, throughput, ttft, tpot }
    }

    /// For `Answer::basis`.
    pub fn explained(self, Search { study, device, .. }: Search) -> Option<(Cell, String)> {
        let (name, is_tuned) = (&device.name, study.preset == Preset::Tuned);
        let text = match self.basis {
            Basis::Measured => "Latencies and rates are from the imported profile, interpolated between its points. Replicas, queueing and cost are computed from them.".into(),
            _ if study.correction(device).is_some() => {
                format!("Scaled to the step times of your trace. The ranges are those of the uncalibrated model. {RANGES}")
            }
            Basis::Calibrated if is_tuned => format!("Fitted to MLPerf results that include the {name}. {RANGES}"),
            Basis::Calibrated => format!("Fitted to serving benchmarks that include the {name}. {RANGES}"),
            Basis::SpecsOnly => {
                format!("No such benchmark of the {name} was in the fit. The ranges come from other GPUs, and the real error may be larger.")
            }
        };
        let untested = is_tuned && self.basis != Basis::Measured;
        Some((
            self.basis.into(),
            text + if untested { " MLPerf tests only throughput, so these latencies are untested." } else { "" },
        ))
    }
}

impl Band {
    /// Of a figure that falls as this one rises, as cost does with throughput.
    pub fn inverse(self) -> Self {
        Self { low: 1.0 / self.high, high: 1.0 / self.low, ..self }
    }
}

/// To two digits, since a third would claim too much: "15 to 26 ms".
pub fn range(band: Option<Band>, unit: Unit, value: f64) -> Option<String> {
    let band = band.filter(|_| value > 0.0)?;
    let [low, high] = [band.low, band.high].map(|factor| {
        let text = unit.format(rounded(value * factor, 2));
        let (number, suffix) = text.split_at(text.find(' ').unwrap_or(text.len()));
        let has_zeros = number.contains('.') && unit != Unit::Dollars;
        format!("{}{suffix}", if has_zeros { number.trim_end_matches('0').trim_end_matches('.') } else { number })
    });
    let shared_unit = high.find(' ').and_then(|start| low.strip_suffix(&high[start..]));
    Some(format!("{} to {high}", shared_unit.unwrap_or(&low)))
}

pub fn ranged(label: &str, band: Option<Band>, unit: Unit, value: f64) -> Tile {
    tile(label, unit.of(value), range(band, unit, value).map_or(String::new(), |range| format!("likely {range}")))
}
