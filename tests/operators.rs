//! Holds operators, categories and counters against figures taken from real traces by other means.
#![cfg(test)]

mod common;

use serde_json::Value;

use self::common::{json, open, rows, shared_path, whole_capture};

fn report(path: &str) -> Value {
    json(&open(&shared_path(path)).bundle(&whole_capture(), &[]).unwrap())
}

/// The calls of one product, and the time of the kernels that they launched. A short Python script summed these from
/// the raw JSON, joining each kernel to its launch and each launch to the innermost operator around it.
struct Product {
    m: u64,
    n: u64,
    k: u64,
    calls: u64,
    time_us: f64,
}

fn assert_rates(report: &Value, products: &[Product]) {
    for &Product { m, n, k, calls, time_us } in products {
        let matrices = format!("[{m}, {k}], [{k}, {n}]]");
        let mut all = rows(&report["metrics"]["operators"]["rows"]);
        let row = all.find(|row| row["shapes"].as_str().unwrap().ends_with(&matrices)).unwrap();
        let tflops_per_s = (2 * m * n * k * calls) as f64 / time_us / 1e6;
        assert_eq!(row["count"], calls, "{row}");
        assert!((row["tflops_per_s"].as_f64().unwrap() / tflops_per_s - 1.0).abs() < 1e-3, "{tflops_per_s}: {row}");
    }
}

fn instances(report: &Value, class: &str) -> Value {
    let mut nodes = rows(&report["analysis"]["modules"]["present"]["nodes"]);
    nodes.find(|node| node["class"] == class).unwrap()["instances"].clone()
}

/// In percent of all kernel time.
fn share(report: &Value, category: &str) -> f64 {
    let categories = || rows(&report["analysis"]["kernels"]["present"]["categories"]);
    let time = |row: &Value| row["tally"]["total_ns"].as_f64().unwrap();
    let own_time: f64 = categories().filter(|row| row["category"] == category).map(time).sum();
    100.0 * own_time / categories().map(time).sum::<f64>()
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn vllm_in_prefill_and_in_decode() {
    let products = [
        Product { m: 1006, n: 24576, k: 4096, calls: 72, time_us: 18_951.501 },
        Product { m: 1006, n: 4096, k: 12288, calls: 72, time_us: 8940.745 },
        Product { m: 1006, n: 6144, k: 4096, calls: 72, time_us: 4835.876 },
        Product { m: 7, n: 24576, k: 4096, calls: 144, time_us: 7145.797 },
    ];
    assert_rates(&report("traces/lab/vllm_8b_eager_shapes.json.gz"), &products);
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn one_rank_of_eight_with_custom_all_reduces() {
    let report = report("traces/torch/vllm_b200_8gpu_rank0_prefill.json.gz");
    let products = [
        Product { m: 888, n: 640, k: 2880, calls: 36, time_us: 287.423 },
        Product { m: 888, n: 128, k: 2880, calls: 36, time_us: 236.22 },
        Product { m: 888, n: 2880, k: 512, calls: 36, time_us: 227.615 },
        Product { m: 1, n: 25136, k: 2880, calls: 1, time_us: 33.504 },
    ];
    assert_rates(&report, &products);
    assert_eq!(instances(&report, "TransformerBlock"), 36);
    let mut messages = rows(&report["metrics"]["collectives"]["messages"]);
    assert_eq!(messages.find(|row| row["bytes"] == 888 * 2880 * 2).unwrap()["ranks"], 8);
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn transformers_on_rocm() {
    let report = report("traces/field/hf_qwen_mi300_shapes.json.gz");
    let products = [
        Product { m: 8944, n: 2816, k: 1024, calls: 48, time_us: 5308.273 },
        Product { m: 8944, n: 1024, k: 1024, calls: 72, time_us: 2954.763 },
        Product { m: 8944, n: 1024, k: 2816, calls: 24, time_us: 2374.795 },
    ];
    assert_rates(&report, &products);
    assert_eq!(instances(&report, "Qwen2DecoderLayer"), 24);
    assert!(share(&report, "norm") + share(&report, "rope") > share(&report, "glue"));
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn samplers_and_llama_cpp_get_their_categories() {
    assert!((share(&report("cases/runs/sampler_sort.json.gz"), "sampling") - 42.7).abs() < 0.1);
    assert!((share(&report("traces/field/vllm_marlin_moe_warmup.json.gz"), "sampling") - 6.7).abs() < 0.2);
    assert!(share(&report("cases/runs/llamacpp.sqlite.gz"), "other") < 5.0);
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn a_capture_that_pcie_bounds_shows_it() {
    let report = report("traces/nsight/a100_gpu_metrics_streams.sqlite");
    let mut counters = rows(&report["analysis"]["gpu_counters"]["present"]).map(|row| &row["overall"]);
    let pcie = counters.find(|counter| counter["name"] == "PCIe to the GPU").unwrap();
    assert_eq!(pcie["mean"].as_f64().unwrap().round(), 75.0);
}
