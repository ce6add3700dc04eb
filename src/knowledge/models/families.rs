//! Families whose configs have their own words for their layers. Each is checked against vLLM's or Transformers' code.

use serde_json::Value;

use super::fields::ConfigFields;
use super::{Attention, Model, Moe, Recurrent, SlidingWindow};

/// Gemma 3's multimodal configs leave out whatever equals Transformers' default.
const GEMMA_3_DEFAULTS: [(&str, u32); 9] = [
    ("vocab_size", 262_208),
    ("hidden_size", 2304),
    ("intermediate_size", 9216),
    ("num_hidden_layers", 26),
    ("num_attention_heads", 8),
    ("num_key_value_heads", 4),
    ("head_dim", 256),
    ("max_position_embeddings", 131_072),
    ("sliding_window", 4096),
];

/// The language model's config, with the values that it leaves to defaults filled in.
pub fn with_defaults(config: &Value) -> Value {
    let mut filled = config.clone();
    if config["model_type"] == "gemma3_text" {
        for (key, value) in GEMMA_3_DEFAULTS.into_iter().filter(|(key, _)| config[key].is_null()) {
            filled[key] = value.into();
        }
    }
    filled
}

/// Its global layers have fewer and wider heads than its windowed ones, and a dense layer runs beside its experts.
pub fn gemma_4(config: ConfigFields, model: Model) -> Result<Model, String> {
    for key in ["num_kv_shared_layers", "hidden_size_per_layer_input"] {
        if config.optional(&[key])?.is_some() {
            return Err(format!("Gemma 4 with `{key}` is not supported"));
        }
    }
    let window = model.window.ok_or("it has no `layer_types`")?;
    let global = Attention::Grouped {
        kv_heads: config.count(&["num_global_key_value_heads", "num_key_value_heads"])?,
        head_size: config.count(&["global_head_dim"])?,
        has_gate: false,
    };
    let shared_ffn = config.size(&["intermediate_size"])?;
    Ok(Model {
        attention: global,
        window: Some(SlidingWindow { attention: Some(model.attention), ..window }),
        moe: model.moe.map(|moe| Moe { shared_ffn, ..moe }),
        ..model
    })
}

/// Its values are narrower than its keys. Heads of their mean size have the same weights, cache and arithmetic.
pub fn mimo_2(config: ConfigFields, model: Model) -> Result<Model, String> {
    let attention = |prefix: &str| -> Result<Attention, String> {
        let count = |key: &str| config.count(&[&format!("{prefix}{key}")]);
        if count("num_attention_heads")? != model.heads {
            return Err("its windowed and global layers differ in their number of heads".into());
        }
        let head_size = count("head_dim")?.midpoint(count("v_head_dim")?);
        Ok(Attention::Grouped { kv_heads: count("num_key_value_heads")?, head_size, has_gate: false })
    };
    let window = SlidingWindow {
        layers: config.entries_equal_to("hybrid_layer_pattern", 1).ok_or("it has no `hybrid_layer_pattern`")?,
        tokens: config.size(&["sliding_window"])?,
        attention: Some(attention("swa_")?),
    };
    Ok(Model { attention: attention("")?, window: Some(window), ..model })
}

/// The blocks of a Nemotron-H model. Each does one thing, where a usual layer mixes tokens and then feeds forward.
pub struct HybridBlocks {
    pub mamba: u32,
    pub attention: u32,
    pub dense: u32,
    pub experts: u32,
}

impl HybridBlocks {
    pub fn read(config: ConfigFields) -> Result<Self, String> {
        let pattern = config.text("hybrid_override_pattern");
        let listed = config.get("layers_block_type").as_array().map(Vec::len);
        let count = |letter: char, name: &str| {
            config.entries_equal_to("layers_block_type", name).unwrap_or(pattern.matches(letter).count() as u32)
        };
        let blocks = Self {
            mamba: count('M', "mamba"),
            attention: count('*', "attention"),
            dense: count('-', "mlp"),
            experts: count('E', "moe"),
        };
        let feed_forward = blocks.dense + blocks.experts;
        let are_all_known = (blocks.mixers() + feed_forward) as usize == listed.unwrap_or(pattern.len());
        if !are_all_known || blocks.attention == 0 || feed_forward > blocks.mixers() {
            return Err("its pattern of Mamba, attention and feed-forward blocks is not supported".into());
        }
        Ok(blocks)
    }

    /// Each block that mixes tokens counts as a layer, with the feed-forward block after it if there is one.
    pub fn mixers(&self) -> u32 {
        self.mamba + self.attention
    }
}

pub fn nemotron_h(config: ConfigFields, model: Model) -> Result<Model, String> {
    let blocks = HybridBlocks::read(config)?;
    let head_size = config.count(&["mamba_head_dim"])?;
    let state_size = config.count(&["ssm_state_size"])?;
    let recurrent = Recurrent {
        layers: blocks.mamba,
        // Mamba's B and C matrices take the place of keys and queries, and each group of heads shares them.
        key_heads: (config.count(&["n_groups"])? * state_size).div_ceil(head_size),
        value_heads: config.count(&["mamba_num_heads"])?,
        head_size,
        state_size: Some(state_size),
    };
    let moe = match model.moe {
        Some(moe) if blocks.experts > 0 => Some(Moe {
            layers: blocks.experts,
            shared_ffn: config.optional(&["moe_shared_expert_intermediate_size"])?.unwrap_or(0),
            latent: config.optional(&["moe_latent_size"])?,
            ..moe
        }),
        None if blocks.experts > 0 => return Err("it has no `n_routed_experts`".into()),
        _ => None,
    };
    Ok(Model {
        ffn: if blocks.dense > 0 { config.size(&["intermediate_size"])? } else { 0 },
        bare_layers: blocks.mixers() - blocks.dense - blocks.experts,
        is_ungated: true,
        recurrent: Some(recurrent),
        moe,
        ..model
    })
}
