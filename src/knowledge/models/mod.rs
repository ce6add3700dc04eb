//! The shape of a language model, which is all that its cost depends on.

pub mod config;
mod families;
mod fields;
mod quantisation;
pub mod video;

use std::sync::LazyLock;

use serde::Deserialize;

use crate::knowledge::precision::NumberFormat;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub id: String,
    pub name: String,
    /// Its Hugging Face repository.
    pub hub: String,
    /// The format that it is published in.
    #[serde(default)]
    pub format: NumberFormat,
    /// This is set where the published checkpoint keeps its attention in a wider format.
    pub attention_format: Option<NumberFormat>,
    /// Engines load it only if they may run the code in its repository.
    #[serde(default)]
    pub has_remote_code: bool,
    pub layers: u32,
    /// The layers that have no feed-forward part.
    #[serde(default)]
    pub bare_layers: u32,
    pub hidden: u32,
    pub vocabulary: u32,
    pub max_context: u32,
    pub heads: u32,
    pub attention: Attention,
    /// The width of the feed-forward layers that have no experts.
    #[serde(default)]
    pub ffn: u32,
    /// Its feed-forward layers have two matrices, where most models have three.
    #[serde(default)]
    pub is_ungated: bool,
    /// The output head is the embedding.
    #[serde(default)]
    pub is_tied: bool,
    pub moe: Option<Moe>,
    pub window: Option<SlidingWindow>,
    pub indexer: Option<Indexer>,
    pub recurrent: Option<Recurrent>,
    pub vision: Option<Vision>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub enum Attention {
    /// Multi-head and grouped-query attention.
    Grouped {
        kv_heads: u32,
        head_size: u32,
        #[serde(default)]
        has_gate: bool,
    },
    /// Multi-head latent attention. A `q_rank` of zero means uncompressed queries.
    Latent { q_rank: u32, kv_rank: u32, plain_size: u32, rope_size: u32, value_size: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Moe {
    pub layers: u32,
    pub experts: u32,
    pub active: u32,
    pub ffn: u32,
    #[serde(default)]
    pub shared_ffn: u32,
    /// The hidden state is narrowed to this width for the routed experts.
    pub latent: Option<u32>,
}

/// Layers that see only the latest tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct SlidingWindow {
    pub layers: u32,
    pub tokens: u32,
    /// This is set where their heads differ from those of the other layers.
    pub attention: Option<Attention>,
}

/// Sparse attention: a small scorer picks the tokens to attend to.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Indexer {
    pub heads: u32,
    pub head_size: u32,
    pub tokens: u32,
    /// The layers that have no scorer, and attend to what an earlier layer picked.
    #[serde(default)]
    pub borrowing_layers: u32,
}

/// Gated DeltaNet or Mamba layers, which keep a state of fixed size in place of a KV cache.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Recurrent {
    pub layers: u32,
    pub key_heads: u32,
    pub value_heads: u32,
    pub head_size: u32,
    /// Mamba keeps this many values for each channel of a head. DeltaNet's state is square.
    pub state_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Vision {
    pub layers: u32,
    pub hidden: u32,
    pub ffn: u32,
    /// The side of a patch, in pixels.
    pub patch: u32,
    /// A square of this many patches a side becomes one token.
    pub merge: u32,
}

/// One GPU's part of a weight matrix.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    pub inputs: f64,
    pub outputs: f64,
}

impl Matrix {
    pub fn new(inputs: impl Into<f64>, outputs: impl Into<f64>) -> Self {
        Self { inputs: inputs.into(), outputs: outputs.into() }
    }

    pub fn size(self) -> f64 {
        self.inputs * self.outputs
    }
}

/// The two matrices of a block that widens the hidden state and narrows it again.
#[derive(Clone, Copy)]
pub struct MatrixPair {
    /// This includes the gate, if there is one.
    pub up: Matrix,
    pub down: Matrix,
}

impl MatrixPair {
    pub fn size(self) -> f64 {
        self.up.size() + self.down.size()
    }
}

/// Layers whose heads have one shape.
#[derive(Clone, Copy)]
pub struct HeadShape {
    pub layers: u32,
    pub attention: Attention,
}

/// A weight matrix of an attention layer.
#[derive(Clone, Copy)]
pub struct Projection {
    pub name: &'static str,
    pub matrix: Matrix,
}

#[derive(Deserialize)]
struct Table {
    model: Vec<Model>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| crate::knowledge::table(include_str!("../data/models.toml")));

impl Model {
    pub fn all() -> &'static [Self] {
        &TABLE.model
    }

    pub fn find(id: &str) -> Option<&'static Self> {
        Self::all().iter().find(|model| model.id == id)
    }

    /// Finds a model by its repository's name, whoever published it and however it is tuned or quantised.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn from_hub(path: &str) -> Option<&'static Self> {
        let wanted = base_name(path);
        Self::all().iter().find(|model| base_name(&model.hub) == wanted)
    }

    pub fn dense_layers(&self) -> u32 {
        self.layers - self.bare_layers - self.moe.map_or(0, |moe| moe.layers)
    }

    /// The layers that have a KV cache.
    pub fn attention_layers(&self) -> u32 {
        self.layers - self.recurrent.map_or(0, |recurrent| recurrent.layers)
    }

    /// Most models have one. Some give their windowed layers another.
    pub fn head_shapes(&self) -> impl Iterator<Item = HeadShape> + use<> {
        let windowed =
            self.window.and_then(|window| Some(HeadShape { layers: window.layers, attention: window.attention? }));
        let layers = self.attention_layers() - windowed.map_or(0, |shape| shape.layers);
        std::iter::once(HeadShape { layers, attention: self.attention }).chain(windowed)
    }

    /// The layers that score their tokens for sparse attention.
    pub fn indexer_layers(&self) -> u32 {
        self.indexer.map_or(0, |indexer| self.attention_layers().saturating_sub(indexer.borrowing_layers))
    }

    /// The format of the projections of attention and recurrent layers.
    pub fn format_of_attention(&self, weights: NumberFormat) -> NumberFormat {
        match self.attention_format {
            Some(wider) if weights == self.format => wider,
            _ => self.format_outside_experts(weights),
        }
    }

    /// The four-bit checkpoints of expert models quantise the experts alone.
    pub fn format_outside_experts(&self, weights: NumberFormat) -> NumberFormat {
        if self.moe.is_some() && weights.is_four_bit() { NumberFormat::Bf16 } else { weights }
    }

    /// One GPU's part of a feed-forward layer that is split over `gpus`.
    pub fn feed_forward(&self, width: u32, gpus: u32) -> MatrixPair {
        self.widening(self.hidden, width, gpus)
    }

    /// One GPU's part of a routed expert that is split over `gpus`.
    pub fn expert(&self, moe: Moe, gpus: u32) -> MatrixPair {
        self.widening(moe.latent.unwrap_or(self.hidden), moe.ffn, gpus)
    }

    fn widening(&self, inputs: u32, width: u32, gpus: u32) -> MatrixPair {
        let width = f64::from(width) / f64::from(gpus);
        let up_width = if self.is_ungated { width } else { 2.0 * width };
        MatrixPair { up: Matrix::new(inputs, up_width), down: Matrix::new(width, inputs) }
    }

    /// One GPU's part of an attention layer. What cannot be split over the GPUs is copied to each.
    pub fn projections(&self, tp: u32) -> impl Iterator<Item = Projection> + use<> {
        self.projections_with(self.attention, tp)
    }

    pub fn projections_with(&self, attention: Attention, tp: u32) -> impl Iterator<Item = Projection> + use<> {
        let heads = f64::from(self.heads) / f64::from(tp);
        let per_head = |size: u32| heads * f64::from(size);
        let named = |name, matrix| Some(Projection { name, matrix });
        // A search asks for these in each step that it prices, so they are not put on the heap.
        let projections = match attention {
            Attention::Grouped { head_size, has_gate, .. } => {
                let queries = per_head(head_size) * if has_gate { 2.0 } else { 1.0 };
                let qkv = Matrix::new(self.hidden, queries + attention.kv_width(tp));
                let output = Matrix::new(per_head(head_size), self.hidden);
                [named("QKV projection", qkv), named("Output projection", output), None, None, None]
            }
            Attention::Latent { q_rank, kv_rank, plain_size, rope_size, value_size } => {
                let query_source = if q_rank == 0 { self.hidden } else { q_rank };
                // Where only some layers have an indexer, each layer is charged its share of one.
                let share = f64::from(self.indexer_layers()) / f64::from(self.attention_layers().max(1));
                let index_width = self.indexer.map(|indexer| f64::from(indexer.heads * indexer.head_size) * share);
                let index = index_width.map(|width| Matrix::new(query_source, width));
                [
                    named("Latent projection", Matrix::new(self.hidden, q_rank + kv_rank + rope_size)),
                    named("Query projection", Matrix::new(query_source, per_head(plain_size + rope_size))),
                    named("Key and value projection", Matrix::new(kv_rank, per_head(plain_size + value_size))),
                    named("Output projection", Matrix::new(per_head(value_size), self.hidden)),
                    index.map(|matrix| Projection { name: "Indexer projection", matrix }),
                ]
            }
        };
        projections.into_iter().flatten()
    }

    /// The values that one GPU caches for each token and layer.
    pub fn kv_width(&self, tp: u32) -> f64 {
        self.attention.kv_width(tp)
    }

    /// One GPU's parameters in all attention and recurrent layers.
    pub fn attention_parameters(&self, tp: u32) -> f64 {
        let mut parameters = 0.0;
        for HeadShape { layers, attention } in self.head_shapes() {
            let layer: f64 = self.projections_with(attention, tp).map(|projection| projection.matrix.size()).sum();
            parameters += layer * f64::from(layers);
        }
        if let Some(recurrent) = self.recurrent {
            parameters += recurrent.projections(self.hidden, tp).size() * f64::from(recurrent.layers);
        }
        parameters
    }

    /// One GPU's parameters in all layers, without the routed experts and the embeddings.
    pub fn common_parameters(&self, tp: u32) -> f64 {
        let mut parameters =
            self.attention_parameters(tp) + self.feed_forward(self.ffn, tp).size() * f64::from(self.dense_layers());
        if let Some(moe) = self.moe {
            let router = Matrix::new(self.hidden, moe.experts).size();
            let narrowing = 2.0 * Matrix::new(self.hidden, moe.latent.unwrap_or(0)).size();
            parameters += (self.feed_forward(moe.shared_ffn, tp).size() + router + narrowing) * f64::from(moe.layers);
        }
        parameters
    }

    pub fn expert_parameters(&self) -> f64 {
        let Some(moe) = self.moe else { return 0.0 };
        self.expert(moe, 1).size() * f64::from(moe.experts) * f64::from(moe.layers)
    }

    pub fn embedding_parameters(&self) -> f64 {
        Matrix::new(self.hidden, self.vocabulary).size() * if self.is_tied { 1.0 } else { 2.0 }
    }

    #[cfg(test)]
    pub fn parameters(&self) -> f64 {
        let vision = self.vision.map_or(0.0, Vision::parameters);
        self.common_parameters(1) + self.expert_parameters() + self.embedding_parameters() + vision
    }
}

/// A repository's name without its publisher, and without the words that mark a variant of the same shape.
#[cfg(not(target_arch = "wasm32"))]
fn base_name(path: &str) -> String {
    const VARIANTS: [&str; 12] =
        ["meta", "instruct", "chat", "hf", "v0.1", "fp8", "fp4", "nvfp4", "mxfp4", "bf16", "awq", "0528"];
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase().replace("deepseek-v3.1", "deepseek-v3");
    name.split('-').filter(|word| !VARIANTS.contains(word)).collect()
}

impl Attention {
    /// The values that one GPU caches for each token and layer.
    pub fn kv_width(self, tp: u32) -> f64 {
        match self {
            Self::Grouped { kv_heads, head_size, .. } => 2.0 * f64::from(kv_heads.div_ceil(tp) * head_size),
            Self::Latent { kv_rank, rope_size, .. } => f64::from(kv_rank + rope_size),
        }
    }
}

impl Recurrent {
    pub fn projections(self, hidden: u32, tp: u32) -> MatrixPair {
        let width = |heads: u32| f64::from(heads) * f64::from(self.head_size) / f64::from(tp);
        let keys = width(self.key_heads);
        let values = width(self.value_heads);
        // Queries are as wide as keys, and the gate is as wide as values.
        MatrixPair { up: Matrix::new(hidden, 2.0 * (keys + values)), down: Matrix::new(values, hidden) }
    }

    /// The values in the state of one sequence and layer, on one GPU.
    pub fn state(self, tp: u32) -> f64 {
        let per_head = Matrix::new(self.head_size, self.state_size.unwrap_or(self.head_size)).size();
        f64::from(self.value_heads) * per_head / f64::from(tp)
    }
}

impl Vision {
    pub fn parameters(self) -> f64 {
        f64::from(self.layers) * Matrix::new(self.hidden, 4 * self.hidden + 2 * self.ffn).size()
    }

    pub fn tokens(self, width: f64, height: f64) -> f64 {
        let side = f64::from(self.patch * self.merge);
        (width / side).round().max(1.0) * (height / side).round().max(1.0)
    }
}
