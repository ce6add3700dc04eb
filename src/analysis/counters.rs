//! The GPU's sampled counters, per kernel. A sample counts only where one kernel runs alone.

use enum_map::EnumMap;

use crate::report::counters::{CounterMean, CounterRow};
use crate::report::section::Section;
use crate::stats::ranked;
use crate::structure::scope::Scope;
use crate::trace::{Category, Channel, Column, Counter, FirstClaim, Gpu, Hardware, Id, Ns, Sample, Span, Trace, ratio};

pub const COUNTER_FLAGS: &str =
    "Capture with Nsight Systems and `--gpu-metrics-devices=cuda-visible --gpu-metrics-frequency=10000`.";

const LISTED_KERNELS: usize = 100;
const MOST_COUNTERS: usize = 80;

/// The channels that have fields of their own in a row.
const MAIN_CHANNELS: [Channel; 5] =
    [Channel::SmActive, Channel::TensorActive, Channel::Dram, Channel::Flops, Channel::DramBytes];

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

#[derive(Clone, Default)]
struct KernelSums {
    count: u64,
    time_by_category: EnumMap<Category, Ns>,
    /// In the order of `distinct_counters`. It stays empty until the kernel has run.
    metrics: Vec<MetricSums>,
}

/// Walks along the samples of one metric.
struct SampleReader<'a> {
    /// The metric's place in `KernelSums::metrics`.
    slot: usize,
    samples: &'a Column<Sample>,
    peak_bytes_per_s: f64,
    near: usize,
    /// The time of the sample at `near`. Most kernels end before it.
    next_time: Ns,
}

impl<'a> SampleReader<'a> {
    fn new(hardware: &'a Hardware, slot: usize, like: &Counter) -> Option<Self> {
        let counter =
            hardware.counters.iter().find(|counter| is_alike(counter, like) && !counter.samples.is_empty())?;
        let peak_bytes_per_s = hardware.memory_bytes_per_s.unwrap_or(0) as f64;
        Some(Self { slot, samples: &counter.samples, peak_bytes_per_s, near: 0, next_time: Ns::MIN })
    }

    /// Spans must come in order.
    #[inline]
    fn add_samples_in(&mut self, span: Span, sums: &mut MetricSums) {
        if span.end <= self.next_time {
            return;
        }
        let samples = self.samples;
        self.near = samples.partition_point_near(self.near, |sample| sample.time < span.start);
        self.next_time = samples.get(self.near).map_or(Ns::MAX, |sample| sample.time);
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

fn is_alike(left: &Counter, right: &Counter) -> bool {
    left.channel == right.channel && left.title() == right.title()
}

/// One of each kind that any device has.
fn distinct_counters(trace: &Trace) -> Vec<&Counter> {
    let mut distinct: Vec<&Counter> = Vec::new();
    for counter in trace.hardware.iter().flat_map(|hardware| &hardware.counters) {
        if distinct.len() < MOST_COUNTERS && !distinct.iter().any(|known| is_alike(known, counter)) {
            distinct.push(counter);
        }
    }
    distinct
}

#[inline(never)]
pub fn analyse(scope: Scope) -> Section<Vec<CounterRow>> {
    let trace = scope.trace;
    let counters = distinct_counters(trace);
    let mut by_name = vec![KernelSums::default(); if counters.is_empty() { 0 } else { trace.work_names.len() }];
    for gpu in &trace.gpus {
        add_gpu(scope, gpu, &counters, &mut by_name);
    }
    let that_ran = trace.work_names.iter().zip(&by_name).filter(|(_, sums)| sums.count > 0);
    let rows: Vec<_> = that_ran.map(|((_, name), sums)| counter_row(name, sums, &counters)).collect();
    if rows.is_empty() {
        return Section::lacking("The trace has no counters for these kernels.", COUNTER_FLAGS);
    }
    Section::Present(ranked(rows, LISTED_KERNELS, |row| row.time_ns, |row| row.name.clone()))
}

fn add_gpu(scope: Scope, gpu: &Gpu, counters: &[&Counter], by_name: &mut [KernelSums]) {
    let Some(hardware) = scope.trace.hardware_of(gpu) else { return };
    let slots = counters.iter().enumerate();
    let mut readers: Vec<_> = slots.filter_map(|(slot, like)| SampleReader::new(hardware, slot, like)).collect();
    if readers.is_empty() {
        return;
    }
    let mut claims = FirstClaim::default();
    let mut kernels = scope.work(gpu).filter(|work| work.category != Category::Copy).peekable();
    while let Some(work) = kernels.next() {
        let sums = &mut by_name[work.name.index()];
        sums.count += 1;
        sums.time_by_category[work.category] += work.span.duration();
        sums.metrics.resize(counters.len(), MetricSums::default());
        // The kernel runs alone from the end of all earlier ones to the start of the next.
        let next_start = kernels.peek().map_or(Ns::MAX, |next| next.span.start);
        let alone = claims.claim(work.span).clip(Span::new(Ns::MIN, next_start));
        if alone.duration() > Ns::ZERO {
            for reader in &mut readers {
                reader.add_samples_in(alone, &mut sums.metrics[reader.slot]);
            }
        }
    }
}

fn counter_row(name: &str, sums: &KernelSums, counters: &[&Counter]) -> CounterRow {
    let all = || counters.iter().zip(&sums.metrics);
    let of = |channel| {
        all().find(|(counter, _)| counter.channel == channel).map_or_else(Default::default, |(_, sums)| *sums)
    };
    let others =
        all().filter(|(counter, _)| !MAIN_CHANNELS.contains(&counter.channel)).filter_map(|(counter, sums)| {
            Some(CounterMean { name: counter.title().into(), unit: counter.unit(), mean: sums.mean()? })
        });
    let flops_per_s = of(Channel::Flops).rate();
    let counted_bytes_per_s = of(Channel::DramBytes).rate();
    let main_category = sums.time_by_category.iter().max_by_key(|(_, time)| **time);
    CounterRow {
        name: name.into(),
        category: main_category.map_or(Category::Other, |(category, _)| category),
        count: sums.count,
        time_ns: sums.time_by_category.values().copied().sum(),
        samples: sums.metrics.iter().map(|sums| sums.samples).max().unwrap_or(0),
        sm_pct: of(Channel::SmActive).mean(),
        tensor_pct: of(Channel::TensorActive).mean(),
        dram_pct: of(Channel::Dram).mean(),
        dram_bytes_per_s: counted_bytes_per_s.or(of(Channel::Dram).mean_bytes_per_s()),
        flops_per_s,
        flops_per_byte: flops_per_s.zip(counted_bytes_per_s).map(|(flops, bytes)| flops / bytes),
        others: others.collect(),
    }
}
