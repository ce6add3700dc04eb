//! Picks the GPU metrics that the analyses use, and adds up those that measure one thing.

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use super::columns::SampleColumns;
use super::export::OpenExport;
use super::scan::SqlRow;
use super::schema::METRIC_NAMES;
use crate::trace::{Channel, Column, Counter, Ns, Sample};

/// A reading of this size is corrupt, and sums of such could overflow.
const IMPOSSIBLE_READING: f64 = 1e30;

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
}

impl SampledCounters {
    /// The ids of metrics differ between releases and chips, so metrics are chosen by name.
    pub fn read(export: &OpenExport) -> Self {
        let mut counters = Self::default();
        let Some(mut query) = export.query(METRIC_NAMES) else { return counters };
        let source = query.column("typeId");
        let metric = query.column("metricId");
        let name = query.column("metricName");
        export.each_row(&query, |row| {
            if let Some(metric) = row.int(metric) {
                let key = MetricKey { source: row.int(source).unwrap_or(0), metric };
                counters.add_metric(key, row.text(name).unwrap_or_default());
            }
        });
        counters
    }

    fn add_metric(&mut self, key: MetricKey, name: String) {
        let Some(channel) = channel_of(&name) else { return };
        let source_id = key.source;
        let known =
            self.counters.iter().rposition(|counter| counter.source_id == source_id && counter.channel == channel);
        let index = known.unwrap_or(self.counters.len());
        if known.is_none() {
            let is_amount = name.to_lowercase().contains("byte") || matches!(channel, Channel::Flops | Channel::Clock);
            let is_percent = name.contains('%') || !is_amount;
            self.counters.push(Counter {
                channel,
                source_id,
                metric_names: Vec::new(),
                is_percent,
                samples: Column::default(),
            });
        }
        if self.by_metric.insert(key, index).is_none() {
            self.counters[index].metric_names.push(name);
        }
    }

    /// The condition for rows worth reading. A test of bits takes a fraction of the time of `IN`.
    pub fn sql_condition(&self) -> String {
        let ids = self.by_metric.keys().map(|key| key.metric);
        let bits_below_sign = 0..i64::from(i64::BITS - 1);
        if ids.clone().all(|id| bits_below_sign.contains(&id)) {
            format!("({} >> metricId) & 1", ids.fold(0i64, |bits, id| bits | 1 << id))
        } else {
            format!("metricId IN ({})", ids.map(|id| id.to_string()).collect::<Vec<_>>().join(","))
        }
    }

    #[inline]
    pub fn add(&mut self, columns: &SampleColumns, row: &SqlRow) {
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
        }
        self.counters
    }
}

fn accumulate(samples: &mut Column<Sample>, sample: Sample) {
    match samples.last_mut() {
        Some(last) if last.time == sample.time => last.value += sample.value,
        _ => samples.push(sample),
    }
}

fn channel_of(metric: &str) -> Option<Channel> {
    let name = metric.to_lowercase();
    let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let is_rate = has_any(&["%", "/s", "per second"]);
    if name.contains("gpc clock") {
        Some(Channel::Clock)
    } else if has_any(&["nvlink", "nvlrx", "nvltx"]) {
        // NCCL's traffic shows as requests and a custom all-reduce's as responses, so both go to one channel.
        let is_protocol = name.contains("protocol");
        if has_any(&["rx", "receive"]) {
            Some(if is_protocol { Channel::NvlinkRxProtocol } else { Channel::NvlinkRx })
        } else if has_any(&["tx", "transmit"]) {
            Some(if is_protocol { Channel::NvlinkTxProtocol } else { Channel::NvlinkTx })
        } else {
            None
        }
    } else if name.starts_with("sm active") || name.starts_with("sms active") {
        Some(Channel::SmActive)
    } else if name.starts_with("tensor active") {
        Some(Channel::TensorActive)
    } else if !is_rate && has_any(&["flop", "floating point operations"]) {
        Some(Channel::Flops)
    } else if !is_rate && has_any(&["dram", "memory"]) && name.contains("byte") {
        Some(Channel::DramBytes)
    } else if name.starts_with("dram ") && has_any(&["bandwidth", "throughput"]) && !name.contains("/s") {
        Some(Channel::Dram)
    } else {
        None
    }
}
