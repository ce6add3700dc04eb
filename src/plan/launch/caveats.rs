//! What the commands cannot do by themselves.

use super::server::Server;
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Vendor;
use crate::knowledge::precision::NumberFormat;
use crate::plan::search::Role;

struct Caveat {
    applies: fn(&Server) -> bool,
    sentence: &'static str,
}

const CAVEATS: [Caveat; 9] = [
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
        applies: |server| server.search.device.vendor != Vendor::Nvidia,
        sentence: "Use the engine's build for this vendor.",
    },
    Caveat {
        applies: |server| server.instance.role != Role::Both,
        sentence: "Dynamo's workers find each other through etcd, so start that first.",
    },
    Caveat { applies: |_| true, sentence: "Flags change between releases, so check them against yours." },
];

fn needs_checkpoint(server: &Server) -> bool {
    server.instance.setup.precision.weights != server.search.study.model.format && !server.quantises_on_load()
}

fn has_partly_spread_experts(server: &Server) -> bool {
    let layout = server.instance.setup.layout;
    layout.ep > 1 && layout.expert_tp() > 1
}

pub fn caveats(servers: &[Server]) -> Vec<&'static str> {
    CAVEATS.iter().filter(|caveat| servers.iter().any(caveat.applies)).map(|caveat| caveat.sentence).collect()
}
