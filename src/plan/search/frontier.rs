//! Pareto frontiers of throughput against latency.

use super::instance::EngineInstance;
use crate::knowledge::units::Seconds;

#[derive(Clone, Copy)]
pub struct Tradeoff {
    pub latency: Seconds,
    pub tokens_per_gpu_s: f64,
}

impl EngineInstance {
    pub fn tradeoff(&self) -> Tradeoff {
        Tradeoff { latency: self.latency(), tokens_per_gpu_s: self.tokens_per_gpu_s }
    }
}

/// The items that no other beats on both counts, from the lowest latency up.
pub fn frontier<T>(items: impl IntoIterator<Item = T>, tradeoff: impl Fn(&T) -> Tradeoff) -> Vec<T> {
    let mut sorted: Vec<_> = items.into_iter().map(|item| (tradeoff(&item), item)).collect();
    sorted.sort_by(|(a, _), (b, _)| {
        a.latency.0.total_cmp(&b.latency.0).then(b.tokens_per_gpu_s.total_cmp(&a.tokens_per_gpu_s))
    });
    // Each item is slower than those before it, so it stays only if it gives more than all of them.
    let mut kept = Vec::new();
    let mut highest_rate = f64::NEG_INFINITY;
    for (tradeoff, item) in sorted {
        if tradeoff.tokens_per_gpu_s > highest_rate {
            highest_rate = tradeoff.tokens_per_gpu_s;
            kept.push(item);
        }
    }
    kept
}

/// The frontier of each size and precision. Whole replicas make a small instance worth trying even where a larger one
/// is better per GPU.
pub fn frontier_by_size<'a>(instances: impl IntoIterator<Item = &'a EngineInstance>) -> Vec<&'a EngineInstance> {
    let kind = |instance: &EngineInstance| {
        let precision = instance.setup.precision;
        (instance.is_measured, instance.gpus(), precision.weights.key(), precision.kv.key())
    };
    let mut sorted: Vec<_> = instances.into_iter().collect();
    sorted.sort_by_key(|instance| kind(instance));
    let kinds = sorted.chunk_by(|a, b| kind(a) == kind(b));
    kinds.flat_map(|alike| frontier(alike.iter().copied(), |instance| instance.tradeoff())).collect()
}
