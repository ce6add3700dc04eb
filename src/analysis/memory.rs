//! GPU memory in use over time.

use crate::report::memory::MemoryRow;
use crate::report::section::Section;
use crate::structure::scope::Scope;
use crate::trace::{Column, GpuId, Sample, Span, TraceFormat};

const POINTS: i64 = 200;

pub fn analyse(scope: Scope) -> Section<Vec<MemoryRow>> {
    let recorded = scope.gpus().filter(|(_, gpu)| !gpu.memory.is_empty());
    let rows: Vec<_> = recorded.map(|(id, gpu)| row(scope, id, &gpu.memory)).collect();
    match rows.is_empty() {
        true if scope.is_from(TraceFormat::Pytorch) => {
            Section::lacking("GPU memory use was not recorded.", "Profile with `profile_memory=True`.")
        }
        true => Section::lacking("GPU memory use was not recorded.", "Capture with `--cuda-memory-usage=true`."),
        false => Section::Present(rows),
    }
}

fn row(scope: Scope, gpu: GpuId, memory: &Column<Sample>) -> MemoryRow {
    // What is in use as the span begins counts too.
    let peak = |span: Span| {
        let first = memory.partition_point(|sample| sample.time <= span.start).saturating_sub(1);
        memory
            .slice(first..memory.partition_point(|sample| sample.time <= span.end))
            .map(|sample| sample.value)
            .fold(0.0, f64::max)
    };
    let edge = |index: i64| scope.window.start + scope.window.duration().scaled(index as f64 / POINTS as f64);
    let series =
        (0..POINTS).map(|index| Sample { time: edge(index), value: peak(Span::new(edge(index), edge(index + 1))) });
    MemoryRow {
        gpu,
        peak_bytes: peak(scope.events),
        final_bytes: peak(Span::new(scope.window.end, scope.window.end)),
        series: series.collect(),
    }
}
