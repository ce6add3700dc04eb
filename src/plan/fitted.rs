//! What `examples/fit.rs` wrote to `data/fitted.toml`: the constants' values, and the errors that they left.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use enum_map::{Enum, EnumMap};
use serde::Deserialize;

use super::constants::{Constant, Constants};

pub static FITTED: LazyLock<Fitted> = LazyLock::new(|| crate::knowledge::table(include_str!("data/fitted.toml")));

#[derive(Deserialize)]
pub struct Fitted {
    constants: BTreeMap<String, FittedValues>,
    latency_devices: Vec<String>,
    mlperf_devices: Vec<String>,
    pub video_devices: Vec<String>,
    pub bands: ErrorBands,
}

#[derive(Deserialize)]
struct FittedValues {
    serving: f64,
    tuned: f64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct ErrorBands {
    pub tpot: ErrorBand,
    pub ttft: ErrorBand,
    pub throughput: ErrorBand,
    pub disaggregated_tpot: ErrorBand,
    pub disaggregated_ttft: ErrorBand,
    pub disaggregated_throughput: ErrorBand,
    pub mlperf: ErrorBand,
    pub video: ErrorBand,
}

/// How predictions did on measurements that they were not fitted to.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct ErrorBand {
    /// Four in five measurements were between these multiples of the prediction.
    pub low: f64,
    pub high: f64,
    /// The mean absolute error, in percent.
    pub error: f64,
    pub rows: u32,
}

impl ErrorBand {
    /// The band of a figure that falls as this one rises, as cost does with throughput.
    pub fn inverse(self) -> Self {
        Self { low: 1.0 / self.high, high: 1.0 / self.low, ..self }
    }
}

/// The constants that a calibration which names no fit was measured against.
pub fn first_fit() -> &'static Constants {
    static CONSTANTS: LazyLock<Constants> = LazyLock::new(|| {
        let kept: BTreeMap<String, f64> = crate::knowledge::table(include_str!("data/first_fit.toml"));
        let current = Preset::Serving.constants();
        Constants::from_fn(|constant: Constant| {
            kept.get(constant.definition().key).copied().unwrap_or(current[constant])
        })
    });
    &CONSTANTS
}

/// A set of fitted values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Enum)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    /// Engines as they come, fitted to latency measurements.
    Serving,
    /// Engines tuned by their vendors for one workload, fitted to MLPerf results.
    Tuned,
}

impl Preset {
    pub fn constants(self) -> &'static Constants {
        static PRESETS: LazyLock<EnumMap<Preset, Constants>> =
            LazyLock::new(|| EnumMap::from_fn(|preset: Preset| Constants::from_fn(|constant| preset.value(constant))));
        &PRESETS[self]
    }

    /// A new constant has its starting value until the next fit.
    fn value(self, constant: Constant) -> f64 {
        let definition = constant.definition();
        let Some(values) = FITTED.constants.get(definition.key) else { return definition.start };
        match self {
            Self::Serving => values.serving,
            Self::Tuned => values.tuned,
        }
    }

    pub fn was_fitted_on(self, device_id: &str) -> bool {
        let devices = match self {
            Self::Serving => &FITTED.latency_devices,
            Self::Tuned => &FITTED.mlperf_devices,
        };
        devices.iter().any(|id| id == device_id)
    }
}
