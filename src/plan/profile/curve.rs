//! One layout, measured at many lengths and loads.

use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    pub gpus: u32,
    /// These are sorted by length, then by concurrency.
    pub points: Vec<CurvePoint>,
}

/// Links keep it as a list, so the order of its fields must not change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize_tuple, Deserialize_tuple)]
pub struct CurvePoint {
    pub length: f64,
    pub concurrency: f64,
    pub latency_ms: f64,
    pub tokens_per_gpu_s: f64,
}

impl Curve {
    pub fn at_length(&self, length: f64) -> Option<CurvePoint> {
        interpolate(&self.points, |point| point.length, length)
    }

    /// A point at this length for each concurrency at which the next longer one was measured.
    pub fn loads_at_length(&self, length: f64) -> Vec<CurvePoint> {
        let by_length = || self.points.chunk_by(|a, b| a.length == b.length);
        let Some(shorter) = by_length().rfind(|points| points[0].length <= length) else { return Vec::new() };
        let Some(longer) = by_length().find(|points| points[0].length >= length) else { return Vec::new() };
        let between = |long: &CurvePoint| {
            let short = interpolate(shorter, |point| point.concurrency, long.concurrency)?;
            interpolate(&[short, *long], |point| point.length, length)
        };
        longer.iter().filter_map(between).collect()
    }

    /// Says, for example, "100 to 8000 tokens".
    pub fn span(&self) -> Option<String> {
        Some(format!("{} to {} tokens", self.points.first()?.length, self.points.last()?.length))
    }
}

/// The point at `wanted` on an axis, between its two neighbours. Beyond the measured range there is none.
fn interpolate(points: &[CurvePoint], axis: fn(&CurvePoint) -> f64, wanted: f64) -> Option<CurvePoint> {
    let low = points.iter().rfind(|point| axis(point) <= wanted)?;
    let high = points.iter().find(|point| axis(point) >= wanted)?;
    let share = if axis(high) > axis(low) { (wanted - axis(low)) / (axis(high) - axis(low)) } else { 0.0 };
    let blend = |figure: fn(&CurvePoint) -> f64| figure(low) + share * (figure(high) - figure(low));
    let concurrency = blend(|point| point.concurrency);
    Some(CurvePoint {
        length: blend(|point| point.length),
        concurrency,
        latency_ms: blend(|point| point.latency_ms),
        // Time grows about linearly with work, and a rate does not, so it is the time that is blended.
        tokens_per_gpu_s: concurrency / blend(|point| point.concurrency / point.tokens_per_gpu_s),
    })
}
