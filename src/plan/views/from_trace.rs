//! The way from a trace into Plan: checks what is said to have run against the trace's steps, and calibrates to them.

use std::cmp::Reverse;

use super::answer::{Action, Answer, Screen};
use super::calibrate::{self, MeanContext};
use super::measured_step::{MeasuredStep, StepEvidence};
use super::words;
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::precision::{NumberFormat, Precision};
use crate::plan::fitted::Preset;
use crate::plan::form::{self, FormReader};
use crate::plan::key::Key;
use crate::plan::layout::GpuLayout;
use crate::plan::scenario::{PlanView, Scenario};
use crate::plan::step::{Pricer, Replica, total_floor};
use crate::plan::study::read_model;
use crate::report::Report;
use crate::report::steps::group_name;
use crate::view::{Block, Unavailable};

/// A step that keeps this share of its time without the profiler is not said to have two times.
const LEAST_SHARE_OF_SAME_TIME: f64 = 0.98;
const UNDER_THE_FLOOR: &str =
    "A step is faster than its floor, so the model, precision, layout, batch or context is not what ran.";
const SLOWED_BY_STACKS: &str = "The profiler recorded Python stacks, which slows the host. That cost is taken out by \
    estimate, so the host times are rough.";

/// `scenario` says what ran. The query of the answer's one action is the whole fragment of a calibrated scenario.
pub fn beside_trace(report: &Report, scenario: &Scenario) -> Screen {
    Screen::new(form::groups(PlanView::Floor, scenario), scenario, |form| answer(report, form))
}

fn unavailable(reason: &str) -> Answer {
    Answer { blocks: vec![Block::Absent(Unavailable { reason: reason.into(), remedy: None })], ..Answer::default() }
}

/// Analyze shows the recorded time and Plan the other, so the reader is given both.
fn matched_time(step: &MeasuredStep) -> String {
    let name = group_name(step.group.phase, step.group.batch_size);
    let [recorded, unprofiled] = [step.recorded, step.unprofiled].map(words::time);
    if step.unprofiled > step.recorded * LEAST_SHARE_OF_SAME_TIME {
        format!("{unprofiled} ({name})")
    } else {
        format!("{unprofiled} ({name}; {recorded} under the profiler)")
    }
}

fn answer(report: &Report, form: &mut FormReader) -> Option<Answer> {
    let traced = match report.analysis.steps.as_result() {
        Ok(steps) => steps,
        Err(absence) => return Some(Answer { blocks: vec![absence.into()], ..Answer::default() }),
    };
    let Some(device) = Device::find(form.text(Key::Device)) else {
        return Some(unavailable("Choose the GPU that ran, under \"Correct this\"."));
    };
    if form.text(Key::Model).is_empty() {
        return Some(unavailable("Choose the model that ran, under \"Correct this\"."));
    }
    let [tp, dp, ep] = [Key::Tp, Key::Dp, Key::Ep].map(|key| form.whole_number(key));
    let layout = GpuLayout { tp, dp, ep, pp: 1 };
    let model = read_model(form)?;
    let precision = Precision {
        weights: NumberFormat::from_key(form.text(Key::Weights)).unwrap_or(model.format),
        kv: NumberFormat::from_key(form.text(Key::Kv)).unwrap_or_default(),
    };
    if let Some(objection) = layout.objection(&model) {
        form.refuse(objection.key, objection.sentence);
        return None;
    }
    let found_context = report.analysis.setup.get().and_then(|setup| setup.context);
    let context = form.optional(Key::Context).or(found_context.map(|context| f64::from(context.value.max(2))));
    let evidence = StepEvidence {
        steps: traced,
        replay: report.analysis.replay.get(),
        batch: form.optional(Key::Batch),
        // A floor must hold whatever the context was, so an unknown one is taken as the least.
        context: context.unwrap_or(1.0),
    };
    let mut steps: Vec<_> = traced.groups.iter().filter_map(|group| MeasuredStep::of(group, evidence)).collect();
    steps.sort_by_key(|step| (step.has_prompts(), Reverse(step.group.total_ns)));
    if steps.is_empty() {
        return Some(unavailable("The labels of these steps do not say how many tokens each had."));
    }

    let engine = report.trace.engine.unwrap_or(Engine::Vllm);
    let replica = Replica::new(&model, layout, precision, Pricer::new(device, engine, Preset::Serving.constants()));
    let mut answer = Answer::default();
    if steps.iter().any(|step| step.unprofiled < total_floor(&replica.operators(&step.batch))) {
        answer.warnings.push(UNDER_THE_FLOOR.into());
        return Some(answer);
    }
    let context = MeanContext::new(context, &replica, &steps);
    let plan = calibrate::scenario(form, &replica, &steps, &context);
    answer.actions.push(Action { label: "Plan from this trace".into(), query: plan.to_fragment() });
    let first_of_kind = |has_prompts| steps.iter().find(|step| step.has_prompts() == has_prompts);
    let times: Vec<_> = [false, true].into_iter().filter_map(first_of_kind).map(matched_time).collect();
    if !times.is_empty() {
        answer.warnings.push(format!("The plan is scaled to a step of {}.", times.join(" and one of ")));
    }
    if steps.iter().any(|step| step.batch.decodes > 0.0) {
        answer.warnings.extend(context.warning());
    }
    if report.analysis.capture.get().is_some_and(|capture| capture.has_python_stacks) {
        answer.warnings.push(SLOWED_BY_STACKS.into());
    }
    Some(answer)
}
