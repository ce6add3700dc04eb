//! Each engine's flags for one server.

use serde_json::json;

use super::server::Server;
use crate::knowledge::engines::Engine;
use crate::plan::engine;
use crate::plan::layout::GpuLayout;
use crate::plan::search::Role;

/// vLLM captures CUDA graphs for steps of up to so many tokens, unless it is told otherwise.
const VLLM_GRAPHED_TOKENS: f64 = 512.0;
/// SGLang's chunks must be whole pages, and each of its page sizes divides this.
const SGLANG_LARGEST_PAGE: f64 = 256.0;
const SGLANG_BOOTSTRAP_PORT: u32 = 12345;

/// Dynamo is built on a release of SGLang from before 1.0, which spells attention DP in another way.
#[derive(Clone, Copy, PartialEq)]
pub enum SglangRelease {
    Current,
    InDynamo,
}

pub struct Flag {
    pub name: &'static str,
    /// A switch has none.
    pub value: Option<String>,
}

#[derive(Default)]
pub struct Flags(pub Vec<Flag>);

impl Flags {
    pub fn set(&mut self, name: &'static str, value: impl ToString) {
        self.0.push(Flag { name, value: Some(value.to_string()) });
    }

    fn switch_on(&mut self, name: &'static str) {
        self.0.push(Flag { name, value: None });
    }

    /// Sets a degree of parallelism, unless it is the default of 1.
    fn set_ways(&mut self, name: &'static str, ways: u32) {
        if ways > 1 {
            self.set(name, ways);
        }
    }

    pub fn add_vllm(&mut self, server: &Server) {
        let setup = server.instance.setup;
        let GpuLayout { tp, dp, ep, pp } = setup.layout;
        self.set("--tensor-parallel-size", tp);
        self.set_ways("--data-parallel-size", dp);
        self.set_ways("--pipeline-parallel-size", pp);
        if ep > 1 {
            self.switch_on("--enable-expert-parallel");
        }
        self.set("--max-num-seqs", (server.instance.most_running / f64::from(dp)).ceil().min(setup.token_budget));
        self.set("--max-num-batched-tokens", setup.token_budget);
        self.set("--max-model-len", server.context_limit());
        self.set("--gpu-memory-utilization", server.usable_memory_share());
        if server.decode_tokens() > VLLM_GRAPHED_TOKENS {
            self.set("--max-cudagraph-capture-size", server.decode_tokens().min(setup.token_budget));
        }
        if server.has_remote_code() {
            self.switch_on("--trust-remote-code");
        }
        if server.quantises_on_load() {
            self.set("--quantization", "fp8");
        }
        if server.has_fp8_cache() {
            self.set("--kv-cache-dtype", "fp8");
        }
        if server.speculates() {
            self.set("--speculative-config", json!({ "method": "mtp", "num_speculative_tokens": setup.drafts as u32 }));
        }
    }

    /// SGLang's TP counts the GPUs of all attention groups, and it shares the chunk size out among them.
    pub fn add_sglang(&mut self, server: &Server, release: SglangRelease) {
        let setup = server.instance.setup;
        let GpuLayout { tp, dp, ep, pp } = setup.layout;
        self.set("--tp-size", tp * dp);
        if release == SglangRelease::Current {
            self.set_ways("--attn-dp-size", dp);
        } else if dp > 1 {
            self.set("--dp-size", dp);
            self.switch_on("--enable-dp-attention");
        }
        self.set_ways("--ep-size", ep);
        if server.can_use_deepep() {
            self.set("--moe-a2a-backend", "deepep");
        }
        self.set_ways("--pp-size", pp);
        // Each attention group gets an equal whole number of these.
        self.set("--max-running-requests", server.lane_batch() * setup.layout.lanes());
        if server.instance.role != Role::Prefill {
            self.set("--cuda-graph-max-bs-decode", server.lane_batch());
        }
        let chunk = (setup.token_budget / SGLANG_LARGEST_PAGE).ceil() * SGLANG_LARGEST_PAGE;
        self.set("--chunked-prefill-size", chunk * f64::from(dp));
        self.set("--context-length", server.context_limit());
        self.set("--mem-fraction-static", server.static_memory_share());
        if server.has_remote_code() {
            self.switch_on("--trust-remote-code");
        }
        if server.quantises_on_load() {
            self.set("--quantization", "fp8");
        }
        if server.has_fp8_cache() {
            self.set("--kv-cache-dtype", "fp8_e4m3");
        }
        if server.speculates() {
            self.set("--speculative-algorithm", "EAGLE");
            self.set("--speculative-num-steps", setup.drafts);
            self.set("--speculative-eagle-topk", 1);
            self.set("--speculative-num-draft-tokens", setup.drafts + 1.0);
        }
    }

    pub fn add_trtllm(&mut self, server: &Server, names: &TrtllmNames) {
        let setup = server.instance.setup;
        self.set(names.tp, setup.layout.stage_gpus());
        self.set_ways(names.ep, setup.layout.ep);
        self.set_ways(names.pp, setup.layout.pp);
        self.set(names.batch, server.lane_batch());
        self.set(names.token_budget, setup.token_budget);
        self.set(names.length, server.context_limit());
        self.set(names.cache_share, server.cache_share_of_free_memory());
    }
}

/// `trtllm-serve` and Dynamo's worker spell the same settings differently.
pub struct TrtllmNames {
    tp: &'static str,
    ep: &'static str,
    pp: &'static str,
    batch: &'static str,
    token_budget: &'static str,
    length: &'static str,
    cache_share: &'static str,
}

pub const TRTLLM_SERVE: TrtllmNames = TrtllmNames {
    tp: "--tp_size",
    ep: "--ep_size",
    pp: "--pp_size",
    batch: "--max_batch_size",
    token_budget: "--max_num_tokens",
    length: "--max_seq_len",
    cache_share: "--free_gpu_memory_fraction",
};

const TRTLLM_WORKER: TrtllmNames = TrtllmNames {
    tp: "--tensor-parallel-size",
    ep: "--expert-parallel-size",
    pp: "--pipeline-parallel-size",
    batch: "--max-batch-size",
    token_budget: "--max-num-tokens",
    length: "--max-seq-len",
    cache_share: "--free-gpu-memory-fraction",
};

/// The settings that TensorRT-LLM has no flag for. They are written as JSON, which is YAML too.
pub fn trtllm_options(server: &Server) -> String {
    let setup = server.instance.setup;
    let mut options = json!({ "enable_chunked_prefill": true, "enable_attention_dp": setup.layout.dp > 1 });
    if server.instance.role != Role::Prefill {
        // By default only some small batches are captured, and the rest run eagerly.
        options["cuda_graph_config"] = json!({ "max_batch_size": server.lane_batch() as u32, "enable_padding": true });
    }
    if server.has_remote_code() {
        options["trust_remote_code"] = true.into();
    }
    if server.has_fp8_cache() {
        // This takes the place of the whole of the cache's settings, so their flag is repeated.
        let share = server.cache_share_of_free_memory().parse::<f64>().ok();
        options["kv_cache_config"] = json!({ "dtype": "fp8", "free_gpu_memory_fraction": share });
    }
    if server.speculates() {
        options["speculative_config"] = json!({ "decoding_type": "MTP", "max_draft_len": setup.drafts as u32 });
    }
    if server.instance.role != Role::Both {
        options["cache_transceiver_config"] = json!({ "backend": "DEFAULT" });
    }
    options.to_string()
}

/// The Python module of Dynamo's wrapper around the engine.
pub fn worker_module(server: &Server) -> String {
    format!("dynamo.{}", engine::traits(server.engine()).key)
}

/// What Dynamo calls a worker that serves only one phase.
pub fn worker_phase(role: Role) -> Option<&'static str> {
    match role {
        Role::Both => None,
        Role::Prefill => Some("prefill"),
        Role::Decode => Some("decode"),
    }
}

pub fn worker_flags(server: &Server) -> Flags {
    let role = server.instance.role;
    let mut flags = Flags::default();
    match server.engine() {
        Engine::Vllm => {
            flags.set("--model", server.model_path());
            flags.add_vllm(server);
            if let Some(phase) = worker_phase(role) {
                let kv_role = if role == Role::Prefill { "kv_producer" } else { "kv_consumer" };
                flags.set("--disaggregation-mode", phase);
                flags.set("--kv-transfer-config", json!({ "kv_connector": "NixlConnector", "kv_role": kv_role }));
            }
        }
        Engine::Sglang => {
            flags.set("--model-path", server.model_path());
            flags.add_sglang(server, SglangRelease::InDynamo);
            if let Some(phase) = worker_phase(role) {
                flags.set("--disaggregation-mode", phase);
                flags.set("--disaggregation-transfer-backend", "nixl");
                flags.set("--disaggregation-bootstrap-port", SGLANG_BOOTSTRAP_PORT);
                // By default it listens on loopback only, where workers on other machines cannot reach it.
                flags.set("--host", "0.0.0.0");
            }
        }
        Engine::Trtllm => {
            flags.set("--model", server.model_path());
            flags.add_trtllm(server, &TRTLLM_WORKER);
            flags.set("--override-engine-args", trtllm_options(server));
            if let Some(phase) = worker_phase(role) {
                flags.set("--disaggregation-mode", phase);
            }
        }
    }
    flags
}
