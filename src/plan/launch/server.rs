//! The servers that a deployment is made of.

use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Vendor;
use crate::knowledge::precision::NumberFormat;
use crate::plan::search::{Deployment, EngineInstance, Pool, Role, Search};
use crate::plan::serving::largest;
use crate::plan::step::Memory;
use crate::plan::study::Setup;

/// Requests are longer than planned now and then, and chat templates and drafts add tokens.
const CONTEXT_SLACK: f64 = 2.0;
const LEAST_CONTEXT_LIMIT: f64 = 4096.0;
/// By default, DeepEP sends no more than this from one rank in a decode step.
const MOST_DEEPEP_TOKENS: f64 = 128.0;

/// One kind of server, and how many of it to start.
pub struct Server<'a> {
    pub search: Search<'a>,
    pub instance: EngineInstance,
    pub replicas: u32,
}

/// The prefill server, if there is one, and then the one that decodes. The deployment must have whole replicas.
pub fn servers<'a>(search: Search<'a>, deployment: &Deployment) -> Vec<Server<'a>> {
    // A prefill server drafts nothing, but it must fill the cache of the draft layer that the decode server has.
    let drafts = deployment.decode.instance.setup.drafts;
    let server = |pool: &Pool| {
        let instance = EngineInstance { setup: Setup { drafts, ..pool.instance.setup }, ..pool.instance };
        Server { search, instance, replicas: pool.replicas as u32 }
    };
    deployment.pools().map(server).collect()
}

impl Server<'_> {
    pub fn engine(&self) -> Engine {
        self.search.study.engine
    }

    /// The path is the user's text, so it is kept from being read as a flag or as a second line.
    pub fn model_path(&self) -> String {
        match self.search.study.model.hub.replace(char::is_control, "?") {
            path if path.is_empty() => "YOUR_MODEL".into(),
            path if path.starts_with('-') => format!("./{path}"),
            path => path,
        }
    }

    pub fn nodes(&self) -> u32 {
        self.instance.gpus().div_ceil(self.search.device.per_node)
    }

    /// Whether the engine itself turns the published weights into the planned format.
    pub fn quantises_on_load(&self) -> bool {
        let is_able = match self.engine() {
            Engine::Vllm | Engine::Sglang => true,
            Engine::Trtllm => false,
        };
        is_able
            && self.search.study.model.format == NumberFormat::Bf16
            && self.instance.setup.precision.weights == NumberFormat::Fp8
    }

    pub fn has_fp8_cache(&self) -> bool {
        self.instance.setup.precision.kv == NumberFormat::Fp8
    }

    pub fn speculates(&self) -> bool {
        self.instance.setup.drafts > 0.0
    }

    pub fn has_remote_code(&self) -> bool {
        self.search.study.model.has_remote_code
    }

    /// The most requests in the batch of one attention group and stage.
    pub fn lane_batch(&self) -> f64 {
        (self.instance.most_running / self.instance.setup.layout.lanes()).ceil()
    }

    pub fn decode_tokens(&self) -> f64 {
        self.lane_batch() * (1.0 + self.instance.setup.drafts)
    }

    /// Whether tokens go straight to the GPUs of their experts, as the prediction assumes under attention DP.
    pub fn dispatches_to_experts(&self) -> bool {
        let layout = self.instance.setup.layout;
        layout.dp > 1 && layout.expert_tp() == 1
    }

    pub fn can_use_deepep(&self) -> bool {
        self.dispatches_to_experts()
            && self.search.device.vendor == Vendor::Nvidia
            && !self.search.device.is_on_pcie()
            && self.search.study.model.format == NumberFormat::Fp8
            && self.instance.setup.precision.weights == NumberFormat::Fp8
            && self.decode_tokens() <= MOST_DEEPEP_TOKENS
    }

    /// Engines refuse to start with a limit that is over the model's, or that their cache cannot hold.
    pub fn context_limit(&self) -> u64 {
        let Search { study, case, device } = self.search;
        let setup = &self.instance.setup;
        let longest = self.search.longest_context(Role::Both);
        let wanted = (CONTEXT_SLACK * longest).max(LEAST_CONTEXT_LIMIT).log2().ceil().exp2();
        let replica = study.replica(device, setup);
        let held = largest(wanted, |context| replica.room(&case.workload_under(setup), context) >= 1.0);
        held.unwrap_or(longest).max(longest).min(study.model.max_context.into()) as u64
    }

    fn memory_when_idle(&self) -> Memory {
        self.search.memory(&self.instance.setup, self.instance.role, 0.0)
    }

    /// vLLM counts all but the reserve.
    pub fn usable_memory_share(&self) -> String {
        let memory = self.memory_when_idle();
        format!("{:.2}", 1.0 - memory.reserved / memory.capacity)
    }

    /// SGLang counts the weights and the cache, but not the activations.
    pub fn static_memory_share(&self) -> String {
        let memory = self.memory_when_idle();
        format!("{:.3}", 1.0 - (memory.reserved + memory.activations) / memory.capacity)
    }

    /// TensorRT-LLM counts the cache's share of what the weights and the activations leave.
    pub fn cache_share_of_free_memory(&self) -> String {
        let memory = self.memory_when_idle();
        format!("{:.3}", (memory.free() / (memory.free() + memory.reserved)).clamp(0.001, 0.999))
    }
}
