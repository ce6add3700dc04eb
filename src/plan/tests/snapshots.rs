//! Whole outputs, so that a change to any of them shows in review. A new fit changes the figures in them.

use insta::assert_snapshot;

use super::*;

fn markdown(query: &str) -> String {
    exported(&scenario(query), FileKind::Markdown)
}

#[test]
fn choosing_a_gpu() {
    assert_snapshot!(markdown("model=llama-3.1-70b&vendors=amd"));
}

#[test]
fn sizing_a_deployment() {
    assert_snapshot!(markdown("view=size&vendors=&tp=2&pp=1&concurrency=16 32"));
}

#[test]
fn a_mixed_step_of_an_expert_model() {
    assert_snapshot!(markdown("view=step&phase=mixed&vendors=&model=deepseek-v3&tp=8&ep=8&concurrency=32"));
}

#[test]
fn a_video_step() {
    assert_snapshot!(markdown("view=video&vendors=&cache_interval=2"));
}

#[test]
fn sizing_for_traffic() {
    assert_snapshot!(markdown("view=size&mode=aggregated&model=qwen3-8b&tp=1&pp=1&rate=40&input_max=16000&spares=1"));
}

/// `scripts/check-flags` holds this snapshot against the engines, so it must show every flag that can be written.
#[test]
fn launching_each_engine() {
    let deployments = [
        "mode=disaggregated&model=kimi-k2&gpus=96&tp=1&dp=16&ep=16&concurrency=64&kv=fp8&drafts=2",
        "mode=aggregated&model=kimi-k2&gpus=16&tp=1&dp=16&ep=16&concurrency=64&kv=fp8&drafts=2",
        "mode=aggregated&model=qwen3-8b&weights=fp8&gpus=4&tp=2&pp=2&input=100&concurrency=1200",
    ];
    let mut texts = Vec::new();
    for engine in ["vllm", "sglang", "trtllm"] {
        for fields in deployments {
            let LaunchTexts { command, yaml } =
                launch_texts(&scenario(&format!("view=size&engine={engine}&ttft=&tpot=&{fields}")));
            texts.extend([command, yaml]);
        }
    }
    let text = texts.join("\n\n");
    for literal in include_str!("../launch/flags.rs").split('"').filter(|part| part.starts_with("--")) {
        assert!(text.contains(literal), "no deployment here shows {literal}");
    }
    assert_snapshot!(text);
}
