//! What the commands cannot do by themselves.

use super::server::Server;
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Vendor;
use crate::knowledge::models::Moe;
use crate::knowledge::precision::NumberFormat;
use crate::plan::search::Role;

const FP8_BLOCK: u32 = 128;

struct Caveat {
    applies: fn(&Server) -> bool,
    sentence: &'static str,
}

const CAVEATS: [Caveat; 14] = [
    Caveat { applies: needs_checkpoint, sentence: "Replace the model with a checkpoint in the chosen weight format." },
    Caveat {
        applies: |server| server.instance.setup.precision.kv == NumberFormat::Int8,
        sentence: "The commands do not set an INT8 KV cache: that depends on the build.",
    },
    Caveat {
        applies: |server| server.speculates(),
        sentence: "The speculation flags assume that the model has its own MTP head.",
    },
    Caveat {
        applies: |server| server.nodes() > 1,
        sentence: "A replica spans several nodes: add the engine's multi-node flags, or use the YAML.",
    },
    Caveat {
        applies: |server| server.instance.is_measured,
        sentence: "The profile gives only a number of GPUs, which is written here as TP.",
    },
    Caveat {
        applies: |server| server.engine() == Engine::Vllm && has_partly_spread_experts(server),
        sentence: "vLLM spreads experts over all of TP × DP or not at all.",
    },
    Caveat {
        applies: |server| server.engine() == Engine::Trtllm && has_split_attention_groups(server),
        sentence: "TensorRT-LLM has no TP inside a DP group, so the commands give each GPU a group of its own. That \
            is not the layout that was predicted: set TP or DP to 1.",
    },
    Caveat {
        applies: |server| server.search.device.vendor != Vendor::Nvidia,
        sentence: "Use the engine's build for this vendor.",
    },
    Caveat {
        applies: |server| server.instance.role != Role::Both,
        sentence: "Dynamo's workers find each other through etcd, so start that first. Workers on one machine each \
            need their own `CUDA_VISIBLE_DEVICES` and ports.",
    },
    Caveat {
        applies: |server| server.has_remote_code(),
        sentence: "The commands let the engine run the code in the model's repository, which it needs.",
    },
    Caveat {
        applies: |server| {
            server.engine() == Engine::Sglang && server.dispatches_to_experts() && !server.can_use_deepep()
        },
        sentence: "The prediction sends tokens straight to their experts: add a `--moe-a2a-backend` that suits your \
            GPUs, weights and batch.",
    },
    Caveat {
        applies: splits_fp8_blocks,
        sentence: "An FP8 checkpoint with scales in blocks of 128 will not load with its experts split this finely: \
            use EP, or one with a scale for each tensor.",
    },
    Caveat {
        applies: |server| server.search.longest_context(Role::Both) > server.search.study.model.max_context.into(),
        sentence: "The context limit is the model's own, so the longest requests will be refused.",
    },
    Caveat {
        applies: |_| true,
        sentence: "The flags are those of vLLM 0.35, SGLang 1.0, TensorRT-LLM 1.3 and Dynamo 1.6, and change between \
            releases.",
    },
];

fn needs_checkpoint(server: &Server) -> bool {
    server.instance.setup.precision.weights != server.search.study.model.format && !server.quantises_on_load()
}

fn splits_fp8_blocks(server: &Server) -> bool {
    let setup = server.instance.setup;
    let is_split_unevenly = |moe: Moe| !moe.ffn.is_multiple_of(FP8_BLOCK * setup.layout.expert_tp());
    setup.precision.weights == NumberFormat::Fp8
        && !server.quantises_on_load()
        && setup.layout.expert_tp() > 1
        && server.search.study.model.moe.is_some_and(is_split_unevenly)
}

fn has_partly_spread_experts(server: &Server) -> bool {
    let layout = server.instance.setup.layout;
    layout.ep > 1 && layout.expert_tp() > 1
}

fn has_split_attention_groups(server: &Server) -> bool {
    let layout = server.instance.setup.layout;
    layout.tp > 1 && layout.dp > 1
}

pub fn caveats(servers: &[Server]) -> Vec<&'static str> {
    CAVEATS.iter().filter(|caveat| servers.iter().any(caveat.applies)).map(|caveat| caveat.sentence).collect()
}
