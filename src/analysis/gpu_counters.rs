//! Every sampled counter of each GPU over the window: overall, during kernels, and during copies.

use super::counters::COUNTER_FLAGS;
use crate::report::counters::{CounterMean, GpuCounterRow};
use crate::report::section::Section;
use crate::structure::scope::Scope;
use crate::trace::{Category, Counter, Gpu, GpuId, Intervals, Sample};

/// The series of all counters share this many points, which bounds the size of a report.
const MOST_POINTS: usize = 4800;
const MOST_POINTS_PER_SERIES: usize = 300;
const FEWEST_POINTS_PER_SERIES: usize = 10;

#[derive(Clone, Copy, Default)]
struct Mean {
    count: u64,
    sum: f64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.count += 1;
        self.sum += value;
    }

    fn get(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

struct BusyTimes {
    kernels: Intervals,
    copies: Intervals,
}

#[inline(never)]
pub fn analyse(scope: Scope) -> Section<Vec<GpuCounterRow>> {
    let counters_of = |gpu: &Gpu| scope.trace.hardware_of(gpu).map_or(&[][..], |hardware| &hardware.counters);
    let series_count: usize = scope.trace.gpus.iter().map(|gpu| counters_of(gpu).len()).sum();
    let points = (MOST_POINTS / series_count.max(1)).clamp(FEWEST_POINTS_PER_SERIES, MOST_POINTS_PER_SERIES);
    let mut rows = Vec::new();
    for (id, gpu) in scope.gpus().filter(|(_, gpu)| !counters_of(gpu).is_empty()) {
        let times = |are_copies: bool| {
            let work = scope.work(gpu).filter(move |work| (work.category == Category::Copy) == are_copies);
            work.map(|work| work.span).collect()
        };
        let busy = BusyTimes { kernels: times(false), copies: times(true) };
        rows.extend(counters_of(gpu).iter().filter_map(|counter| describe(scope, id, counter, &busy, points)));
    }
    if rows.is_empty() {
        return Section::lacking("The trace has no GPU counters in the window.", COUNTER_FLAGS);
    }
    Section::Present(rows)
}

fn describe(scope: Scope, gpu: GpuId, counter: &Counter, busy: &BusyTimes, points: usize) -> Option<GpuCounterRow> {
    let samples_before = |moment| counter.samples.partition_point(|sample| sample.time < moment);
    let in_window = samples_before(scope.window.start)..samples_before(scope.window.end);
    let samples_per_point = in_window.len().div_ceil(points).max(1);

    let mut kernels = busy.kernels.cursor();
    let mut copies = busy.copies.cursor();
    let [mut all, mut in_kernels, mut in_copies] = [Mean::default(); 3];
    let mut max = f64::MIN;
    let mut series = Vec::new();
    for start in in_window.clone().step_by(samples_per_point) {
        let mut point = Mean::default();
        for sample in counter.samples.slice(start..(start + samples_per_point).min(in_window.end)) {
            point.add(sample.value);
            all.add(sample.value);
            max = max.max(sample.value);
            if kernels.holds(sample.time) {
                in_kernels.add(sample.value);
            }
            if copies.holds(sample.time) {
                in_copies.add(sample.value);
            }
        }
        series.push(Sample { time: counter.samples[start].time, value: point.get()? });
    }
    Some(GpuCounterRow {
        gpu,
        overall: CounterMean { name: counter.title().into(), unit: counter.unit(), mean: all.get()? },
        samples: all.count,
        max,
        mean_in_kernels: in_kernels.get(),
        mean_in_copies: in_copies.get(),
        series,
    })
}
