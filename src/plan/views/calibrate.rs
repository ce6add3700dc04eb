//! The scenario whose predicted steps take as long as a trace's did.
//!
//! Each scale is a measured time over a predicted one. Decode steps have one. Steps with prompts have two, because they
//! last as long as the slower of the GPU's work and the host's launching, and a longer prompt lengthens only the first.

use super::measured_step::MeasuredStep;
use crate::knowledge::units::Seconds;
use crate::plan::engine;
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::scenario::{PlanView, Scenario};
use crate::plan::search::Mode;
use crate::plan::step::{Correction, Operator, Replica, StepBatch, total_time, total_time_where};
use crate::plan::study::Calibration;
use crate::text::count;
use crate::trace::Phase;

/// This is used where neither the user nor the trace gives a context.
const GUESSED_CONTEXT: f64 = 1000.0;
/// A step whose GPU works for less of its period than this is waiting for its host.
const BUSY_SHARE: f64 = 0.9;
/// The form accepts scales between these two.
const LEAST_SCALE: f64 = 0.01;
const MOST_SCALE: f64 = 1000.0;
const MOST_OUTPUT_TOKENS: f64 = 500.0;

/// The mean context of the trace's decode steps, which traces do not record.
pub struct MeanContext {
    tokens: f64,
    /// Where the figure comes from, unless the user typed it.
    assumed_from: Option<&'static str>,
}

impl MeanContext {
    pub fn new(typed: Option<f64>, steps: &[MeasuredStep]) -> Self {
        if let Some(tokens) = typed {
            return Self { tokens, assumed_from: None };
        }
        match steps.iter().find(|step| step.group.phase == Phase::Prefill) {
            Some(prefill) => {
                let tokens = prefill.batch.prompt_length.round().max(2.0);
                Self { tokens, assumed_from: Some("the length of its prompts") }
            }
            None => Self { tokens: GUESSED_CONTEXT, assumed_from: Some("a guess") },
        }
    }

    pub fn warning(&self) -> Option<String> {
        let source = self.assumed_from?;
        Some(format!(
            "The trace does not give the context, so the floor leaves out reading the KV cache, and a plan assumes {} \
             tokens, {source}. Enter the mean context for a true figure.",
            count(self.tokens as u64)
        ))
    }
}

/// A kind of step, as it was measured and as it is predicted.
struct StepPair<'a> {
    measured: &'a MeasuredStep<'a>,
    predicted: Vec<Operator>,
}

/// Divides the sums over all steps, so that the common kinds count for most.
fn scale(
    pairs: &[StepPair],
    measured_time: impl Fn(&MeasuredStep) -> Seconds,
    predicted_time: impl Fn(&[Operator]) -> Seconds,
) -> f64 {
    let mut measured = Seconds::ZERO;
    let mut predicted = Seconds::ZERO;
    for pair in pairs {
        let steps = pair.measured.group.typical.count as f64;
        measured += measured_time(pair.measured) * steps;
        predicted += predicted_time(&pair.predicted) * steps;
    }
    let ratio = measured / predicted;
    if ratio.is_finite() { ratio.clamp(LEAST_SCALE, MOST_SCALE) } else { 1.0 }
}

fn time_on_gpu(operators: &[Operator]) -> Seconds {
    total_time_where(operators, |operator| operator.category.is_some())
}

fn correction(replica: &Replica, steps: &[MeasuredStep], context: f64) -> Correction {
    let (prompts, decodes): (Vec<_>, Vec<_>) = steps
        .iter()
        .map(|measured| {
            let predicted = replica.operators(&StepBatch { decode_context: context, ..measured.batch });
            StepPair { measured, predicted }
        })
        .partition(|pair| pair.measured.has_prompts());
    let time_launching =
        |operators: &[Operator]| replica.launching(operators.iter().map(|operator| operator.count).sum());
    let decode = scale(&decodes, |step| step.period(), total_time);
    let working = scale(&prompts, |step| step.period() - step.lost_time(), time_on_gpu);
    let whole = scale(&prompts, |step| step.period(), time_on_gpu);
    let launch = scale(&prompts, |step| step.period(), time_launching);
    if working < BUSY_SHARE * whole {
        Correction { decode, prefill: working, launch }
    } else {
        // A host that keeps up shows only that it is at least so fast.
        Correction { decode, prefill: whole, launch: launch.min(1.0) }
    }
}

pub fn scenario(form: &FormReader, replica: &Replica, steps: &[MeasuredStep], context: &MeanContext) -> Scenario {
    let layout = replica.layout;
    let device_id = &replica.device().id;
    let mut plan = Scenario::default();
    plan.set(Key::View, PlanView::Size.key());
    plan.set(Key::Mode, Mode::Aggregated.key());
    plan.set(Key::Model, form.text(Key::Model));
    if let Some(config) = form.scenario.get(Key::Config) {
        plan.set(Key::Config, config);
    }
    plan.set(Key::Device, device_id);
    plan.set(Key::Engine, engine::traits(replica.pricer.engine).key);
    plan.set(Key::Weights, replica.precision.weights.key());
    plan.set(Key::Kv, replica.precision.kv.key());
    plan.set(Key::Tp, layout.tp);
    plan.set(Key::Dp, layout.dp);
    plan.set(Key::Ep, layout.ep);
    plan.set(Key::Pp, layout.pp);
    plan.set(Key::Gpus, layout.gpus());
    plan.set(Key::Ttft, "");
    plan.set(Key::Tpot, "");

    // The mean context is the input and half of the output, so the two are chosen to add up to it.
    let half_output = (context.tokens / 4.0).ceil().min(MOST_OUTPUT_TOKENS / 2.0);
    plan.set(Key::Input, context.tokens - half_output);
    plan.set(Key::Output, 2.0 * half_output);
    if let Some(step) = steps.iter().find(|step| step.batch.decodes > 0.0) {
        plan.set(Key::Concurrency, step.batch.decodes * f64::from(layout.dp));
    }
    Calibration { device_id: device_id.clone(), correction: correction(replica, steps, context.tokens) }
        .write(&mut plan);
    plan
}
