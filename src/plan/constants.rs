//! Every number in the model that is not on a data sheet. `examples/fit.rs` writes their values to `data/fitted.toml`.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    /// Engines as they come, fitted to latency measurements.
    Serving,
    /// Engines tuned by their vendors for one workload, fitted to MLPerf results.
    Tuned,
}

/// Which measurements set a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Each preset has its own value.
    Both,
    /// The tuned preset keeps the starting value.
    Latency,
    /// Both presets use it.
    Mlperf,
    Video,
    Assumed,
}

pub struct Definition {
    pub key: &'static str,
    pub source: Source,
    pub least: f64,
    pub start: f64,
    pub most: f64,
    pub meaning: &'static str,
}

macro_rules! constants {
    ($($name:ident $key:literal $source:ident $least:literal $start:literal $most:literal $meaning:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Constant { $($name),* }

        impl Constant {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn definition(self) -> Definition {
                match self {$(
                    Self::$name => Definition {
                        key: $key, source: Source::$source, least: $least, start: $start, most: $most, meaning: $meaning,
                    },
                )*}
            }
        }
    };
}

// No share may pass 1, which is what keeps every prediction behind the roofline.
constants! {
    MatrixCompute "matrix_compute" Both 0.2 0.7 1.0 "Share of the peak rate that a matrix product reaches";
    ExpertCompute "expert_compute" Both 0.1 0.5 1.0 "Share of the peak rate that experts reach";
    AttentionCompute "attention_compute" Both 0.25 0.5 0.75 "Share of the peak rate that attention reaches";
    NarrowFormat "narrow_format" Both 0.55 0.85 1.0 "What is kept of each doubling of the peak rate, to FP8 and to FP4";
    PowerLimit "power_limit" Mlperf 0.0 0.3 0.95 "Exponent of watts per TFLOPS, below an H100's, in the rate sustained";
    Bandwidth "bandwidth" Both 0.3 0.8 1.0 "Share of the memory bandwidth that weights and activations get";
    ExpertBandwidth "expert_bandwidth" Both 0.2 0.8 1.0 "Share of the memory bandwidth that experts get";
    CacheBandwidth "cache_bandwidth" Both 0.2 0.8 1.0 "Share of the memory bandwidth that the KV cache gets";
    Widening "widening" Latency 0.3 0.8 1.0 "What is kept of the bandwidth where narrow weights must be widened before use";
    OtherVendor "other_vendor" Mlperf 0.3 0.85 1.0 "AMD's shares over NVIDIA's. Assumed for Ascend too";
    ExpertPadding "expert_padding" Both 0.0 32.0 256.0 "Rows that an expert computes in vain, to fill its last tile";
    ExpertImbalance "expert_imbalance" Latency 0.0 0.05 1.0 "Extra time of the busiest expert group, for each doubling of EP";
    PipelineBubble "pipeline_bubble" Mlperf 0.0 0.1 1.0 "Time that stages wait for each other, for each doubling of PP";
    LinkBandwidth "link_bandwidth" Latency 0.2 0.7 1.0 "Share of a link's bandwidth that a collective gets";
    PcieBandwidth "pcie_bandwidth" Mlperf 0.1 0.35 1.0 "Share of PCIe's bandwidth that a collective gets, where the GPUs share the host's bridges";
    LinkLatency "link_latency_us" Latency 0.5 4.0 30.0 "Latency of a collective, for each doubling of its ranks";
    NetworkLatency "network_latency_us" Assumed 15.0 15.0 15.0 "Latency of a collective, for each doubling of its nodes";
    VllmKernel "vllm_kernel_us" Latency 0.5 2.5 20.0 "Fixed cost of an operator in vLLM";
    SglangKernel "sglang_kernel_us" Latency 0.5 2.5 20.0 "Fixed cost of an operator in SGLang";
    TrtllmKernel "trtllm_kernel_us" Both 0.5 2.5 20.0 "Fixed cost of an operator in TensorRT-LLM";
    VllmLaunch "vllm_launch_us" Latency 0.0 50.0 200.0 "Host time for each operator of a step with prompts, in vLLM";
    SglangLaunch "sglang_launch_us" Latency 0.0 50.0 200.0 "Host time for each operator of a step with prompts, in SGLang";
    TrtllmLaunch "trtllm_launch_us" Both 0.0 20.0 200.0 "Host time for each operator of a step with prompts, in TensorRT-LLM";
    Scheduling "scheduling_us" Both 0.0 5.0 100.0 "Host time in each step, for each request in it";
    Lockstep "lockstep" Both 0.0 0.5 1.0 "How independently prompts reach DP groups and stages: 0 is all at once";
    Request "request_ms" Latency 0.0 5.0 15.0 "Time in the front end, for each request";
    StepsBefore "steps_before" Latency 0.0 1.0 8.0 "Steps that a busy engine takes to admit a request and return its first token";
    Burst "burst" Latency 0.0 1.0 4.0 "Requests that are prefilled ahead of a new one under load";
    VllmBurst "vllm_burst" Latency 0.0 0.02 0.5 "Share of the concurrency that adds to a burst, in vLLM";
    SglangBurst "sglang_burst" Latency 0.0 0.02 0.5 "Share of the concurrency that adds to a burst, in SGLang";
    TrtllmBurst "trtllm_burst" Latency 0.0 0.02 0.5 "Share of the concurrency that adds to a burst, in TensorRT-LLM";
    VideoTime "video_time" Video 0.4 1.0 1.6 "Time of a video model's kernels over that of a language model's";
    ServerLoad "server_load" Mlperf 0.3 0.9 1.0 "MLPerf only: share of capacity used under random arrivals";
    TailLatency "tail_latency" Mlperf 0.3 0.8 1.0 "MLPerf only: mean TPOT over its 99th percentile";
    Queueing "queueing" Mlperf 0.0 1.0 10.0 "MLPerf only: how much more is kept idle as a prefill nears the TTFT limit";
    RoundGain "round_gain" Mlperf 0.0 0.03 0.3 "MLPerf only: what software gains from one round to the next";
}

#[derive(Clone, Debug, PartialEq)]
pub struct Constants([f64; Constant::ALL.len()]);

impl Constants {
    pub fn from_fn(value: impl Fn(Constant) -> f64) -> Self {
        Self(std::array::from_fn(|index| value(Constant::ALL[index])))
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub fn starting() -> Self {
        Self::from_fn(|constant| constant.definition().start)
    }
}

impl Index<Constant> for Constants {
    type Output = f64;
    fn index(&self, constant: Constant) -> &f64 {
        &self.0[constant as usize]
    }
}

impl IndexMut<Constant> for Constants {
    fn index_mut(&mut self, constant: Constant) -> &mut f64 {
        &mut self.0[constant as usize]
    }
}

/// How predictions did on measurements that they were not fitted to.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Band {
    /// Four in five measurements were between these multiples of the prediction.
    pub low: f64,
    pub high: f64,
    /// The mean absolute error, in percent.
    pub error: f64,
    pub rows: u32,
}

#[derive(Deserialize)]
pub struct Fitted {
    /// Serving, then tuned.
    constants: BTreeMap<String, [f64; 2]>,
    pub latency_devices: Vec<String>,
    pub mlperf_devices: Vec<String>,
    pub video_devices: Vec<String>,
    pub bands: Bands,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Bands {
    pub tpot: Band,
    pub ttft: Band,
    pub throughput: Band,
    pub disaggregated_tpot: Band,
    pub disaggregated_ttft: Band,
    pub disaggregated_throughput: Band,
    pub mlperf: Band,
    pub video: Band,
}

pub static FITTED: LazyLock<Fitted> = LazyLock::new(|| crate::knowledge::table(include_str!("data/fitted.toml")));

impl Preset {
    pub fn constants(self) -> &'static Constants {
        static PRESETS: LazyLock<[Constants; 2]> = LazyLock::new(|| {
            [0, 1].map(|preset| {
                Constants::from_fn(|constant| {
                    let Definition { key, start, .. } = constant.definition();
                    FITTED.constants.get(key).map_or(start, |values| values[preset])
                })
            })
        });
        &PRESETS[self as usize]
    }

    pub fn was_fitted_on(self, device: &str) -> bool {
        [&FITTED.latency_devices, &FITTED.mlperf_devices][self as usize].iter().any(|id| id == device)
    }
}
