//! The commands and the YAML. `scripts/check-flags` holds their flags against the engines.

use super::*;

fn launch(fields: &str) -> LaunchTexts {
    launch_texts(&scenario(&format!("view=size&ttft=&tpot=&{fields}")))
}

#[track_caller]
fn value_of(command: &str, flag: &str) -> f64 {
    let mut words = command.split_whitespace().skip_while(|word| *word != flag);
    words.nth(1).unwrap_or_else(|| panic!("no {flag} in {command}")).parse().unwrap()
}

#[test]
fn each_engine_is_started_with_the_planned_layout() {
    let cases = [
        (
            "vllm",
            [
                "vllm serve deepseek-ai/DeepSeek-V3",
                "--data-parallel-size 16",
                "--enable-expert-parallel",
                "--max-num-seqs 4 ",
            ],
        ),
        ("sglang", ["--tp-size 16", "--attn-dp-size 16", "--ep-size 16", "--max-running-requests 64"]),
        (
            "trtllm",
            [
                "--tp_size 16",
                "\"enable_attention_dp\":true",
                "--ep_size 16",
                "{\"max_batch_size\":4,\"enable_padding\":true}",
            ],
        ),
    ];
    for (engine, words) in cases {
        let LaunchTexts { command, yaml } = launch(&format!(
            "mode=aggregated&model=deepseek-v3&gpus=16&tp=1&dp=16&ep=16&concurrency=64&engine={engine}"
        ));
        assert!(words.iter().all(|word| command.contains(word)), "{command}");
        assert!(yaml.contains("nodeCount: 2") && yaml.contains("nvidia.com/gpu: \"8\""), "{yaml}");
    }
}

#[test]
fn the_context_limit_has_slack_but_stays_within_the_model_and_the_cache() {
    let limit =
        |fields: &str| value_of(&launch(&format!("mode=aggregated&gpus=1&{fields}")).command, "--max-model-len");
    assert_eq!(limit("input=4000&output=500"), 16384.0);
    assert_eq!(limit("input=30000&output=500"), 40960.0);
    // An L4 has 24.2 GB. The weights take 16.1, the reserve 2.4 and the activations 1, and a token takes 131 kB.
    assert_near(limit("model=llama-3.1-8b&device=l4&input=30000"), 4.7e9 / 131_072.0, 0.02);
}

#[test]
fn the_reserve_reaches_every_engine() {
    let command = |engine: &str, reserved: u32| {
        launch(&format!(
            "mode=aggregated&model=llama-3.1-8b&device=h100_sxm&gpus=1&engine={engine}&reserved={reserved}"
        ))
        .command
    };
    // Of 85.9 GB, the weights take 16.06 and the activations 0.97.
    assert_eq!(value_of(&command("vllm", 20), "--gpu-memory-utilization"), 0.8);
    assert_near(value_of(&command("sglang", 20), "--mem-fraction-static"), 0.8 - 0.97 / 85.9, 0.001);
    assert_near(
        value_of(&command("trtllm", 20), "--free_gpu_memory_fraction"),
        1.0 - 17.18 / (85.9 - 16.06 - 0.97),
        0.002,
    );
    // SGLang needs 10 of the 80 GiB, however little is typed.
    assert_eq!(value_of(&command("sglang", 2), "--mem-fraction-static"), 0.875);
}

#[test]
fn what_an_engine_refuses_is_not_planned() {
    let headline = |fields: &str| answer(&scenario(&format!("view=size&pp=2&{fields}"))).headline;
    assert!(headline("engine=sglang&drafts=2").ends_with("SGLang does not run PP with speculation."));
    assert!(headline("engine=vllm&mode=disaggregated").ends_with("to a decode replica with PP."));
    assert_eq!(value_of(&launch("engine=sglang&token_budget=1000").command, "--chunked-prefill-size"), 1024.0);
}

#[test]
fn a_ratio_is_launched_inside_the_limit_on_gpus() {
    let yaml = launch_texts(&scenario("view=size&mode=ratio&gpus=32&input=500&output=3000")).yaml;
    let numbers = |key: &str| -> Vec<f64> {
        yaml.lines().filter_map(|line| line.trim().strip_prefix(key)?.trim_matches('"').parse().ok()).collect()
    };
    // The first component is the frontend, which has no GPU.
    let gpus: f64 =
        numbers("replicas: ")[1..].iter().zip(numbers("nvidia.com/gpu: ")).map(|(count, each)| count * each).sum();
    assert!(gpus <= 32.0 && yaml.starts_with(&format!("# {gpus} × H200")), "{yaml}");
}

#[test]
fn a_prefill_server_has_the_draft_layer_of_its_decode_server() {
    let fields = "mode=disaggregated&model=deepseek-v3&gpus=32&tp=8&pp=1&concurrency=8&drafts=0 2&engine=trtllm";
    let command = launch(fields).command;
    assert_eq!(command.matches("\"max_draft_len\":2").count(), 2, "{command}");
}

#[test]
fn a_layout_that_tensorrt_llm_lacks_is_said_to_differ() {
    let says_so = |layout: &str| {
        let fields = format!("view=size&mode=aggregated&model=qwen3-30b-a3b&engine=trtllm&ep=4&{layout}");
        exported(&scenario(&fields), FileKind::Markdown).contains("no TP inside a DP group")
    };
    assert!(says_so("tp=2&dp=2") && !says_so("tp=1&dp=4"));
}
