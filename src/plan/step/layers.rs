//! The operators of a whole forward pass, from the images and the embedding to the sampled tokens.

use super::forward_pass::{FeedForwardNames, ForwardPass};
use super::links::Exchange;
use super::operator::Operator;
use super::pricing::ACTIVATION_SIZE;
use crate::knowledge::models::{Matrix, Vision};
use crate::knowledge::precision::NumberFormat;
use crate::knowledge::units::Flops;
use crate::trace::Category;

const DENSE: FeedForwardNames =
    FeedForwardNames { up: "Gate and up projection", activation: "Activation", down: "Down projection" };

impl<S: FnMut(Operator)> ForwardPass<'_, S> {
    pub fn run(&mut self) {
        let Self { model, layout, pricer, batch, .. } = *self;
        let layers = f64::from(model.layers);
        let hidden_values = batch.tokens() * f64::from(model.hidden);
        if let Some(vision) = model.vision
            && batch.images_per_prompt * batch.prompt_tokens > 0.0
        {
            self.encode_images(vision);
        }
        self.emit(1.0, pricer.elementwise("Embedding", Category::Glue, 2.0 * hidden_values));
        // Twice in a layer, the state and the residual are each read and written.
        let norms = 2.0 * layers - f64::from(model.bare_layers);
        self.per_layer(norms, pricer.elementwise("Residual and norm", Category::Norm, 4.0 * hidden_values));
        self.attention();
        self.all_reduce(layers, "All-reduce after attention");
        self.feed_forward(model.dense_layers(), model.ffn, &DENSE);
        self.all_reduce(f64::from(model.dense_layers()), "All-reduce after the MLP");
        if let Some(moe) = model.moe {
            self.experts(moe);
        }
        let send = pricer.collective("Pipeline send", Exchange::Send, layout.gpus(), ACTIVATION_SIZE * hidden_values);
        self.emit(f64::from(layout.pp - 1), send);
        self.head();
    }

    /// Only a prompt's last token needs logits. Drafting runs the head again for each token, on one row a sequence.
    fn head(&mut self) {
        let batch = self.batch;
        let tp = self.layout.tp;
        let vocabulary = f64::from(self.model.vocabulary);
        let rows = batch.decode_tokens() + batch.prompts();
        let matrix = Matrix::new(self.model.hidden, vocabulary / f64::from(tp));
        self.emit(1.0, self.pricer.matmul("Output head", rows, matrix, NumberFormat::Bf16));
        if batch.decodes > 0.0 {
            self.emit(batch.drafts, self.pricer.matmul("Draft head", batch.decodes, matrix, NumberFormat::Bf16));
        }
        if tp > 1 {
            let size = ACTIVATION_SIZE * rows * vocabulary;
            self.emit(1.0, self.pricer.collective("Logits gather", Exchange::AllGather, tp, size));
        }
        self.emit(1.0, self.pricer.elementwise("Sampling", Category::Sampling, rows * vocabulary));
    }

    /// The encoder is split like the language model, and attends within each image.
    fn encode_images(&mut self, vision: Vision) {
        let pricer = self.pricer;
        let layers = f64::from(vision.layers);
        let hidden = f64::from(vision.hidden);
        let tp = self.layout.tp;
        let per_image = self.batch.tokens_per_image * f64::from(vision.merge.pow(2));
        let patches = per_image * self.batch.images_per_prompt * self.batch.prompts();
        // A layer's weights are priced as four matrices of one size.
        let matrix = Matrix::new(hidden, vision.parameters() / layers / hidden / f64::from(4 * tp));
        self.emit(4.0 * layers, pricer.matmul("Image encoder, projections", patches, matrix, NumberFormat::Bf16));
        let values = patches * hidden / f64::from(tp);
        let flops = Flops(4.0 * values * per_image);
        let bytes = ACTIVATION_SIZE * 4.0 * values;
        self.emit(
            layers,
            pricer.kernel("Image encoder, attention", Category::Attention, NumberFormat::Bf16, flops, bytes),
        );
        if tp > 1 {
            let size = ACTIVATION_SIZE * patches * hidden;
            self.emit(2.0 * layers, pricer.collective("Image encoder, all-reduce", Exchange::AllReduce, tp, size));
        }
    }
}
