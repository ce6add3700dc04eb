//! The scenario whose predicted steps take as long as a trace's did.
//!
//! A step lasts as long as the slower of the GPU's work and the host's, and a larger batch lengthens only the first. So
//! decode steps and steps with prompts each get two figures: a scale for their kernels, and the host's time.

use super::measured_step::MeasuredStep;
use crate::knowledge::units::Seconds;
use crate::plan::engine;
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::scenario::{PlanView, Scenario};
use crate::plan::search::Mode;
use crate::plan::serving::largest;
use crate::plan::step::{Correction, Replica, StepBatch, StepCorrection, total_time_where};
use crate::plan::study::Calibration;
use crate::text::count;
use crate::trace::{Category, Phase};
use crate::view::rounded;

/// This is used where neither the user nor the trace gives a context.
const GUESSED_CONTEXT: f64 = 1000.0;
/// Attention's time tells the context if fixed costs are no more of it than this, and then to so many digits.
const MOST_FIXED_SHARE: f64 = 0.33;
const CONTEXT_DIGITS: i32 = 2;
/// A step whose GPU works for less of its period than this is waiting for its host.
const BUSY_SHARE: f64 = 0.9;
/// The form accepts scales between these two.
const LEAST_SCALE: f64 = 0.01;
const MOST_SCALE: f64 = 1000.0;
const BISECTIONS: u32 = 40;
const MOST_OUTPUT_TOKENS: f64 = 500.0;

/// The mean context of the trace's decode steps, which most traces do not record.
pub struct MeanContext {
    tokens: f64,
    /// Where the figure comes from, unless the user typed it.
    assumed_from: Option<&'static str>,
}

impl MeanContext {
    pub fn new(typed: Option<f64>, replica: &Replica, steps: &[MeasuredStep]) -> Self {
        if let Some(tokens) = typed {
            return Self { tokens, assumed_from: None };
        }
        if let Some(prefill) = steps.iter().find(|step| step.group.phase == Phase::Prefill) {
            let tokens = prefill.batch.prompt_length.round().max(2.0);
            return Self { tokens, assumed_from: Some("the length of its prompts") };
        }
        match steps.iter().find(|step| !step.has_prompts()).and_then(|step| context_by_attention(replica, step)) {
            Some(tokens) => Self { tokens, assumed_from: Some("going by the time that attention takes") },
            None => Self { tokens: GUESSED_CONTEXT, assumed_from: Some("a guess") },
        }
    }

    pub fn warning(&self) -> Option<String> {
        let source = self.assumed_from?;
        Some(format!(
            "The trace does not give the context, so a plan assumes {} \
             tokens, {source}. Enter the mean context for a true figure.",
            count(self.tokens as u64)
        ))
    }
}

/// Decode attention reads the whole cache, so its time tells how long the context is.
///
/// Where the kernels' fixed costs are much of that time, it gives only an upper bound, which may still lower the guess.
fn context_by_attention(replica: &Replica, step: &MeasuredStep) -> Option<f64> {
    let measured = step.group.typical.compute.iter().find(|part| part.category == Category::Attention)?.time;
    let measured = Seconds(measured.seconds());
    let predicted = |decode_context: f64| {
        let operators = replica.operators(&StepBatch { decode_context, ..step.batch });
        total_time_where(&operators, |operator| operator.category == Some(Category::Attention))
    };
    let longest = f64::from(replica.model.max_context);
    let tokens = largest(longest, |context| predicted(context) <= measured).filter(|tokens| *tokens < longest)?;
    let is_mostly_reading = measured * MOST_FIXED_SHARE > predicted(1.0);
    (is_mostly_reading || tokens < GUESSED_CONTEXT).then(|| rounded(tokens, CONTEXT_DIGITS).clamp(2.0, longest))
}

/// The value between the two bounds at which a rising function reaches `target`.
fn solve(mut low: f64, mut high: f64, target: Seconds, time_at: &dyn Fn(f64) -> Seconds) -> f64 {
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        if time_at(middle) < target {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

/// Matches the sums over all these steps, so that the common ones count for most.
fn step_correction(replica: &Replica, steps: &[&MeasuredStep], context: f64) -> StepCorrection {
    if steps.is_empty() {
        return StepCorrection::NONE;
    }
    let total = |time: &dyn Fn(&MeasuredStep) -> Seconds| -> Seconds {
        steps.iter().map(|step| time(step) * step.group.typical.count as f64).sum()
    };
    let batch = |step: &MeasuredStep| StepBatch { decode_context: context, ..step.batch };
    let corrected = |scale: f64, host: Seconds| {
        let both = StepCorrection { scale, host: Some(host) };
        Replica { correction: Correction { decode: both, prefill: both, ..Correction::NONE }, ..*replica }
    };
    let on_gpu = |scale: f64, step: &MeasuredStep| {
        total_time_where(&corrected(scale, Seconds::ZERO).operators(&batch(step)), |operator| {
            operator.category.is_some()
        })
    };
    let predicted = |scale: f64, host: Seconds| total(&|step| corrected(scale, host).time(&batch(step)));
    let period = total(&|step| step.unprofiled);
    let working = total(&|step| step.working);

    if working < period * BUSY_SHARE {
        let scale = solve(LEAST_SCALE, MOST_SCALE, working, &|scale| total(&|step| on_gpu(scale, step)));
        let host = solve(0.0, period.0, period, &|host| predicted(scale, Seconds(host)));
        return StepCorrection { scale, host: Some(Seconds(host)) };
    }
    // A host that keeps up shows only that it is at least so quick.
    let scale = solve(LEAST_SCALE, MOST_SCALE, period, &|scale| predicted(scale, Seconds::ZERO));
    let host_at_most = |step: &&MeasuredStep| {
        let kernels = replica.operators(&batch(step)).iter().map(|operator| operator.count).sum();
        replica.fitted_host_time(&batch(step), kernels).0.min(on_gpu(scale, step).0)
    };
    StepCorrection { scale, host: steps.iter().map(host_at_most).reduce(f64::min).map(Seconds) }
}

fn correction(replica: &Replica, steps: &[MeasuredStep], context: f64) -> Correction {
    let (prompts, decodes): (Vec<_>, Vec<_>) = steps.iter().partition(|step| step.has_prompts());
    Correction {
        decode: step_correction(replica, &decodes, context),
        prefill: step_correction(replica, &prompts, context),
        ..Correction::NONE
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
    } else if let Some(step) = steps.first() {
        // With no decode step to match, the plan opens on the trace's own prompts.
        plan.set(Key::Input, step.batch.prompt_length.round().max(1.0));
        plan.set(Key::Concurrency, step.batch.prompts().round().max(1.0) * f64::from(layout.dp));
    }
    Calibration::write(correction(replica, steps, context.tokens), &mut plan);
    plan
}
