//! What one GPU of a replica holds.

use super::pricing::{ACTIVATION_SIZE, STATE_SIZE};
use super::replica::Replica;
use crate::knowledge::precision::NumberFormat;
use crate::knowledge::units::Bytes;

#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    pub capacity: Bytes,
    pub weights: Bytes,
    pub cache: Bytes,
    pub activations: Bytes,
    pub reserved: Bytes,
}

impl Memory {
    pub fn used(&self) -> Bytes {
        self.weights + self.cache + self.activations + self.reserved
    }

    /// This is negative when the contents do not fit.
    pub fn free(&self) -> Bytes {
        self.capacity - self.used()
    }

    pub fn fits(&self) -> bool {
        self.free().0 >= 0.0
    }
}

impl Replica<'_> {
    /// The share of the layers that is on the fullest pipeline stage.
    fn stage_share(&self) -> f64 {
        f64::from(self.model.layers.div_ceil(self.layout.pp)) / f64::from(self.model.layers)
    }

    pub fn weights(&self, has_draft_layer: bool) -> Bytes {
        let Self { model, layout, .. } = *self;
        let format = self.precision.weights;
        let attention = model.attention_parameters(layout.tp);
        let layers = model.format_of_attention(format).size() * attention
            + model.format_outside_experts(format).size() * (model.common_parameters(layout.tp) - attention)
            + format.size() * model.expert_parameters() / f64::from(layout.stage_gpus());
        let draft = if has_draft_layer { 1.0 / f64::from(model.layers) } else { 0.0 };
        // The first stage has the embedding and the last has the head.
        let ends = if layout.pp > 1 && !model.is_tied { 0.5 } else { 1.0 };
        let unquantised = model.embedding_parameters() * ends + model.vision.map_or(0.0, |vision| vision.parameters());
        layers * (self.stage_share() + draft) + NumberFormat::Bf16.size() * unquantised / f64::from(layout.tp)
    }

    /// The KV cache and recurrent state of one sequence, on one GPU of its attention group.
    pub fn cache(&self, context: f64) -> Bytes {
        let model = self.model;
        let tp = self.layout.tp;
        let mut global_layers = f64::from(model.attention_layers());
        let mut values = 0.0;
        if let Some(window) = model.window {
            let width = window.attention.unwrap_or(model.attention).kv_width(tp);
            values += f64::from(window.layers) * width * context.min(window.tokens.into());
            global_layers -= f64::from(window.layers);
        }
        values += global_layers * model.kv_width(tp) * context;
        let index_width = model.indexer.map_or(0.0, |indexer| f64::from(indexer.head_size));
        let index = NumberFormat::Fp8.size() * index_width * f64::from(model.indexer_layers()) * context;
        let state = model.recurrent.map_or(0.0, |recurrent| f64::from(recurrent.layers) * recurrent.state(tp));
        (self.precision.kv.size() * values + index + STATE_SIZE * state) * self.stage_share()
    }

    /// The live tensors at the widest point of a layer, in a step of so many tokens.
    pub fn activations(&self, tokens: f64) -> Bytes {
        let Self { model, layout, .. } = *self;
        let hidden = f64::from(model.hidden);
        // A feed-forward layer holds its gate, its up projection and their product.
        let dense = 3.0 * f64::from(model.ffn) / f64::from(layout.tp);
        let experts = model.moe.map_or(0.0, |moe| {
            let rows = f64::from(moe.active) * f64::from(layout.dp) / f64::from(layout.ep);
            rows * (hidden + 3.0 * f64::from(moe.ffn) / f64::from(layout.expert_tp()))
        });
        ACTIVATION_SIZE * tokens * (4.0 * hidden + dense.max(experts))
    }
}
