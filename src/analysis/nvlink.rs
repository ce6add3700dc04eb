//! NVLink use during each GPU's own collectives, and outside them.

use crate::report::nvlink::{LinkPoint, LinkRow};
use crate::report::section::Section;
use crate::structure::scope::Scope;
use crate::trace::{Channel, Counter, Intervals, Sample};

/// Over all series.
const MOST_POINTS: usize = 4800;

const POINTS_PER_SERIES: usize = 600;

pub const COUNTER_FLAGS: &str =
    "Capture with Nsight Systems and `--gpu-metrics-devices=all --gpu-metrics-frequency=10000`.";

#[derive(Default)]
struct Moments {
    count: u64,
    sum: f64,
    squares: f64,
    max: f64,
}

impl Moments {
    fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

pub fn analyse(scope: Scope, collectives: &[Intervals]) -> Section<Vec<LinkRow>> {
    let directions =
        [("RX", Channel::NvlinkRx, Channel::NvlinkRxProtocol), ("TX", Channel::NvlinkTx, Channel::NvlinkTxProtocol)];
    let points = POINTS_PER_SERIES.min(MOST_POINTS / (2 * collectives.len()).max(1)).max(10);
    let mut rows = Vec::new();
    for ((id, gpu), spans) in scope.gpus().zip(collectives) {
        for (direction, data, protocol) in directions {
            let counter = |channel| scope.trace.hardware_of(gpu)?.counter(channel);
            let Some(data) = counter(data) else { continue };
            let protocol_during =
                counter(protocol).and_then(|protocol| describe(scope, protocol, spans, 1).mean_during);
            rows.push(LinkRow {
                gpu: Some(id),
                direction: Some(direction.into()),
                protocol_during,
                ..describe(scope, data, spans, points)
            });
        }
    }
    match (rows.is_empty(), rows.iter().all(|row| row.samples == 0)) {
        (true, _) => Section::lacking("The trace has no NVLink counters.", COUNTER_FLAGS),
        (false, true) => Section::absent("No NVLink sample falls in the window."),
        (false, false) => Section::Present(rows),
    }
}

fn describe(scope: Scope, counter: &Counter, collectives: &Intervals, points: usize) -> LinkRow {
    let before = |moment| counter.samples.partition_point(|sample| sample.time < moment);
    let range = before(scope.events.start)..before(scope.events.end);
    let (mut cursor, mut sides, mut series) =
        (collectives.cursor(), [Moments::default(), Moments::default()], Vec::new());
    let stride = range.len().div_ceil(points).max(1);
    for start in range.clone().step_by(stride) {
        let end = (start + stride).min(range.end);
        let mut point = LinkPoint { time_ns: counter.samples[start].time, value: 0.0, share_during: 0.0 };
        for &Sample { time, value } in counter.samples.slice(start..end) {
            let is_during = cursor.holds(time);
            let side = &mut sides[usize::from(is_during)];
            *side = Moments {
                count: side.count + 1,
                sum: side.sum + value,
                squares: side.squares + value * value,
                max: side.max.max(value),
            };
            point.value += value / (end - start) as f64;
            point.share_during += f64::from(is_during) / (end - start) as f64;
        }
        series.push(point);
    }
    let [outside, during] = sides;
    LinkRow {
        source_id: Some(counter.source_id),
        metrics: counter.metric_names.iter().map(|text| text.as_str().into()).collect(),
        is_percent: counter.is_percent,
        samples: outside.count + during.count,
        samples_during: during.count,
        mean_during: during.mean(),
        mean_outside: outside.mean(),
        max_during: during.mean().map(|_| during.max),
        correlation: correlation(&during, &outside),
        series,
        ..LinkRow::default()
    }
}

/// Pearson's, between the value and being inside a collective.
fn correlation(during: &Moments, outside: &Moments) -> Option<f64> {
    let count = (during.count + outside.count) as f64;
    let mean = (during.sum + outside.sum) / count;
    let variance = (during.squares + outside.squares) / count - mean * mean;
    let balance = (during.count as f64 * outside.count as f64).sqrt() / count;
    let difference = during.mean()? - outside.mean()?;
    (variance > 1e-12 * mean * mean).then(|| (difference * balance / variance.sqrt()).clamp(-1.0, 1.0))
}
