//! Picks the GPU metrics that the analyses use, and adds up those that measure one thing.

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use super::Export;
use super::scan::Row;
use super::schema::METRIC_NAMES;
use crate::trace::{Channel, Column, Counter, Ns, Sample};

#[derive(Default)]
pub struct Counters {
    pub all: Vec<Counter>,
    /// By source and metric id; the ids differ between releases and chips, so metrics are chosen by name.
    index: HashMap<(i64, i64), usize>,
}

/// NCCL's traffic shows as requests and a custom all-reduce's as responses, so both go to one channel.
fn channel(metric: &str) -> Option<Channel> {
    let name = metric.to_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if has(&["nvlink", "nvlrx", "nvltx"]) {
        return match (has(&["rx", "receive"]), has(&["tx", "transmit"]), has(&["protocol"])) {
            (true, _, false) => Some(Channel::NvlinkRx),
            (true, _, true) => Some(Channel::NvlinkRxProtocol),
            (_, true, false) => Some(Channel::NvlinkTx),
            (_, true, true) => Some(Channel::NvlinkTxProtocol),
            (false, false, _) => None,
        };
    }
    let is_rate = has(&["%", "/s", "per second"]);
    match () {
        () if name.starts_with("sm active") || name.starts_with("sms active") => Some(Channel::SmActive),
        () if name.starts_with("tensor active") => Some(Channel::TensorActive),
        () if !is_rate && has(&["flop", "floating point operations"]) => Some(Channel::Flops),
        () if !is_rate && has(&["dram", "memory"]) && has(&["byte"]) => Some(Channel::DramBytes),
        () if name.starts_with("dram ") && has(&["bandwidth", "throughput"]) && !has(&["/s"]) => Some(Channel::Dram),
        () => None,
    }
}

impl Counters {
    pub(super) fn read(export: &Export) -> Self {
        let mut counters = Self::default();
        export.each_row(METRIC_NAMES, &["typeId", "metricId", "metricName"], |row| {
            let (source_id, name) = (row.int(0).unwrap_or(0), row.text(2).unwrap_or_default());
            let (Some(metric), Some(channel)) = (row.int(1), channel(&name)) else { return };
            let known =
                counters.all.iter().rposition(|counter| (counter.source_id, counter.channel) == (source_id, channel));
            let index = known.unwrap_or_else(|| {
                let is_percent =
                    name.contains('%') || !name.to_lowercase().contains("byte") && channel != Channel::Flops;
                counters.all.push(Counter {
                    channel,
                    source_id,
                    metric_names: Vec::new(),
                    is_percent,
                    samples: Column::default(),
                });
                counters.all.len() - 1
            });
            if counters.index.insert((source_id, metric), index).is_none() {
                counters.all[index].metric_names.push(name);
            }
        });
        counters
    }

    /// The SQL condition for rows worth reading. A test of bits takes a fraction of the time of `IN`.
    pub fn wanted(&self) -> String {
        let ids = self.index.keys().map(|(_, metric)| *metric);
        match ids.clone().all(|id| (0..63).contains(&id)) {
            true => format!("({} >> metricId) & 1", ids.fold(0i64, |bits, id| bits | 1 << id)),
            false => format!("metricId IN ({})", ids.map(|id| id.to_string()).collect::<Vec<_>>().join(",")),
        }
    }

    #[inline]
    pub fn add(&mut self, row: &Row) -> Option<()> {
        let index = *self.index.get(&(row.int(1).unwrap_or(0), row.int(2)?))?;
        let reading = match row.value(3) {
            ValueRef::Integer(whole) => Some(whole as f64),
            other => other.as_f64().ok(),
        };
        let sample = Sample { time: Ns(row.int(0)?), value: reading.filter(|reading| reading.abs() < 1e30)? };
        accumulate(&mut self.all[index].samples, sample);
        Some(())
    }
}

fn accumulate(samples: &mut Column<Sample>, sample: Sample) {
    match samples.last_mut() {
        Some(last) if last.time == sample.time => last.value += sample.value,
        _ => samples.push(sample),
    }
}

/// Sorts a counter's samples, and adds up those of one moment that were not stored side by side.
pub fn settle(counter: &mut Counter) {
    counter.metric_names.sort();
    counter.samples.sort_by_key(|sample| sample.time);
    for sample in std::mem::take(&mut counter.samples) {
        accumulate(&mut counter.samples, sample);
    }
}
