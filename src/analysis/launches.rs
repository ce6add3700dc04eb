//! The time from a launch call's end to its kernel's start.
//!
//! A long queue is healthy, so launches that met one are kept apart from those onto an idle GPU.

use crate::report::launches::{Bin, Latency, LaunchRow, Launches};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::{Longest, for_each_value, percentiles};
use crate::structure::ownership::Owner;
use crate::structure::scope::Scope;
use crate::trace::{Category, Id, Ns, Origin, Span, Trace, Work, WorkId};

/// The histogram's first bin ends here. The others are equal steps of the logarithm, so one outlier cannot flatten it.
const FIRST_BIN_END: Ns = Ns::from_us(1);
const BINS_PER_DECADE: f64 = 4.0;

/// So many of the slowest are listed of each kind.
const LISTED_LAUNCHES: usize = 50;

struct MeasuredLaunch {
    work: WorkId,
    latency: Ns,
    /// Whether the GPU was still busy when the call ended.
    is_queued: bool,
}

/// All latencies in one allocation. Those onto an idle GPU fill it from the front, and queued ones from the back.
struct Latencies {
    values: Vec<Ns>,
    onto_idle_count: usize,
    queued_count: usize,
}

impl Latencies {
    fn with_room_for(count: usize) -> Self {
        Self { values: vec![Ns::ZERO; count], onto_idle_count: 0, queued_count: 0 }
    }

    #[inline]
    fn add(&mut self, launch: &MeasuredLaunch) {
        if launch.is_queued {
            self.queued_count += 1;
            let index = self.values.len() - self.queued_count;
            self.values[index] = launch.latency;
        } else {
            self.values[self.onto_idle_count] = launch.latency;
            self.onto_idle_count += 1;
        }
    }
}

#[inline(never)]
pub fn analyse(scope: Scope) -> Section<Launches> {
    let trace = scope.trace;
    let count = trace.gpus.iter().map(|gpu| scope.work(gpu).filter(|work| has_latency(work)).count()).sum();
    let mut latencies = Latencies::with_room_for(count);
    let mut slowest_onto_idle = Longest::new(LISTED_LAUNCHES);
    let mut slowest_queued = Longest::new(LISTED_LAUNCHES);
    for_each_launch(scope, |launch| {
        latencies.add(&launch);
        let slowest = if launch.is_queued { &mut slowest_queued } else { &mut slowest_onto_idle };
        slowest.offer(launch.latency, || launch);
    });

    // Taking percentiles reorders the values, so the two kinds come before the whole.
    let (onto_idle_values, queued_values) = latencies.values.split_at_mut(latencies.onto_idle_count);
    let histogram = histogram(onto_idle_values, queued_values);
    let onto_idle = summarise(onto_idle_values);
    let queued = summarise(queued_values);
    let Some(all) = summarise(&mut latencies.values) else {
        return Section::lacking(
            "No kernel in the window has a recorded launch call.",
            "Capture with CUDA tracing: `nsys profile -t cuda`.",
        );
    };
    let slowest = slowest_onto_idle.finish().into_iter().chain(slowest_queued.finish());
    let worst = slowest.filter_map(|launch| launch_row(trace, &launch)).collect();
    Section::Present(Launches { all, onto_idle, queued, histogram, worst })
}

/// A graph is one launch, so only its first kernel has a latency.
fn has_latency(work: &Work) -> bool {
    work.category != Category::Copy && work.origin != Origin::RestOfGraph && work.call_id().is_some()
}

fn for_each_launch(scope: Scope, mut visit: impl FnMut(MeasuredLaunch)) {
    for (gpu_id, gpu) in scope.gpus() {
        let process = scope.trace.process_of(gpu);
        let mut busy_until = Ns::MIN;
        // Work from before the window has no latency here, but it may still keep the GPU busy.
        scope.work_touching(gpu_id, scope.events).for_each(|(id, work)| {
            if has_latency(work)
                && work.span.start >= scope.events.start
                && let Some(owner) = Owner::of(process, work)
            {
                // A kernel can start before its call returns, and that is no delay.
                let launched_at = owner.call.span.end.min(work.span.start);
                let latency = work.span.start - launched_at;
                visit(MeasuredLaunch { work: id, latency, is_queued: busy_until > launched_at });
            }
            busy_until = busy_until.max(work.span.end);
        });
    }
}

fn summarise(latencies: &mut [Ns]) -> Option<Latency> {
    let [p50_ns, p95_ns, p99_ns] = percentiles(latencies, [0.5, 0.95, 0.99])?;
    let mut tally = Tally::default();
    for_each_value(latencies, |latency| tally.add(latency));
    Some(Latency { tally, p50_ns, p95_ns, p99_ns })
}

fn launch_row(trace: &Trace, launch: &MeasuredLaunch) -> Option<LaunchRow> {
    let gpu = trace.gpu(launch.work.gpu);
    let work = trace.work(launch.work);
    let call = Owner::of(trace.process_of(gpu), work)?.call;
    Some(LaunchRow {
        gpu: Some(launch.work.gpu),
        stream: Some(gpu.streams[work.stream.index()]),
        api: trace.labels[call.name].into(),
        kernel: trace.work_names[work.name].into(),
        call: call.span,
        work: work.span,
        queued: Some(launch.is_queued),
    })
}

fn histogram(onto_idle: &[Ns], queued: &[Ns]) -> Vec<Bin> {
    let mut longest = Ns::ZERO;
    for latencies in [onto_idle, queued] {
        for_each_value(latencies, |latency| longest = longest.max(latency));
    }
    let mut bins = Vec::new();
    let mut start = Ns::ZERO;
    // The edges saturate, so the second condition ends the loop for a latency that is the largest of all times.
    while start <= longest && start < Ns::MAX {
        let end = FIRST_BIN_END.scaled(10f64.powf(bins.len() as f64 / BINS_PER_DECADE));
        bins.push(Span::new(start, end));
        start = end;
    }
    let onto_idle_counts = count_in_bins(&bins, onto_idle);
    let queued_counts = count_in_bins(&bins, queued);
    let rows = bins.iter().enumerate().map(|(index, bin)| Bin {
        latency: *bin,
        count: onto_idle_counts[index] + queued_counts[index],
        onto_idle: Some(onto_idle_counts[index]),
    });
    rows.collect()
}

fn count_in_bins(bins: &[Span], latencies: &[Ns]) -> Vec<u64> {
    let mut counts = vec![0; bins.len()];
    for_each_value(latencies, |latency| counts[bins.partition_point(|bin| bin.start <= latency) - 1] += 1);
    counts
}
