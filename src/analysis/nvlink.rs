//! NVLink use during each GPU's own collectives, and outside them.

use super::collectives::times_in_collectives;
use super::counters::COUNTER_FLAGS;
use crate::report::nvlink::{LinkPoint, LinkRow};
use crate::report::section::Section;
use crate::structure::Structure;
use crate::structure::scope::Scope;
use crate::trace::{Channel, Counter, Intervals};

/// The series of all GPUs share this many points, which bounds the size of a report.
const MOST_POINTS: usize = 4800;
const MOST_POINTS_PER_SERIES: usize = 600;
const FEWEST_POINTS_PER_SERIES: usize = 10;

/// A variance below this share of the squared mean is only the rounding of a constant value.
const ROUNDING_VARIANCE: f64 = 1e-12;

struct LinkDirection {
    name: &'static str,
    user_data: Channel,
    protocol: Channel,
}

const DIRECTIONS: [LinkDirection; 2] = [
    LinkDirection { name: "RX", user_data: Channel::NvlinkRx, protocol: Channel::NvlinkRxProtocol },
    LinkDirection { name: "TX", user_data: Channel::NvlinkTx, protocol: Channel::NvlinkTxProtocol },
];

#[inline(never)]
pub fn analyse(scope: Scope, structure: &Structure) -> Section<Vec<LinkRow>> {
    let series_count = (DIRECTIONS.len() * scope.trace.gpus.len()).max(1);
    let points = (MOST_POINTS / series_count).clamp(FEWEST_POINTS_PER_SERIES, MOST_POINTS_PER_SERIES);
    let mut rows = Vec::new();
    for (id, gpu) in scope.gpus() {
        let Some(hardware) = scope.trace.hardware_of(gpu) else { continue };
        if hardware.counters.is_empty() {
            continue;
        }
        let collectives = times_in_collectives(&structure.matching, id);
        for direction in &DIRECTIONS {
            let Some(user_data) = hardware.counter(direction.user_data) else { continue };
            let protocol = hardware.counter(direction.protocol);
            rows.push(LinkRow {
                gpu: Some(id),
                direction: Some(direction.name.into()),
                protocol_during: protocol.and_then(|counter| describe(scope, counter, &collectives, 1).mean_during),
                ..describe(scope, user_data, &collectives, points)
            });
        }
    }
    if rows.is_empty() {
        Section::lacking("The trace has no NVLink counters.", COUNTER_FLAGS)
    } else if rows.iter().all(|row| row.samples == 0) {
        Section::absent("No NVLink sample falls in the window.")
    } else {
        Section::Present(rows)
    }
}

#[derive(Default)]
struct SampleSums {
    count: u64,
    sum: f64,
    sum_of_squares: f64,
    max: f64,
}

impl SampleSums {
    fn add(&mut self, value: f64) {
        self.count += 1;
        self.sum += value;
        self.sum_of_squares += value * value;
        self.max = self.max.max(value);
    }

    fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

/// The figures of one counter, with a series of `points` points at most.
fn describe(scope: Scope, counter: &Counter, collectives: &Intervals, points: usize) -> LinkRow {
    let samples_before = |moment| counter.samples.partition_point(|sample| sample.time < moment);
    let in_window = samples_before(scope.events.start)..samples_before(scope.events.end);
    let samples_per_point = in_window.len().div_ceil(points).max(1);

    let mut collectives = collectives.cursor();
    let mut during = SampleSums::default();
    let mut outside = SampleSums::default();
    let mut series = Vec::new();
    for start in in_window.clone().step_by(samples_per_point) {
        let end = (start + samples_per_point).min(in_window.end);
        let count = (end - start) as f64;
        let mut point = LinkPoint { time_ns: counter.samples[start].time, value: 0.0, share_during: 0.0 };
        for sample in counter.samples.slice(start..end) {
            point.value += sample.value / count;
            if collectives.holds(sample.time) {
                during.add(sample.value);
                point.share_during += 1.0 / count;
            } else {
                outside.add(sample.value);
            }
        }
        series.push(point);
    }
    LinkRow {
        source_id: Some(counter.source_id),
        metrics: counter.metric_names.iter().map(|name| name.as_str().into()).collect(),
        is_percent: counter.is_percent,
        samples: outside.count + during.count,
        samples_during: during.count,
        mean_during: during.mean(),
        mean_outside: outside.mean(),
        max_during: (during.count > 0).then_some(during.max),
        correlation: correlation(&during, &outside),
        series,
        ..LinkRow::default()
    }
}

/// Pearson's correlation between the value and being inside a collective. As the second is either true or false, it
/// comes down to the difference of the two means (the point-biserial form).
fn correlation(during: &SampleSums, outside: &SampleSums) -> Option<f64> {
    let difference = during.mean()? - outside.mean()?;
    let count = (during.count + outside.count) as f64;
    let mean = (during.sum + outside.sum) / count;
    let variance = (during.sum_of_squares + outside.sum_of_squares) / count - mean * mean;
    let balance = (during.count as f64 * outside.count as f64).sqrt() / count;
    let varies = variance > ROUNDING_VARIANCE * mean * mean;
    varies.then(|| (difference * balance / variance.sqrt()).clamp(-1.0, 1.0))
}
