//! The time from a launch call's end to its kernel's start. A long queue is healthy, so launches that met one are kept apart.

use crate::report::launches::{Bin, Latency, LaunchRow, Launches};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::{Longest, percentiles};
use crate::structure::scope::Scope;
use crate::trace::{Call, Category, GpuId, Id, Ns, Origin, Span, Work};

const BINS_PER_DECADE: f64 = 4.0;

const LISTED: usize = 50;

impl Latency {
    fn of(values: &mut [Ns]) -> Option<Self> {
        let mut tally = Tally::default();
        values.iter().for_each(|value| tally.add(*value));
        percentiles(values, [0.5, 0.95, 0.99]).map(|[p50_ns, p95_ns, p99_ns]| Self { tally, p50_ns, p95_ns, p99_ns })
    }
}

pub fn analyse(scope: Scope) -> Section<Launches> {
    let trace = scope.trace;
    let mut latencies = [Vec::new(), Vec::new()];
    let mut worst = [Longest::new(LISTED), Longest::new(LISTED)];
    for (id, gpu) in scope.gpus() {
        let (process, mut busy_until) = (trace.process_of(gpu), Ns::MIN);
        gpu.work.slice(gpu.touching(scope.events)).for_each(|work| {
            let counts = work.category != Category::Copy
                && work.origin != Origin::RestOfGraph
                && work.span.start >= scope.events.start;
            if let Some(call) = work.call_id().filter(|_| counts).map(|call| process.call(call)) {
                // A kernel can start before its call returns; that is no delay.
                let latency = Span::new(call.span.end, work.span.start).duration();
                let queued = usize::from(busy_until > call.span.end.min(work.span.start));
                latencies[queued].push(latency);
                worst[queued].offer(latency, || (id, *work, *call, queued == 1));
            }
            busy_until = busy_until.max(work.span.end);
        });
    }
    let Some(all) = Latency::of(&mut latencies.concat()) else {
        return Section::lacking(
            "No kernel in the window has a recorded launch call.",
            "Capture with CUDA tracing: `nsys profile -t cuda`.",
        );
    };
    let row = |(id, work, call, queued): (GpuId, Work, Call, bool)| LaunchRow {
        gpu: Some(id),
        stream: Some(trace.gpu(id).streams[work.stream.index()]),
        api: trace.labels[call.name].into(),
        kernel: trace.work_names[work.name].into(),
        call: call.span,
        work: work.span,
        queued: Some(queued),
    };
    let histogram = histogram(&latencies, all.tally.max_ns);
    let [onto_idle, queued] = latencies.map(|mut values| Latency::of(&mut values));
    Section::Present(Launches {
        all,
        onto_idle,
        queued,
        histogram,
        worst: worst.into_iter().flat_map(Longest::finish).map(row).collect(),
    })
}

/// One bin below a microsecond, then equal steps of the logarithm: one outlier cannot flatten it.
fn histogram([onto_idle, queued]: &[Vec<Ns>; 2], most: Ns) -> Vec<Bin> {
    let mut edges = vec![Ns::ZERO];
    while edges[edges.len() - 1] <= most {
        edges.push(Ns::from_us(1).scaled(10f64.powf((edges.len() - 1) as f64 / BINS_PER_DECADE)));
    }
    let count = |values: &[Ns]| {
        let mut counts = vec![0; edges.len()];
        values.iter().for_each(|value| counts[edges.partition_point(|edge| edge <= value) - 1] += 1);
        counts
    };
    let (onto_idle, queued) = (count(onto_idle), count(queued));
    let bin = |(index, pair): (usize, &[Ns])| Bin {
        latency: Span::new(pair[0], pair[1]),
        count: onto_idle[index] + queued[index],
        onto_idle: Some(onto_idle[index]),
    };
    edges.windows(2).enumerate().map(bin).collect()
}
