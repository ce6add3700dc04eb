//! The GPU's sampled counters, per kernel. A sample counts only where one kernel runs alone.

use super::nvlink::COUNTER_FLAGS;
use crate::report::counters::CounterRow;
use crate::report::section::Section;
use crate::stats::ranked;
use crate::structure::scope::Scope;
use crate::trace::{Category, Channel, Counter, FirstClaim, Id, Ns, Span, ratio};

const CHANNELS: [Channel; 5] =
    [Channel::SmActive, Channel::TensorActive, Channel::Dram, Channel::Flops, Channel::DramBytes];

#[derive(Clone, Copy, Default)]
struct Sum {
    samples: u64,
    value: f64,
    /// The time that the samples stand for.
    time: Ns,
    of_peak: f64,
}

pub fn analyse(scope: Scope) -> Section<Vec<CounterRow>> {
    let trace = scope.trace;
    let mut sums = vec![[Sum::default(); CHANNELS.len()]; trace.work_names.len()];
    let mut totals = vec![(0u64, Ns::ZERO, Category::Other); trace.work_names.len()];
    for (gpu, hardware) in trace.gpus.iter().filter_map(|gpu| Some((gpu, trace.hardware_of(gpu)?))) {
        let counters: Vec<_> = CHANNELS
            .into_iter()
            .enumerate()
            .filter_map(|(slot, channel)| Some((slot, hardware.counter(channel)?)))
            .collect();
        if counters.is_empty() {
            continue;
        }
        let (mut first, mut near) = (FirstClaim::default(), [0; CHANNELS.len()]);
        let mut kernels = scope.work(gpu).filter(|work| work.category != Category::Copy).peekable();
        while let Some(work) = kernels.next() {
            let (count, time, _) = totals[work.name.index()];
            totals[work.name.index()] = (count + 1, time + work.span.duration(), work.category);
            let alone =
                first.claim(work.span).clip(Span::new(Ns::MIN, kernels.peek().map_or(Ns::MAX, |next| next.span.start)));
            for &(slot, Counter { samples, .. }) in &counters {
                near[slot] = samples.partition_point_near(near[slot], |sample| sample.time < alone.start);
                for index in (near[slot]..samples.len()).take_while(|index| samples[*index].time < alone.end) {
                    let (sum, neighbour) = (
                        &mut sums[work.name.index()][slot],
                        samples.get(index + 1).unwrap_or(&samples[index.saturating_sub(1)]),
                    );
                    sum.samples += 1;
                    sum.value += samples[index].value;
                    sum.time += (neighbour.time - samples[index].time).abs();
                    sum.of_peak += samples[index].value / 100.0 * hardware.memory_bytes_per_s.unwrap_or(0) as f64;
                }
            }
        }
    }
    if totals.iter().all(|(count, ..)| *count == 0) {
        return Section::lacking("The trace has no SM, tensor or DRAM counters for these kernels.", COUNTER_FLAGS);
    }
    let rows = trace.work_names.iter().zip(totals).zip(sums).filter(|((_, totals), _)| totals.0 > 0);
    let rows = rows.map(|(((_, name), (count, time_ns, category)), sums)| {
        let [sm, tensor, dram, flops, bytes] = sums.map(|sum| Some(sum).filter(|sum| sum.samples > 0));
        let mean = |sum: Option<Sum>| sum.map(|sum| sum.value / sum.samples as f64);
        let rate = |sum: Option<Sum>| sum.map(|sum| ratio(sum.value, sum.time.seconds())).filter(|rate| *rate > 0.0);
        CounterRow {
            name: name.into(),
            category,
            count,
            time_ns,
            samples: sums.iter().map(|sum| sum.samples).max().unwrap_or(0),
            sm_pct: mean(sm),
            tensor_pct: mean(tensor),
            dram_pct: mean(dram),
            dram_bytes_per_s: rate(bytes)
                .or(dram.filter(|sum| sum.of_peak > 0.0).map(|sum| sum.of_peak / sum.samples as f64)),
            flops_per_s: rate(flops),
            flops_per_byte: rate(flops).zip(rate(bytes)).map(|(flops, bytes)| flops / bytes),
        }
    });
    Section::Present(ranked(rows, 100, |row| row.time_ns, |row| row.name.clone()))
}
