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

/// Measured step times over predicted ones, from a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Correction {
    pub decode: f64,
    /// A trace shows the GPU's work in a step with prompts apart from the host's launching of it, so each has a scale.
    pub prefill: f64,
    pub launch: f64,
}

impl Correction {
    pub const NONE: Self = Self { decode: 1.0, prefill: 1.0, launch: 1.0 };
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

    /// The host's time for a step with prompts. It runs outside CUDA graphs, so each kernel is launched by itself.
    pub fn launching(&self, kernels: f64) -> Seconds {
        let launch_us = self.constants()[engine::traits(self.pricer.engine).launch_cost];
        Seconds::from_us(launch_us) * kernels * self.correction.launch
    }

    /// Hands each operator to `sink`, then each wait. A search prices so many steps that it must not collect them.
    fn run(&self, batch: &StepBatch, sink: &mut impl FnMut(Operator)) {
        let constants = self.constants();
        let has_prompts = batch.prompt_tokens > 0.0;
        let correction = if has_prompts { self.correction.prefill } else { self.correction.decode };
        let mut busy = Seconds::ZERO;
        let mut kernels = 0.0;
        let correct_and_count = |operator: Operator| {
            let time = (operator.time * correction).max(operator.floor);
            busy += time;
            kernels += operator.count;
            sink(Operator { time, ..operator });
        };
        let Self { model, layout, precision, .. } = *self;
        ForwardPass { model, layout, precision, pricer: &self.pricer, batch, sink: correct_and_count }.run();

        if has_prompts && self.launching(kernels) > busy {
            sink(Operator::wait("Waiting for launches", self.launching(kernels) - busy, Bound::Host));
        }
        let scheduling = Seconds::from_us(constants[Constant::SchedulingUs]) * (batch.decodes + batch.prompts());
        sink(Operator::wait("Scheduling", scheduling * correction, Bound::Host));
        let pp = layout.pp;
        if pp > 1 {
            let uneven = f64::from(self.model.layers.div_ceil(pp) * pp) / f64::from(self.model.layers) - 1.0;
            let bubbles = uneven + constants[Constant::PipelineBubble] * f64::from(pp).log2();
            sink(Operator::wait("Pipeline bubbles", busy * bubbles, Bound::Link));
        }
    }
}
