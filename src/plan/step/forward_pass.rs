//! One forward pass of a language model, as one GPU sees it, and the parts that all its layers are made of.
//!
//! `layers` lists the operators of the whole pass, with the help of `attention` and `experts`.

use super::batch::StepBatch;
use super::links::Exchange;
use super::operator::Operator;
use super::pricing::{ACTIVATION_SIZE, Pricer};
use crate::knowledge::models::{Matrix, Model};
use crate::knowledge::precision::Precision;
use crate::plan::layout::GpuLayout;
use crate::trace::Category;

pub struct ForwardPass<'a, S> {
    pub model: &'a Model,
    pub layout: GpuLayout,
    pub precision: Precision,
    pub pricer: &'a Pricer<'a>,
    pub batch: &'a StepBatch,
    /// This is given each operator in turn.
    pub sink: S,
}

/// What the operators of a feed-forward layer are called.
pub struct FeedForwardNames {
    pub up: &'static str,
    pub activation: &'static str,
    pub down: &'static str,
}

impl<S: FnMut(Operator)> ForwardPass<'_, S> {
    pub fn emit(&mut self, count: f64, operator: Operator) {
        if count > 0.0 {
            (self.sink)(operator.times(count));
        }
    }

    /// Each draft token costs one more layer, as with MTP and EAGLE heads.
    pub fn per_layer(&mut self, layers: f64, operator: Operator) {
        let drafts = if self.batch.decodes > 0.0 { self.batch.drafts } else { 0.0 };
        self.emit(layers * (1.0 + drafts / f64::from(self.model.layers)), operator);
    }

    pub fn linear(&mut self, layers: f64, name: &'static str, matrix: Matrix) {
        let format = self.model.format_outside_experts(self.precision.weights);
        self.per_layer(layers, self.pricer.matmul(name, self.batch.tokens(), matrix, format));
    }

    pub fn all_reduce(&mut self, layers: f64, name: &'static str) {
        if self.layout.tp > 1 {
            let size = ACTIVATION_SIZE * self.batch.tokens() * f64::from(self.model.hidden);
            self.per_layer(layers, self.pricer.collective(name, Exchange::AllReduce, self.layout.tp, size));
        }
    }

    pub fn feed_forward(&mut self, layers: u32, width: u32, names: &FeedForwardNames) {
        if layers == 0 || width == 0 {
            return;
        }
        let layers = f64::from(layers);
        let matrices = self.model.feed_forward(width, self.layout.tp);
        let values = self.batch.tokens() * (matrices.up.outputs + matrices.down.inputs);
        self.linear(layers, names.up, matrices.up);
        self.per_layer(layers, self.pricer.elementwise(names.activation, Category::Activation, values));
        self.linear(layers, names.down, matrices.down);
    }
}
