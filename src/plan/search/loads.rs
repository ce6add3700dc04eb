//! The instances that a search tries: each setup at a ladder of loads, and the points of an imported profile.

use super::instance::{EngineInstance, Role};
use super::scope::Search;
use crate::knowledge::units::Seconds;
use crate::plan::layout::{GpuLayout, powers_of_two};
use crate::plan::profile::Measurement;
use crate::plan::serving::{Service, largest};
use crate::plan::step::Memory;
use crate::plan::study::Setup;

const HIGHEST_POWER_IN_LADDER: u32 = 1 << 17;
const MOST_NAMED_CONCURRENCY: u32 = 10_000_000;

/// The concurrencies below `most` that put 1, 2, 3, 4, 6, 8, 12 and so on in each lane.
fn ladder(lanes: f64, most: f64) -> impl Iterator<Item = f64> {
    let powers = powers_of_two(HIGHEST_POWER_IN_LADDER).skip(1).map(f64::from);
    let rungs = std::iter::once(1.0).chain(powers.flat_map(|power| [power, 1.5 * power]));
    rungs.map(move |rung| rung * lanes).take_while(move |concurrency| *concurrency < most)
}

impl Search<'_> {
    /// The memory of one GPU with every request at its full length, so that none is ever preempted.
    pub fn memory(&self, setup: &Setup, role: Role, concurrency: f64) -> Memory {
        let replica = self.study.replica(self.device, setup);
        replica.memory(&self.case.workload_under(setup), concurrency, self.longest_context(role))
    }

    fn longest_context(&self, role: Role) -> f64 {
        match role {
            Role::Prefill => self.case.workload.input + 1.0,
            Role::Both | Role::Decode => self.case.workload.full_length(),
        }
    }

    /// Predicts an instance, whether or not it fits in memory.
    pub fn instance(&self, setup: &Setup, role: Role, concurrency: f64) -> EngineInstance {
        let replica = self.study.replica(self.device, setup);
        let workload = self.case.workload_under(setup);
        let service = match role {
            Role::Both => replica.aggregated(&workload, concurrency),
            Role::Prefill => replica.prefill_only(&workload, concurrency),
            Role::Decode => replica.decode_only(&workload, concurrency),
        };
        let tokens = if role == Role::Prefill { workload.input } else { workload.output };
        let tokens_per_gpu_s = service.requests_per_s * tokens / f64::from(setup.layout.gpus());
        let handover = if role == Role::Prefill { replica.handover(&workload) } else { Seconds::ZERO };
        EngineInstance { role, setup: *setup, concurrency, service, tokens_per_gpu_s, handover, is_measured: false }
    }

    /// The predicted instance that has this id, even at a concurrency that the search would not try.
    pub fn instance_with_id(&self, id: &str, role: Role) -> Option<EngineInstance> {
        let concurrency = EngineInstance::concurrency_in(id)?;
        if !(1..=MOST_NAMED_CONCURRENCY).contains(&concurrency) {
            return None;
        }
        let mut instances = self.study.setups.iter().map(|setup| self.instance(setup, role, concurrency.into()));
        instances.find(|instance| instance.id() == id)
    }

    pub fn instances(&self, role: Role) -> Vec<EngineInstance> {
        let fewest_drafts = self.study.setups.iter().map(|setup| setup.drafts).fold(f64::INFINITY, f64::min);
        let mut instances = Vec::new();
        // A prefill instance drafts nothing, so one number of drafts stands for all.
        for setup in self.study.setups.iter().filter(|setup| role != Role::Prefill || setup.drafts == fewest_drafts) {
            instances.extend(self.loads(setup, role).into_iter().map(|load| self.instance(setup, role, load)));
        }
        instances.extend(self.measured_instances(role));
        instances
    }

    /// The typed concurrencies that fit. With none typed: the ladder, the highest load inside the latency limits, and
    /// the highest that fits.
    fn loads(&self, setup: &Setup, role: Role) -> Vec<f64> {
        let replica = self.study.replica(self.device, setup);
        let workload = self.case.workload_under(setup);
        let lanes = setup.layout.lanes();
        let room = replica.room(&workload, self.longest_context(role));
        let most = room.min(match role {
            Role::Prefill => (workload.token_budget / workload.uncached()).floor().max(1.0) * lanes,
            Role::Both | Role::Decode => replica.decode_slots(&workload, role == Role::Both),
        });
        if role != Role::Prefill && !self.study.concurrencies.is_empty() {
            // An aggregated replica queues what its token budget cannot take.
            let most = if role == Role::Both { room } else { most };
            return self.study.concurrencies.iter().copied().filter(|concurrency| *concurrency <= most).collect();
        }
        let is_inside_limits = |per_lane: f64| {
            let Service { ttft, tpot, .. } = self.instance(setup, role, per_lane * lanes).service;
            self.case.admits(ttft, tpot)
        };
        let mut loads: Vec<_> = ladder(lanes, most).collect();
        if let Some(per_lane) = largest(most / lanes, is_inside_limits) {
            loads.push(per_lane * lanes);
        }
        if most >= 1.0 {
            loads.push(most);
        }
        loads.sort_by(f64::total_cmp);
        loads.dedup();
        loads
    }

    fn measured_instances(&self, role: Role) -> Vec<EngineInstance> {
        let workload = &self.case.workload;
        // The profiler does not speculate, and sends only text.
        let Some(profile) = &self.study.profile else { return Vec::new() };
        let Some(setup) = self.study.setups.iter().find(|setup| setup.drafts == 0.0) else { return Vec::new() };
        if workload.images > 0.0 || self.device.id != self.study.devices.main.id {
            return Vec::new();
        }
        let measurements = match role {
            Role::Both => Vec::new(),
            Role::Prefill => profile.prefills(workload),
            Role::Decode => profile.decodes(workload),
        };
        measurements.into_iter().map(|measurement| self.measured_instance(setup, role, measurement)).collect()
    }

    fn measured_instance(&self, setup: &Setup, role: Role, measurement: Measurement) -> EngineInstance {
        let Measurement { gpus, latency, tokens_per_gpu_s } = measurement;
        let tokens_per_s = tokens_per_gpu_s * f64::from(gpus);
        let workload = &self.case.workload;
        let service = if role == Role::Prefill {
            Service { ttft: latency, tpot: Seconds::ZERO, requests_per_s: tokens_per_s / workload.input }
        } else {
            Service { ttft: Seconds::ZERO, tpot: latency, requests_per_s: tokens_per_s / workload.output }
        };
        let concurrency = if role == Role::Prefill { 1.0 } else { (tokens_per_s * latency.0).round().max(1.0) };
        // A profile gives a number of GPUs but not their layout.
        let setup = Setup { layout: GpuLayout::tensor(gpus), ..*setup };
        EngineInstance {
            role,
            setup,
            concurrency,
            service,
            tokens_per_gpu_s,
            handover: Seconds::ZERO,
            is_measured: true,
        }
    }
}
