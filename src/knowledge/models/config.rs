//! Reads a Hugging Face `config.json`. Only families whose layers are known are accepted: a guess would give a
//! confident wrong number.

use serde_json::{Map, Value};

use super::{Attention, Indexer, Model, Moe, Recurrent, Vision, Window};
use crate::knowledge::precision::Format;
use crate::text::{quoted, truncated};

const FAMILIES: &str = "llama llama4_text mistral ministral mixtral phi3 granite olmo2 glm4 glm4_moe glm4_moe_lite \
    glm_moe_dsa gemma gemma2 gemma3_text qwen2 qwen2_moe qwen3 qwen3_moe qwen3_vl_text qwen3_vl_moe_text qwen3_next \
    qwen3_5_text qwen3_5_moe_text deepseek_v2 deepseek_v3 deepseek_v32 kimi_k2 minimax_m2 gpt_oss gptj gpt_neox";
/// No model comes near it, and sums and products of two dimensions stay far from overflow.
const LARGEST: u64 = 1 << 24;
const LARGEST_COUNT: u32 = 4096;

#[derive(Clone, Copy)]
pub struct Config<'a>(pub &'a Value);

impl<'a> Config<'a> {
    pub fn text(self, key: &str) -> &'a str {
        self.0[key].as_str().unwrap_or_default()
    }

    /// The first of the keys that is set. Zero counts as unset.
    pub fn optional(self, keys: &[&str]) -> Result<Option<u32>, String> {
        for key in keys.iter().filter(|key| !self.0[**key].is_null()) {
            match self.0[*key].as_u64().filter(|size| *size <= LARGEST) {
                Some(0) => {}
                Some(size) => return Ok(Some(size as u32)),
                None => return Err(format!("its `{key}` is not a whole number up to {LARGEST}")),
            }
        }
        Ok(None)
    }

    pub fn size(self, keys: &[&str]) -> Result<u32, String> {
        self.optional(keys)?.ok_or_else(|| format!("it has no `{}`", keys[0]))
    }

    /// A number of layers, heads or experts, or a head's size.
    pub fn count(self, keys: &[&str]) -> Result<u32, String> {
        let count = self.size(keys)?;
        (count <= LARGEST_COUNT).then_some(count).ok_or_else(|| format!("its `{}` is over {LARGEST_COUNT}", keys[0]))
    }

    fn count_or(self, keys: &[&str], otherwise: u32) -> Result<u32, String> {
        self.optional(keys)?.map_or(Ok(otherwise), |_| self.count(keys))
    }

    fn layers_of_kind(self, kind: &str) -> Option<u32> {
        Some(self.0["layer_types"].as_array()?.iter().filter(|own| *own == kind).count() as u32)
    }
}

/// Without the long lists and prose that say nothing of the model's shape, so that it fits in a URL.
pub fn abridged(value: &Value) -> Value {
    const KEPT_TEXT: [&str; 6] = ["model_type", "_class_name", "quant_method", "quant_algo", "type", "_name_or_path"];
    const KEPT_LISTS: [&str; 5] = ["layer_types", "mlp_only_layers", "moe_layer_freq", "patch_size", "architectures"];
    let Some(entries) = value.as_object() else { return value.clone() };
    let is_kept = |(key, value): &(&String, &Value)| match value {
        Value::String(text) => KEPT_TEXT.contains(&key.as_str()) && !text.starts_with(['/', '.']),
        Value::Array(_) => KEPT_LISTS.contains(&key.as_str()),
        Value::Object(_) => ["config", "group", "weights", "activations"].iter().any(|word| key.contains(word)),
        Value::Null => false,
        Value::Bool(_) | Value::Number(_) => !key.ends_with("_id"),
    };
    Map::from_iter(entries.iter().filter(is_kept).map(|(key, value)| (key.clone(), abridged(value)))).into()
}

/// The error is a clause that says what is wrong with the file.
pub fn read(whole: &Value) -> Result<Model, String> {
    let (outer, config) = (Config(whole), Config(whole.get("text_config").unwrap_or(whole)));
    let family = config.text("model_type");
    if !FAMILIES.split_whitespace().any(|known| known == family) {
        let names = [whole["architectures"][0].as_str().unwrap_or_default(), family, outer.text("_class_name")];
        return Err(match names.into_iter().find(|name| !name.is_empty()) {
            Some(name) => format!("the architecture {} is not supported", quoted(name)),
            None => "it has no `model_type`".into(),
        });
    }
    let (layers, hidden) = (config.count(&["num_hidden_layers", "n_layer"])?, config.size(&["hidden_size", "n_embd"])?);
    let heads = config.count(&["num_attention_heads", "n_head"])?;
    let (moe, recurrent) = (experts(config, layers)?, recurrent(config, layers)?);
    let ffn = match family {
        _ if moe.is_some_and(|moe| moe.layers == layers) => 0,
        "gptj" => config.optional(&["n_inner"])?.unwrap_or(4 * hidden),
        _ => config.size(&["intermediate_size_mlp", "intermediate_size"])?,
    };
    let is_tied = [config, outer].iter().find_map(|own| own.0["tie_word_embeddings"].as_bool());
    let model = Model {
        id: "config".into(),
        name: format!("Your {family} model"),
        hub: truncated(outer.text("_name_or_path"), 200),
        format: format(
            [outer, config].map(|own| &own.0["quantization_config"]).into_iter().find(|own| own.is_object()),
        )?,
        layers,
        hidden,
        vocabulary: config.size(&["vocab_size"])?,
        max_context: config.size(&["max_position_embeddings", "n_positions"])?,
        heads,
        attention: attention(config, hidden, heads)?,
        ffn,
        is_ungated: matches!(family, "gptj" | "gpt_neox"),
        is_tied: is_tied.unwrap_or(family.starts_with("gemma")),
        moe,
        window: window(config, layers)?,
        indexer: indexer(config)?,
        recurrent,
        vision: whole.get("vision_config").and_then(|own| vision(Config(own))),
    };
    let special = model.window.map_or(0, |window| window.layers) + recurrent.map_or(0, |own| own.layers);
    if special > layers { Err("it has more `layer_types` than layers".into()) } else { Ok(model) }
}

fn attention(config: Config, hidden: u32, heads: u32) -> Result<Attention, String> {
    if config.optional(&["kv_lora_rank"])?.is_some() {
        return Ok(Attention::Latent {
            q_rank: config.optional(&["q_lora_rank"])?.unwrap_or(0),
            kv_rank: config.count(&["kv_lora_rank"])?,
            plain_size: config.count(&["qk_nope_head_dim"])?,
            rope_size: config.count(&["qk_rope_head_dim"])?,
            value_size: config.count(&["v_head_dim"])?,
        });
    }
    let kv_heads = config.count_or(&["num_key_value_heads"], heads)?;
    let head_size = config.count_or(&["head_dim"], hidden / heads)?;
    if !heads.is_multiple_of(kv_heads) || !(1..=LARGEST_COUNT).contains(&head_size) {
        return Err(format!("{heads} heads of size {head_size} cannot share {kv_heads} KV heads"));
    }
    let has_gate = config.0["attn_output_gate"].as_bool().unwrap_or(config.text("model_type") == "qwen3_next");
    Ok(Attention::Grouped { kv_heads, head_size, has_gate })
}

fn experts(config: Config, all_layers: u32) -> Result<Option<Moe>, String> {
    const COUNT: [&str; 3] = ["n_routed_experts", "num_local_experts", "num_experts"];
    if config.optional(&COUNT)?.is_none() {
        return Ok(None);
    }
    let (experts, active) = (config.count(&COUNT)?, config.count(&["num_experts_per_tok", "experts_per_token"])?);
    if active > experts {
        return Err(format!("it routes each token to {active} of only {experts} experts"));
    }
    let ffn = config.size(&["moe_intermediate_size", "intermediate_size"])?;
    let shared = config.count_or(&["n_shared_experts"], u32::from(config.text("model_type") == "llama4_text"))?;
    let shared_ffn = config.optional(&["shared_expert_intermediate_size", "shared_intermediate_size"])?;
    let every = config.count_or(&["decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_freq"], 1)?;
    let dense = config.count_or(&["first_k_dense_replace"], 0)? as usize
        + config.0["mlp_only_layers"].as_array().map_or(0, Vec::len);
    let layers = (all_layers as usize).saturating_sub(dense) as u32 / every;
    let shared_ffn = shared_ffn.unwrap_or(shared.saturating_mul(ffn));
    Ok((layers > 0).then_some(Moe { layers, experts, active, ffn, shared_ffn }))
}

fn window(config: Config, all_layers: u32) -> Result<Option<Window>, String> {
    let Some(tokens) = config.optional(&["sliding_window", "attention_chunk_size"])? else { return Ok(None) };
    let all_but_every = |period: u32| all_layers - all_layers / period;
    let listed = config.layers_of_kind("sliding_attention").zip(config.layers_of_kind("chunked_attention"));
    let layers = match (listed, config.text("model_type")) {
        (Some((sliding, chunked)), _) => sliding + chunked,
        (_, "gemma2" | "gpt_oss") => all_but_every(2),
        (_, "gemma3_text") => all_but_every(config.count_or(&["sliding_window_pattern"], 6)?),
        (_, "llama4_text") => all_but_every(4),
        (_, family) if family.starts_with("qwen") => match config.0["use_sliding_window"] == true {
            true => all_layers.saturating_sub(config.count_or(&["max_window_layers"], 0)?),
            false => 0,
        },
        _ => all_layers,
    };
    Ok((layers > 0).then_some(Window { layers, tokens }))
}

fn indexer(config: Config) -> Result<Option<Indexer>, String> {
    let Some(tokens) = config.optional(&["index_topk"])? else { return Ok(None) };
    Ok(Some(Indexer {
        heads: config.count(&["index_n_heads"])?,
        head_size: config.count(&["index_head_dim"])?,
        tokens,
    }))
}

fn recurrent(config: Config, all_layers: u32) -> Result<Option<Recurrent>, String> {
    if config.optional(&["linear_num_value_heads"])?.is_none() {
        return Ok(None);
    }
    let by_interval = all_layers - all_layers / config.count_or(&["full_attention_interval"], 4)?;
    Ok(Some(Recurrent {
        layers: config.layers_of_kind("linear_attention").unwrap_or(by_interval),
        key_heads: config.count(&["linear_num_key_heads"])?,
        value_heads: config.count(&["linear_num_value_heads"])?,
        head_size: config.count(&["linear_value_head_dim"])?,
    }))
}

/// None for an encoder of another design. The model is then planned for text only.
fn vision(config: Config) -> Option<Vision> {
    let is_kimi = config.0["vt_hidden_size"].is_u64();
    Some(Vision {
        layers: config.count(&["depth", "vt_num_hidden_layers"]).ok()?,
        hidden: config.size(&["vt_hidden_size", "hidden_size"]).ok()?,
        ffn: config.size(&["vt_intermediate_size", "intermediate_size"]).ok()?,
        patch: config.count(&["patch_size"]).ok()?,
        merge: if is_kimi { 2 } else { config.count(&["spatial_merge_size"]).ok()? },
    })
}

fn format(quantisation: Option<&Value>) -> Result<Format, String> {
    let Some(own) = quantisation else { return Ok(Format::Bf16) };
    let method = ["quant_algo", "quant_method"].map(|key| Config(own).text(key)).join(" ").to_lowercase();
    let group = &own["config_groups"]["group_0"];
    let bits = own["bits"].as_u64().or(group["weights"]["num_bits"].as_u64());
    let is_float = group["weights"]["type"] == "float";
    match (bits, group["input_activations"].is_object()) {
        _ if method.contains("fp4") => Ok(Format::Fp4),
        _ if method.contains("fp8") => Ok(Format::Fp8),
        (Some(4), true) if is_float => Ok(Format::Fp4),
        (Some(4), _) => Ok(Format::W4a16),
        (Some(8), true) => Ok(if is_float { Format::Fp8 } else { Format::Int8 }),
        (Some(8), false) => Ok(Format::W8a16),
        _ => Err(format!("the quantisation {} is not supported", quoted(method.trim()))),
    }
}
