//! The operator-level roofline: a model, a device, a layout, a precision and a batch give operators and their times.

mod attention;
pub mod links;
pub mod memory;
mod operators;
pub mod pricing;

use super::constants::{Constant, Constants};
use super::layout::Layout;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::Precision;
use crate::knowledge::units::Seconds;
use pricing::{Bound, Operator, Pricer};

/// What one attention group works on in one step. Counts are means, so they may be fractional.
#[derive(Clone, Copy, Debug, Default)]
pub struct Batch {
    pub decodes: f64,
    pub decode_context: f64,
    /// Tokens that each decode checks besides its own.
    pub drafts: f64,
    pub prompt_tokens: f64,
    /// The length of a whole prompt, and of the part of it that was cached.
    pub prompt_length: f64,
    pub cached_length: f64,
    pub images_per_prompt: f64,
    pub tokens_per_image: f64,
}

impl Batch {
    pub fn decode_tokens(&self) -> f64 {
        self.decodes * (1.0 + self.drafts)
    }

    pub fn tokens(&self) -> f64 {
        self.decode_tokens() + self.prompt_tokens
    }

    pub fn prompts(&self) -> f64 {
        self.prompt_tokens / (self.prompt_length - self.cached_length).max(1.0)
    }
}

/// Measured step times over predicted ones, from a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Correction {
    pub decode: f64,
    /// Of the GPU's work in a step with prompts, and of the host's launching of it. A trace shows the two apart.
    pub prefill: f64,
    pub launch: f64,
}

impl Correction {
    pub const NONE: Self = Self { decode: 1.0, prefill: 1.0, launch: 1.0 };
}

/// One running copy of a model.
#[derive(Clone, Copy)]
pub struct Replica<'a> {
    pub model: &'a Model,
    pub layout: Layout,
    pub precision: Precision,
    pub pricer: Pricer<'a>,
    pub correction: Correction,
}

impl<'a> Replica<'a> {
    pub fn new(model: &'a Model, layout: Layout, precision: Precision, pricer: Pricer<'a>) -> Self {
        Self { model, layout, precision, pricer, correction: Correction::NONE }
    }

    pub fn device(&self) -> &'a Device {
        self.pricer.device
    }

    pub fn constants(&self) -> &'a Constants {
        self.pricer.constants
    }

    /// Through all pipeline stages.
    pub fn time(&self, batch: &Batch) -> Seconds {
        let mut total = Seconds(0.0);
        self.run(batch, &mut |operator| total += operator.time);
        total
    }

    pub fn operators(&self, batch: &Batch) -> Vec<Operator> {
        let mut operators = Vec::new();
        self.run(batch, &mut |operator| operators.push(operator));
        operators
    }

    /// The host's time for a step with prompts. It runs outside CUDA graphs, so each kernel is launched by itself.
    pub fn launching(&self, kernels: f64) -> Seconds {
        let each = self.pricer.by_engine([Constant::VllmLaunch, Constant::SglangLaunch, Constant::TrtllmLaunch]);
        Seconds::from_us(self.constants()[each]) * kernels * self.correction.launch
    }

    fn run(&self, batch: &Batch, sink: &mut impl FnMut(Operator)) {
        let (has_prompts, constants) = (batch.prompt_tokens > 0.0, self.constants());
        let correction = if has_prompts { self.correction.prefill } else { self.correction.decode };
        let (mut busy, mut kernels) = (Seconds(0.0), 0.0);
        operators::list(self, batch, &mut |operator: Operator| {
            let time = (operator.time * correction).max(operator.floor);
            (busy, kernels) = (busy + time, kernels + operator.count);
            sink(Operator { time, ..operator });
        });
        if has_prompts && self.launching(kernels) > busy {
            sink(Operator::wait("Waiting for launches", self.launching(kernels) - busy, Bound::Host));
        }
        let scheduling = Seconds::from_us(constants[Constant::Scheduling]) * (batch.decodes + batch.prompts());
        sink(Operator::wait("Scheduling", scheduling * correction, Bound::Host));
        let Layout { pp, .. } = self.layout;
        if pp > 1 {
            let uneven = f64::from(self.model.layers.div_ceil(pp) * pp) / f64::from(self.model.layers) - 1.0;
            let bubbles = uneven + constants[Constant::PipelineBubble] * f64::from(pp).log2();
            sink(Operator::wait("Pipeline bubbles", busy * bubbles, Bound::Link));
        }
    }
}
