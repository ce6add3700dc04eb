//! The shape of a language model: all that its cost depends on.

pub mod config;

use std::sync::LazyLock;

use serde::Deserialize;

use crate::knowledge::precision::Format;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub id: String,
    pub name: String,
    /// Its Hugging Face repository.
    pub hub: String,
    /// The format that it is published in.
    #[serde(default)]
    pub format: Format,
    pub layers: u32,
    pub hidden: u32,
    pub vocabulary: u32,
    pub max_context: u32,
    pub heads: u32,
    pub attention: Attention,
    /// The width of the feed-forward layers that have no experts.
    #[serde(default)]
    pub ffn: u32,
    /// Two feed-forward matrices, where most models have three.
    #[serde(default)]
    pub is_ungated: bool,
    /// The output head is the embedding.
    #[serde(default)]
    pub is_tied: bool,
    pub moe: Option<Moe>,
    pub window: Option<Window>,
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
}

/// Layers that see only the latest tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Window {
    pub layers: u32,
    pub tokens: u32,
}

/// Sparse attention: a small scorer picks the tokens to attend to.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Indexer {
    pub heads: u32,
    pub head_size: u32,
    pub tokens: u32,
}

/// Gated DeltaNet layers, which keep a state of fixed size in place of a KV cache.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Recurrent {
    pub layers: u32,
    pub key_heads: u32,
    pub value_heads: u32,
    pub head_size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Vision {
    pub layers: u32,
    pub hidden: u32,
    pub ffn: u32,
    /// In pixels.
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

    /// From a repository's name, whoever published it and however it is tuned or quantised.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn from_hub(path: &str) -> Option<&'static Self> {
        const VARIANTS: [&str; 12] =
            ["meta", "instruct", "chat", "hf", "v0.1", "fp8", "fp4", "nvfp4", "mxfp4", "bf16", "awq", "0528"];
        let stem = |path: &str| {
            let name = path.rsplit('/').next().unwrap_or(path).to_lowercase().replace("deepseek-v3.1", "deepseek-v3");
            name.split('-').filter(|word| !VARIANTS.contains(word)).collect::<String>()
        };
        let wanted = stem(path);
        Self::all().iter().find(|model| stem(&model.hub) == wanted)
    }

    pub fn dense_layers(&self) -> u32 {
        self.layers - self.moe.map_or(0, |moe| moe.layers)
    }

    /// Those with a KV cache.
    pub fn attention_layers(&self) -> u32 {
        self.layers - self.recurrent.map_or(0, |recurrent| recurrent.layers)
    }

    /// The four-bit checkpoints of expert models quantise the experts alone.
    pub fn format_outside_experts(&self, weights: Format) -> Format {
        if self.moe.is_some() && weights.is_four_bit() { Format::Bf16 } else { weights }
    }

    /// Up (with its gate) and down.
    pub fn feed_forward(&self, width: u32, split: u32) -> [Matrix; 2] {
        let width = f64::from(width) / f64::from(split);
        [Matrix::new(self.hidden, if self.is_ungated { width } else { 2.0 * width }), Matrix::new(width, self.hidden)]
    }

    /// Of one attention layer. KV heads and latent projections are copied to the GPUs that they cannot be split over.
    pub fn projections(&self, tp: u32) -> [Option<(&'static str, Matrix)>; 5] {
        let heads = f64::from(self.heads) / f64::from(tp);
        let per_head = |size: u32| heads * f64::from(size);
        match self.attention {
            Attention::Grouped { head_size, has_gate, .. } => {
                let queries = per_head(head_size) * if has_gate { 2.0 } else { 1.0 };
                let qkv = Matrix::new(self.hidden, queries + self.kv_width(tp));
                let output = Matrix::new(per_head(head_size), self.hidden);
                [Some(("QKV projection", qkv)), Some(("Output projection", output)), None, None, None]
            }
            Attention::Latent { q_rank, kv_rank, plain_size, rope_size, value_size } => {
                let query_source = if q_rank == 0 { self.hidden } else { q_rank };
                let index = |indexer: Indexer| Matrix::new(query_source, indexer.heads * indexer.head_size);
                [
                    Some(("Latent projection", Matrix::new(self.hidden, q_rank + kv_rank + rope_size))),
                    Some(("Query projection", Matrix::new(query_source, per_head(plain_size + rope_size)))),
                    Some(("Key and value projection", Matrix::new(kv_rank, per_head(plain_size + value_size)))),
                    Some(("Output projection", Matrix::new(per_head(value_size), self.hidden))),
                    self.indexer.map(|indexer| ("Indexer projection", index(indexer))),
                ]
            }
        }
    }

    /// The values that one GPU caches for each token and layer.
    pub fn kv_width(&self, tp: u32) -> f64 {
        match self.attention {
            Attention::Grouped { kv_heads, head_size, .. } => 2.0 * f64::from(kv_heads.div_ceil(tp) * head_size),
            Attention::Latent { kv_rank, rope_size, .. } => f64::from(kv_rank + rope_size),
        }
    }

    /// Of all layers and on one GPU: those outside the routed experts and the embeddings.
    pub fn common_parameters(&self, tp: u32) -> f64 {
        let sum = |matrices: [Matrix; 2]| matrices[0].size() + matrices[1].size();
        let attention: f64 = self.projections(tp).iter().flatten().map(|(_, matrix)| matrix.size()).sum();
        let beside_experts =
            |moe: Moe| sum(self.feed_forward(moe.shared_ffn, tp)) + Matrix::new(self.hidden, moe.experts).size();
        attention * f64::from(self.attention_layers())
            + sum(self.feed_forward(self.ffn, tp)) * f64::from(self.dense_layers())
            + self.moe.map_or(0.0, |moe| beside_experts(moe) * f64::from(moe.layers))
            + self.recurrent.map_or(0.0, |part| sum(part.projections(self.hidden, tp)) * f64::from(part.layers))
    }

    pub fn expert_parameters(&self) -> f64 {
        self.moe.map_or(0.0, |moe| {
            let expert: f64 = self.feed_forward(moe.ffn, 1).iter().map(|matrix| matrix.size()).sum();
            expert * f64::from(moe.experts) * f64::from(moe.layers)
        })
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

impl Recurrent {
    pub fn projections(self, hidden: u32, tp: u32) -> [Matrix; 2] {
        let width = |heads: u32| f64::from(heads) * f64::from(self.head_size) / f64::from(tp);
        let (keys, values) = (width(self.key_heads), width(self.value_heads));
        [Matrix::new(hidden, 2.0 * (keys + values)), Matrix::new(values, hidden)]
    }

    /// The values of one sequence and layer, on one GPU.
    pub fn state(self, tp: u32) -> f64 {
        f64::from(self.value_heads) * f64::from(self.head_size).powi(2) / f64::from(tp)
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
