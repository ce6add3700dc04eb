use serde_json::json;

use super::*;
use crate::plan::views::beside_trace;
use crate::report::Report;
use crate::testing::{file, report_of};
use crate::view::Table;

fn table(answer: &Answer, title: &str) -> Table {
    let named =
        |block| if let Block::Table(table) = block { Some(table).filter(|own| own.title == title) } else { None };
    export::flattened(&answer.blocks)
        .into_iter()
        .find_map(named)
        .unwrap_or_else(|| panic!("no {title}: {}", answer.headline))
}

fn keys(table: &Table) -> Vec<String> {
    table.rows.iter().map(|row| row.pick.clone().unwrap().key).collect()
}

#[test]
fn every_gpu_is_listed_once_and_the_pareto_set_is_that_of_brute_force() {
    let scenario = scenario("model=llama-3.1-70b");
    let [pareto, dominated, unknown, rejected] =
        ["pareto_set", "dominated", "not_compared", "rejected"].map(|name| rows(&scenario, name));
    assert_eq!(pareto.len() + dominated.len() + unknown.len() + rejected.len(), Device::all().len());
    let costs = |row: &Value| [-number(row, "tokens_per_s"), number(row, "per_hour_usd"), number(row, "watts")];
    let is_beaten = |row: &Value| {
        pareto
            .iter()
            .chain(&dominated)
            .any(|other| other != row && (0..3).all(|index| costs(other)[index] <= costs(row)[index]))
    };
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
        let scenario = scenario("view=size").with(fields);
        assert!(answer(&scenario).headline.contains("does not meet"), "{fields}");
        assert!(!answer(&scenario).headline.contains(", ."), "{fields}");
        for key in keys(&table(&answer(&scenario), "What to relax")) {
            assert!(answer(&scenario.clone().with(&key)).headline.contains(" serve "), "{fields}, then {key}");
        }
    }
}

#[test]
fn a_floor_is_reached_with_the_fewest_gpus_and_a_budget_is_kept() {
    let best = |fields: &str| {
        answer(&scenario("view=size&gpus=64").with(fields)).headline.split(' ').next().unwrap().parse::<u32>()
    };
    let needed = best("floor=9000").unwrap();
    assert!(needed < 64 && best(&format!("floor=9000&gpus={}", needed - 1)).is_err());
    assert!(best("budget=21&price.h200_sxm=2").unwrap() <= 10);
}

#[test]
fn a_prefill_row_and_a_decode_row_make_a_deployment() {
    let scenario = scenario("view=size&gpus=32");
    let [prefill, decode] =
        ["Prefill replicas", "Decode replicas"].map(|title| keys(&table(&answer(&scenario), title)).remove(1));
    let picked = answer(&scenario.with(&prefill).with(&decode));
    assert!(
        picked.headline.contains("prefill replica")
            && picked.picked.contains(&prefill)
            && picked.picked.contains(&decode)
    );
}

#[test]
fn each_engine_is_started_with_the_planned_layout() {
    let fixed = scenario(
        "view=size&mode=aggregated&model=deepseek-v3&gpus=16&tp=1&dp=16&ep=16&concurrency=64&kv=fp8&tpot=&ttft=",
    );
    let cases = [
        (
            "vllm",
            &[
                "vllm serve deepseek-ai/DeepSeek-V3",
                "--data-parallel-size 16",
                "--enable-expert-parallel",
                "--max-num-seqs 4 ",
            ],
        ),
        ("sglang", &["--tp-size 16", "--enable-dp-attention", "--ep-size 16", "--max-running-requests 64"]),
        ("trtllm", &["--tp_size 16", "\"enable_attention_dp\":true", "--ep_size 16", "--max_seq_len 4500"]),
    ];
    for (engine, words) in cases {
        let texts = commands(&fixed.clone().with(&format!("engine={engine}")));
        assert!(words.iter().all(|word| texts[0].contains(word)), "{}", texts[0]);
        assert!(texts[1].contains("nodeCount: 2") && texts[1].contains("gpu: \"8\""), "{}", texts[1]);
    }
}

#[test]
fn typed_text_stays_text_in_commands_yaml_markdown_and_csv() {
    let mut scenario = scenario("view=size&model=config&device=custom&vendors=&custom_name==SUM(1)<b>%0Akind: x");
    let config =
        json!({ "model_type": "gptj", "n_layer": 2, "n_embd": 64, "n_head": 2, "vocab_size": 9, "n_positions": 9000 });
    scenario.set("config", config.to_string());
    scenario.set("hub", "a'; $(touch b)\n\"c");
    let texts = commands(&scenario);
    assert!(texts[0].contains(r#"'a'\''; $(touch b)?"c'"#), "{}", texts[0]);
    assert!(texts[1].contains(r#"- "a'; $(touch b)?\"c""#) && !texts[1].contains("\nkind: x"), "{}", texts[1]);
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
    let gflop = |name: &str| {
        number(&rows(&scenario, "operators").into_iter().find(|row| row["operator"] == name).unwrap(), "gflop")
    };
    // A token is 32 pixels a side, and four patches.
    assert_near(gflop("Down projection"), 36.0 * 2.0 * (100.0 + 2.0 * 1024.0) * 4096.0 * 12288.0 / 1e9, 1e-9);
    assert_near(gflop("Image encoder, attention"), 27.0 * 2.0 * 4.0 * 4096.0 * 4096.0 * 1152.0 / 1e9, 1e-9);
}

/// Steps of one GEMM each: a label, the kernel's microseconds, and the step's.
fn trace_of(kinds: &[(&str, u32, u32)]) -> Report {
    let (mut events, mut time) = (Vec::new(), 1000);
    for (label, busy, period) in kinds.iter().flat_map(|kind| [kind; 8]) {
        let event = |cat, name, ts: u32, dur| json!({ "ph": "X", "cat": cat, "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": dur, "args": { "correlation": time, "device": 0, "stream": 7 } });
        events.extend([
            event("user_annotation", *label, time - 30, 20),
            event("cuda_runtime", "cudaLaunchKernel", time - 20, 5),
            event("kernel", "sm90_gemm", time, *busy),
        ]);
        time += period;
    }
    report_of(file(json!({ "traceEvents": events }).to_string()))
}

#[test]
fn a_plan_from_a_trace_gives_back_its_step_times() {
    let report = trace_of(&[("step[EXTEND bs=1 toks=600]", 30_000, 90_000), ("step[DECODE bs=16]", 11_000, 12_000)]);
    let floor = beside_trace(&report, &scenario("model=llama-3.1-8b&device=h100_sxm&context=800")).answer.unwrap();
    let gemm = table(&floor, "By category").rows.into_iter().find(|row| row.cells[0].text() == "GEMM").unwrap();
    assert_eq!(gemm.cells[1].amount(), Some(11e6));
    // 7.5 billion weights of two bytes are multiplied.
    assert_near(gemm.cells[2].amount().unwrap(), 15.01e9 / 3350.0, 0.01);
    let plan = Scenario::from_fragment(&floor.actions[0].1).unwrap().unwrap().with("view=step");
    let step_ms = |fields| number(&rows(&plan.clone().with(fields), "step_times")[0], "time_ms");
    assert_near(step_ms(""), 12.0, 0.005);
    assert_near(step_ms("phase=prefill&concurrency=1"), 90.0, 0.005);
    // A long prompt hides the launching, so it is scaled by the kernels' time alone: about 30 ms for 600 tokens.
    assert_near(step_ms("phase=prefill&concurrency=1&input=6000"), 300.0, 0.25);
    assert!(answer(&plan.with("model=qwen3-8b")).warnings.concat().contains("not in use"));
}

#[test]
fn a_step_under_its_floor_calibrates_nothing() {
    let report = trace_of(&[("step[DECODE bs=16]", 1000, 1200)]);
    let floor = beside_trace(&report, &scenario("model=llama-3.1-8b&device=h100_sxm")).answer.unwrap();
    assert!(floor.actions.is_empty() && floor.warnings[0].contains("faster than its floor"));
}
