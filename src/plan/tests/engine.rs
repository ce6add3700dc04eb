//! Steps, memory and serving, against arithmetic that is shown.

use super::*;
use crate::knowledge::precision::NumberFormat;
use crate::knowledge::units::{Bytes, Seconds};
use crate::plan::constants::Constant;
use crate::plan::serving::{largest, queueing};
use crate::plan::step::{Bound, Exchange, Operator, StepBatch};
use crate::plan::video::{self, Guidance, StepCache, Video};
use crate::plan::workload::Workload;
use crate::trace::Category;

const ONE_GPU: GpuLayout = GpuLayout::tensor(1);

fn sum(operators: &[Operator], category: Category, figure: fn(&Operator) -> f64) -> f64 {
    operators.iter().filter(|operator| operator.category == Some(category)).map(figure).sum()
}

#[test]
fn models_have_the_sizes_that_their_publishers_give() {
    let billions = [
        ("llama-3.1-8b", 8.03),
        ("llama-3.1-405b", 405.9),
        ("qwen3-32b", 32.8),
        ("qwen3-30b-a3b", 30.5),
        ("qwen3.5-397b-a17b", 397.0),
        ("mixtral-8x7b", 46.7),
        ("deepseek-v3", 671.0),
        ("gpt-oss-120b", 116.8),
        ("gpt-j-6b", 6.05),
        ("gemma-4-26b-a4b", 25.2),
        ("nemotron-3-nano", 31.6),
        ("nemotron-3-super", 120.6),
    ];
    for (id, size) in billions {
        assert_near(Model::find(id).unwrap().parameters() / 1e9, size, 0.005);
    }
}

#[test]
fn the_cache_follows_the_kind_of_attention() {
    let cache = |model, tp| replica(model, GpuLayout::tensor(tp)).cache(1000.0).0;
    // Layers, then keys and values, KV heads, head size and bytes.
    assert_eq!(cache("llama-3.1-8b", 1), 1000.0 * f64::from(32 * 2 * 8 * 128 * 2));
    // Sixteen GPUs cannot split eight heads further than eight can.
    assert_eq!(cache("llama-3.1-70b", 16), 1000.0 * f64::from(80 * 2 * 128 * 2));
    // A latent is not split at all.
    assert_eq!(cache("deepseek-v3", 8), 1000.0 * f64::from(61 * (512 + 64) * 2));
    // Half of the layers keep only 128 tokens.
    assert_eq!(cache("gpt-oss-120b", 1), f64::from((18 * 1000 + 18 * 128) * 2 * 8 * 64 * 2));
}

#[test]
fn one_decode_reads_the_weights_and_a_prefill_multiplies_by_them() {
    let llama = replica("llama-3.1-8b", ONE_GPU);
    let workload = Workload::plain(4096.0, 2.0);
    // Each of 32 layers has the QKV and output projections, and three feed-forward matrices.
    let layers = 32.0 * (4096.0 * (6144.0 + 4096.0) + 3.0 * 4096.0 * 14336.0);
    let head = 4096.0 * 128_256.0;
    let decode = llama.operators(&workload.batch(1.0, 0.0));
    assert_near(sum(&decode, Category::Gemm, |operator| operator.floor.0), 2.0 * (layers + head) / 3350e9, 0.001);
    let prefill = llama.operators(&workload.batch(0.0, 4096.0));
    assert_near(sum(&prefill, Category::Gemm, |operator| operator.flops.0), 2.0 * (4096.0 * layers + head), 1e-9);
    // Two products of two operations each, on half of the square.
    assert_near(
        sum(&prefill, Category::Attention, |operator| operator.flops.0),
        32.0 * 4.0 * 4096f64.powi(3) / 2.0,
        1e-9,
    );
    let bound =
        |operators: &[Operator]| operators.iter().find(|operator| operator.name == "Down projection").unwrap().bound;
    assert_eq!(bound(&decode), Bound::Memory);
    assert_eq!(bound(&prefill), Bound::Compute);
}

#[test]
fn a_cached_prefix_is_attended_to_but_not_computed() {
    let flops = |prefix_hit, category| {
        let workload = Workload { prefix_hit, ..Workload::plain(4000.0, 2.0) };
        let operators = replica("llama-3.1-8b", ONE_GPU).operators(&workload.batch(0.0, workload.uncached()));
        sum(&operators, category, |operator| operator.flops.0)
    };
    assert_near(flops(0.5, Category::Gemm) / flops(0.0, Category::Gemm), 0.5, 0.001);
    assert_near(flops(0.5, Category::Attention) / flops(0.0, Category::Attention), 0.75, 1e-9);
}

#[test]
fn one_token_reads_its_own_experts_and_many_read_all() {
    let bytes = |decodes| {
        let operators = replica("mixtral-8x7b", ONE_GPU).operators(&Workload::plain(10.0, 2.0).batch(decodes, 0.0));
        sum(&operators, Category::Moe, |operator| operator.bytes.0)
    };
    let expert = 32.0 * 3.0 * 4096.0 * 14336.0 * 2.0;
    assert_near(bytes(1.0), 2.0 * expert, 0.001);
    assert_near(bytes(64.0), 8.0 * expert, 0.01);
}

#[test]
fn an_all_reduce_sends_what_a_ring_does() {
    let floor =
        |ranks| replica("qwen3-8b", ONE_GPU).pricer.collective("", Exchange::AllReduce, ranks, Bytes(1e9)).floor.0;
    assert_near(floor(8), 2.0 * 7.0 / 8.0 / 450.0, 1e-9);
}

#[test]
fn drafts_are_kept_until_the_first_is_refused() {
    let workload = Workload { drafts: 3.0, acceptance: 0.5, ..Workload::plain(10.0, 10.0) };
    assert_eq!(workload.tokens_per_step(), 1.0 + 0.5 + 0.25 + 0.125);
}

/// The formula takes means over a request's steps. This plays the steps one by one, as continuous batching does.
#[test]
fn a_closed_loop_has_the_latencies_of_a_step_by_step_simulation() {
    const CLIENTS: usize = 50;
    const DECODE_STEPS: usize = 299;
    const INPUT: f64 = 2000.0;
    // The simulation has no front end, and its requests are evenly spaced.
    let mut constants = *Preset::Serving.constants();
    for constant in
        [Constant::RequestMs, Constant::TokenisingUs, Constant::VllmStepsBefore, Constant::Burst, Constant::VllmBurst]
    {
        constants[constant] = 0.0;
    }
    let mut qwen = replica("qwen3-32b", GpuLayout::tensor(4));
    qwen.pricer = Pricer::new(qwen.device(), Engine::Vllm, &constants);

    // A client is prefilled at age 0 and decodes at every other age. The first client goes through one whole request.
    let cycle = DECODE_STEPS + 1;
    let step_time = |step: usize| {
        let ages = (0..CLIENTS).map(|client| (step + client * cycle / CLIENTS) % cycle);
        let contexts: Vec<_> = ages.filter(|age| *age > 0).map(|age| INPUT + age as f64).collect();
        qwen.time(&StepBatch {
            decodes: contexts.len() as f64,
            decode_context: contexts.iter().sum::<f64>() / contexts.len() as f64,
            prompt_tokens: (CLIENTS - contexts.len()) as f64 * INPUT,
            prompt_length: INPUT,
            ..StepBatch::default()
        })
    };
    let prefilling = step_time(0);
    let decoding: Seconds = (1..cycle).map(step_time).sum();

    let service = qwen.aggregated(&Workload::plain(INPUT, cycle as f64), CLIENTS as f64);
    assert_near(service.ttft.0, prefilling.0, 0.005);
    assert_near(service.tpot.0, decoding.0 / DECODE_STEPS as f64, 0.005);
    assert_near(service.requests_per_s, CLIENTS as f64 / (prefilling + decoding).0, 0.005);
}

#[test]
fn a_small_model_waits_for_the_host_under_every_engine() {
    let batch = Workload::plain(128.0, 256.0).batch(1.0, 0.0);
    for engine in Engine::ALL {
        let mut constants = *Preset::Serving.constants();
        constants[crate::plan::engine::traits(engine).step_cost] = 4.0;
        constants[Constant::SchedulingUs] = 0.0;
        let mut qwen = replica("qwen3-0.6b", ONE_GPU);
        qwen.pricer = Pricer::new(qwen.device(), engine, &constants);
        assert_near(qwen.time(&batch).ms(), 4.0, 1e-9);

        // Launching some 280 operators one by one takes milliseconds on any host.
        qwen.pricer = Pricer::new(qwen.device(), engine, Preset::Serving.constants());
        assert!(qwen.fitted_host_time(&Workload::plain(600.0, 2.0).batch(0.0, 600.0), 280.0).ms() >= 2.8);
    }
}

#[test]
fn one_worker_has_the_wait_of_pollaczek_and_khinchine() {
    assert_near(queueing(Seconds(2.0), 1.0, 0.8).0, 2.0 * 0.8 / (2.0 * 0.2), 1e-9);
}

#[test]
fn bisection_finds_the_edge() {
    assert_eq!([0.5, 37.5, 500.0].map(|edge| largest(100.0, |value| value <= edge)), [None, Some(37.0), Some(100.0)]);
}

#[test]
fn a_wan_video_has_its_known_size_however_it_is_split() {
    let pricer = video::pricer(Device::find("h200_sxm").unwrap());
    for (ulysses, guidance) in [(1, Guidance::Batched), (8, Guidance::Batched), (4, Guidance::Parallel)] {
        let video = Video { guidance, ..Video::benchmark(NumberFormat::Bf16, ulysses) };
        assert_eq!(video.tokens(), 21.0 * 80.0 * 45.0);
        let flops: f64 = video.operators(&pricer, false).iter().map(|operator| operator.flops.0).sum();
        assert_near(flops * 20.0 * f64::from(video.gpus()), 261e15, 0.005);
    }
}

#[test]
fn step_caching_skips_its_blocks_in_its_steps() {
    let pricer = video::pricer(Device::find("h200_sxm").unwrap());
    let plain = Video::benchmark(NumberFormat::Bf16, 4);
    // Of twelve steps, eight skip half of the blocks.
    let cached = Video { cache: StepCache { interval: 3, steps: 4..16, blocks: 0..20 }, ..plain.clone() };
    assert_near(cached.time(&pricer) / plain.time(&pricer), (12.0 + 8.0 / 2.0) / 20.0, 0.002);
}

#[test]
fn gpus_are_known_by_the_names_that_drivers_give() {
    let id = |name| Device::reported_as(name).map(|device| device.id.as_str());
    let names = ["NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe", "NVIDIA GB300", "AMD Instinct MI300X", "Tesla T4"];
    assert_eq!(names.map(id), [Some("h100_sxm"), Some("h100_pcie"), Some("gb300"), Some("mi300x"), None]);
}

#[test]
fn variants_of_one_gpu_are_told_apart_by_their_names() {
    let gb_per_s = [
        ("NVIDIA A100-SXM4-40GB", 1555.0),
        ("NVIDIA A100-PCIE-40GB", 1555.0),
        ("NVIDIA A100-SXM4-80GB", 2039.0),
        ("NVIDIA A100 80GB PCIe", 1935.0),
        ("NVIDIA A10", 600.0),
        ("NVIDIA H20", 4000.0),
        ("NVIDIA H20-3e", 4800.0),
        ("NVIDIA H800 PCIe", 2000.0),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", 1597.0),
        ("NVIDIA RTX PRO 6000 Blackwell Workstation Edition", 1792.0),
    ];
    for (name, bandwidth) in gb_per_s {
        assert_eq!(Device::reported_as(name).unwrap().memory_gb_per_s, bandwidth, "{name}");
    }
}
