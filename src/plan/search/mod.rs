//! The one search: every setup at a ladder of loads, then the deployments that can be built of those instances.

mod deployment;
mod instance;

pub use self::deployment::{Breach, Deployment, Mode, Pool};
pub use self::instance::{Instance, Role};
use super::study::{Case, Study};
use crate::knowledge::hardware::Device;

/// One workload on one kind of GPU.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub study: &'a Study,
    pub case: &'a Case,
    pub device: &'a Device,
}

/// What a search found. Every instance fits in memory; a deployment may break limits.
pub struct Candidates {
    pub instances: Vec<Instance>,
    pub deployments: Vec<Deployment>,
}

impl Search<'_> {
    pub fn run(&self, modes: &[Mode]) -> Candidates {
        let (mut instances, mut deployments) = (Vec::new(), Vec::new());
        if modes.contains(&Mode::Aggregated) {
            instances = self.instances(Role::Both);
            deployments.extend(instances.iter().map(|instance| self.aggregated(instance)));
        }
        let splits = Vec::from_iter(modes.iter().filter(|mode| **mode != Mode::Aggregated));
        if !splits.is_empty() {
            let [prefills, decodes] = [Role::Prefill, Role::Decode].map(|role| self.instances(role));
            // Whole replicas make a small instance worth trying even where a larger one is better per GPU.
            let [best_prefills, best_decodes] = [&prefills, &decodes].map(|all| frontier_by_size(all));
            let has_both_measured = [&prefills, &decodes].iter().all(|all| all.iter().any(|own| own.is_measured));
            for prefill in &best_prefills {
                let is_partner = |decode: &&&Instance| {
                    let is_same_weights = prefill.setup.precision == decode.setup.precision;
                    if prefill.is_measured == decode.is_measured { is_same_weights } else { !has_both_measured }
                };
                for decode in best_decodes.iter().filter(is_partner) {
                    deployments.extend(splits.iter().filter_map(|mode| self.split(**mode, prefill, decode)));
                }
            }
            instances.extend(prefills.into_iter().chain(decodes));
        }
        Candidates { instances, deployments }
    }

    /// Inside every limit. With a throughput floor, the smallest that reaches it; otherwise the fastest.
    pub fn best<'a>(&self, deployments: impl IntoIterator<Item = &'a Deployment>) -> Option<&'a Deployment> {
        let merit = |own: &Deployment| match own.mode {
            Mode::Ratio => (0.0, own.tokens_per_gpu_s()),
            _ if self.study.least_tokens_per_s.is_some() => (-own.gpus, own.tokens_per_s),
            _ => (own.tokens_per_s, -own.gpus),
        };
        let inside = deployments.into_iter().filter(|own| self.breaches(own).next().is_none());
        inside.reduce(|best, own| if merit(own) > merit(best) { own } else { best })
    }
}

/// The frontier of each size and precision.
pub fn frontier_by_size(instances: &[Instance]) -> Vec<&Instance> {
    let kind =
        |own: &Instance| (own.is_measured, own.gpus(), own.setup.precision.weights.key(), own.setup.precision.kv.key());
    let mut sorted = Vec::from_iter(instances);
    sorted.sort_by_key(|own| kind(own));
    let kinds = sorted.chunk_by(|a, b| kind(a) == kind(b));
    kinds.flat_map(|own| frontier(own.iter().copied(), |own| (own.latency().0, own.tokens_per_gpu_s))).collect()
}

/// The items that no other beats on both counts, from the lowest cost up. `measure` gives a cost and a gain.
pub fn frontier<T>(items: impl IntoIterator<Item = T>, measure: impl Fn(&T) -> (f64, f64)) -> Vec<T> {
    let mut items = Vec::from_iter(items.into_iter().map(|item| (measure(&item), item)));
    items.sort_by(|(a, _), (b, _)| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1)));
    let mut best = f64::NEG_INFINITY;
    items.retain(|((_, gain), _)| (*gain > best).then(|| best = *gain).is_some());
    items.into_iter().map(|(_, item)| item).collect()
}
