//! The operators that mix tokens: attention of every kind, and recurrent layers.

use super::forward_pass::ForwardPass;
use super::operator::Operator;
use super::pricing::{ACTIVATION_SIZE, STATE_SIZE};
use crate::knowledge::models::{Attention, Indexer, Recurrent};
use crate::knowledge::precision::NumberFormat;
use crate::knowledge::units::Flops;
use crate::trace::Category;

/// Layers that attend alike.
struct AttentionLayers {
    count: f64,
    /// The most keys that a query sees.
    reach: f64,
    decode_name: &'static str,
    prefill_name: &'static str,
}

/// The work of one attention kernel.
struct AttentionWork {
    queries: f64,
    keys_per_query: f64,
    /// The multiplications for each query, key and head.
    width: u32,
    cached_tokens_read: f64,
}

/// The mean number of keys that the tokens from `cached` to `length` see, when none sees more than `reach`.
fn mean_keys(cached: f64, length: f64, reach: f64) -> f64 {
    let up_to = |end: f64| if end <= reach { end * end / 2.0 } else { reach * (end - reach / 2.0) };
    (up_to(length) - up_to(cached)) / (length - cached).max(1.0)
}

impl<S: FnMut(Operator)> ForwardPass<'_, S> {
    pub fn attention(&mut self) {
        let model = self.model;
        let tp = self.layout.tp;
        let tokens = self.batch.tokens();
        let layers = f64::from(model.attention_layers());
        for projection in model.projections(tp) {
            self.linear(layers, projection.name, projection.matrix);
        }
        let queries = self.heads() * self.query_size();
        let rotation = self.pricer.elementwise("Rotary embedding", Category::Rope, 2.0 * tokens * queries);
        self.per_layer(layers, rotation);
        let store = self.pricer.elementwise("KV cache write", Category::KvCache, tokens * model.kv_width(tp));
        self.per_layer(layers, store);

        let windowed = model.window.map_or(0.0, |window| f64::from(window.layers));
        self.attend(&AttentionLayers {
            count: layers - windowed,
            reach: model.indexer.map_or(f64::INFINITY, |indexer| f64::from(indexer.tokens)),
            decode_name: "Decode attention",
            prefill_name: "Prefill attention",
        });
        if let Some(window) = model.window {
            self.attend(&AttentionLayers {
                count: windowed,
                reach: window.tokens.into(),
                decode_name: "Decode attention, windowed",
                prefill_name: "Prefill attention, windowed",
            });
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

    /// Latent attention decodes on the latents themselves.
    fn decode_width(&self) -> u32 {
        match self.model.attention {
            Attention::Grouped { head_size, .. } => 2 * head_size,
            Attention::Latent { kv_rank, rope_size, .. } => 2 * kv_rank + rope_size,
        }
    }

    /// Latent attention expands its keys and values to prefill, unless an indexer makes it sparse.
    fn prefill_width(&self) -> u32 {
        match self.model.attention {
            Attention::Latent { plain_size, rope_size, value_size, .. } if self.model.indexer.is_none() => {
                plain_size + rope_size + value_size
            }
            Attention::Latent { .. } | Attention::Grouped { .. } => self.decode_width(),
        }
    }

    fn attend(&mut self, layers: &AttentionLayers) {
        let batch = self.batch;
        if batch.decode_tokens() > 0.0 {
            let keys = batch.decode_context.min(layers.reach);
            let work = AttentionWork {
                queries: batch.decode_tokens(),
                keys_per_query: keys,
                width: self.decode_width(),
                cached_tokens_read: batch.decodes * keys,
            };
            self.per_layer(layers.count, self.attention_kernel(layers.decode_name, &work));
        }
        if batch.prompt_tokens > 0.0 {
            let keys = mean_keys(batch.cached_length, batch.prompt_length, layers.reach);
            let work = AttentionWork {
                queries: batch.prompt_tokens,
                keys_per_query: keys,
                width: self.prefill_width(),
                cached_tokens_read: (batch.prompts().max(1.0) * keys).max(batch.prompt_tokens),
            };
            self.per_layer(layers.count, self.attention_kernel(layers.prefill_name, &work));
        }
    }

    fn attention_kernel(&self, name: &'static str, work: &AttentionWork) -> Operator {
        let format = self.precision.kv;
        let cached_token = format.size() * self.model.kv_width(self.layout.tp);
        let query_and_output = ACTIVATION_SIZE * 2.0 * self.heads() * self.query_size();
        let flops = Flops(2.0 * work.queries * work.keys_per_query * self.heads() * f64::from(work.width));
        let bytes = cached_token * work.cached_tokens_read + query_and_output * work.queries;
        self.pricer.kernel(name, Category::Attention, format, flops, bytes)
    }

    /// Every GPU scores every token, in FP8.
    fn index(&mut self, layers: f64, indexer: Indexer) {
        let batch = self.batch;
        let prompt_keys = mean_keys(batch.cached_length, batch.prompt_length, f64::INFINITY);
        let pairs = batch.decode_tokens() * batch.decode_context + batch.prompt_tokens * prompt_keys;
        let keys = batch.decodes * batch.decode_context + batch.prompts() * prompt_keys;
        let flops = Flops(2.0 * pairs * f64::from(indexer.heads * indexer.head_size));
        let bytes = NumberFormat::Fp8.size() * keys * f64::from(indexer.head_size);
        self.per_layer(
            layers,
            self.pricer.kernel("Indexer scores", Category::Attention, NumberFormat::Fp8, flops, bytes),
        );
        self.per_layer(layers, self.pricer.elementwise("Indexer top-k", Category::Attention, 2.0 * pairs));
    }

    fn recur(&mut self, recurrent: Recurrent) {
        let batch = self.batch;
        let layers = f64::from(recurrent.layers);
        let tp = self.layout.tp;
        let projections = recurrent.projections(self.model.hidden, tp);
        self.linear(layers, "Recurrent input projection", projections.up);
        self.linear(layers, "Recurrent output projection", projections.down);
        let mixed = batch.tokens() * projections.up.outputs;
        self.per_layer(layers, self.pricer.elementwise("Short convolution", Category::Attention, 2.0 * mixed));
        self.per_layer(layers, self.pricer.elementwise("Gated norm", Category::Norm, mixed));
        // Each token reads the state with its key, updates it, and reads it with its query.
        let flops = Flops(6.0 * batch.tokens() * recurrent.state(tp));
        let bytes =
            STATE_SIZE * 2.0 * (batch.decodes + batch.prompts()) * recurrent.state(tp) + ACTIVATION_SIZE * mixed;
        self.per_layer(layers, self.pricer.kernel("Delta rule", Category::Attention, NumberFormat::Bf16, flops, bytes));
    }
}
