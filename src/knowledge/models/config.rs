//! Reads a Hugging Face `config.json`. Only families whose layers are known are accepted: a guess would give a
//! confident wrong number.

use serde_json::{Map, Value};

use super::families::{self, HybridBlocks};
use super::fields::{ConfigFields, LARGEST_COUNT};
use super::quantisation::Quantisation;
use super::{Attention, Indexer, Model, Moe, Recurrent, SlidingWindow, Vision};
use crate::text::{quoted, truncated};

const FAMILIES: &str = "llama llama4_text mistral ministral mixtral phi3 granite olmo2 glm4 glm4_moe glm4_moe_lite \
    glm_moe_dsa gemma gemma2 gemma3_text qwen2 qwen2_moe qwen3 qwen3_moe qwen3_vl_text qwen3_vl_moe_text qwen3_next \
    qwen3_5_text qwen3_5_moe_text deepseek_v2 deepseek_v3 deepseek_v32 kimi_k2 minimax_m2 gpt_oss gptj gpt_neox \
    ministral3 mistral4 gemma4_text mimo mimo_v2_flash nemotron_h";
/// Their repositories bring their own code for the config or the tokenizer.
const REMOTE_CODE_FAMILIES: [&str; 6] = ["kimi_k2", "kimi_k25", "minimax_m2", "mimo", "mimo_v2_flash", "nemotron_h"];
const LAYER_KINDS: [&str; 5] =
    ["full_attention", "sliding_attention", "chunked_attention", "linear_attention", "deepseek_sparse_attention"];
const QUANTISATION_KEY: &str = "quantization_config";
const MOST_HUB_CHARS: usize = 200;

/// Leaves out the long lists and prose that say nothing of the model's shape, so that the config fits in a URL.
pub fn abridged(json: &Value) -> Value {
    let mut short = without_prose(json);
    if let Ok(Some(quantisation)) = quantisation(json) {
        short[QUANTISATION_KEY] = quantisation.summary();
    }
    short
}

fn without_prose(json: &Value) -> Value {
    let Some(entries) = json.as_object() else { return json.clone() };
    let kept = entries.iter().filter(|(key, value)| is_kept(key, value));
    kept.map(|(key, value)| (key.clone(), without_prose(value))).collect::<Map<_, _>>().into()
}

fn is_kept(key: &str, value: &Value) -> bool {
    const KEPT_TEXT: [&str; 5] =
        ["model_type", "_class_name", "_name_or_path", "hybrid_override_pattern", "index_topk_pattern"];
    const KEPT_LISTS: [&str; 8] = [
        "layer_types",
        "layers_block_type",
        "hybrid_layer_pattern",
        "indexer_types",
        "mlp_only_layers",
        "moe_layer_freq",
        "patch_size",
        "architectures",
    ];
    match value {
        // A local path is private, and does not belong in a link.
        Value::String(text) => KEPT_TEXT.contains(&key) && !text.starts_with(['/', '.']),
        Value::Array(_) => KEPT_LISTS.contains(&key),
        Value::Object(_) => ["text_config", "vision_config"].contains(&key),
        Value::Null => false,
        Value::Bool(_) | Value::Number(_) => !key.ends_with("_id"),
    }
}

/// A multimodal model nests its language model's config.
fn language_part(whole: &Value) -> &Value {
    whole.get("text_config").unwrap_or(whole)
}

/// Returns `None` for a config that names none.
pub fn quantisation(whole: &Value) -> Result<Option<Quantisation>, String> {
    let config = language_part(whole);
    let Some(json) = [whole, config].map(|level| &level[QUANTISATION_KEY]).into_iter().find(|json| json.is_object())
    else {
        return Ok(None);
    };
    Quantisation::read(json, layer_count(ConfigFields(&families::with_defaults(config)))?).map(Some)
}

/// The settings in an `hf_quant_config.json`, which NVIDIA's checkpoints keep beside their config.
pub fn separate_quantisation(file: &Value) -> Option<&Value> {
    [&file["quantization"], file].into_iter().find(|settings| settings.get("quant_algo").is_some())
}

pub fn with_quantisation(mut config: Value, settings: &Value) -> Value {
    if let Some(entries) = config.as_object_mut() {
        entries.insert(QUANTISATION_KEY.into(), settings.clone());
    }
    config
}

fn layer_count(config: ConfigFields) -> Result<u32, String> {
    if config.family() == "nemotron_h" {
        return Ok(HybridBlocks::read(config)?.mixers());
    }
    config.count(&["num_hidden_layers", "n_layer"])
}

/// The error is a clause that says what is wrong with the file.
pub fn read(whole: &Value) -> Result<Model, String> {
    let language_model = families::with_defaults(language_part(whole));
    let config = ConfigFields(&language_model);
    let family = config.family();
    if !FAMILIES.split_whitespace().any(|known| known == family) {
        let class = ConfigFields(whole).text("_class_name");
        let names = [whole["architectures"][0].as_str().unwrap_or_default(), family, class];
        return Err(match names.into_iter().find(|name| !name.is_empty()) {
            Some(name) => format!("the architecture {} is not supported", quoted(name)),
            None => "it has no `model_type`".into(),
        });
    }
    let mut kinds = config.get("layer_types").as_array().into_iter().flatten().map(|kind| kind.as_str().unwrap_or("?"));
    if let Some(unknown) = kinds.find(|kind| !LAYER_KINDS.contains(kind)) {
        return Err(format!("its layers of the kind {} are not supported", quoted(unknown)));
    }
    let usual = usual_shape(whole, config)?;
    let model = match family {
        "gemma4_text" => families::gemma_4(config, usual)?,
        "mimo_v2_flash" => families::mimo_2(config, usual)?,
        "nemotron_h" => families::nemotron_h(config, usual)?,
        _ => usual,
    };
    let windowed_layers = model.window.map_or(0, |window| window.layers);
    let recurrent_layers = model.recurrent.map_or(0, |recurrent| recurrent.layers);
    if windowed_layers + recurrent_layers > model.layers {
        return Err("it has more `layer_types` than layers".into());
    }
    Ok(model)
}

/// Reads the words that most families share.
fn usual_shape(whole: &Value, config: ConfigFields) -> Result<Model, String> {
    let outer = ConfigFields(whole);
    let family = config.family();
    let layers = layer_count(config)?;
    let hidden = config.size(&["hidden_size", "n_embd"])?;
    let heads = config.count(&["num_attention_heads", "n_head"])?;
    let moe = experts(config, layers)?;
    let ffn = match family {
        _ if moe.is_some_and(|moe| moe.layers == layers) => 0,
        "gptj" => config.optional(&["n_inner"])?.unwrap_or(4 * hidden),
        _ => config.size(&["intermediate_size_mlp", "intermediate_size"])?,
    };
    let is_tied = [config, outer].iter().find_map(|level| level.get("tie_word_embeddings").as_bool());
    let formats = quantisation(whole)?.unwrap_or_default();
    Ok(Model {
        id: "config".into(),
        name: format!("Your {family} model"),
        hub: truncated(outer.text("_name_or_path"), MOST_HUB_CHARS),
        has_remote_code: [family, outer.family()].iter().any(|name| REMOTE_CODE_FAMILIES.contains(name)),
        format: formats.weights,
        attention_format: formats.attention,
        layers,
        bare_layers: 0,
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
        indexer: indexer(config, layers)?,
        recurrent: recurrent(config, layers)?,
        vision: whole.get("vision_config").and_then(|json| vision(ConfigFields(json))),
    })
}

fn attention(config: ConfigFields, hidden: u32, heads: u32) -> Result<Attention, String> {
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
    let head_size = config.count_or(&["head_dim", "attention_head_dim"], hidden / heads)?;
    if !heads.is_multiple_of(kv_heads) || !(1..=LARGEST_COUNT).contains(&head_size) {
        return Err(format!("{heads} heads of size {head_size} cannot share {kv_heads} KV heads"));
    }
    let has_gate = config.get("attn_output_gate").as_bool().unwrap_or(config.family() == "qwen3_next");
    Ok(Attention::Grouped { kv_heads, head_size, has_gate })
}

fn experts(config: ConfigFields, all_layers: u32) -> Result<Option<Moe>, String> {
    const COUNT: [&str; 3] = ["n_routed_experts", "num_local_experts", "num_experts"];
    if config.optional(&COUNT)?.is_none() {
        return Ok(None);
    }
    let experts = config.count(&COUNT)?;
    let active = config.count(&["num_experts_per_tok", "experts_per_token", "top_k_experts"])?;
    if active > experts {
        return Err(format!("it routes each token to {active} of only {experts} experts"));
    }
    let ffn = config.size(&["moe_intermediate_size", "expert_intermediate_size", "intermediate_size"])?;
    let shared_experts = config.count_or(&["n_shared_experts"], u32::from(config.family() == "llama4_text"))?;
    let shared_ffn = config.optional(&["shared_expert_intermediate_size", "shared_intermediate_size"])?;
    let shared_ffn = shared_ffn.unwrap_or(shared_experts.saturating_mul(ffn));
    let layers = expert_layers(config, all_layers)?;
    Ok((layers > 0).then_some(Moe { layers, experts, active, ffn, shared_ffn, latent: None }))
}

fn expert_layers(config: ConfigFields, all_layers: u32) -> Result<u32, String> {
    if let Some(listed) = config.entries_equal_to("moe_layer_freq", 1) {
        return Ok(listed.min(all_layers));
    }
    let interval = config.count_or(&["decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_freq"], 1)?;
    let dense_layers = config.count_or(&["first_k_dense_replace"], 0)? as usize
        + config.get("mlp_only_layers").as_array().map_or(0, Vec::len);
    Ok((all_layers as usize).saturating_sub(dense_layers) as u32 / interval)
}

fn window(config: ConfigFields, all_layers: u32) -> Result<Option<SlidingWindow>, String> {
    let Some(tokens) = config.optional(&["sliding_window", "attention_chunk_size"])? else { return Ok(None) };
    let listed = config.layers_of_kind("sliding_attention").zip(config.layers_of_kind("chunked_attention"));
    let layers = match listed {
        Some((sliding, chunked)) => sliding + chunked,
        None => usual_windowed_layers(config, all_layers)?,
    };
    Ok((layers > 0).then_some(SlidingWindow { layers, tokens, attention: None }))
}

/// How many layers are windowed in a family whose config does not list them.
fn usual_windowed_layers(config: ConfigFields, all_layers: u32) -> Result<u32, String> {
    let all_but_every = |period: u32| all_layers - all_layers / period;
    let is_qwen = config.family().starts_with("qwen") || config.family() == "mimo";
    Ok(match config.family() {
        "gemma2" | "gpt_oss" => all_but_every(2),
        "gemma3_text" => all_but_every(config.count_or(&["sliding_window_pattern"], 6)?),
        "llama4_text" => all_but_every(4),
        "gemma4_text" => 0,
        _ if is_qwen && config.get("use_sliding_window") == true => {
            all_layers.saturating_sub(config.count_or(&["max_window_layers"], 0)?)
        }
        _ if is_qwen => 0,
        _ => all_layers,
    })
}

fn indexer(config: ConfigFields, all_layers: u32) -> Result<Option<Indexer>, String> {
    let Some(tokens) = config.optional(&["index_topk"])? else { return Ok(None) };
    Ok(Some(Indexer {
        heads: config.count(&["index_n_heads"])?,
        head_size: config.count(&["index_head_dim"])?,
        tokens,
        borrowing_layers: layers_without_indexer(config, all_layers)?.min(all_layers - 1),
    }))
}

fn layers_without_indexer(config: ConfigFields, all_layers: u32) -> Result<u32, String> {
    if let Some(listed) = config.entries_equal_to("indexer_types", "shared") {
        return Ok(listed);
    }
    if let Some(pattern) = config.get("index_topk_pattern").as_str() {
        return Ok(pattern.matches('S').count() as u32);
    }
    // The first few layers have their own, and after them one in each period does.
    let period = config.count_or(&["index_topk_freq"], 1)?;
    let first_few = config.count_or(&["index_skip_topk_offset"], 2)?;
    let later = all_layers.saturating_sub(first_few);
    Ok(later - later / period)
}

fn recurrent(config: ConfigFields, all_layers: u32) -> Result<Option<Recurrent>, String> {
    if config.optional(&["linear_num_value_heads"])?.is_none() {
        return Ok(None);
    }
    let by_interval = all_layers - all_layers / config.count_or(&["full_attention_interval"], 4)?;
    Ok(Some(Recurrent {
        layers: config.layers_of_kind("linear_attention").unwrap_or(by_interval),
        key_heads: config.count(&["linear_num_key_heads"])?,
        value_heads: config.count(&["linear_num_value_heads"])?,
        head_size: config.count(&["linear_value_head_dim"])?,
        state_size: None,
    }))
}

/// Returns `None` for an encoder of another design. The model is then planned for text only.
fn vision(config: ConfigFields) -> Option<Vision> {
    let is_kimi = config.get("vt_hidden_size").is_u64();
    Some(Vision {
        layers: config.count(&["depth", "vt_num_hidden_layers"]).ok()?,
        hidden: config.size(&["vt_hidden_size", "hidden_size"]).ok()?,
        ffn: config.size(&["vt_intermediate_size", "intermediate_size"]).ok()?,
        patch: config.count(&["patch_size"]).ok()?,
        merge: if is_kimi { 2 } else { config.count(&["spatial_merge_size"]).ok()? },
    })
}
