//! GPU memory in use over time.

use crate::report::memory::MemoryRow;
use crate::report::section::Section;
use crate::structure::scope::Scope;
use crate::trace::{Column, GpuId, Sample, Span, TraceFormat};

/// The chart cuts the window into this many equal slices.
const SLICES: u32 = 200;

#[inline(never)]
pub fn analyse(scope: Scope) -> Section<Vec<MemoryRow>> {
    let recorded = scope.gpus().filter(|(_, gpu)| !gpu.memory.is_empty());
    let rows: Vec<_> = recorded.map(|(id, gpu)| memory_row(scope, id, &gpu.memory)).collect();
    if rows.is_empty() {
        let remedy = match scope.advised_format() {
            TraceFormat::Nsight => "Capture with `--cuda-memory-usage=true`.",
            TraceFormat::Pytorch => "Profile with `profile_memory=True`.",
        };
        return Section::lacking("GPU memory use was not recorded.", remedy);
    }
    Section::Present(rows)
}

fn memory_row(scope: Scope, gpu: GpuId, memory: &Column<Sample>) -> MemoryRow {
    let window = scope.window;
    let start_of = |slice: u32| window.start + window.duration().scaled(f64::from(slice) / f64::from(SLICES));
    let slices = (0..SLICES).map(|slice| Span::new(start_of(slice), start_of(slice + 1)));
    MemoryRow {
        gpu,
        peak_bytes: peak_bytes(memory, scope.events),
        final_bytes: peak_bytes(memory, Span::new(window.end, window.end)),
        series: slices.map(|slice| Sample { time: slice.start, value: peak_bytes(memory, slice) }).collect(),
    }
}

/// The most in use at any moment of the span, both ends included. A sample holds until the next one.
fn peak_bytes(memory: &Column<Sample>, span: Span) -> f64 {
    let in_force_at_start = memory.partition_point(|sample| sample.time <= span.start).saturating_sub(1);
    let after_end = memory.partition_point(|sample| sample.time <= span.end);
    memory.slice(in_force_at_start..after_end).map(|sample| sample.value).fold(0.0, f64::max)
}
