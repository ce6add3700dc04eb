//! Measurements from NVIDIA Dynamo's SLA profiler. Only latencies and throughputs are taken: its own cost figures count
//! the GPUs twice.

mod import;
pub mod npz;

use serde::{Deserialize, Serialize};

use super::serving::Workload;

const MOST_POINTS: usize = 400;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// From `webui_data.json`: several layouts at one pair of lengths.
    sweep: Option<Sweep>,
    /// From `raw_data`: one layout at many lengths.
    prefill: Option<Curve>,
    decode: Option<Curve>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sweep {
    input: f64,
    output: f64,
    /// GPUs, latency in milliseconds, and tokens per second and GPU.
    prefill: Vec<[f64; 3]>,
    decode: Vec<[f64; 3]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Curve {
    gpus: u32,
    /// Length, concurrency, latency in milliseconds, and tokens per second and GPU. Sorted.
    points: Vec<[f64; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub gpus: u32,
    pub latency_ms: f64,
    pub tokens_per_gpu_s: f64,
}

/// The point at `wanted` on the given axis, between its neighbours. Never beyond them.
fn interpolate(points: &[[f64; 4]], axis: usize, wanted: f64) -> Option<[f64; 4]> {
    let (low, high) = (points.iter().rfind(|own| own[axis] <= wanted)?, points.iter().find(|own| own[axis] >= wanted)?);
    let share = if high[axis] > low[axis] { (wanted - low[axis]) / (high[axis] - low[axis]) } else { 0.0 };
    let blend = |of: fn(&[f64; 4]) -> f64| of(low) + share * (of(high) - of(low));
    let (length, concurrency) = (blend(|own| own[0]), blend(|own| own[1]));
    // Time grows about linearly with work, and a rate does not.
    Some([length, concurrency, blend(|own| own[2]), concurrency / blend(|own| own[1] / own[3])])
}

impl Profile {
    /// As a scenario keeps it.
    pub fn from_text(text: &str) -> Result<Self, String> {
        serde_json::from_str::<Self>(text).map_err(|_| "it was cut short or edited".to_owned())?.checked()
    }

    fn checked(self) -> Result<Self, String> {
        let swept = Vec::from_iter(self.sweep.iter().flat_map(|sweep| sweep.prefill.iter().chain(&sweep.decode)));
        let curves = Vec::from_iter(self.prefill.iter().chain(&self.decode));
        let points = curves.iter().flat_map(|curve| &curve.points);
        let mut gpus = swept.iter().map(|row| row[0]).chain(curves.iter().map(|curve| f64::from(curve.gpus)));
        let mut values = swept.iter().copied().flatten().chain(points.clone().flatten());
        match swept.len() + points.count() {
            0 => Err("it has no measurements".into()),
            count if count > MOST_POINTS => Err(format!("it has {count} points, and {MOST_POINTS} is the most")),
            _ if !values.all(|value| (1e-3..=1e9).contains(value)) => {
                Err("it has a value that is zero, negative or absurd".into())
            }
            _ if !gpus.all(|gpus| gpus.fract() == 0.0 && (1.0..=4096.0).contains(&gpus)) => {
                Err("it has an impossible number of GPUs".into())
            }
            _ => Ok(self),
        }
    }

    /// The lengths of its sweep.
    pub fn lengths(&self) -> Option<(f64, f64)> {
        self.sweep.as_ref().map(|sweep| (sweep.input, sweep.output))
    }

    fn swept(&self, workload: &Workload, rows: fn(&Sweep) -> &[[f64; 3]]) -> Vec<Measurement> {
        let sweep = self.sweep.iter().filter(|sweep| (sweep.input, sweep.output) == (workload.input, workload.output));
        sweep
            .flat_map(rows)
            .map(|row| Measurement { gpus: row[0] as u32, latency_ms: row[1], tokens_per_gpu_s: row[2] })
            .collect()
    }

    /// The profiler measures with no prefix cache.
    pub fn prefills(&self, workload: &Workload) -> Vec<Measurement> {
        let on_curve = self.prefill.as_ref().and_then(|curve| {
            let [length, _, latency_ms, _] = interpolate(&curve.points, 0, workload.input)?;
            Some(Measurement {
                gpus: curve.gpus,
                latency_ms,
                tokens_per_gpu_s: length / latency_ms * 1e3 / f64::from(curve.gpus),
            })
        });
        let all = self.swept(workload, |sweep| &sweep.prefill).into_iter().chain(on_curve);
        all.filter(|_| workload.prefix_hit == 0.0).collect()
    }

    /// At each concurrency of the next longer context that was measured.
    pub fn decodes(&self, workload: &Workload) -> Vec<Measurement> {
        let (mut found, context) = (self.swept(workload, |sweep| &sweep.decode), workload.mean_context());
        let Some(curve) = &self.decode else { return found };
        let rows = Vec::from_iter(curve.points.chunk_by(|a, b| a[0] == b[0]));
        let shorter = rows.iter().rfind(|row| row[0][0] <= context);
        if let Some((shorter, longer)) = shorter.zip(rows.iter().find(|row| row[0][0] >= context)) {
            let blended =
                longer.iter().filter_map(|own| interpolate(&[interpolate(shorter, 1, own[1])?, *own], 0, context));
            found.extend(blended.map(|[_, _, latency_ms, tokens_per_gpu_s]| Measurement {
                gpus: curve.gpus,
                latency_ms,
                tokens_per_gpu_s,
            }));
        }
        found
    }

    /// What was measured, as a phrase for each part.
    pub fn coverage(&self) -> Vec<String> {
        let span = |curve: &Curve| Some(format!("{} to {} tokens", curve.points.first()?[0], curve.points.last()?[0]));
        let parts = [
            self.lengths().map(|(input, output)| format!("{input} input and {output} output tokens")),
            self.prefill.as_ref().and_then(span).map(|span| format!("prompts of {span}")),
            self.decode.as_ref().and_then(span).map(|span| format!("mean contexts of {span}")),
        ];
        parts.into_iter().flatten().collect()
    }
}
