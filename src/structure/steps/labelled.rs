//! Steps from the labels that engines put around them. A step is the GPU work that was launched inside one label.

use foldhash::HashMap;

use super::step::Step;
use crate::knowledge::labels::{self, StepLabel};
use crate::structure::ownership::Owner;
use crate::trace::{CallKind, Gpu, Id, Label, Process, Span, Thread, Trace};

/// A first or last step that lost more than this share of its kernels was cut by the start or end of the capture.
const LOST_SHARE: f64 = 0.1;

/// One label on the host, and the step that its work forms on one GPU.
struct LabelledStep {
    host_span: Span,
    label: StepLabel,
    step: Option<Step>,
}

pub struct LabelReader<'a> {
    trace: &'a Trace,
    /// Each distinct name is parsed once.
    parsed: HashMap<Label, Option<StepLabel>>,
}

impl<'a> LabelReader<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, parsed: HashMap::default() }
    }

    pub fn steps(&mut self, gpu: &Gpu) -> Vec<Step> {
        let process = self.trace.process_of(gpu);
        let mut by_thread: Vec<_> = process.threads.iter().map(|thread| self.labels_of(thread)).collect();
        if by_thread.iter().all(Vec::is_empty) {
            return Vec::new();
        }

        // An engine's own labels say more than generic ones, such as the profiler's, and replace them.
        let all_are_generic = by_thread.iter().flatten().all(|labelled| labelled.label.generic);
        for labels in &mut by_thread {
            labels.retain(|labelled| all_are_generic || !labelled.label.generic);
            // Of nested labels, only the outermost is a step.
            labels.dedup_by(|inner, outer| inner.host_span.start < outer.host_span.end);
        }

        // A training step launches its backward pass from a thread that has no label of its own.
        let thread_indices = 0..by_thread.len();
        let main_thread =
            if all_are_generic { thread_indices.max_by_key(|index| by_thread[*index].len()) } else { None };
        assign_work(gpu, process, &mut by_thread, main_thread);

        let mut steps = Vec::new();
        for (thread, labels) in process.threads.iter().zip(by_thread) {
            steps.extend(whole_steps(thread, labels));
        }
        steps.sort_by_key(|step| step.span);
        steps
    }

    fn labels_of(&mut self, thread: &Thread) -> Vec<LabelledStep> {
        let mut found = Vec::new();
        thread.annotations.iter().for_each(|range| {
            let parsed = self.parsed.entry(range.name).or_insert_with(|| labels::step(&self.trace.labels[range.name]));
            if let Some(label) = *parsed {
                found.push(LabelledStep { host_span: range.span, label, step: None });
            }
        });
        found
    }
}

/// Work from a thread without labels goes by those of `main_thread`, if that is given.
fn assign_work(gpu: &Gpu, process: &Process, by_thread: &mut [Vec<LabelledStep>], main_thread: Option<usize>) {
    let mut near = 0;
    gpu.work.iter().for_each(|work| {
        let Some(owner) = Owner::of(process, work) else { return };
        let launching_thread = owner.id.thread.index();
        let labels = match main_thread {
            Some(main_thread) if by_thread[launching_thread].is_empty() => &mut by_thread[main_thread],
            _ => &mut by_thread[launching_thread],
        };
        if let Some(index) = owner.position_among(labels, |labelled| labelled.host_span, &mut near) {
            let LabelledStep { label, step, .. } = &mut labels[index];
            step.get_or_insert_with(|| Step::new(label.batch)).include(work, Some(owner.call));
        }
    });
}

/// The steps that have kernels, without those at either end that the capture cut.
fn whole_steps(thread: &Thread, mut labels: Vec<LabelledStep>) -> impl Iterator<Item = Step> {
    labels.retain(|labelled| labelled.step.as_ref().is_some_and(Step::has_kernels));
    labels.pop_if(|last| is_cut(thread, last.host_span));
    let whole = labels.into_iter().skip_while(|labelled| is_cut(thread, labelled.host_span));
    whole.filter_map(|labelled| labelled.step)
}

/// Whether a graph, or more than a few kernels, were launched inside the label and not recorded.
fn is_cut(thread: &Thread, label: Span) -> bool {
    let calls_before = |moment| thread.calls.partition_point(|call| call.span.start < moment);
    let calls = thread.calls.slice(calls_before(label.start)..calls_before(label.end));
    let launches = calls.filter(|call| call.kind.launches());
    let lost = launches.clone().filter(|call| !call.has_work);
    lost.clone().any(|call| call.kind == CallKind::GraphLaunch)
        || lost.count() as f64 > LOST_SHARE * launches.count() as f64
}
