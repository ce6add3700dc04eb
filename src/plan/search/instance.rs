//! One replica at one load.

use super::Search;
use crate::knowledge::units::Seconds;
use crate::plan::layout::Layout;
use crate::plan::profile::Measurement;
use crate::plan::serving::{Service, largest};
use crate::plan::step::memory::Memory;
use crate::plan::study::Setup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Both,
    Prefill,
    Decode,
}

#[derive(Clone, Copy, Debug)]
pub struct Instance {
    pub role: Role,
    pub setup: Setup,
    pub concurrency: f64,
    pub service: Service,
    /// Prompt tokens for a prefill instance, output tokens for the others.
    pub tokens_per_gpu_s: f64,
    /// Of a prompt's KV cache, from a prefill instance.
    pub handover: Seconds,
    pub is_measured: bool,
}

impl Instance {
    pub fn gpus(&self) -> u32 {
        self.setup.layout.gpus()
    }

    pub fn latency(&self) -> Seconds {
        if self.role == Role::Prefill { self.service.ttft } else { self.service.tpot }
    }

    /// Finds it again among the results of the same search.
    pub fn key(&self) -> String {
        let Setup { layout: Layout { tp, dp, ep, pp }, precision, token_budget, drafts } = self.setup;
        match self.is_measured {
            true => format!("measured-{tp}-{:.4}", self.latency().ms()),
            false => {
                let (weights, kv) = (precision.weights.key(), precision.kv.key());
                format!("{tp}-{dp}-{ep}-{pp}-{weights}-{kv}-{token_budget}-{drafts}-{}", self.concurrency)
            }
        }
    }
}

/// 1, 2, 3, 4, 6, 8, 12 and so on, in each lane.
fn ladder(lanes: f64, most: f64) -> impl Iterator<Item = f64> {
    let rungs = (1..18).flat_map(|power| [1.0, 1.5].map(|factor| factor * f64::from(1 << power)));
    [1.0].into_iter().chain(rungs).map(move |rung| rung * lanes).take_while(move |concurrency| *concurrency < most)
}

impl Search<'_> {
    /// With every request at its full length, so that none is ever preempted.
    pub fn memory(&self, setup: &Setup, role: Role, concurrency: f64) -> Memory {
        self.study.replica(self.device, setup).memory(&self.case.under(setup), concurrency, self.context(role))
    }

    fn context(&self, role: Role) -> f64 {
        self.case.workload.input + if role == Role::Prefill { 1.0 } else { self.case.workload.output }
    }

    /// Whether it fits or not.
    pub fn instance(&self, setup: &Setup, role: Role, concurrency: f64) -> Instance {
        let (replica, workload) = (self.study.replica(self.device, setup), self.case.under(setup));
        let (service, tokens) = match role {
            Role::Both => (replica.aggregated(&workload, concurrency), workload.output),
            Role::Prefill => (replica.prefill_only(&workload, concurrency), workload.input),
            Role::Decode => (replica.decode_only(&workload, concurrency), workload.output),
        };
        let tokens_per_gpu_s = service.requests_per_s * tokens / f64::from(setup.layout.gpus());
        let handover = if role == Role::Prefill { replica.handover(&workload) } else { Seconds(0.0) };
        Instance { role, setup: *setup, concurrency, service, tokens_per_gpu_s, handover, is_measured: false }
    }

    /// The predicted instance that has this key, at whatever concurrency.
    pub fn named(&self, key: &str, role: Role) -> Option<Instance> {
        let concurrency = key.rsplit('-').next()?.parse::<u32>().ok().filter(|own| (1..=10_000_000).contains(own))?;
        self.study
            .setups
            .iter()
            .map(|setup| self.instance(setup, role, concurrency.into()))
            .find(|own| own.key() == key)
    }

    pub fn instances(&self, role: Role) -> Vec<Instance> {
        // A prefill instance drafts nothing.
        let is_useful =
            |setup: &&Setup| role != Role::Prefill || self.study.setups.iter().all(|own| own.drafts >= setup.drafts);
        let predict = |setup| self.loads(setup, role).into_iter().map(move |load| self.instance(setup, role, load));
        self.study.setups.iter().filter(is_useful).flat_map(predict).chain(self.measured(role)).collect()
    }

    fn loads(&self, setup: &Setup, role: Role) -> Vec<f64> {
        let (replica, workload, lanes) =
            (self.study.replica(self.device, setup), self.case.under(setup), setup.layout.lanes());
        let room = replica.room(&workload, self.context(role));
        let most = room.min(match role {
            Role::Prefill => (workload.token_budget / workload.uncached()).floor().max(1.0) * lanes,
            _ => replica.decode_slots(&workload, role == Role::Both),
        });
        if role != Role::Prefill && !self.study.concurrencies.is_empty() {
            // An aggregated replica queues what its token budget cannot take.
            let most = if role == Role::Both { room } else { most };
            return self.study.concurrencies.iter().copied().filter(|concurrency| *concurrency <= most).collect();
        }
        let is_inside = |concurrency: f64| {
            let Service { ttft, tpot, .. } = self.instance(setup, role, concurrency).service;
            self.case.admits(ttft, tpot)
        };
        let edge = largest(most / lanes, |each| is_inside(each * lanes)).map(|each| each * lanes);
        let mut loads = Vec::from_iter(ladder(lanes, most).chain(edge).chain((most >= 1.0).then_some(most)));
        loads.sort_by(f64::total_cmp);
        loads.dedup();
        loads
    }

    /// A profile gives a number of GPUs but not their layout.
    fn measured(&self, role: Role) -> Vec<Instance> {
        let (workload, is_main) = (&self.case.workload, self.device.id == self.study.devices.main.id);
        // The profiler sends text, and does not speculate.
        let plain = self.study.setups.iter().find(|setup| setup.drafts == 0.0 && workload.images == 0.0);
        let (Some(profile), Some(setup), true) = (&self.study.profile, plain, is_main) else {
            return Vec::new();
        };
        let instance = |Measurement { gpus, latency_ms, tokens_per_gpu_s }| {
            let (latency, tokens_per_s) = (Seconds::from_ms(latency_ms), tokens_per_gpu_s * f64::from(gpus));
            let (service, concurrency) = match role {
                Role::Prefill => (
                    Service { ttft: latency, requests_per_s: tokens_per_s / workload.input, ..Service::default() },
                    1.0,
                ),
                _ => {
                    let service =
                        Service { tpot: latency, requests_per_s: tokens_per_s / workload.output, ..Service::default() };
                    (service, (tokens_per_s * latency.0).round().max(1.0))
                }
            };
            let setup = Setup { layout: Layout::tensor(gpus), ..*setup };
            Instance { role, setup, concurrency, service, tokens_per_gpu_s, handover: Seconds(0.0), is_measured: true }
        };
        match role {
            Role::Both => Vec::new(),
            Role::Prefill => profile.prefills(workload).into_iter().map(instance).collect(),
            Role::Decode => profile.decodes(workload).into_iter().map(instance).collect(),
        }
    }
}
