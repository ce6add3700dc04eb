//! The operators that mix tokens: attention of every kind, and recurrent layers.

use super::forward_pass::ForwardPass;
use super::operator::Operator;
use super::pricing::{ACTIVATION_SIZE, STATE_SIZE};
use crate::knowledge::models::{Attention, HeadShape, Indexer, Matrix, Recurrent};
use crate::knowledge::precision::NumberFormat;
use crate::knowledge::units::Flops;
use crate::trace::Category;

/// Layers that attend alike.
struct AttentionLayers {
    count: f64,
    attention: Attention,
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

fn query_size(attention: Attention) -> f64 {
    f64::from(match attention {
        Attention::Grouped { head_size, .. } => head_size,
        Attention::Latent { plain_size, rope_size, .. } => plain_size + rope_size,
    })
}

/// Latent attention decodes on the latents themselves.
fn decode_width(attention: Attention) -> u32 {
    match attention {
        Attention::Grouped { head_size, .. } => 2 * head_size,
        Attention::Latent { kv_rank, rope_size, .. } => 2 * kv_rank + rope_size,
    }
}

impl<S: FnMut(Operator)> ForwardPass<'_, S> {
    pub fn attention(&mut self) {
        let model = self.model;
        let layers = f64::from(model.attention_layers());
        for shape in model.head_shapes() {
            self.project(shape);
        }
        let windowed = model.window.map_or(0.0, |window| f64::from(window.layers));
        self.attend(&AttentionLayers {
            count: layers - windowed,
            attention: model.attention,
            reach: model.indexer.map_or(f64::INFINITY, |indexer| f64::from(indexer.tokens)),
            decode_name: "Decode attention",
            prefill_name: "Prefill attention",
        });
        if let Some(window) = model.window {
            self.attend(&AttentionLayers {
                count: windowed,
                attention: window.attention.unwrap_or(model.attention),
                reach: window.tokens.into(),
                decode_name: "Decode attention, windowed",
                prefill_name: "Prefill attention, windowed",
            });
        }
        if let Some(indexer) = model.indexer {
            self.index(model.indexer_layers().into(), indexer);
        }
        if let Some(recurrent) = model.recurrent {
            self.recur(recurrent);
        }
    }

    /// All that an attention layer does apart from attending.
    fn project(&mut self, HeadShape { layers, attention }: HeadShape) {
        let tp = self.layout.tp;
        let tokens = self.batch.tokens();
        let layers = f64::from(layers);
        for projection in self.model.projections_with(attention, tp) {
            self.projection(layers, projection.name, projection.matrix);
        }
        let queries = self.heads() * query_size(attention);
        let rotation = self.pricer.elementwise("Rotary embedding", Category::Rope, 2.0 * tokens * queries);
        self.per_layer(layers, rotation);
        let store = self.pricer.elementwise("KV cache write", Category::KvCache, tokens * attention.kv_width(tp));
        self.per_layer(layers, store);
    }

    fn projection(&mut self, layers: f64, name: &'static str, matrix: Matrix) {
        let format = self.model.format_of_attention(self.precision.weights);
        self.per_layer(layers, self.pricer.matmul(name, self.batch.tokens(), matrix, format));
    }

    fn heads(&self) -> f64 {
        f64::from(self.model.heads) / f64::from(self.layout.tp)
    }

    /// Latent attention expands its keys and values to prefill, unless an indexer makes it sparse.
    fn prefill_width(&self, attention: Attention) -> u32 {
        match attention {
            Attention::Latent { plain_size, rope_size, value_size, .. } if self.model.indexer.is_none() => {
                plain_size + rope_size + value_size
            }
            Attention::Latent { .. } | Attention::Grouped { .. } => decode_width(attention),
        }
    }

    fn attend(&mut self, layers: &AttentionLayers) {
        let batch = self.batch;
        if batch.decode_tokens() > 0.0 {
            let keys = batch.decode_context.min(layers.reach);
            let work = AttentionWork {
                queries: batch.decode_tokens(),
                keys_per_query: keys,
                width: decode_width(layers.attention),
                cached_tokens_read: batch.decodes * keys,
            };
            self.per_layer(layers.count, self.attention_kernel(layers.decode_name, layers.attention, &work));
        }
        if batch.prompt_tokens > 0.0 {
            let keys = mean_keys(batch.cached_length, batch.prompt_length, layers.reach);
            let work = AttentionWork {
                queries: batch.prompt_tokens,
                keys_per_query: keys,
                width: self.prefill_width(layers.attention),
                cached_tokens_read: (batch.prompts().max(1.0) * keys).max(batch.prompt_tokens),
            };
            self.per_layer(layers.count, self.attention_kernel(layers.prefill_name, layers.attention, &work));
        }
    }

    fn attention_kernel(&self, name: &'static str, attention: Attention, work: &AttentionWork) -> Operator {
        let format = self.precision.kv;
        let cached_token = format.size() * attention.kv_width(self.layout.tp);
        let query_and_output = ACTIVATION_SIZE * 2.0 * self.heads() * query_size(attention);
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
        self.projection(layers, "Recurrent input projection", projections.up);
        self.projection(layers, "Recurrent output projection", projections.down);
        let mixed = batch.tokens() * projections.up.outputs;
        self.per_layer(layers, self.pricer.elementwise("Short convolution", Category::Attention, 2.0 * mixed));
        self.per_layer(layers, self.pricer.elementwise("Gated norm", Category::Norm, mixed));
        // Each token reads the state with its key, updates it, and reads it with its query.
        let flops = Flops(6.0 * batch.tokens() * recurrent.state(tp));
        let bytes =
            STATE_SIZE * 2.0 * (batch.decodes + batch.prompts()) * recurrent.state(tp) + ACTIVATION_SIZE * mixed;
        let name = if recurrent.state_size.is_some() { "State-space scan" } else { "Delta rule" };
        self.per_layer(layers, self.pricer.kernel(name, Category::Attention, NumberFormat::Bf16, flops, bytes));
    }
}
