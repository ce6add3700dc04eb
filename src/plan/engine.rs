//! How each serving engine differs in a prediction. Its flags are in `launch`.

use super::constants::Constant;
use crate::knowledge::engines::Engine;

pub struct EngineTraits {
    /// How links, benchmark tables and Dynamo spell the engine.
    pub key: &'static str,
    pub kernel_cost: Constant,
    pub step_cost: Constant,
    pub launch_cost: Constant,
    pub steps_before: Constant,
    pub burst_share: Constant,
    /// It stops decoding in order to prefill, and then takes all the prompts that wait.
    pub pauses_decodes: bool,
    /// It admits a request only if the cache has room for all its output, and so never preempts one.
    pub reserves_output: bool,
    /// A step with prompts and no more tokens than this replays graphs between its attention kernels.
    pub most_graphed_tokens: f64,
    /// The memory that it needs beside weights and cache on a large GPU, however little the form reserves.
    pub least_working_gib: f64,
}

pub fn traits(engine: Engine) -> EngineTraits {
    match engine {
        Engine::Vllm => EngineTraits {
            key: "vllm",
            kernel_cost: Constant::VllmKernelUs,
            step_cost: Constant::VllmStepMs,
            launch_cost: Constant::VllmLaunchUs,
            steps_before: Constant::VllmStepsBefore,
            burst_share: Constant::VllmBurst,
            pauses_decodes: false,
            reserves_output: false,
            most_graphed_tokens: 512.0,
            least_working_gib: 0.0,
        },
        Engine::Sglang => EngineTraits {
            key: "sglang",
            kernel_cost: Constant::SglangKernelUs,
            step_cost: Constant::SglangStepMs,
            launch_cost: Constant::SglangLaunchUs,
            steps_before: Constant::SglangStepsBefore,
            burst_share: Constant::SglangBurst,
            pauses_decodes: true,
            reserves_output: false,
            most_graphed_tokens: 0.0,
            least_working_gib: 10.0,
        },
        Engine::Trtllm => EngineTraits {
            key: "trtllm",
            kernel_cost: Constant::TrtllmKernelUs,
            step_cost: Constant::TrtllmStepMs,
            launch_cost: Constant::TrtllmLaunchUs,
            steps_before: Constant::TrtllmStepsBefore,
            burst_share: Constant::TrtllmBurst,
            pauses_decodes: false,
            reserves_output: true,
            most_graphed_tokens: 0.0,
            least_working_gib: 0.0,
        },
    }
}
