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
fn launching_each_engine() {
    let mut texts = Vec::new();
    for engine in ["vllm", "sglang", "trtllm"] {
        let query = format!(
            "view=size&mode=disaggregated&engine={engine}&model=deepseek-v3&gpus=96&tp=1&dp=16&ep=16&concurrency=64\
             &kv=fp8&drafts=2&ttft=&tpot="
        );
        let LaunchTexts { command, yaml } = launch_texts(&scenario(&query));
        texts.extend([command, yaml]);
    }
    assert_snapshot!(texts.join("\n\n"));
}
