//! The servers that a deployment is made of.

use crate::knowledge::engines::Engine;
use crate::knowledge::precision::NumberFormat;
use crate::plan::search::{Deployment, EngineInstance, Mode, Pool, Search};

/// Rounding a ratio to whole replicas may give prefill this many times what it needs.
const MOST_PREFILL_SURPLUS: f64 = 1.2;
const MOST_DECODES_IN_RATIO: u32 = 16;

/// One kind of server, and how many of it to start.
pub struct Server<'a> {
    pub search: Search<'a>,
    pub instance: EngineInstance,
    pub replicas: u32,
}

/// The prefill server, if there is one, and then the one that decodes.
pub fn servers<'a>(search: Search<'a>, deployment: &Deployment) -> Vec<Server<'a>> {
    let scale = match deployment.prefill {
        Some(prefill) if deployment.mode == Mode::Ratio => whole_decodes(prefill.replicas),
        _ => 1.0,
    };
    let server =
        |pool: &Pool| Server { search, instance: pool.instance, replicas: (pool.replicas * scale).ceil() as u32 };
    deployment.pools().map(server).collect()
}

/// The fewest decode replicas for which whole prefill replicas come near the ratio.
fn whole_decodes(prefills_per_decode: f64) -> f64 {
    let is_near =
        |decodes: &f64| (prefills_per_decode * decodes).ceil() <= MOST_PREFILL_SURPLUS * prefills_per_decode * decodes;
    (1..MOST_DECODES_IN_RATIO).map(f64::from).find(is_near).unwrap_or(MOST_DECODES_IN_RATIO.into())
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

    pub fn longest_request(&self) -> u64 {
        self.search.case.workload.full_length() as u64
    }

    pub fn usable_memory_share(&self) -> String {
        format!("{:.2}", 1.0 - self.search.case.workload.reserved)
    }
}
