//! What the views answer, and what their exports hold.

use serde_json::json;

use super::*;
use crate::plan::key::Key;

fn pick_queries(table: &Table) -> Vec<String> {
    table.rows.iter().map(|row| row.pick.clone().unwrap().key).collect()
}

#[test]
fn every_gpu_is_listed_once_and_the_pareto_set_is_that_of_brute_force() {
    let scenario = scenario("model=llama-3.1-70b");
    let [pareto, dominated, unknown, rejected] =
        ["pareto_set", "dominated", "not_compared", "rejected"].map(|name| rows(&scenario, name));
    assert_eq!(pareto.len() + dominated.len() + unknown.len() + rejected.len(), Device::all().len());
    let is_as_good = |a: &Value, b: &Value| {
        number(a, "tokens_per_s") >= number(b, "tokens_per_s")
            && number(a, "per_hour_usd") <= number(b, "per_hour_usd")
            && number(a, "watts") <= number(b, "watts")
    };
    let is_beaten = |row: &Value| pareto.iter().chain(&dominated).any(|other| other != row && is_as_good(other, row));
    assert!(!dominated.is_empty() && dominated.iter().all(is_beaten) && !pareto.iter().any(is_beaten));
    for row in &pareto {
        assert_near(
            number(row, "tokens_per_dollar"),
            3600.0 * number(row, "tokens_per_s") / number(row, "per_hour_usd"),
            1e-9,
        );
        assert!(number(row, "tpot_ms") <= 40.0 && number(row, "memory_used_percent") <= 100.0);
    }
}

#[test]
fn a_typed_price_changes_the_winner_and_the_badge_follows_the_data() {
    let top = |fields| rows(&scenario(fields), "pareto_set").remove(0);
    assert_eq!([&top("price.h100_sxm=0.01")["gpu"], &top("price.h100_sxm=0.01")["basis"]], ["H100 SXM", "calibrated"]);
    assert_eq!(
        [&top("price.atlas_350_112g=0.01&price.mi300x=0.01")["gpu"], &top("price.mi300x=0.01")["basis"]],
        ["MI300X", "specs only"]
    );
}

#[test]
fn when_nothing_fits_each_hint_is_enough() {
    for fields in [
        "tpot=9&gpus=1",
        "model=deepseek-v3&gpus=4",
        "floor=100000",
        "budget=1",
        "model=deepseek-v3&gpus=2&tpot=2",
        "ttft=50&tpot=5&input=16000",
    ] {
        let scenario = scenario(&format!("view=size&{fields}"));
        assert!(answer(&scenario).headline.contains("does not meet"), "{fields}");
        assert!(!answer(&scenario).headline.contains(", ."), "{fields}");
        for key in pick_queries(&table(&answer(&scenario), "What to relax")) {
            assert!(answer(&changed(&scenario, &key)).headline.contains(" serve "), "{fields}, then {key}");
        }
    }
}

#[test]
fn a_floor_is_reached_with_the_fewest_gpus_and_a_budget_is_kept() {
    let best = |fields: &str| {
        answer(&scenario(&format!("view=size&gpus=64&{fields}"))).headline.split(' ').next().unwrap().parse::<u32>()
    };
    let needed = best("floor=9000").unwrap();
    assert!(needed < 64 && best(&format!("floor=9000&gpus={}", needed - 1)).is_err());
    assert!(best("budget=21&price.h200_sxm=2").unwrap() <= 10);
}

#[test]
fn a_prefill_row_and_a_decode_row_make_a_deployment() {
    let scenario = scenario("view=size&gpus=32");
    let [prefill, decode] =
        ["Prefill replicas", "Decode replicas"].map(|title| pick_queries(&table(&answer(&scenario), title)).remove(1));
    let picked = answer(&changed(&changed(&scenario, &prefill), &decode));
    assert!(
        picked.headline.contains("prefill replica")
            && picked.picked.contains(&prefill)
            && picked.picked.contains(&decode)
    );
}

#[test]
fn a_gpu_that_is_switched_off_is_not_recommended() {
    for fields in ["vendors=amd", "skip.h200_sxm=1"] {
        let text = exported(&scenario(&format!("price.h200_sxm=0.01&{fields}")), FileKind::Csv);
        assert!(!text.contains("H200 SXM") && text.contains("MI300X"), "{fields}");
    }
    assert!(answer(&scenario("vendors=")).headline.contains("is switched on"));
}

#[test]
fn a_floor_does_not_cap_the_most_tokens_per_second() {
    let open = scenario("model=llama-3.1-70b&budget=20&rank=second");
    let floored = changed(&open, "floor=1000");
    assert_eq!(answer(&floored).headline, answer(&open).headline);
    let sized = |scenario: &Scenario| answer(&changed(scenario, &answer(scenario).actions[0].query)).headline;
    assert_eq!(sized(&floored), sized(&open));
}

#[test]
fn a_rejection_names_its_limit() {
    let headline = answer(&scenario("view=size&tpot=2&gpus=1")).headline;
    assert!(headline.ends_with("against a limit of 2.00 ms."), "{headline}");
}

#[test]
fn a_badge_claims_only_what_was_fitted() {
    let basis = |fields: &str| answer(&scenario(&format!("view=size&pp=1&{fields}"))).grounds.unwrap().basis.name();
    assert_eq!(basis("mode=aggregated"), "calibrated");
    for fields in ["mode=disaggregated", "mode=aggregated&drafts=2", "mode=aggregated&tp=16&gpus=16", "rate=1&tp=2"] {
        assert_eq!(basis(fields), "extrapolated", "{fields}");
    }
}

#[test]
fn video_fields_sweep() {
    let swept = scenario("view=video&vendors=&steps=20 40&ulysses=2 4");
    let videos = rows(&swept, "videos");
    assert_eq!(videos.iter().map(|row| number(row, "gpus")).collect::<Vec<_>>(), [2.0, 4.0, 2.0, 4.0]);
    assert_near(number(&videos[2], "time_ms"), 2.0 * number(&videos[0], "time_ms"), 1e-9);
    assert!(answer(&changed(&swept, "case=1")).headline.contains("on 4 ×"));
}

#[test]
fn every_exported_column_has_a_key_of_its_own() {
    for fields in
        ["input=1 2", "view=size", "view=size&rate=1&tp=2", "view=step", "view=video&steps=1 2", "view=accuracy"]
    {
        for block in export::flattened(&answer(&scenario(fields)).blocks) {
            if let Block::Table(table) = block {
                assert!(table.csv.is_none() || table.keys.iter().all(Option::is_some), "{}", table.title);
            }
        }
    }
}

#[test]
fn typed_text_stays_text_in_commands_yaml_markdown_and_csv() {
    let mut scenario = scenario("view=size&model=config&device=custom&vendors=&custom_name==SUM(1)<b>%0Akind: x");
    let config =
        json!({ "model_type": "gptj", "n_layer": 2, "n_embd": 64, "n_head": 2, "vocab_size": 9, "n_positions": 9000 });
    scenario.set(Key::Config, config);
    scenario.set(Key::Hub, "a'; $(touch b)\n\"c: d\u{2028}e");
    let LaunchTexts { command, yaml } = launch_texts(&scenario);
    assert!(command.contains(r#"'a'\''; $(touch b)?"c: d"#), "{command}");
    assert!(yaml.contains(r#"- "a'; $(touch b)?\"c: d?e""#) && !yaml.contains("\nkind: x"), "{yaml}");
    assert!(exported(&scenario, FileKind::Csv).contains("'=SUM(1)"));
    assert!(!crate::view::markdown::to_html(&exported(&scenario, FileKind::Markdown)).contains("<b>"));
}

#[test]
fn a_deficit_is_shown_and_the_chrome_trace_is_the_step() {
    let scenario = scenario("view=step&model=llama-3.1-70b&device=h100_sxm&gpus=1");
    assert!(answer(&scenario).warnings[0].contains("short of memory"));
    let step = &rows(&scenario, "step_times")[0];
    // The weights alone are 141 GB, and the GPU has 86.
    assert!(number(step, "free_memory_bytes") < -55e9);
    let trace: Value = serde_json::from_str(&exported(&scenario, FileKind::ChromeTrace)).unwrap();
    let last = trace["traceEvents"].as_array().unwrap().last().unwrap();
    assert_near(number(last, "ts") + number(last, "dur"), 1e3 * number(step, "time_ms"), 1e-5);
}

#[test]
fn images_add_their_tokens_and_their_encoder() {
    let scenario = scenario("view=step&phase=prefill&model=qwen3-vl-8b&input=100&images=2&concurrency=1&gpus=1");
    let gflop = |name: &str| number(&row_where(&rows(&scenario, "operators"), "operator", name), "gflop");
    // A token is 32 pixels a side, and four patches.
    assert_near(gflop("Down projection"), 36.0 * 2.0 * (100.0 + 2.0 * 1024.0) * 4096.0 * 12288.0 / 1e9, 1e-9);
    assert_near(gflop("Image encoder, attention"), 27.0 * 2.0 * 4.0 * 4096.0 * 4096.0 * 1152.0 / 1e9, 1e-9);
}

#[test]
fn a_step_that_waits_for_an_assumed_host_says_so() {
    let says_so = |model: &str| {
        let fields = format!("view=size&mode=aggregated&tp=1&pp=1&concurrency=1&model={model}");
        answer(&scenario(&fields)).warnings.concat().contains("waits for the host")
    };
    assert!(says_so("qwen3-0.6b") && !says_so("qwen3-8b"));
}
