//! Reads the GPU's metrics, and adds up those that measure one thing.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use super::columns::SampleColumns;
use super::export::OpenExport;
use super::packed::EventRow;
use super::scan::{RowScan, SqlColumn};
use super::schema::{METRIC_NAMES, SAMPLES, quoted};
use crate::text::truncated;
use crate::trace::{Channel, Column, Counter, Ns, Sample};

/// A reading of this size is corrupt, and sums of such could overflow.
const IMPOSSIBLE_READING: f64 = 1e30;

/// The counters that no analysis rests on share this many samples, which take 16 bytes each.
const MOST_LESSER_SAMPLES: u64 = 1_000_000;
/// Nsight's largest sets have about this many metrics.
const MOST_METRICS_OF_SOURCE: usize = 64;
const NAME_CHARS: usize = 100;
const PERCENT_SCALE: f64 = 100.0;

#[derive(PartialEq, Eq, Hash)]
struct MetricKey {
    source: i64,
    metric: i64,
}

#[derive(Default)]
pub struct SampledCounters {
    counters: Vec<Counter>,
    /// Which of `counters` each wanted metric adds to.
    by_metric: HashMap<MetricKey, usize>,
    /// About how many rows the table of samples has for each metric.
    samples_per_metric: u64,
    metric_count: usize,
}

impl SampledCounters {
    /// The ids of metrics differ between releases and chips, so metrics are chosen by name.
    pub fn read(export: &OpenExport) -> Self {
        let mut counters = Self::default();
        let Some(mut query) = export.query(METRIC_NAMES) else { return counters };
        let source = query.column("typeId");
        let metric = query.column("metricId");
        let name = query.column("metricName");
        let mut by_source = BTreeMap::<i64, BTreeMap<i64, String>>::new();
        export.each_row(&query, |row| {
            if let Some(metric) = row.int(metric) {
                let of_source = by_source.entry(row.int(source).unwrap_or(0)).or_default();
                of_source.insert(metric, row.text(name).unwrap_or_default());
            }
        });
        for (source, metrics) in &by_source {
            counters.add_source(*source, metrics);
        }
        counters.metric_count = by_source.values().map(BTreeMap::len).sum();
        counters.samples_per_metric = sample_rows(export).unwrap_or(0) / counters.metric_count.max(1) as u64;
        counters
    }

    fn add_source(&mut self, source: i64, metrics: &BTreeMap<i64, String>) {
        let first = self.counters.len();
        // Nsight gives some metrics in three units, of which the percentage is enough.
        let percentages: BTreeSet<_> =
            metrics.values().filter(|name| name.contains('%')).map(|name| stem(name)).collect();
        for (metric, name) in metrics {
            let channel = channel_of(name);
            let is_repeat = !name.contains('%') && percentages.contains(stem(name));
            let has_room = self.counters.len() - first < MOST_METRICS_OF_SOURCE;
            if !channel.is_kept_whole() && (is_repeat || !has_room) {
                continue;
            }
            let is_summed = !matches!(channel, Channel::Other | Channel::OtherClock);
            let known =
                (first..self.counters.len()).find(|index| is_summed && self.counters[*index].channel == channel);
            let index = known.unwrap_or(self.counters.len());
            if known.is_none() {
                self.counters.push(blank_counter(source, channel, name));
            }
            self.by_metric.insert(MetricKey { source, metric: *metric }, index);
            self.counters[index].metric_names.push(truncated(name, NAME_CHARS));
        }
    }

    /// The share of the rows that become a sample each, however many there are.
    pub fn share_kept_whole(&self) -> f64 {
        let whole = self.counters.iter().filter(|counter| counter.channel.is_kept_whole()).count();
        whole as f64 / self.metric_count.max(1) as f64
    }

    /// The condition for rows worth reading.
    pub fn sql_condition(&self) -> String {
        let ids = |are_whole: bool| {
            let metrics =
                self.by_metric.iter().filter(|(_, index)| self.counters[**index].channel.is_kept_whole() == are_whole);
            metrics.map(|(key, _)| key.metric).collect::<Vec<_>>()
        };
        let [whole, lesser] = [true, false].map(ids);
        match thinning(self.samples_per_metric.saturating_mul(lesser.len() as u64)) {
            1 => is_one_of(&[whole, lesser].concat()),
            step => format!("{} OR (timestamp % {step} = 0 AND {})", is_one_of(&whole), is_one_of(&lesser)),
        }
    }

    #[inline]
    pub fn add(&mut self, columns: &SampleColumns, row: &EventRow) {
        let Some(metric) = row.int(columns.metric) else { return };
        let key = MetricKey { source: row.int(columns.source).unwrap_or(0), metric };
        let Some(&index) = self.by_metric.get(&key) else { return };
        let value = match row.value(columns.value) {
            ValueRef::Integer(whole) => whole as f64,
            ValueRef::Real(real) if real.abs() < IMPOSSIBLE_READING => real,
            _ => return,
        };
        if let Some(time) = row.int(columns.time) {
            accumulate(&mut self.counters[index].samples, Sample { time: Ns(time), value });
        }
    }

    /// Sorts each counter's samples, and adds up those of one moment that were not stored side by side.
    pub fn finish(mut self) -> Vec<Counter> {
        for counter in &mut self.counters {
            counter.metric_names.sort();
            counter.samples.sort_by_key(|sample| sample.time);
            for sample in std::mem::take(&mut counter.samples) {
                accumulate(&mut counter.samples, sample);
            }
            let highest = counter.samples.iter().map(|sample| sample.value).fold(0.0, f64::max);
            // Older releases name no unit, and then all but a few metrics are percentages.
            if counter.channel == Channel::Other && !counter.metric_names.iter().any(|name| name.contains('%')) {
                counter.is_percent &= highest <= PERCENT_SCALE;
            }
            counter.full_scale = if counter.is_percent { PERCENT_SCALE } else { highest };
        }
        // The metrics of graphics stay at zero in any run of a model.
        let is_idle = |counter: &Counter| counter.samples.iter().all(|sample| sample.value == 0.0);
        self.counters.retain(|counter| counter.channel != Channel::Other || !is_idle(counter));
        self.counters
    }
}

/// The last row's number, which unlike a count takes no scan.
fn sample_rows(export: &OpenExport) -> Option<u64> {
    let table = export.schema.find(SAMPLES).filter(|table| table.column("timestamp").is_some())?;
    let sql = format!("SELECT max(rowid) FROM {}", quoted(&table.name));
    let mut rows = RowScan::new(&export.database.connection, &sql).ok()?;
    let last = rows.next_row().ok()??.int(SqlColumn::at(0))?;
    u64::try_from(last).ok()
}

/// One sample in this many is kept: those whose times it divides. It shares no factor with a round sampling period,
/// of which it would otherwise keep all samples or none.
fn thinning(samples: u64) -> u64 {
    let least = samples.div_ceil(MOST_LESSER_SAMPLES).max(1);
    (least..).find(|step| [2, 5].iter().all(|factor| !step.is_multiple_of(*factor))).unwrap_or(least)
}

/// A test of bits takes a fraction of the time of `IN`.
fn is_one_of(ids: &[i64]) -> String {
    let bits_below_sign = 0..i64::from(i64::BITS - 1);
    if ids.iter().all(|id| bits_below_sign.contains(id)) {
        format!("({} >> metricId) & 1", ids.iter().fold(0i64, |bits, id| bits | 1 << id))
    } else {
        format!("metricId IN ({})", ids.iter().map(i64::to_string).collect::<Vec<_>>().join(","))
    }
}

/// A metric's name without its unit.
fn stem(name: &str) -> &str {
    name.split(" [").next().unwrap_or(name)
}

fn blank_counter(source_id: i64, channel: Channel, name: &str) -> Counter {
    let has_other_unit = channel == Channel::Other && name.contains('[');
    let is_amount = has_other_unit
        || name.to_lowercase().contains("byte")
        || matches!(channel, Channel::Flops | Channel::Clock | Channel::OtherClock);
    let is_percent = name.contains('%') || !is_amount;
    Counter { channel, source_id, metric_names: Vec::new(), is_percent, full_scale: 0.0, samples: Column::default() }
}

fn accumulate(samples: &mut Column<Sample>, sample: Sample) {
    match samples.last_mut() {
        Some(last) if last.time == sample.time => last.value += sample.value,
        _ => samples.push(sample),
    }
}

fn channel_of(metric: &str) -> Channel {
    let name = metric.to_lowercase();
    let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let is_rate = has_any(&["%", "/s", "per second"]);
    if name.contains("gpc clock") {
        Channel::Clock
    } else if name.contains("clock frequency") {
        Channel::OtherClock
    } else if name.starts_with("pcie rx throughput") {
        Channel::PcieRx
    } else if name.starts_with("pcie tx throughput") {
        Channel::PcieTx
    } else if has_any(&["nvlink", "nvlrx", "nvltx"]) {
        // NCCL's traffic shows as requests and a custom all-reduce's as responses, so both go to one channel.
        let is_protocol = name.contains("protocol");
        if has_any(&["rx", "receive"]) {
            if is_protocol { Channel::NvlinkRxProtocol } else { Channel::NvlinkRx }
        } else if has_any(&["tx", "transmit"]) {
            if is_protocol { Channel::NvlinkTxProtocol } else { Channel::NvlinkTx }
        } else {
            Channel::Other
        }
    } else if name.starts_with("sm active") || name.starts_with("sms active") {
        Channel::SmActive
    } else if name.starts_with("tensor active") {
        Channel::TensorActive
    } else if !is_rate && has_any(&["flop", "floating point operations"]) {
        Channel::Flops
    } else if !is_rate && has_any(&["dram", "memory"]) && name.contains("byte") {
        Channel::DramBytes
    } else if name.starts_with("dram ") && has_any(&["bandwidth", "throughput"]) && !name.contains("/s") {
        Channel::Dram
    } else {
        Channel::Other
    }
}
