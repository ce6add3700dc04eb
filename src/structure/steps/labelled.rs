//! Steps from the labels that engines put around them. A step is the GPU work that was launched inside one label.

use foldhash::HashMap;

use super::marks::{self, Mark};
use super::rounds;
use super::step::Step;
use crate::knowledge::labels::{self, LabelSource, StepLabel};
use crate::stats::median_count;
use crate::structure::ownership::Owner;
use crate::trace::{CallKind, Gpu, Id, Label, Phase, Process, Span, Thread, Trace};

/// A first or last step that lost more than this share of its kernels was cut by the start or end of the capture.
const LOST_SHARE: f64 = 0.1;

/// A prefill runs the same layers as a decode step, so it has at least this share of its kernels.
const PREFILL_KERNEL_SHARE: f64 = 0.5;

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

    #[inline(never)]
    pub fn steps(&mut self, gpu: &Gpu) -> Vec<Step> {
        let process = self.trace.process_of(gpu);
        let by_thread = self.marks_by_thread(process);
        // An engine's own labels say more than a script's or the profiler's, and replace them.
        if by_thread.iter().flatten().any(|mark| mark.is_from(LabelSource::Engine)) {
            return steps_of(gpu, process, by_thread.iter().map(|marks| rounds::of_engine(marks)).collect(), None);
        }
        let by_thread: Vec<_> = by_thread.iter().map(|marks| marks::of_script(marks)).collect();
        // A training step launches its backward pass from a thread that has no label of its own.
        let main_thread = (0..by_thread.len()).max_by_key(|index| by_thread[*index].len());
        steps_of(gpu, process, by_thread, main_thread)
    }

    /// What the steps would be if each bare `prefill` and `decode` were one.
    pub fn steps_by_words(&mut self, gpu: &Gpu) -> Vec<Step> {
        let process = self.trace.process_of(gpu);
        let words = |marks: Vec<Mark>| marks::outermost(marks.into_iter().filter(Mark::is_phase_word));
        steps_of(gpu, process, self.marks_by_thread(process).into_iter().map(words).collect(), None)
    }

    /// Gives each step without a phase that of a range which launched the middle half of its work.
    #[inline(never)]
    pub fn name_phases(&mut self, gpu: &Gpu, steps: &mut [Step]) {
        let process = self.trace.process_of(gpu);
        for step in steps.iter_mut().filter(|step| step.batch.phase == Phase::Unknown) {
            let work = gpu.starting_in(step.span);
            let owner = |quarters: usize| Owner::of(process, gpu.work.get(work.start + work.len() * quarters / 4)?);
            let (Some(early), Some(late)) = (owner(1), owner(3)) else { continue };
            let around_both = early.annotations().filter(|range| range.span.holds(late.call.span.start));
            let mut phases = around_both.filter_map(|range| self.parse(range.name)).map(|label| label.batch.phase);
            step.batch.phase = phases.find(|phase| *phase != Phase::Unknown).unwrap_or_default();
        }
    }

    fn parse(&mut self, name: Label) -> Option<StepLabel> {
        *self.parsed.entry(name).or_insert_with(|| labels::step_or_word(&self.trace.labels[name]))
    }

    fn marks_by_thread(&mut self, process: &Process) -> Vec<Vec<Mark>> {
        let marks_of = |thread: &Thread| {
            let mut found = Vec::new();
            thread.annotations.iter().for_each(|range| {
                if let Some(label) = self.parse(range.name) {
                    found.push(Mark { span: range.span, label });
                }
            });
            found
        };
        process.threads.iter().map(marks_of).collect()
    }
}

/// Each thread's marks are in order and do not overlap.
fn steps_of(gpu: &Gpu, process: &Process, by_thread: Vec<Vec<Mark>>, main_thread: Option<usize>) -> Vec<Step> {
    if by_thread.iter().all(Vec::is_empty) {
        return Vec::new();
    }
    let empty_step = |mark: Mark| LabelledStep { host_span: mark.span, label: mark.label, step: None };
    let mut by_thread: Vec<Vec<_>> =
        by_thread.into_iter().map(|marks| marks.into_iter().map(empty_step).collect()).collect();
    assign_work(gpu, process, &mut by_thread, main_thread);

    let mut steps = Vec::new();
    for (thread, mut labels) in process.threads.iter().zip(by_thread) {
        drop_words_inside_layers(&mut labels);
        steps.extend(whole_steps(thread, labels));
    }
    steps.sort_by_key(|step| step.span);
    steps
}

/// An attention backend may write `prefill` in every layer.
fn drop_words_inside_layers(labels: &mut Vec<LabelledStep>) {
    let is_word = |labelled: &LabelledStep| labelled.label.source == LabelSource::Word;
    let kernels = |labelled: &LabelledStep| labelled.step.as_ref().map_or(0, |step| u64::from(step.kernel_count));
    if let Some(usual) = median_count(labels.iter().filter(|labelled| !is_word(labelled)).map(kernels)) {
        labels.retain(|labelled| !is_word(labelled) || kernels(labelled) as f64 >= PREFILL_KERNEL_SHARE * usual as f64);
    }
}

/// Work from a thread without labels goes by those of `main_thread`, if that is given.
fn assign_work(gpu: &Gpu, process: &Process, by_thread: &mut [Vec<LabelledStep>], main_thread: Option<usize>) {
    let mut near = 0;
    Owner::for_each_run(process, gpu.work.iter(), |owner, run| {
        let Some(owner) = owner else { return };
        let launching_thread = owner.id.thread.index();
        let labels = match main_thread {
            Some(main_thread) if by_thread[launching_thread].is_empty() => &mut by_thread[main_thread],
            _ => &mut by_thread[launching_thread],
        };
        if let Some(index) = owner.position_among(labels, |labelled| labelled.host_span, &mut near) {
            let LabelledStep { label, step, .. } = &mut labels[index];
            step.get_or_insert_with(|| Step::new(label.batch)).include(run, Some(owner.call));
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
