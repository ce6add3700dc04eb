//! The instances that a search tries: each setup at a ladder of loads, and the points of an imported profile.

use super::instance::EngineInstance;
use super::scope::Search;
use crate::knowledge::units::Seconds;
use crate::plan::layout::{GpuLayout, powers_of_two};
use crate::plan::profile::Measurement;
use crate::plan::serving::Role;
use crate::plan::serving::{Service, largest};
use crate::plan::step::Memory;
use crate::plan::study::Setup;
use crate::trace::Category;

const HIGHEST_POWER_IN_LADDER: u32 = 1 << 17;
const MOST_NAMED_CONCURRENCY: u32 = 10_000_000;

/// The concurrencies below `most` that put 1, 2, 3, 4, 6, 8, 12 and so on in each lane.
fn ladder(lanes: f64, most: f64) -> impl Iterator<Item = f64> {
    let powers = powers_of_two(HIGHEST_POWER_IN_LADDER).skip(1).map(f64::from);
    let rungs = std::iter::once(1.0).chain(powers.flat_map(|power| [power, 1.5 * power]));
    rungs.map(move |rung| rung * lanes).take_while(move |concurrency| *concurrency < most)
}

impl Search<'_> {
    /// The memory of one GPU with every request at its full length. Where lengths vary, that is the mean one.
    pub fn memory(&self, setup: &Setup, role: Role, concurrency: f64) -> Memory {
        let replica = self.study.replica(self.device, setup);
        replica.memory(&self.case.workload_under(setup), concurrency, self.usual_context(role))
    }

    fn usual_context(&self, role: Role) -> f64 {
        match role {
            Role::Prefill => self.case.workload.input + 1.0,
            Role::Both | Role::Decode => self.case.workload.full_length(),
        }
    }

    /// Predicts an instance, whether or not it fits in memory.
    pub fn instance(&self, setup: &Setup, role: Role, concurrency: f64) -> EngineInstance {
        let replica = self.study.replica(self.device, setup);
        let workload = self.case.workload_under(setup);
        let service = replica.service(&workload, role, concurrency);
        let tokens = if role == Role::Prefill { workload.input } else { workload.output };
        let tokens_per_gpu_s = service.requests_per_s * tokens / f64::from(setup.layout.gpus());
        let handover = if role == Role::Prefill { replica.handover(&workload) } else { Seconds::ZERO };
        EngineInstance {
            role,
            setup: *setup,
            concurrency,
            most_running: concurrency,
            service,
            tokens_per_gpu_s,
            handover,
            is_measured: false,
        }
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
        let mut instances = Vec::new();
        for setup in self.setups_for(role) {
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
        let room = replica.room(&workload, self.usual_context(role));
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
        if workload.images > 0.0 || self.study.is_profile_of_other || self.device.id != self.study.devices.main.id {
            return Vec::new();
        }
        let measurements = match role {
            Role::Both => Vec::new(),
            Role::Prefill => profile.prefills(workload),
            Role::Decode => profile.decodes(workload),
        };
        let instances = measurements.into_iter().map(|measurement| self.measured_instance(setup, role, measurement));
        instances.filter(|instance| self.could_have_measured(instance)).collect()
    }

    /// Whether the form's model fits on so many of its GPUs, and could be that quick on them.
    fn could_have_measured(&self, instance: &EngineInstance) -> bool {
        let replica = self.study.replica(self.device, &instance.setup);
        let workload = &self.case.workload;
        let batch =
            if instance.role == Role::Prefill { workload.batch(0.0, workload.input) } else { workload.batch(1.0, 0.0) };
        // Another layout would communicate less, so only the arithmetic and the reading count.
        let operators =
            replica.operators(&batch).into_iter().filter(|operator| operator.category != Some(Category::Collective));
        let floor: Seconds = operators.map(|operator| operator.floor).sum();
        replica.weights(false) < self.device.memory() && instance.latency() >= floor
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
            most_running: concurrency,
            service,
            tokens_per_gpu_s,
            handover: Seconds::ZERO,
            is_measured: true,
        }
    }
}
