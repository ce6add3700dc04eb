//! Links, typed values, dropped configs and benchmark tables.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::*;
use crate::plan::forecast;
use crate::plan::form::{self, FormReader};
use crate::plan::key::Key;
use crate::plan::scenario::PlanView;
use crate::plan::views::Screen;
use crate::testing::seeded;

fn llama_8b() -> Value {
    json!({
        "model_type": "llama",
        "num_hidden_layers": 32,
        "hidden_size": 4096,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "intermediate_size": 14336,
        "vocab_size": 128_256,
        "max_position_embeddings": 131_072,
    })
}

#[test]
fn a_scenario_of_version_1_opens_as_a_link_and_as_a_file() {
    let link = "#plan=1&view=size&model=llama-3.1-8b&device=h100_sxm&mode=aggregated&gpus=4&tp=2&pp=1\
        &input=1000%2C%202000";
    let file = br#"{"format_version":1,"scenario":{"view":"size","model":"llama-3.1-8b","device":"h100_sxm",
        "mode":"aggregated","gpus":"4","tp":"2","pp":"1","input":"1000, 2000"}}"#;
    for scenario in [Scenario::from_fragment(link).unwrap().unwrap(), dropped_bytes(file).unwrap()] {
        let headline = answer(&scenario).headline;
        assert!(
            headline.starts_with("4 × H100 SXM serve Llama 3.1 8B") && headline.ends_with("2 replicas of TP2."),
            "{headline}"
        );
        assert_eq!(rows(&scenario, "workloads").len(), 2);
    }
}

/// The figures are those that the release before the host's time was priced gave for this link.
#[test]
fn an_old_calibration_gives_the_steps_that_it_gave() {
    let link = "#plan=1&view=step&model=llama-3.1-8b&device=h100_sxm&engine=sglang&gpus=1&input=600&output=400\
        &concurrency=16&calibrated_for=h100_sxm%2Fllama-3.1-8b%2Fsglang\
        &decode_scale=1.5&prefill_scale=1.2&launch_scale=2.000";
    let old = Scenario::from_fragment(link).unwrap().unwrap();
    let step_ms = |scenario: &Scenario| number(&rows(scenario, "step_times")[0], "time_ms");
    assert_near(step_ms(&old), 1.5 * 8.112, 2e-4);
    // That fit had 158.64 µs for a launch, and a layer has ten operators.
    assert_near(step_ms(&changed(&old, "phase=prefill&concurrency=1")), 2.0 * 0.15864 * 323.0, 0.001);
}

/// The figures are those that the first release's page gave for these links.
#[test]
fn an_old_link_gives_the_steps_and_the_tpot_that_it_gave() {
    let step_ms = |link: &str| number(&rows(&scenario(link), "step_times")[0], "time_ms");
    assert_near(step_ms("view=step&tp=2&pp=1&concurrency=48"), 20.2395, 1e-4);
    assert_near(step_ms("view=video"), 6209.17, 1e-4);
    let busy = "view=size&mode=aggregated&model=llama-3.1-70b&tp=4&pp=1&gpus=4&concurrency=64&ttft=&tpot=";
    for (engine, tpot_ms) in [("vllm", 56.574), ("sglang", 50.921), ("trtllm", 54.471)] {
        let deployments = rows(&scenario(&format!("{busy}&engine={engine}")), "deployments");
        assert_near(number(&deployments[0], "tpot_ms"), tpot_ms, 1e-4);
    }
}

#[test]
fn a_link_with_no_rate_has_none_of_the_fields_of_traffic() {
    let old = scenario("view=size&mode=aggregated&tp=2&pp=1&concurrency=16");
    let with_leftovers = changed(&old, "input_max=9000&percentile=p50&spares=3&headroom=50");
    assert_eq!(rows(&old, "deployments"), rows(&with_leftovers, "deployments"));
    assert_eq!(rows(&old, "deployments")[0]["deployment"], "4 × TP2");
}

#[test]
fn a_link_keeps_its_plus_signs_and_the_keys_of_later_versions() {
    let scenario = Scenario::from_fragment("#plan=1&floor=1e+3&later=a%20b&price.l4=0.5").unwrap().unwrap();
    assert_eq!(scenario.get(Key::ThroughputFloor), Some("1e+3"));
    assert_eq!(scenario.to_fragment(), "plan=1&floor=1e%2B3&later=a%20b&price.l4=0.5");
}

#[test]
fn a_number_that_the_view_does_not_have_is_a_problem() {
    let scenario = Scenario::default();
    let groups = form::groups(PlanView::Size, &scenario);
    let mut form = FormReader::new(&scenario, &groups);
    form.number(Key::Frames);
    assert_eq!(form.problems[0].message, "This view has no field `frames`.");
}

#[test]
fn every_choice_that_the_form_offers_is_answered() {
    for view in PlanView::TABS {
        let base = scenario(&format!("view={}&vendors=&gpus=2", view.key()));
        for field in form::groups(view, &base).iter().flat_map(|group| &group.fields) {
            for choice in &field.choices {
                let mut scenario = base.clone();
                scenario.set(field.key, &choice.value);
                let screen = screen(&scenario);
                assert!(screen.answer.is_some(), "{}: {:?}", scenario.to_fragment(), screen.problems);
            }
        }
    }
}

#[test]
fn a_screen_survives_the_way_from_the_worker_to_the_page() {
    let sent = screen(&scenario("device=custom&price.l4=-1"));
    let received: Screen = serde_json::from_value(json!(sent)).unwrap();
    assert_eq!(received.groups, sent.groups);
    assert_eq!(received.problems[0].key, Key::Price("l4"));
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
        ("rate=5&input_min=5000&input_max=9000", "input_min", "over the mean of 4,000"),
        ("rate=5&output_max=100", "output_max", "under the mean of 500"),
        ("rate=5&input_min=10", "input_max", "the longest too"),
        ("rate=5&token_budget=64", "token_budget", "at least 125"),
        ("rate=5&log=0.1.2_3", "log", "cut short"),
        ("view=video&ulysses=3", "ulysses", "does not divide the 40"),
        ("view=video&cache_steps=5-21", "cache_steps", "inside `1-20`"),
    ];
    for (fields, key, words) in cases {
        let screen = screen(&scenario(fields));
        let is_reported =
            matches!(&screen.problems[..], [only] if only.key.name() == key && only.message.contains(words));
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
    let from_config = changed(&dropped(&llama_8b()).unwrap(), "view=step");
    assert_eq!(rows(&from_config, "operators"), rows(&scenario("view=step&model=llama-3.1-8b"), "operators"));
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    let llama_with = |key: &str, value| {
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
        (llama_with("hidden_size", Value::Null), "no `hidden_size`"),
        (llama_with("num_hidden_layers", json!(-3)), "`num_hidden_layers` is not a whole number"),
        (llama_with("quantization_config", json!({ "quant_method": "aqlm" })), "`aqlm` is not supported"),
        (json!({ "prefill_isl": [1, 2], "prefill_ttft": [1], "prefill_thpt_per_gpu": [1, 2] }), "differ in length"),
        (json!({ "traceEvents": [] }), "Traces open in Analyze"),
    ];
    for (file, words) in cases {
        assert!(dropped(&file).unwrap_err().contains(words), "{:?}", dropped(&file));
    }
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
    let blank = table("");
    let lines = table("99.5").csv;
    assert_eq!(blank.csv, lines);
    assert!(
        lines.starts_with("row,ttft_ms,tpot_ms\n7,") && lines.ends_with("\n8,,\n") && !lines.contains("7,,"),
        "{lines}"
    );
    assert_eq!(blank.refusals, ["Row `8`: `acme/x` is not a known `model_path`."]);
    assert!(forecast(b"a,b\n").err().unwrap().to_string().contains("no `row` column"));
}

fn field_keys() -> Vec<Key> {
    let groups = [PlanView::Size, PlanView::Video]
        .into_iter()
        .flat_map(|view| form::groups(view, &scenario("device=custom&calibrated_for=&rate=1")));
    groups.flat_map(|group| group.fields).filter(|field| field.skip_key.is_none()).map(|field| field.key).collect()
}

const ODD_VALUES: [&str; 14] = ["", "0", "1", "2", "3", "16", "64", "95", "100", "4096", "1e6", "1e7", "0.1", "1, 2"];

/// The last of these is how an infinite count would begin.
const NOT_NUMBERS: [&str; 3] = ["NaN", " inf", "18,446,744"];

const DIMENSIONS: [&str; 12] = [
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "head_dim",
    "num_experts",
    "num_experts_per_tok",
    "sliding_window",
    "first_k_dense_replace",
    "n_shared_experts",
    "intermediate_size",
    "vocab_size",
    "num_key_value_heads",
];

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_text_survives_a_link(value in ".*") {
        let mut scenario = Scenario::default();
        scenario.set(Key::Hub, value);
        prop_assert_eq!(Scenario::from_fragment(&scenario.to_fragment()).unwrap().unwrap(), scenario);
    }

    #[test]
    fn any_form_gives_a_problem_or_figures_that_are_numbers(
        view in select(&["choose", "size", "step", "video"]),
        model in select(&["qwen3-vl-8b", "gpt-oss-20b", "deepseek-v3.2"]),
        fields in prop::collection::vec((select(field_keys()), select(&ODD_VALUES)), 0..4),
    ) {
        let mut scenario = scenario(&format!("view={view}&model={model}&device=custom&vendors="));
        for (key, value) in fields {
            scenario.set(key, value);
        }
        match export::text(&scenario, FileKind::Markdown) {
            Ok(text) => prop_assert!(!NOT_NUMBERS.iter().any(|sign| text.contains(sign)), "{text}"),
            Err(_) => prop_assert!(!screen(&scenario).problems.is_empty()),
        }
    }

    #[test]
    fn no_config_panics(
        family in select(&["llama", "deepseek_v32", "qwen3_next", "gemma3_text", "gptj"]),
        changes in prop::collection::vec((select(&DIMENSIONS), select(&[0, 1, 7, 4096, 1 << 24, i64::MAX])), 1..5),
    ) {
        let mut config = llama_8b();
        config["model_type"] = family.into();
        for (key, value) in changes {
            config[key] = value.into();
        }
        match dropped(&config) {
            Ok(scenario) => prop_assert!(!answer(&changed(&scenario, "view=step&vendors=")).headline.contains("NaN")),
            Err(message) => prop_assert!(message.contains("cannot be used")),
        }
    }
}
