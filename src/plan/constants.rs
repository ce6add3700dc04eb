//! Every number in the model that is not on a data sheet. Their fitted values are in `fitted`.

use enum_map::{Enum, EnumMap};

/// Which measurements set a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FittedTo {
    /// Each preset has its own value.
    Both,
    /// The tuned preset keeps the starting value.
    Latency,
    /// Both presets use the one value.
    Mlperf,
    Video,
    Nothing,
}

pub struct Definition {
    pub key: &'static str,
    pub fitted_to: FittedTo,
    pub least: f64,
    pub most: f64,
    /// The value that a fit starts from.
    pub start: f64,
    pub meaning: &'static str,
}

/// A value for each constant.
pub type Constants = EnumMap<Constant, f64>;

macro_rules! constants {
    ($(
        $name:ident $key:literal, fitted to $source:ident, from $least:literal to $most:literal,
        starts at $start:literal: $meaning:literal;
    )*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
        pub enum Constant { $($name),* }

        impl Constant {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn definition(self) -> Definition {
                match self {$(
                    Self::$name => Definition {
                        key: $key,
                        fitted_to: FittedTo::$source,
                        least: $least,
                        most: $most,
                        start: $start,
                        meaning: $meaning,
                    },
                )*}
            }
        }
    };
}

// No share may pass 1, which is what keeps every prediction behind the roofline.
constants! {
    MatrixCompute "matrix_compute", fitted to Both, from 0.2 to 1.0, starts at 0.7:
        "Share of the peak rate that a matrix product reaches";
    ExpertCompute "expert_compute", fitted to Both, from 0.1 to 1.0, starts at 0.5:
        "Share of the peak rate that experts reach";
    AttentionCompute "attention_compute", fitted to Both, from 0.25 to 0.75, starts at 0.5:
        "Share of the peak rate that attention reaches";
    NarrowFormat "narrow_format", fitted to Both, from 0.55 to 1.0, starts at 0.85:
        "What is kept of each doubling of the peak rate, to FP8 and to FP4";
    PowerLimit "power_limit", fitted to Mlperf, from 0.0 to 0.95, starts at 0.3:
        "Exponent of watts per TFLOPS, below an H100's, in the rate sustained";
    Bandwidth "bandwidth", fitted to Both, from 0.3 to 1.0, starts at 0.8:
        "Share of the memory bandwidth that weights and activations get";
    ExpertBandwidth "expert_bandwidth", fitted to Both, from 0.2 to 1.0, starts at 0.8:
        "Share of the memory bandwidth that experts get";
    CacheBandwidth "cache_bandwidth", fitted to Both, from 0.2 to 1.0, starts at 0.8:
        "Share of the memory bandwidth that the KV cache gets";
    Widening "widening", fitted to Latency, from 0.3 to 1.0, starts at 0.8:
        "What is kept of the bandwidth where narrow weights must be widened before use";
    OtherVendor "other_vendor", fitted to Mlperf, from 0.3 to 1.0, starts at 0.85:
        "AMD's shares over NVIDIA's. Assumed for Ascend too";
    ExpertPadding "expert_padding", fitted to Both, from 0.0 to 256.0, starts at 32.0:
        "Rows that an expert computes in vain, to fill its last tile";
    ExpertImbalance "expert_imbalance", fitted to Latency, from 0.0 to 1.0, starts at 0.05:
        "Extra time of the busiest expert group, for each doubling of EP";
    PipelineBubble "pipeline_bubble", fitted to Mlperf, from 0.0 to 1.0, starts at 0.1:
        "Time that stages wait for each other, for each doubling of PP";
    LinkBandwidth "link_bandwidth", fitted to Latency, from 0.2 to 1.0, starts at 0.7:
        "Share of a link's bandwidth that a collective gets";
    PcieBandwidth "pcie_bandwidth", fitted to Mlperf, from 0.1 to 1.0, starts at 0.35:
        "Share of PCIe's bandwidth that a collective gets, where the GPUs share the host's bridges";
    LinkLatencyUs "link_latency_us", fitted to Latency, from 0.5 to 30.0, starts at 4.0:
        "Latency of a collective, for each doubling of its ranks";
    NetworkLatencyUs "network_latency_us", fitted to Nothing, from 15.0 to 15.0, starts at 15.0:
        "Latency of a collective, for each doubling of its nodes";
    VllmKernelUs "vllm_kernel_us", fitted to Latency, from 0.5 to 20.0, starts at 2.5:
        "Fixed cost of an operator in vLLM";
    SglangKernelUs "sglang_kernel_us", fitted to Latency, from 0.5 to 20.0, starts at 2.5:
        "Fixed cost of an operator in SGLang";
    TrtllmKernelUs "trtllm_kernel_us", fitted to Both, from 0.5 to 20.0, starts at 2.5:
        "Fixed cost of an operator in TensorRT-LLM";
    // vLLM's quickest public steps all take 3 ms with their scheduling, so those hosts take no longer than this.
    VllmStepMs "vllm_step_ms", fitted to Latency, from 1.0 to 6.0, starts at 2.9:
        "Host time for each step, which the GPU's work hides if it is longer, in vLLM";
    SglangStepMs "sglang_step_ms", fitted to Latency, from 1.0 to 6.0, starts at 2.0:
        "Host time for each step, which the GPU's work hides if it is longer, in SGLang";
    TrtllmStepMs "trtllm_step_ms", fitted to Latency, from 1.0 to 6.0, starts at 2.0:
        "Host time for each step, which the GPU's work hides if it is longer, in TensorRT-LLM";
    VllmLaunchUs "vllm_launch_us", fitted to Latency, from 10.0 to 300.0, starts at 50.0:
        "Host time for each operator of a step with prompts, in vLLM";
    SglangLaunchUs "sglang_launch_us", fitted to Latency, from 10.0 to 300.0, starts at 50.0:
        "Host time for each operator of a step with prompts, in SGLang";
    TrtllmLaunchUs "trtllm_launch_us", fitted to Both, from 10.0 to 300.0, starts at 20.0:
        "Host time for each operator of a step with prompts, in TensorRT-LLM";
    SchedulingUs "scheduling_us", fitted to Both, from 0.0 to 100.0, starts at 5.0:
        "Host time in each step, for each request in it";
    Lockstep "lockstep", fitted to Both, from 0.0 to 1.0, starts at 0.5:
        "How independently prompts reach DP groups and stages: 0 is all at once";
    RequestMs "request_ms", fitted to Latency, from 5.0 to 40.0, starts at 5.0:
        "Time in the front end, for each request";
    TokenisingUs "tokenising_us", fitted to Latency, from 0.0 to 10.0, starts at 0.0:
        "Time in the front end, for each token of a prompt";
    VllmStepsBefore "vllm_steps_before", fitted to Latency, from 0.0 to 30.0, starts at 1.0:
        "Steps that a busy engine takes to admit a request and return its first token, in vLLM";
    SglangStepsBefore "sglang_steps_before", fitted to Latency, from 0.0 to 30.0, starts at 1.0:
        "Steps that a busy engine takes to admit a request and return its first token, in SGLang";
    TrtllmStepsBefore "trtllm_steps_before", fitted to Latency, from 0.0 to 30.0, starts at 1.0:
        "Steps that a busy engine takes to admit a request and return its first token, in TensorRT-LLM";
    Burst "burst", fitted to Latency, from 0.0 to 4.0, starts at 1.0:
        "Requests that are prefilled ahead of a new one under load";
    BurstDecay "burst_decay", fitted to Latency, from 0.0 to 0.5, starts at 0.1:
        "Exponent of a request's lengths in how far its client drifts from the others";
    VllmBurst "vllm_burst", fitted to Latency, from 0.0 to 0.5, starts at 0.02:
        "Share of the concurrency that adds to a burst, in vLLM";
    SglangBurst "sglang_burst", fitted to Latency, from 0.0 to 0.5, starts at 0.02:
        "Share of the concurrency that adds to a burst, in SGLang";
    TrtllmBurst "trtllm_burst", fitted to Latency, from 0.0 to 0.5, starts at 0.02:
        "Share of the concurrency that adds to a burst, in TensorRT-LLM";
    VideoTime "video_time", fitted to Video, from 0.4 to 1.6, starts at 1.0:
        "Time of a video model's kernels over that of a language model's";
    ServerLoad "server_load", fitted to Mlperf, from 0.3 to 1.0, starts at 0.9:
        "MLPerf only: share of capacity used under random arrivals";
    TailLatency "tail_latency", fitted to Mlperf, from 0.3 to 1.0, starts at 0.8:
        "MLPerf only: mean TPOT over its 99th percentile";
    Queueing "queueing", fitted to Mlperf, from 0.0 to 10.0, starts at 1.0:
        "MLPerf only: how much more is kept idle as a prefill nears the TTFT limit";
    RoundGain "round_gain", fitted to Mlperf, from 0.0 to 0.3, starts at 0.03:
        "MLPerf only: what software gains from one round to the next";
}
