//! A profile as a scenario keeps it, and the measurements in it that apply to a workload.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::curve::Curve;
use crate::knowledge::units::Seconds;
use crate::plan::workload::Workload;

/// The whole profile travels in a link.
const MOST_POINTS: usize = 400;
const PLAUSIBLE_VALUES: RangeInclusive<f64> = 1e-3..=1e9;
const PLAUSIBLE_GPUS: RangeInclusive<f64> = 1.0..=4096.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// This comes from `webui_data.json`.
    pub(super) sweep: Option<LayoutSweep>,
    /// Each of these comes from a `raw_data` file.
    pub(super) prefill: Option<Curve>,
    pub(super) decode: Option<Curve>,
}

/// Several layouts, measured at one pair of lengths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LayoutSweep {
    pub input: f64,
    pub output: f64,
    pub prefill: Vec<SweepRow>,
    pub decode: Vec<SweepRow>,
}

/// Links keep it as a list, so the order of its fields must not change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize_tuple, Deserialize_tuple)]
pub struct SweepRow {
    pub gpus: f64,
    pub latency_ms: f64,
    pub tokens_per_gpu_s: f64,
}

/// The tokens of a request.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub input: f64,
    pub output: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub gpus: u32,
    pub latency: Seconds,
    pub tokens_per_gpu_s: f64,
}

impl Profile {
    pub fn from_text(text: &str) -> Result<Self, String> {
        serde_json::from_str::<Self>(text).map_err(|_| "it was cut short or edited".to_owned())?.checked()
    }

    pub(super) fn checked(self) -> Result<Self, String> {
        let mut count = 0;
        let mut gpus = Vec::new();
        let mut values = Vec::new();
        for row in self.sweep.iter().flat_map(|sweep| sweep.prefill.iter().chain(&sweep.decode)) {
            count += 1;
            gpus.push(row.gpus);
            values.extend([row.gpus, row.latency_ms, row.tokens_per_gpu_s]);
        }
        for curve in self.prefill.iter().chain(&self.decode) {
            count += curve.points.len();
            gpus.push(curve.gpus.into());
            for point in &curve.points {
                values.extend([point.length, point.concurrency, point.latency_ms, point.tokens_per_gpu_s]);
            }
        }
        if count == 0 {
            Err("it has no measurements".into())
        } else if count > MOST_POINTS {
            Err(format!("it has {count} points, and {MOST_POINTS} is the most"))
        } else if !values.iter().all(|value| PLAUSIBLE_VALUES.contains(value)) {
            Err("it has a value that is zero, negative or absurd".into())
        } else if !gpus.iter().all(|gpus| gpus.fract() == 0.0 && PLAUSIBLE_GPUS.contains(gpus)) {
            Err("it has an impossible number of GPUs".into())
        } else {
            Ok(self)
        }
    }

    pub fn swept_lengths(&self) -> Option<Lengths> {
        self.sweep.as_ref().map(|sweep| Lengths { input: sweep.input, output: sweep.output })
    }

    /// A sweep says nothing of other lengths than those that it was measured at.
    fn swept(&self, workload: &Workload, rows: fn(&LayoutSweep) -> &[SweepRow]) -> Vec<Measurement> {
        let measurement = |row: &SweepRow| Measurement {
            gpus: row.gpus as u32,
            latency: Seconds::from_ms(row.latency_ms),
            tokens_per_gpu_s: row.tokens_per_gpu_s,
        };
        match &self.sweep {
            Some(sweep) if sweep.input == workload.input && sweep.output == workload.output => {
                rows(sweep).iter().map(measurement).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn prefills(&self, workload: &Workload) -> Vec<Measurement> {
        // The profiler measures with no prefix cache.
        if workload.prefix_hit > 0.0 {
            return Vec::new();
        }
        let mut found = self.swept(workload, |sweep| &sweep.prefill);
        if let Some(curve) = &self.prefill
            && let Some(point) = curve.at_length(workload.input)
        {
            found.push(Measurement {
                gpus: curve.gpus,
                latency: Seconds::from_ms(point.latency_ms),
                tokens_per_gpu_s: point.length / point.latency_ms * 1e3 / f64::from(curve.gpus),
            });
        }
        found
    }

    pub fn decodes(&self, workload: &Workload) -> Vec<Measurement> {
        let mut found = self.swept(workload, |sweep| &sweep.decode);
        if let Some(curve) = &self.decode {
            found.extend(curve.loads_at_length(workload.mean_context()).iter().map(|point| Measurement {
                gpus: curve.gpus,
                latency: Seconds::from_ms(point.latency_ms),
                tokens_per_gpu_s: point.tokens_per_gpu_s,
            }));
        }
        found
    }

    /// What was measured, as a phrase for each part.
    pub fn coverage(&self) -> Vec<String> {
        let mut phrases = Vec::new();
        if let Some(Lengths { input, output }) = self.swept_lengths() {
            phrases.push(format!("{input} input and {output} output tokens"));
        }
        if let Some(span) = self.prefill.as_ref().and_then(Curve::span) {
            phrases.push(format!("prompts of {span}"));
        }
        if let Some(span) = self.decode.as_ref().and_then(Curve::span) {
            phrases.push(format!("mean contexts of {span}"));
        }
        phrases
    }
}
