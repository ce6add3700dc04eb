//! The operators of one forward pass of a language model, as one GPU sees them.

use super::links::Pattern;
use super::pricing::{Operator, Pricer, VALUE};
use super::{Batch, Replica};
use crate::knowledge::models::{Matrix, Model, Moe, Vision};
use crate::knowledge::precision::{Format, Precision};
use crate::knowledge::units::Flops;
use crate::plan::constants::Constant;
use crate::plan::layout::Layout;
use crate::trace::Category;

pub struct Step<'a, S> {
    pub model: &'a Model,
    pub layout: Layout,
    pub precision: Precision,
    pub pricer: &'a Pricer<'a>,
    pub batch: &'a Batch,
    sink: &'a mut S,
}

pub fn list(replica: &Replica, batch: &Batch, sink: &mut impl FnMut(Operator)) {
    let Replica { model, layout, precision, .. } = *replica;
    let mut step = Step { model, layout, precision, pricer: &replica.pricer, batch, sink };
    let (layers, hidden_values) = (f64::from(model.layers), batch.tokens() * f64::from(model.hidden));
    if let Some(vision) = model.vision.filter(|_| batch.images_per_prompt * batch.prompt_tokens > 0.0) {
        step.encode_images(vision);
    }
    step.emit(1.0, step.pricer.elementwise("Embedding", Category::Glue, 2.0 * hidden_values));
    step.per_layer(2.0 * layers, step.pricer.elementwise("Residual and norm", Category::Norm, 4.0 * hidden_values));
    step.attention();
    step.reduce(layers, "All-reduce after attention");
    step.feed_forward(model.dense_layers(), model.ffn, ["Gate and up projection", "Activation", "Down projection"]);
    step.reduce(f64::from(model.dense_layers()), "All-reduce after the MLP");
    if let Some(moe) = model.moe {
        step.experts(moe);
    }
    let send = step.pricer.collective("Pipeline send", Pattern::Send, layout.gpus(), VALUE * hidden_values);
    step.emit(f64::from(layout.pp - 1), send);
    step.head();
}

/// The experts that at least one of `tokens` is routed to, when routing is even.
pub fn experts_touched(moe: Moe, tokens: f64) -> f64 {
    let (experts, active) = (f64::from(moe.experts), f64::from(moe.active));
    experts * (1.0 - (1.0 - active / experts).powf(tokens.max(1.0)))
}

impl<S: FnMut(Operator)> Step<'_, S> {
    fn emit(&mut self, count: f64, operator: Operator) {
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

    fn reduce(&mut self, layers: f64, name: &'static str) {
        if self.layout.tp > 1 {
            let size = VALUE * self.batch.tokens() * f64::from(self.model.hidden);
            self.per_layer(layers, self.pricer.collective(name, Pattern::AllReduce, self.layout.tp, size));
        }
    }

    fn feed_forward(&mut self, layers: u32, width: u32, names: [&'static str; 3]) {
        if layers > 0 && width > 0 {
            let ([up, down], layers) = (self.model.feed_forward(width, self.layout.tp), f64::from(layers));
            let values = self.batch.tokens() * (up.outputs + down.inputs);
            self.linear(layers, names[0], up);
            self.per_layer(layers, self.pricer.elementwise(names[1], Category::Activation, values));
            self.linear(layers, names[2], down);
        }
    }

    fn experts(&mut self, moe: Moe) {
        let (layout, layers, hidden) = (self.layout, f64::from(moe.layers), f64::from(self.model.hidden));
        let (own_tokens, groups) = (self.batch.tokens(), f64::from(layout.ep));
        let tokens = own_tokens * f64::from(layout.dp);
        let router = Matrix::new(hidden, moe.experts);
        self.per_layer(layers, self.pricer.matmul("Router", own_tokens, router, Format::Bf16));
        let rows = tokens * f64::from(moe.active) / groups;
        self.per_layer(layers, self.pricer.elementwise("Expert choice", Category::Moe, tokens * router.outputs));
        self.per_layer(2.0 * layers, self.pricer.elementwise("Expert sort and sum", Category::Moe, rows * hidden));

        let touched = experts_touched(moe, tokens) / groups;
        // The step waits for the busiest group of experts.
        let busiest = 1.0 + self.pricer.constants[Constant::ExpertImbalance] * groups.log2();
        let format = self.precision.weights;
        let matrices = self.model.feed_forward(moe.ffn, layout.expert_tp());
        for (name, matrix) in ["Experts, gate and up", "Experts, down"].into_iter().zip(matrices) {
            let bytes = format.size() * touched * matrix.size() + VALUE * rows * (matrix.inputs + matrix.outputs);
            let price =
                |rows: f64| self.pricer.kernel(name, Category::Moe, format, Flops(2.0 * rows * matrix.size()), bytes);
            let Operator { time, bound, .. } = price(rows + touched * self.pricer.constants[Constant::ExpertPadding]);
            self.per_layer(layers, Operator { time: time * busiest, bound, ..price(rows) });
        }
        let shared = ["Shared expert, gate and up", "Shared expert, activation", "Shared expert, down"];
        self.feed_forward(moe.layers, moe.shared_ffn, shared);

        let ranks = layout.stage_gpus();
        let exchange = match layout.dp {
            1 => return self.reduce(layers, "All-reduce after the experts"),
            _ if layout.ep == ranks => {
                // A token goes to a GPU once, however many of its experts are there.
                let copies = groups * (1.0 - (1.0 - 1.0 / groups).powf(f64::from(moe.active)));
                let size = VALUE * hidden * copies * own_tokens / f64::from(layout.tp);
                self.pricer.collective("Expert dispatch and combine", Pattern::AllToAll, ranks, size)
            }
            _ => {
                self.pricer.collective("Expert gather and scatter", Pattern::AllGather, ranks, VALUE * hidden * tokens)
            }
        };
        self.per_layer(2.0 * layers, exchange);
    }

    /// Only a prompt's last token needs logits. Drafting runs the head again for each token, on one row a sequence.
    fn head(&mut self) {
        let (batch, tp, vocabulary) = (self.batch, self.layout.tp, f64::from(self.model.vocabulary));
        let rows = batch.decode_tokens() + batch.prompts();
        let matrix = Matrix::new(self.model.hidden, vocabulary / f64::from(tp));
        self.emit(1.0, self.pricer.matmul("Output head", rows, matrix, Format::Bf16));
        if batch.decodes > 0.0 {
            self.emit(batch.drafts, self.pricer.matmul("Draft head", batch.decodes, matrix, Format::Bf16));
        }
        if tp > 1 {
            self.emit(1.0, self.pricer.collective("Logits gather", Pattern::AllGather, tp, VALUE * rows * vocabulary));
        }
        self.emit(1.0, self.pricer.elementwise("Sampling", Category::Sampling, rows * vocabulary));
    }

    /// The encoder is split like the language model, and attends within each image.
    fn encode_images(&mut self, vision: Vision) {
        let (layers, hidden, tp) = (f64::from(vision.layers), f64::from(vision.hidden), self.layout.tp);
        let per_image = self.batch.tokens_per_image * f64::from(vision.merge.pow(2));
        let patches = per_image * self.batch.images_per_prompt * self.batch.prompts();
        let matrix = Matrix::new(hidden, vision.parameters() / layers / hidden / f64::from(4 * tp));
        self.emit(4.0 * layers, self.pricer.matmul("Image encoder, projections", patches, matrix, Format::Bf16));
        let values = patches * hidden / f64::from(tp);
        let (flops, bytes) = (Flops(4.0 * values * per_image), VALUE * 4.0 * values);
        self.emit(
            layers,
            self.pricer.kernel("Image encoder, attention", Category::Attention, Format::Bf16, flops, bytes),
        );
        if tp > 1 {
            let size = VALUE * patches * hidden;
            self.emit(2.0 * layers, self.pricer.collective("Image encoder, all-reduce", Pattern::AllReduce, tp, size));
        }
    }
}
