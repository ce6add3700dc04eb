//! How each serving engine differs in a prediction. Its flags are in `launch`.

use super::constants::Constant;
use crate::knowledge::engines::Engine;

pub struct EngineTraits {
    /// How links, benchmark tables and Dynamo spell the engine.
    pub key: &'static str,
    pub kernel_cost: Constant,
    pub launch_cost: Constant,
    pub burst_share: Constant,
    /// It stops decoding in order to prefill, and then takes all the prompts that wait.
    pub pauses_decodes: bool,
}

pub fn traits(engine: Engine) -> EngineTraits {
    match engine {
        Engine::Vllm => EngineTraits {
            key: "vllm",
            kernel_cost: Constant::VllmKernelUs,
            launch_cost: Constant::VllmLaunchUs,
            burst_share: Constant::VllmBurst,
            pauses_decodes: false,
        },
        Engine::Sglang => EngineTraits {
            key: "sglang",
            kernel_cost: Constant::SglangKernelUs,
            launch_cost: Constant::SglangLaunchUs,
            burst_share: Constant::SglangBurst,
            pauses_decodes: true,
        },
        Engine::Trtllm => EngineTraits {
            key: "trtllm",
            kernel_cost: Constant::TrtllmKernelUs,
            launch_cost: Constant::TrtllmLaunchUs,
            burst_share: Constant::TrtllmBurst,
            pauses_decodes: false,
        },
    }
}
