use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::*;
use crate::plan::scenario::View;
use crate::plan::{files, forecast, form};
use crate::testing::seeded;

fn dropped(json: &Value) -> Result<Scenario, String> {
    files::open(Scenario::default(), "file", json.to_string().as_bytes()).map_err(|error| error.to_string())
}

fn llama_8b() -> Value {
    json!({
        "model_type": "llama", "num_hidden_layers": 32, "hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8,
        "intermediate_size": 14336, "vocab_size": 128_256, "max_position_embeddings": 131_072
    })
}

/// Four GPUs prefill 4,000 tokens in 100 ms, and two decode 2,000 tokens a second each.
fn sweep() -> Value {
    json!({
        "prefill": { "table": { "data": [[4, 100.0, 10_000.0, "yaml"]] } },
        "decode": { "table": { "data": [[2, 20.0, 2000.0, "yaml"]] } },
        "cost": { "chart": { "title": "Cost Per 1000 i4000o1000 requests" } }
    })
}

#[test]
fn a_scenario_of_version_1_opens_as_a_link_and_as_a_file() {
    let link = Scenario::from_fragment(
        "#plan=1&view=size&model=llama-3.1-8b&device=h100_sxm&mode=aggregated&gpus=4&tp=2&pp=1&input=1000%2C%202000",
    );
    let file = br#"{"format_version":1,"scenario":{"view":"size","model":"llama-3.1-8b","device":"h100_sxm","mode":"aggregated","gpus":"4","tp":"2","pp":"1","input":"1000, 2000"}}"#;
    for scenario in [link.unwrap().unwrap(), files::open(Scenario::default(), "plan.json", file).unwrap()] {
        let headline = answer(&scenario).headline;
        assert!(
            headline.starts_with("4 × H100 SXM serve Llama 3.1 8B") && headline.ends_with("2 replicas of TP2."),
            "{headline}"
        );
        assert_eq!(rows(&scenario, "workloads").len(), 2);
    }
}

#[test]
fn a_newer_or_foreign_fragment_is_not_guessed_at() {
    assert!(Scenario::from_fragment("#plan=2&gpus=4").unwrap().unwrap_err().to_string().contains("version 2"));
    assert!(Scenario::from_fragment("#plan=x").unwrap().is_err());
    assert!(Scenario::from_fragment("#section").is_none());
}

#[test]
fn each_invalid_value_is_reported_at_its_field() {
    let cases = [
        ("input=lots", "input", "not `lots`"),
        ("input=8,192", "input", "space after the commas"),
        ("output=", "output", "from 2 to"),
        ("hit=NaN", "hit", "from 0 to 100"),
        ("gpus=2 4", "gpus", "not a list"),
        ("tp=3", "tp", "does not divide the 64 attention heads"),
        ("tp=16", "gpus", "takes 16 GPUs"),
        ("ep=2", "ep", "needs a model with experts"),
        ("images=1", "images", "no image encoder"),
        ("model=gpt-9", "model", "not one of the choices"),
        ("kv=", "kv", "at least one"),
        ("price.l4=-1", "price.l4", "not `-1`"),
        ("input=1 2 3 4 5 6&output=2 3 4 5 6", "input", "30 workloads"),
        ("view=video&ulysses=3", "ulysses", "does not divide the 40"),
        ("view=video&cache_steps=5-21", "cache_steps", "inside `1-20`"),
    ];
    for (fields, key, words) in cases {
        let screen = screen(&scenario(fields));
        let is_reported = matches!(&screen.problems[..], [(own, message)] if own == key && message.contains(words));
        assert!(is_reported && screen.answer.is_none(), "{fields}: {:?}", screen.problems);
    }
}

#[test]
fn experts_share_the_gpus_of_attention() {
    let headline = answer(&scenario("view=size&mode=aggregated&model=deepseek-v3&tp=8&ep=8&gpus=8")).headline;
    assert!(headline.ends_with("1 replica of TP8 EP8."), "{headline}");
}

#[test]
fn a_dropped_config_is_planned_like_the_built_in_model() {
    let own = dropped(&llama_8b()).unwrap().with("view=step");
    assert_eq!(rows(&own, "operators"), rows(&scenario("view=step&model=llama-3.1-8b"), "operators"));
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    let changed = |key: &str, value| {
        let mut config = llama_8b();
        config[key] = value;
        config
    };
    let cases = [
        (
            json!({ "model_type": "mamba", "architectures": ["MambaForCausalLM"] }),
            "`MambaForCausalLM` is not supported",
        ),
        (json!({ "_class_name": "FluxTransformer2DModel" }), "`FluxTransformer2DModel` is not supported"),
        (changed("hidden_size", Value::Null), "no `hidden_size`"),
        (changed("num_hidden_layers", json!(-3)), "`num_hidden_layers` is not a whole number"),
        (changed("quantization_config", json!({ "quant_method": "aqlm" })), "`aqlm` is not supported"),
        (json!({ "prefill_isl": [1, 2], "prefill_ttft": [1], "prefill_thpt_per_gpu": [1, 2] }), "differ in length"),
        (json!({ "traceEvents": [] }), "Traces open in Analyze"),
    ];
    for (file, words) in cases {
        assert!(dropped(&file).unwrap_err().contains(words), "{:?}", dropped(&file));
    }
}

#[test]
fn a_profile_is_measured_and_its_gpus_are_counted_once() {
    let best =
        &rows(&dropped(&sweep()).unwrap(), "deployments").into_iter().find(|row| row["basis"] == "measured").unwrap();
    assert_near(
        number(best, "gpu_hours_per_1000_requests"),
        1000.0 * (4000.0 / 10_000.0 + 1000.0 / 2000.0) / 3600.0,
        1e-9,
    );
    // A decode replica ends 4 requests a second, and a prefill replica 10.
    assert_eq!(best["deployment"], "P 0.40 × 4 GPUs + D 1 × 2 GPUs");
    assert!(best.get("likely_range").is_none());
}

#[test]
fn a_profile_is_not_stretched_to_other_lengths() {
    let other = dropped(&sweep()).unwrap().with("input=5000");
    assert!(rows(&other, "deployments").iter().all(|row| row["basis"] != "measured"));
    assert!(answer(&other).warnings.concat().contains("None of it is in use"));
}

#[test]
fn a_raw_profile_in_seconds_is_interpolated_in_milliseconds() {
    let raw =
        json!({ "prefill_isl": [2000, 6000], "prefill_ttft": [0.1, 0.3], "prefill_thpt_per_gpu": [10_000, 10_000] });
    let row =
        rows(&dropped(&raw).unwrap(), "prefill_replicas").into_iter().find(|row| row["basis"] == "measured").unwrap();
    assert_eq!((number(&row, "gpus"), number(&row, "ttft_ms").round()), (2.0, 200.0));
}

#[test]
fn a_forecast_answers_each_row_and_never_reads_the_measurements() {
    let table = |measured: &str| {
        let header = "row,model_path,system,backend,isl,osl,concurrency,tp_size,silicon_tpot_ms";
        let text = format!(
            "{header}\n7,Qwen/Qwen3-32B,h200_sxm,vllm,1024,128,8,2,{measured}\n8,acme/x,h200_sxm,vllm,1,2,1,1,\n"
        );
        forecast(text.as_bytes()).unwrap()
    };
    let (blank, lines) = (table(""), table("99.5").csv);
    assert_eq!(blank.csv, lines);
    assert!(
        lines.starts_with("row,ttft_ms,tpot_ms\n7,") && lines.ends_with("\n8,,\n") && !lines.contains("7,,"),
        "{lines}"
    );
    assert_eq!(blank.refusals, ["Row `8`: `acme/x` is not a known `model_path`."]);
    assert!(forecast(b"a,b\n").err().unwrap().to_string().contains("no `row` column"));
}

fn field_keys() -> Vec<String> {
    let groups = [View::Size, View::Video]
        .into_iter()
        .flat_map(|view| form::groups(view, &scenario("device=custom&calibrated_for=")));
    groups.flat_map(|group| group.fields).filter(|field| field.skip_key.is_none()).map(|field| field.key).collect()
}

const ODD_VALUES: [&str; 14] = ["", "0", "1", "2", "3", "16", "64", "95", "100", "4096", "1e6", "1e7", "0.1", "1, 2"];

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_text_survives_a_link(key in "[a-z.]{5,9}", value in ".*") {
        let mut scenario = Scenario::default();
        scenario.set(&key, value);
        prop_assert_eq!(Scenario::from_fragment(&scenario.to_fragment()).unwrap().unwrap(), scenario);
    }

    #[test]
    fn any_form_gives_a_problem_or_figures_that_are_numbers(
        view in select(&["choose", "size", "step", "video"]),
        model in select(&["qwen3-vl-8b", "gpt-oss-20b", "deepseek-v3.2"]),
        fields in prop::collection::vec((select(field_keys()), select(&ODD_VALUES)), 0..4),
    ) {
        let mut scenario = scenario(&format!("view={view}&model={model}&device=custom&vendors="));
        fields.iter().for_each(|(key, value)| scenario.set(key, *value));
        match export::file(&scenario, FileKind::Markdown) {
            Ok((_, text)) => prop_assert!(!text.contains("NaN") && !text.contains(" inf") && !text.contains("18,446,744"), "{text}"),
            Err(_) => prop_assert!(!screen(&scenario).problems.is_empty()),
        }
    }

    #[test]
    fn no_config_panics(
        family in select(&["llama", "deepseek_v32", "qwen3_next", "gemma3_text", "gptj"]),
        changes in prop::collection::vec((select(&[
            "hidden_size", "num_hidden_layers", "num_attention_heads", "head_dim", "num_experts", "num_experts_per_tok", "sliding_window",
            "first_k_dense_replace", "n_shared_experts", "intermediate_size", "vocab_size", "num_key_value_heads",
        ]), select(&[0, 1, 7, 4096, 1 << 24, i64::MAX])), 1..5),
    ) {
        let mut config = llama_8b();
        config["model_type"] = family.into();
        changes.into_iter().for_each(|(key, value)| config[key] = value.into());
        match dropped(&config) {
            Ok(scenario) => prop_assert!(!answer(&scenario.with("view=step&vendors=")).headline.contains("NaN")),
            Err(message) => prop_assert!(message.contains("cannot be used")),
        }
    }
}
