//! The operators that mix tokens: attention of every kind, and recurrent layers.

use super::memory::STATE_VALUE;
use super::operators::Step;
use super::pricing::{Operator, VALUE};
use crate::knowledge::models::{Attention, Indexer, Recurrent};
use crate::knowledge::precision::Format;
use crate::knowledge::units::Flops;
use crate::trace::Category;

/// The mean number of keys that the tokens from `cached` to `length` see, when none sees more than `reach`.
pub fn mean_keys(cached: f64, length: f64, reach: f64) -> f64 {
    let up_to = |end: f64| if end <= reach { end * end / 2.0 } else { reach * (end - reach / 2.0) };
    (up_to(length) - up_to(cached)) / (length - cached).max(1.0)
}

impl<S: FnMut(Operator)> Step<'_, S> {
    pub fn attention(&mut self) {
        let (model, tp, tokens) = (self.model, self.layout.tp, self.batch.tokens());
        let layers = f64::from(model.attention_layers());
        for (name, matrix) in model.projections(tp).into_iter().flatten() {
            self.linear(layers, name, matrix);
        }
        let queries = self.heads() * self.query_size();
        let rotation = self.pricer.elementwise("Rotary embedding", Category::Rope, 2.0 * tokens * queries);
        self.per_layer(layers, rotation);
        let store = self.pricer.elementwise("KV cache write", Category::KvCache, tokens * model.kv_width(tp));
        self.per_layer(layers, store);

        let windowed = model.window.map_or(0.0, |window| f64::from(window.layers));
        let reach = model.indexer.map_or(f64::INFINITY, |indexer| f64::from(indexer.tokens));
        self.attend(layers - windowed, ["Decode attention", "Prefill attention"], reach);
        if let Some(window) = model.window {
            self.attend(windowed, ["Decode attention, windowed", "Prefill attention, windowed"], window.tokens.into());
        }
        if let Some(indexer) = model.indexer {
            self.index(layers, indexer);
        }
        if let Some(recurrent) = model.recurrent {
            self.recur(recurrent);
        }
    }

    fn heads(&self) -> f64 {
        f64::from(self.model.heads) / f64::from(self.layout.tp)
    }

    fn query_size(&self) -> f64 {
        f64::from(match self.model.attention {
            Attention::Grouped { head_size, .. } => head_size,
            Attention::Latent { plain_size, rope_size, .. } => plain_size + rope_size,
        })
    }

    fn attend(&mut self, layers: f64, names: [&'static str; 2], reach: f64) {
        let (batch, format) = (self.batch, self.precision.kv);
        // Multiplications for each query, key and head. Latent attention decodes on the latents themselves.
        let (decode_width, prefill_width) = match self.model.attention {
            Attention::Grouped { head_size, .. } => (2 * head_size, 2 * head_size),
            Attention::Latent { kv_rank, plain_size, rope_size, value_size, .. } => {
                let absorbed = 2 * kv_rank + rope_size;
                (absorbed, if self.model.indexer.is_some() { absorbed } else { plain_size + rope_size + value_size })
            }
        };
        let cached_token = format.size() * self.model.kv_width(self.layout.tp);
        let query_and_output = VALUE * 2.0 * self.heads() * self.query_size();
        let (decode_keys, prefill_keys) =
            (batch.decode_context.min(reach), mean_keys(batch.cached_length, batch.prompt_length, reach));
        let prefill_reads = (batch.prompts().max(1.0) * prefill_keys).max(batch.prompt_tokens);
        let phases = [
            (names[0], batch.decode_tokens(), decode_keys, decode_width, batch.decodes * decode_keys),
            (names[1], batch.prompt_tokens, prefill_keys, prefill_width, prefill_reads),
        ];
        for (name, queries, keys, width, reads) in phases.into_iter().filter(|phase| phase.1 > 0.0) {
            let flops = Flops(2.0 * queries * keys * self.heads() * f64::from(width));
            let bytes = cached_token * reads + query_and_output * queries;
            self.per_layer(layers, self.pricer.kernel(name, Category::Attention, format, flops, bytes));
        }
    }

    /// Every GPU scores every token, in FP8.
    fn index(&mut self, layers: f64, indexer: Indexer) {
        let batch = self.batch;
        let prompt_keys = mean_keys(batch.cached_length, batch.prompt_length, f64::INFINITY);
        let pairs = batch.decode_tokens() * batch.decode_context + batch.prompt_tokens * prompt_keys;
        let keys = batch.decodes * batch.decode_context + batch.prompts() * prompt_keys;
        let flops = Flops(2.0 * pairs * f64::from(indexer.heads * indexer.head_size));
        let bytes = Format::Fp8.size() * keys * f64::from(indexer.head_size);
        self.per_layer(layers, self.pricer.kernel("Indexer scores", Category::Attention, Format::Fp8, flops, bytes));
        self.per_layer(layers, self.pricer.elementwise("Indexer top-k", Category::Attention, 2.0 * pairs));
    }

    fn recur(&mut self, recurrent: Recurrent) {
        let (batch, layers, tp) = (self.batch, f64::from(recurrent.layers), self.layout.tp);
        let [input, output] = recurrent.projections(self.model.hidden, tp);
        self.linear(layers, "Recurrent input projection", input);
        self.linear(layers, "Recurrent output projection", output);
        let mixed = batch.tokens() * input.outputs;
        self.per_layer(layers, self.pricer.elementwise("Short convolution", Category::Attention, 2.0 * mixed));
        self.per_layer(layers, self.pricer.elementwise("Gated norm", Category::Norm, mixed));
        // Each token reads the state with its key, updates it, and reads it with its query.
        let flops = Flops(6.0 * batch.tokens() * recurrent.state(tp));
        let bytes = STATE_VALUE * 2.0 * (batch.decodes + batch.prompts()) * recurrent.state(tp) + VALUE * mixed;
        self.per_layer(layers, self.pricer.kernel("Delta rule", Category::Attention, Format::Bf16, flops, bytes));
    }
}
