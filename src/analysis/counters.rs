//! The GPU's sampled counters, per kernel. A sample counts only where one kernel runs alone.

use enum_map::{Enum, EnumMap};

use super::name_totals::NameTotals;
use crate::report::counters::CounterRow;
use crate::report::section::Section;
use crate::stats::ranked;
use crate::structure::scope::Scope;
use crate::trace::{Category, Channel, Column, FirstClaim, Gpu, Hardware, Id, Ns, Sample, Span, ratio};

pub const COUNTER_FLAGS: &str =
    "Capture with Nsight Systems and `--gpu-metrics-devices=cuda-visible --gpu-metrics-frequency=10000`.";

const LISTED_KERNELS: usize = 100;

/// The channels that say something about one kernel.
#[derive(Clone, Copy, Enum)]
enum Metric {
    SmPct,
    TensorPct,
    DramPct,
    Flops,
    DramBytes,
}

impl Metric {
    fn channel(self) -> Channel {
        match self {
            Self::SmPct => Channel::SmActive,
            Self::TensorPct => Channel::TensorActive,
            Self::DramPct => Channel::Dram,
            Self::Flops => Channel::Flops,
            Self::DramBytes => Channel::DramBytes,
        }
    }
}

/// The samples of one metric that were taken during one kernel's runs.
#[derive(Clone, Copy, Default)]
struct MetricSums {
    samples: u64,
    values: f64,
    /// The time that the samples stand for.
    time: Ns,
    /// The values, read as percentages of their device's memory bandwidth. Devices may differ, so it is summed here.
    bytes_per_s: f64,
}

impl MetricSums {
    fn mean(&self) -> Option<f64> {
        (self.samples > 0).then(|| self.values / self.samples as f64)
    }

    /// For a metric that counts something, the count per second.
    fn rate(&self) -> Option<f64> {
        let rate = ratio(self.values, self.time.seconds());
        (rate > 0.0).then_some(rate)
    }

    fn mean_bytes_per_s(&self) -> Option<f64> {
        (self.bytes_per_s > 0.0).then(|| self.bytes_per_s / self.samples as f64)
    }
}

#[derive(Clone)]
struct KernelSums {
    runs: NameTotals,
    metrics: EnumMap<Metric, MetricSums>,
}

/// Walks along the samples of one metric.
struct SampleReader<'a> {
    samples: &'a Column<Sample>,
    peak_bytes_per_s: f64,
    near: usize,
}

impl<'a> SampleReader<'a> {
    fn new(hardware: &'a Hardware, metric: Metric) -> Option<Self> {
        let samples = &hardware.counter(metric.channel())?.samples;
        Some(Self { samples, peak_bytes_per_s: hardware.memory_bytes_per_s.unwrap_or(0) as f64, near: 0 })
    }

    fn add_samples_in(&mut self, span: Span, sums: &mut MetricSums) {
        let samples = self.samples;
        self.near = samples.partition_point_near(self.near, |sample| sample.time < span.start);
        for index in (self.near..samples.len()).take_while(|index| samples[*index].time < span.end) {
            let sample = samples[index];
            // A sample stands for the time to the next one. The last takes the time since the one before.
            let neighbour = samples.get(index + 1).unwrap_or(&samples[index.saturating_sub(1)]);
            sums.samples += 1;
            sums.values += sample.value;
            sums.time += (neighbour.time - sample.time).abs();
            sums.bytes_per_s += sample.value / 100.0 * self.peak_bytes_per_s;
        }
    }
}

pub fn analyse(scope: Scope) -> Section<Vec<CounterRow>> {
    let trace = scope.trace;
    let blank = KernelSums { runs: NameTotals::NEVER_RAN, metrics: EnumMap::default() };
    let mut by_name = vec![blank; trace.work_names.len()];
    for gpu in &trace.gpus {
        add_gpu(scope, gpu, &mut by_name);
    }
    let that_ran = trace.work_names.iter().zip(&by_name).filter(|(_, sums)| sums.runs.count > 0);
    let rows: Vec<_> = that_ran.map(|((_, name), sums)| counter_row(name, sums)).collect();
    if rows.is_empty() {
        return Section::lacking("The trace has no SM, tensor or DRAM counters for these kernels.", COUNTER_FLAGS);
    }
    Section::Present(ranked(rows, LISTED_KERNELS, |row| row.time_ns, |row| row.name.clone()))
}

fn add_gpu(scope: Scope, gpu: &Gpu, by_name: &mut [KernelSums]) {
    let Some(hardware) = scope.trace.hardware_of(gpu) else { return };
    let mut readers = EnumMap::from_fn(|metric: Metric| SampleReader::new(hardware, metric));
    if readers.values().all(Option::is_none) {
        return;
    }
    let mut claims = FirstClaim::default();
    let mut kernels = scope.work(gpu).filter(|work| work.category != Category::Copy).peekable();
    while let Some(work) = kernels.next() {
        let sums = &mut by_name[work.name.index()];
        sums.runs.add(work);
        // The kernel runs alone from the end of all earlier ones to the start of the next.
        let next_start = kernels.peek().map_or(Ns::MAX, |next| next.span.start);
        let alone = claims.claim(work.span).clip(Span::new(Ns::MIN, next_start));
        for (metric, reader) in &mut readers {
            if let Some(reader) = reader {
                reader.add_samples_in(alone, &mut sums.metrics[metric]);
            }
        }
    }
}

fn counter_row(name: &str, KernelSums { runs, metrics }: &KernelSums) -> CounterRow {
    let flops_per_s = metrics[Metric::Flops].rate();
    let counted_bytes_per_s = metrics[Metric::DramBytes].rate();
    CounterRow {
        name: name.into(),
        category: runs.category,
        count: runs.count,
        time_ns: runs.time,
        samples: metrics.values().map(|sums| sums.samples).max().unwrap_or(0),
        sm_pct: metrics[Metric::SmPct].mean(),
        tensor_pct: metrics[Metric::TensorPct].mean(),
        dram_pct: metrics[Metric::DramPct].mean(),
        dram_bytes_per_s: counted_bytes_per_s.or(metrics[Metric::DramPct].mean_bytes_per_s()),
        flops_per_s,
        flops_per_byte: flops_per_s.zip(counted_bytes_per_s).map(|(flops, bytes)| flops / bytes),
    }
}
