//! One replica at one load.

use crate::knowledge::units::Seconds;
use crate::plan::layout::GpuLayout;
use crate::plan::serving::{Role, Service};
use crate::plan::study::Setup;

#[derive(Clone, Copy, Debug)]
pub struct EngineInstance {
    pub role: Role,
    pub setup: Setup,
    /// Under an arrival rate, this is the mean.
    pub concurrency: f64,
    /// The most requests that the engine is allowed to run at once.
    pub most_running: f64,
    pub service: Service,
    /// This counts prompt tokens for a prefill instance, and output tokens for the others.
    pub tokens_per_gpu_s: f64,
    /// The time in which a prefill instance sends on a prompt's KV cache.
    pub handover: Seconds,
    pub is_measured: bool,
}

impl EngineInstance {
    pub fn gpus(&self) -> u32 {
        self.setup.layout.gpus()
    }

    /// The latency that its role answers for.
    pub fn latency(&self) -> Seconds {
        match self.role {
            Role::Prefill => self.service.ttft,
            Role::Both | Role::Decode => self.service.tpot,
        }
    }

    /// A text that finds it again among the results of the same search. Links keep it, so its form must not change.
    pub fn id(&self) -> String {
        let Setup { layout: GpuLayout { tp, dp, ep, pp }, precision, token_budget, drafts } = self.setup;
        if self.is_measured {
            return format!("measured-{tp}-{:.4}", self.latency().ms());
        }
        let weights = precision.weights.key();
        let kv = precision.kv.key();
        format!("{tp}-{dp}-{ep}-{pp}-{weights}-{kv}-{token_budget}-{drafts}-{}", self.concurrency)
    }

    /// The concurrency that the id of a predicted instance ends in.
    pub fn concurrency_in(id: &str) -> Option<u32> {
        id.rsplit('-').next()?.parse().ok()
    }
}
