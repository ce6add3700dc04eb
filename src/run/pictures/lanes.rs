//! The lanes of a picture: steps, a GPU's work, and a thread's code and calls.

use super::columns::{COLUMNS, FEWEST_LABELLED_COLUMNS, LaneTally};
use crate::knowledge::calls::plain_name;
use crate::knowledge::kernel_names::short_name;
use crate::knowledge::labels::short_frame;
use crate::report::picture::{Fill, PictureLane};
use crate::report::steps::group_name;
use crate::structure::Structure;
use crate::structure::blocked::Blocking;
use crate::structure::gaps::Gap;
use crate::structure::sweep::{GpuState, sweep};
use crate::structure::waits::Wait;
use crate::text::quoted;
use crate::trace::{Category, FirstClaim, GpuId, Id, Label, Ns, Phase, Span, Thread, Trace};

/// One stretch of a trace.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub trace: &'a Trace,
    pub structure: &'a Structure,
    pub span: Span,
}

/// The range that stands for some columns in a row.
struct RangeRun {
    range: Span,
    name: Label,
    shown: Span,
}

impl<'a> Scene<'a> {
    pub fn host_gaps(self, gpu: GpuId) -> impl Iterator<Item = &'a Gap> {
        let gaps = &self.structure.gaps[gpu.index()].all;
        let from_first = gaps.slice(gaps.partition_point(|gap| gap.span.end <= self.span.start)..gaps.len());
        from_first.take_while(move |gap| gap.span.start < self.span.end).filter(|gap| gap.cause.is_host())
    }

    pub fn waits(self, gpu: GpuId) -> impl Iterator<Item = &'a Wait> {
        let waits = &self.structure.waits[gpu.index()].all;
        // The last one that began earlier may still last.
        let first = waits.partition_point(|wait| wait.span.start < self.span.start).saturating_sub(1);
        waits.slice(first..waits.len()).take_while(move |wait| wait.span.start < self.span.end)
    }

    pub fn steps_lane(self, gpu: GpuId) -> PictureLane {
        let mut lane = LaneTally::new(self.span);
        let numbered = self.structure.steps[gpu.index()].iter().zip(1..);
        // Steps that follow at once would merge into one run without a break between them.
        let parting = lane.column(0).duration().scaled(2.0);
        for (step, number) in numbered.filter(|(step, _)| step.span.overlaps(self.span)) {
            let end = step.span.end.min(step.period().end - parting).max(step.span.middle());
            lane.add(Span::new(step.span.start, end), Fill::Step(step.batch.phase));
            lane.label(step.span, || match step.batch.phase {
                Phase::Unknown => format!("Step {number}"),
                phase => format!("Step {number}: {}", group_name(phase, step.batch.batch_size)),
            });
        }
        lane.finish("Steps".into())
    }

    /// Each instant counts once, as it does in the time budget.
    pub fn gpu_lane(self, id: GpuId) -> PictureLane {
        let gpu = self.trace.gpu(id);
        let mut lane = LaneTally::new(self.span);
        let mut blocking = Blocking::default();
        let mut claims = FirstClaim::default();
        for work in gpu.work.slice(gpu.touching(self.span)) {
            let mut shown = blocking.running_part(work);
            if work.category.is_compute() {
                shown = claims.claim(shown);
                lane.add(shown, Fill::Work(work.category));
            }
            lane.label(shown, || quoted(&short_name(&self.trace.work_names[work.name])));
        }
        sweep(gpu, self.span, |state, span, _| match state {
            GpuState::Compute => {}
            GpuState::Blocked => lane.add(span, Fill::Blocked),
            GpuState::Collective => lane.add(span, Fill::Work(Category::Collective)),
            GpuState::Copy => lane.add(span, Fill::Work(Category::Copy)),
            GpuState::Idle => lane.add(span, Fill::Idle),
        });
        for wait in self.waits(id) {
            lane.replace(wait.span, Fill::Work(Category::Collective), Fill::Waiting);
        }
        for gap in self.host_gaps(id) {
            lane.replace(gap.span, Fill::Idle, Fill::Starved);
        }
        lane.finish(gpu.label.clone())
    }

    /// At each moment, the innermost range that is long enough to be named.
    pub fn code_lane(self, thread: &Thread, title: String) -> PictureLane {
        let mut lane = LaneTally::new(self.span);
        let shortest = self.span.duration().scaled(FEWEST_LABELLED_COLUMNS as f64 / COLUMNS as f64);
        let mut runs: Vec<RangeRun> = Vec::new();
        for column in (0..COLUMNS).map(|index| lane.column(index)) {
            let layers = thread.layers().into_iter();
            let innermost = layers
                .filter_map(|layer| layer.around(column.middle()).find(|range| range.span.duration() >= shortest));
            let Some(range) = innermost.min_by_key(|range| range.span.duration()) else { continue };
            match runs.last_mut() {
                Some(last) if last.range == range.span => last.shown.end = column.end,
                _ => runs.push(RangeRun { range: range.span, name: range.name, shown: column }),
            }
        }
        for (run, fill) in runs.iter().zip([Fill::Range, Fill::OtherRange].into_iter().cycle()) {
            lane.add(run.shown, fill);
            lane.label(run.shown, || quoted(short_frame(&self.trace.labels[run.name])));
        }
        lane.finish(title)
    }

    pub fn calls_lane(self, thread: &Thread, title: String) -> PictureLane {
        let mut lane = LaneTally::new(self.span);
        let begun_before = |moment: Ns| thread.calls.partition_point(|call| call.span.start < moment);
        // A runtime call may still last while the driver calls inside it have ended.
        const NESTED_CALLS: usize = 8;
        let first = begun_before(self.span.start).saturating_sub(NESTED_CALLS);
        let mut claims = FirstClaim::default();
        for call in thread.calls.slice(first..begun_before(self.span.end)) {
            let fill = if call.kind.waits_for_gpu() {
                Fill::BlockingCall
            } else if call.has_work {
                Fill::LaunchCall
            } else {
                Fill::OtherCall
            };
            lane.add(claims.claim(call.span), fill);
            lane.label(call.span, || quoted(plain_name(&self.trace.labels[call.name])));
        }
        lane.finish(title)
    }
}
