//! How a replica admits and batches its requests.

use crate::knowledge::units::Bytes;
use crate::plan::engine;
use crate::plan::serving::Role;
use crate::plan::step::Replica;
use crate::plan::workload::Workload;

/// One lane's share of the KV cache, on one GPU.
#[derive(Clone, Copy, Debug)]
pub struct CacheSpace {
    pub capacity: Bytes,
    /// Windows and recurrent states take the same room however long a request grows.
    pub per_request: Bytes,
    pub per_token: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub struct SchedulerRules {
    pub role: Role,
    /// This gives the token budget, the drafts, the prefix hits and the images. Each request has its own lengths.
    pub workload: Workload,
    pub lanes: u32,
    /// The lanes are attention groups whose tokens all go to the same experts.
    pub shares_experts: bool,
    /// The most requests that one lane runs at once.
    pub most_running: usize,
    pub cache: CacheSpace,
    pub pauses_decodes: bool,
    pub reserves_output: bool,
    /// Each batch is chosen while the step before it runs, so a request that comes later misses it.
    pub looks_ahead: bool,
}

impl SchedulerRules {
    /// `most_running` counts the requests of the whole replica.
    pub fn of(replica: &Replica, workload: &Workload, role: Role, most_running: f64) -> Self {
        let layout = replica.layout;
        let traits = engine::traits(replica.pricer.engine);
        // The cache grows more slowly once windows are full, so this line through the mean context never counts short.
        let context = workload.mean_context();
        let per_token = replica.cache(context + 1.0) - replica.cache(context);
        Self {
            role,
            workload: *workload,
            lanes: layout.dp * layout.pp,
            shares_experts: replica.model.moe.is_some() && layout.pp == 1,
            most_running: (most_running / layout.lanes()).ceil().max(1.0) as usize,
            cache: CacheSpace {
                capacity: replica.memory(workload, 0.0, context).free() / f64::from(layout.pp),
                per_request: replica.cache(context) - per_token * context,
                per_token,
            },
            pauses_decodes: traits.pauses_decodes,
            reserves_output: traits.reserves_output,
            looks_ahead: true,
        }
    }
}
