//! One running copy of a model, and the time of its steps.

use super::batch::StepBatch;
use super::forward_pass::ForwardPass;
use super::operator::{Bound, Operator};
use super::pricing::Pricer;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::Precision;
use crate::knowledge::units::Seconds;
use crate::plan::constants::{Constant, Constants};
use crate::plan::engine;
use crate::plan::layout::GpuLayout;

/// Between two attention kernels the host replays one graph, so a layer takes it this many launches.
const LAUNCHES_IN_GRAPHED_LAYER: f64 = 2.0;

/// What a trace showed of one kind of step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepCorrection {
    /// The measured time of the GPU's work over the predicted one.
    pub scale: f64,
    /// The host's time for the step, in place of the fitted one.
    pub host: Option<Seconds>,
}

impl StepCorrection {
    pub const NONE: Self = Self { scale: 1.0, host: None };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Correction {
    pub decode: StepCorrection,
    /// This is for every step that has prompts.
    pub prefill: StepCorrection,
    /// Older calibrations scale the fitted cost of a launch, and give no host times.
    pub launch_scale: f64,
}

impl Correction {
    pub const NONE: Self = Self { decode: StepCorrection::NONE, prefill: StepCorrection::NONE, launch_scale: 1.0 };

    /// What still holds when the same host drives another GPU.
    pub fn of_the_host_alone(self) -> Self {
        let unscaled = |step: StepCorrection| StepCorrection { scale: 1.0, ..step };
        Self { decode: unscaled(self.decode), prefill: unscaled(self.prefill), launch_scale: 1.0 }
    }
}

#[derive(Clone, Copy)]
pub struct Replica<'a> {
    pub model: &'a Model,
    pub layout: GpuLayout,
    pub precision: Precision,
    pub pricer: Pricer<'a>,
    pub correction: Correction,
}

impl<'a> Replica<'a> {
    pub fn new(model: &'a Model, layout: GpuLayout, precision: Precision, pricer: Pricer<'a>) -> Self {
        Self { model, layout, precision, pricer, correction: Correction::NONE }
    }

    pub fn device(&self) -> &'a Device {
        self.pricer.device
    }

    pub fn constants(&self) -> &'a Constants {
        self.pricer.constants
    }

    /// The time of a step, through all pipeline stages.
    pub fn time(&self, batch: &StepBatch) -> Seconds {
        let mut total = Seconds::ZERO;
        self.run(batch, &mut |operator| total += operator.time);
        total
    }

    pub fn operators(&self, batch: &StepBatch) -> Vec<Operator> {
        let mut operators = Vec::new();
        self.run(batch, &mut |operator| operators.push(operator));
        operators
    }

    /// The time in which the host prepares and launches a step, while the GPU works on the one before.
    ///
    /// A decode step is one CUDA graph. In a step with prompts, kernels are launched one by one.
    pub fn fitted_host_time(&self, batch: &StepBatch, kernels: f64) -> Seconds {
        let traits = engine::traits(self.pricer.engine);
        let launches = if batch.prompt_tokens == 0.0 {
            0.0
        } else if batch.tokens() <= traits.most_graphed_tokens {
            LAUNCHES_IN_GRAPHED_LAYER * f64::from(self.model.layers)
        } else {
            kernels
        };
        let launching = Seconds::from_us(self.constants()[traits.launch_cost]) * launches;
        Seconds::from_ms(self.constants()[traits.step_cost]).max(launching * self.correction.launch_scale)
    }

    /// Hands each operator to `sink`, then each wait. A search prices so many steps that it must not collect them.
    fn run(&self, batch: &StepBatch, sink: &mut impl FnMut(Operator)) {
        let constants = self.constants();
        let has_prompts = batch.prompt_tokens > 0.0;
        let correction = if has_prompts { self.correction.prefill } else { self.correction.decode };
        let mut busy = Seconds::ZERO;
        let mut kernels = 0.0;
        let correct_and_count = |operator: Operator| {
            let time = (operator.time * correction.scale).max(operator.floor);
            busy += time;
            kernels += operator.count;
            sink(Operator { time, ..operator });
        };
        let Self { model, layout, precision, .. } = *self;
        ForwardPass { model, layout, precision, pricer: &self.pricer, batch, sink: correct_and_count }.run();

        // A host that was seen to be slow in decoding is no quicker with prompts.
        let seen_in_decoding = self.correction.decode.host.unwrap_or_default();
        let host = correction.host.unwrap_or_else(|| self.fitted_host_time(batch, kernels).max(seen_in_decoding));
        if host > busy {
            let name = if has_prompts { "Waiting for launches" } else { "Waiting for the host" };
            sink(Operator::wait(name, host - busy, Bound::Host));
        }
        let scheduling = Seconds::from_us(constants[Constant::SchedulingUs]) * (batch.decodes + batch.prompts());
        sink(Operator::wait("Scheduling", scheduling * correction.scale, Bound::Host));
        let pp = layout.pp;
        if pp > 1 {
            let uneven = f64::from(self.model.layers.div_ceil(pp) * pp) / f64::from(self.model.layers) - 1.0;
            let bubbles = uneven + constants[Constant::PipelineBubble] * f64::from(pp).log2();
            sink(Operator::wait("Pipeline bubbles", busy * bubbles, Bound::Link));
        }
    }
}
