//! Steps from the labels that engines put around them. The GPU runs later than the host, so work goes by its launch.

use foldhash::HashMap;

use super::Step;
use crate::knowledge::labels::{self, StepLabel};
use crate::trace::{CallKind, Gpu, Id, Label, Range, Span, Thread, Trace};

/// A first or last step that lost more of its kernels than this was cut by the start or end of the capture.
const LOST_SHARE: f64 = 0.1;

#[derive(Default)]
pub struct LabelReader(HashMap<Label, Option<StepLabel>>);

impl LabelReader {
    /// The outermost step labels of a thread: the engine's own if it has any.
    fn labels(&mut self, trace: &Trace, thread: &Thread) -> Vec<(Span, StepLabel)> {
        let mut read =
            |range: &Range| *self.0.entry(range.name).or_insert_with(|| labels::step(&trace.labels[range.name]));
        let mut found: Vec<_> =
            thread.annotations.iter().filter_map(|range| Some((range.span, read(range)?))).collect();
        let generic = found.iter().all(|(_, label)| label.generic);
        found.retain(|(_, label)| label.generic == generic);
        found.dedup_by(|inner, outer| inner.0.start < outer.0.end);
        found
    }

    pub fn steps(&mut self, trace: &Trace, gpu: &Gpu) -> Vec<Step> {
        let process = trace.process_of(gpu);
        let mut labels: Vec<_> = process.threads.iter().map(|thread| self.labels(trace, thread)).collect();
        let is_generic = |labels: &[(Span, StepLabel)]| labels.first().is_some_and(|(_, label)| label.generic);
        let generic = labels.iter().all(|labels| labels.is_empty() || is_generic(labels));
        labels.iter_mut().filter(|labels| is_generic(labels) != generic).for_each(Vec::clear);
        // A training step launches its backward pass from a thread that has no label of its own.
        let fallback = (0..labels.len()).max_by_key(|thread| labels[*thread].len()).filter(|_| generic);
        let mut steps: Vec<_> = labels.iter().map(|labels| vec![None::<Step>; labels.len()]).collect();
        let mut near = 0;
        if labels.iter().all(Vec::is_empty) {
            return Vec::new();
        }
        gpu.work.iter().for_each(|work| {
            let Some(id) = work.call_id() else { return };
            let thread = fallback.filter(|_| labels[id.thread.index()].is_empty()).unwrap_or(id.thread.index());
            let (own, call) = (&labels[thread], process.call(id));
            if !own.get(near).is_some_and(|(span, _)| span.holds(call.span.start)) {
                near = own.partition_point(|(span, _)| span.end <= call.span.start);
            }
            if let Some((_, label)) = own.get(near).filter(|(span, _)| span.holds(call.span.start)) {
                steps[thread][near].get_or_insert_with(|| Step::new(label.batch)).include(work, Some(call));
            }
        });
        let mut all = Vec::new();
        for ((thread, labels), steps) in process.threads.iter().zip(&labels).zip(steps) {
            let mut own: Vec<_> = labels
                .iter()
                .zip(steps)
                .filter_map(|((span, _), step)| Some((*span, step.filter(Step::has_kernels)?)))
                .collect();
            own.pop_if(|(span, _)| is_cut(thread, *span));
            all.extend(own.into_iter().skip_while(|(span, _)| is_cut(thread, *span)).map(|(_, step)| step));
        }
        all.sort_by_key(|step| step.span);
        all
    }
}

fn is_cut(thread: &Thread, label: Span) -> bool {
    let before = |moment| thread.calls.partition_point(|call| call.span.start < moment);
    let launches = thread.calls.slice(before(label.start)..before(label.end)).filter(|call| call.kind.launches());
    let lost = launches.clone().filter(|call| !call.has_work);
    lost.clone().any(|call| call.kind == CallKind::GraphLaunch)
        || lost.count() as f64 > LOST_SHARE * launches.count() as f64
}
