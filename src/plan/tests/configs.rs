//! Families and number formats, from configs that are written here with their publishers' dimensions.

use serde_json::json;

use super::*;
use crate::knowledge::models::config;
use crate::knowledge::precision::NumberFormat;
use crate::plan::key::Key;

fn with(mut base: Value, more: &Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn dense(more: &Value) -> Value {
    let base = json!({
        "model_type": "llama", "num_hidden_layers": 4, "hidden_size": 1024, "num_attention_heads": 8,
        "intermediate_size": 4096, "vocab_size": 1000, "max_position_embeddings": 8192,
    });
    with(base, more)
}

/// The model is read from the scenario, so that whatever a link drops from the config would show.
fn model_in(scenario: &Scenario) -> Model {
    config::read(&serde_json::from_str(scenario.get(Key::Config).unwrap()).unwrap()).unwrap()
}

fn model_of(json: &Value) -> Model {
    model_in(&dropped(json).unwrap())
}

fn on_one_gpu(model: &Model) -> Replica<'_> {
    let precision = Precision { weights: model.format, kv: NumberFormat::Bf16 };
    Replica { model, precision, ..replica("qwen3-8b", GpuLayout::tensor(1)) }
}

#[test]
fn formats_kept_beside_the_config_are_read_and_their_absence_is_said() {
    let alone = changed(&dropped(&dense(&json!({}))).unwrap(), "view=step");
    assert!(answer(&alone).warnings.concat().contains("hf_quant_config.json"));
    let beside = json!({ "quantization": { "quant_algo": "NVFP4", "kv_cache_quant_algo": "FP8" } });
    let both = files::open(alone, "hf_quant_config.json", beside.to_string().as_bytes()).unwrap();
    assert_eq!((model_in(&both).format, both.get(Key::Kv)), (NumberFormat::Fp4, Some("fp8")));
    assert!(dropped(&beside).unwrap_err().contains("together with its config.json"));
}

#[test]
fn attention_may_be_wider_than_the_rest_and_other_mixtures_are_refused() {
    let group = |bits: u32, target: &str| {
        let weights = json!({ "num_bits": bits, "type": "float" });
        json!({ "weights": weights, "input_activations": {}, "targets": [target] })
    };
    let mixed = |wide: &str, narrow: &str| {
        let groups = json!({ "group_0": group(8, wide), "group_1": group(4, narrow) });
        dense(&json!({ "quantization_config": { "config_groups": groups } }))
    };
    let attention = 4.0 * 4.0 * 1024.0 * 1024.0;
    let rest = 4.0 * 3.0 * 1024.0 * 4096.0 * (0.5 + 1.0 / 16.0) + 2.0 * 1000.0 * 1024.0 * 2.0;
    assert_eq!(on_one_gpu(&model_of(&mixed("self_attn.q_proj", "mlp.up_proj"))).weights(false).0, attention + rest);
    let left_out =
        dense(&json!({ "quantization_config": { "quant_algo": "NVFP4", "ignore": ["model.layers.*.self_attn*"] } }));
    assert_eq!(on_one_gpu(&model_of(&left_out)).weights(false).0, 2.0 * attention + rest);
    let refusal = dropped(&mixed("layers.0.mlp", "layers.1.mlp")).unwrap_err();
    assert!(refusal.contains("mixture of FP4 and FP8"), "{refusal}");
}

#[test]
fn gemma_3_leans_on_defaults() {
    let text = json!({
        "model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34,
        "sliding_window": 1024,
    });
    // Google gives 3,209 million parameters in the layers of the 4B model, and 675 million in its embedding.
    assert_near(model_of(&json!({ "model_type": "gemma3", "text_config": text })).parameters(), 3.884e9, 0.002);
}

#[test]
fn gemma_4_has_other_heads_in_its_global_layers() {
    let gemma = dense(&json!({
        "model_type": "gemma4_text", "num_key_value_heads": 8, "head_dim": 256, "num_global_key_value_heads": 2,
        "global_head_dim": 512, "sliding_window": 1024,
        "layer_types": ["sliding_attention", "sliding_attention", "sliding_attention", "full_attention"],
    }));
    let bytes = 2 * 2 * (3 * 1024 * 8 * 256 + 5000 * 2 * 512);
    assert_eq!(on_one_gpu(&model_of(&gemma)).cache(5000.0).0, f64::from(bytes));
    assert!(
        dropped(&with(gemma, &json!({ "num_kv_shared_layers": 2 }))).unwrap_err().contains("`num_kv_shared_layers`")
    );
}

#[test]
fn mimo_caches_narrower_values_than_keys() {
    let mimo = dense(&json!({
        "model_type": "mimo_v2_flash", "num_key_value_heads": 4, "head_dim": 192, "v_head_dim": 128,
        "swa_num_attention_heads": 8, "swa_num_key_value_heads": 8, "swa_head_dim": 192, "swa_v_head_dim": 128,
        "hybrid_layer_pattern": [0, 1, 1, 1], "sliding_window": 128,
    }));
    assert_eq!(on_one_gpu(&model_of(&mimo)).cache(5000.0).0, f64::from(2 * (192 + 128) * (5000 * 4 + 3 * 128 * 8)));
}

#[test]
fn nemotron_counts_each_kind_of_block() {
    let text = dense(&json!({
        "model_type": "nemotron_h", "hybrid_override_pattern": "M-M*-", "num_hidden_layers": 5, "mamba_head_dim": 64,
        "mamba_num_heads": 32, "ssm_state_size": 128, "n_groups": 4, "time_step_limit": "no limit",
    }));
    let nemotron =
        model_in(&dropped_bytes(text.to_string().replace("\"no limit\"", "[0.0, Infinity]").as_bytes()).unwrap());
    // A Mamba block projects to its input, its gate, and B and C for each group, and then back.
    let mamba = 1024 * (2 * 2048 + 2 * 4 * 128) + 2048 * 1024;
    assert_eq!(nemotron.common_parameters(1), f64::from(2 * mamba + 4 * 1024 * 1024 + 2 * 2 * 1024 * 4096));
    assert_eq!(on_one_gpu(&nemotron).cache(100.0).0, f64::from(2 * 4 * 32 * 64 * 128 + 100 * 2 * 2 * 1024));
    assert!(dropped(&with(text, &json!({ "hybrid_override_pattern": "MX*" }))).unwrap_err().contains("its pattern"));
}

#[test]
fn layers_that_borrow_an_index_are_not_charged_for_one() {
    let glm = dense(&json!({
        "num_hidden_layers": 78, "index_topk": 2048, "index_n_heads": 32, "index_head_dim": 128, "index_topk_freq": 4,
        "index_skip_topk_offset": 3,
    }));
    assert_eq!(model_of(&glm).indexer_layers(), 21);
    let cache = |id| replica(id, GpuLayout::tensor(8)).cache(1000.0).0;
    assert_eq!(cache("glm-5") - cache("glm-5.3"), 1000.0 * 57.0 * 128.0);
}

#[test]
fn an_unknown_kind_of_layer_is_refused_by_name() {
    let refusal = dropped(&dense(&json!({ "layer_types": ["full_attention", "conv"] }))).unwrap_err();
    assert!(refusal.contains("`conv` are not supported"), "{refusal}");
}

#[test]
fn wan_with_two_configs_has_two_networks() {
    let config = json!({
        "_class_name": "WanTransformer3DModel", "out_channels": 16, "num_attention_heads": 40,
        "attention_head_dim": 128, "num_layers": 40, "ffn_dim": 13824,
    });
    let free = |scenario: &Scenario| number(&rows(scenario, "step_times")[0], "free_memory_bytes");
    let once = dropped(&config).unwrap();
    let twice = files::open(once.clone(), "config.json", config.to_string().as_bytes()).unwrap();
    assert_eq!(free(&once), free(&scenario("view=video&video=wan2.1-14b")));
    assert_eq!(free(&twice), free(&scenario("view=video&video=wan2.2-a14b")));
}
