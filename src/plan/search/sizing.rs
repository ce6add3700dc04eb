//! How many replicas of its instances a deployment has.

use super::deployment::{Deployment, Mode, Pool};
use super::instance::EngineInstance;
use super::scope::Search;
use crate::knowledge::units::Seconds;
use crate::plan::serving::{largest, queueing};

/// Beyond this the queue for prefill grows too steeply to predict.
const MOST_PREFILL_LOAD: f64 = 0.9;
/// How many prefill replicas may be added to shorten their queue.
const MOST_SPARE_PREFILLS: u32 = 7;

impl Search<'_> {
    /// The replicas that reach the throughput floor. With no floor, any number is of use.
    fn useful_replicas(&self, instance: &EngineInstance) -> f64 {
        let tokens_per_s = instance.service.requests_per_s * self.case.workload.output;
        match self.study.least_tokens_per_s {
            Some(floor) if self.study.wants_fewest_gpus() => (floor / tokens_per_s).ceil(),
            _ => f64::INFINITY,
        }
    }

    pub fn assemble(&self, mode: Mode, prefill: Option<Pool>, decode: Pool) -> Deployment {
        let service = decode.instance.service;
        let requests_per_s = service.requests_per_s * decode.replicas;
        let ttft = prefill.map_or(service.ttft, |prefill| split_ttft(mode, &prefill, requests_per_s));
        let gpus = prefill.iter().chain([&decode]).map(Pool::gpus).sum();
        let tokens_per_s = requests_per_s * self.case.workload.output;
        Deployment { mode, prefill, decode, gpus, ttft, tpot: service.tpot, requests_per_s, tokens_per_s }
    }

    pub fn aggregated(&self, instance: &EngineInstance) -> Deployment {
        let allowed = (self.most_gpus() / f64::from(instance.gpus())).floor().max(1.0);
        let replicas = self.useful_replicas(instance).min(allowed);
        self.assemble(Mode::Aggregated, None, Pool { instance: *instance, replicas })
    }

    /// The most decode replicas that are allowed and needed, and the fewest prefill replicas that feed them in time.
    pub fn split(&self, mode: Mode, prefill: &EngineInstance, decode: &EngineInstance) -> Option<Deployment> {
        if mode == Mode::Ratio {
            let prefills = Pool { instance: *prefill, replicas: prefills_per_decode(prefill, decode) };
            return Some(self.assemble(mode, Some(prefills), Pool { instance: *decode, replicas: 1.0 }));
        }
        let with_decodes = |replicas| self.with_fewest_prefills(prefill, Pool { instance: *decode, replicas });
        let most_gpus = self.most_gpus();
        let most_decodes = (most_gpus / f64::from(decode.gpus())).min(self.useful_replicas(decode));
        let fits = |replicas| with_decodes(replicas).is_some_and(|deployment| deployment.gpus <= most_gpus);
        with_decodes(largest(most_decodes, fits).unwrap_or(1.0))
    }

    /// A ratio in whole replicas, inside the limit on GPUs if any number of them is.
    pub fn in_whole_replicas(&self, deployment: &Deployment) -> Deployment {
        let Some(prefill) = deployment.prefill.filter(|pool| deployment.mode == Mode::Ratio && pool.replicas > 0.0)
        else {
            return *deployment;
        };
        self.split(Mode::Disaggregated, &prefill.instance, &deployment.decode.instance).unwrap_or_else(|| {
            let prefills = Pool { replicas: (prefill.replicas / MOST_PREFILL_LOAD).ceil(), ..prefill };
            self.assemble(Mode::Disaggregated, Some(prefills), deployment.decode)
        })
    }

    fn with_fewest_prefills(&self, prefill: &EngineInstance, decodes: Pool) -> Option<Deployment> {
        // Spare replicas cannot help with a limit that is missed even with no queue.
        let reachable_limit = self.case.ttft_limit.filter(|limit| prefill.service.ttft + prefill.handover < *limit);
        let fewest = (prefills_per_decode(prefill, &decodes.instance) * decodes.replicas / MOST_PREFILL_LOAD).ceil();
        (0..=MOST_SPARE_PREFILLS)
            .map(|spare| Pool { instance: *prefill, replicas: fewest + f64::from(spare) })
            .map(|prefills| self.assemble(Mode::Disaggregated, Some(prefills), decodes))
            .find(|deployment| reachable_limit.is_none_or(|limit| deployment.ttft <= limit))
    }
}

fn prefills_per_decode(prefill: &EngineInstance, decode: &EngineInstance) -> f64 {
    decode.service.requests_per_s / prefill.service.requests_per_s
}

/// A prompt waits for a prefill replica, is prefilled, and has its cache handed over.
fn split_ttft(mode: Mode, prefill: &Pool, requests_per_s: f64) -> Seconds {
    let Pool { instance, replicas } = prefill;
    let load = requests_per_s / (instance.service.requests_per_s * replicas);
    let busy = Seconds(instance.concurrency / instance.service.requests_per_s);
    let wait = if mode == Mode::Ratio { Seconds::ZERO } else { queueing(busy, *replicas, load) };
    instance.service.ttft + instance.handover + wait
}
