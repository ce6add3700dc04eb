//! Sizes deployments for an arrival rate. The formulas make a shortlist, and the simulation decides.
//!
//! For each role:
//!
//! 1. setups are left out if they miss a limit even with no other request, or cannot hold the longest one;
//! 2. the rest are put in order of the GPUs that the steady-state formulas ask for, which ignore bad luck;
//! 3. the first few are simulated with more or fewer replicas, until the fewest that meet the limits are found;
//! 4. each later one is simulated on as many GPUs as the best so far, and sized only if that is enough.
//!
//! Prefill and decode pools answer for one latency each, so they are sized apart and then paired.

use super::deployment::{Deployment, Mode, Pool};
use super::instance::EngineInstance;
use super::scope::Search;
use crate::knowledge::units::Seconds;
use crate::plan::serving::{Role, Service, largest};
use crate::plan::simulation::{LatencyGoal, LoadResult, LoadTest, Statistic};
use crate::plan::study::{Setup, TrafficSettings};
use crate::plan::traffic::{REQUESTS_IN_A_ROUND, Traffic};
use crate::plan::workload::Workload;

/// The form accepts no more than this.
const MOST_GPUS: u32 = 4096;
/// Engines capture CUDA graphs for batches up to about this.
const MOST_RUNNING_IN_A_LANE: f64 = 512.0;
/// So many requests are drawn to find the prompt at a percentile.
const SAMPLED_PROMPTS: usize = REQUESTS_IN_A_ROUND as usize;
/// The formulas are rough, so a setup is tried if this share of the GPUs that they ask for would win.
const FORMULA_DOUBT: f64 = 0.8;
/// Late requests wait about so many prefills, over the share of the time that is free of them.
const PREFILLS_WAITED: f64 = 2.0;
const LEAST_PREFILL_SHARE: f64 = 0.1;

/// How many setups of each role are simulated, and how many of those are sized even if they cannot win.
struct Effort {
    tried: usize,
    always_sized: usize,
}

const ON_ONE_GPU: Effort = Effort { tried: 12, always_sized: 2 };
const ON_EVERY_GPU: Effort = Effort { tried: 4, always_sized: 1 };

/// A search with an arrival rate.
#[derive(Clone, Copy)]
pub struct TrafficSearch<'a> {
    pub search: Search<'a>,
    pub settings: &'a TrafficSettings,
    /// Its rate includes the headroom.
    pub traffic: Traffic<'a>,
    pub goal: LatencyGoal,
    /// Every step takes so many times as long as predicted.
    pub slowdown: f64,
}

/// A setup, with what the formulas say of it.
#[derive(Clone, Copy)]
struct Prospect {
    setup: Setup,
    replicas: f64,
    /// Its latency with no other request, as a share of the limit.
    idle_strain: f64,
}

impl Prospect {
    fn gpus(&self, share: f64) -> f64 {
        (self.replicas * share).ceil() * f64::from(self.setup.layout.gpus())
    }
}

/// So many working replicas, and what they gave.
struct Passed {
    replicas: u32,
    result: LoadResult,
}

impl<'a> Search<'a> {
    /// Returns `None` where the form has no arrival rate.
    pub fn under_traffic(self) -> Option<TrafficSearch<'a>> {
        let settings = self.study.traffic.as_ref()?;
        let goal =
            LatencyGoal { statistic: settings.statistic, ttft: self.case.ttft_limit, tpot: self.case.tpot_limit };
        Some(TrafficSearch { search: self, settings, traffic: settings.at_peak(self.case)?, goal, slowdown: 1.0 })
    }
}

impl<'a> TrafficSearch<'a> {
    /// The rate that was typed.
    pub fn planned_rate(&self) -> f64 {
        self.traffic.requests_per_s / self.settings.peak_factor
    }

    pub fn deployments(&self, modes: &[Mode]) -> Vec<Deployment> {
        let mut found = Vec::new();
        if modes.contains(&Mode::Aggregated) {
            found.extend(self.pools(Role::Both).into_iter().map(|pool| self.assemble(None, pool)));
        }
        if modes.iter().any(|mode| mode.is_split()) {
            let decodes = self.pools(Role::Decode);
            for prefill in self.pools(Role::Prefill) {
                let partners =
                    decodes.iter().filter(|decode| decode.instance.setup.precision == prefill.instance.setup.precision);
                found.extend(partners.map(|decode| self.assemble(Some(prefill), *decode)));
            }
        }
        found
    }

    pub fn assemble(&self, prefill: Option<Pool>, decode: Pool) -> Deployment {
        Deployment {
            mode: if prefill.is_some() { Mode::Disaggregated } else { Mode::Aggregated },
            prefill,
            decode,
            gpus: prefill.iter().chain([&decode]).map(Pool::gpus).sum(),
            ttft: prefill.unwrap_or(decode).instance.service.ttft,
            tpot: decode.instance.service.tpot,
            requests_per_s: self.planned_rate(),
            tokens_per_s: self.planned_rate() * self.search.case.workload.output,
        }
    }

    fn load_test(&self, setup: &Setup, role: Role) -> LoadTest<'a> {
        let Search { study, case, device } = self.search;
        let replica = study.replica(device, setup);
        let workload = case.workload_under(setup);
        // The cache holds more requests when they happen to be short, but hardly twice as many.
        let usual =
            (2.0 * replica.room(&workload, workload.mean_context())).min(MOST_RUNNING_IN_A_LANE * setup.layout.lanes());
        let wanted = study.concurrencies.iter().copied().reduce(f64::max).unwrap_or(usual);
        let most_running =
            wanted.min(replica.decode_slots(&workload, role == Role::Both)).min(replica.room(&workload, 1.0));
        LoadTest { replica, workload, role, most_running: most_running.max(1.0), slowdown: self.slowdown }
    }

    /// The prompt whose length is at the percentile of the limits.
    fn long_prompt(&self) -> f64 {
        let mut inputs: Vec<_> =
            self.traffic.requests(1, SAMPLED_PROMPTS).iter().map(|request| request.input).collect();
        inputs.sort_by(f64::total_cmp);
        let above = self.goal.statistic.values_above(SAMPLED_PROMPTS);
        above.map_or(self.search.case.workload.input, |above| inputs[SAMPLED_PROMPTS - 1 - above])
    }

    /// Returns `None` for a setup that cannot hold the longest request.
    fn prospect(&self, setup: &Setup, role: Role, long_prompt: f64) -> Option<Prospect> {
        let LoadTest { replica, workload, most_running, .. } = self.load_test(setup, role);
        if replica.room(&workload, self.search.longest_context(role)) < 1.0 {
            return None;
        }
        let lanes = setup.layout.lanes();
        let mut requests_per_s = f64::INFINITY;
        let mut idle_strain: f64 = 0.0;
        if role != Role::Prefill {
            let most = most_running.min(replica.room(&workload, workload.mean_context()));
            let is_quick_enough =
                |load| self.goal.tpot.is_none_or(|limit| replica.service(&workload, role, load).tpot <= limit);
            requests_per_s =
                replica.service(&workload, role, largest(most, is_quick_enough).unwrap_or(1.0)).requests_per_s;
            idle_strain = self.goal.tpot.map_or(0.0, |limit| replica.decode_only(&workload, 1.0).tpot / limit);
        }
        if role != Role::Decode {
            let full_batch = (workload.token_budget / workload.uncached()).max(1.0) * lanes;
            let mut capacity = replica.prefill_only(&workload, full_batch).requests_per_s;
            if let Some(limit) = self.goal.ttft {
                let alone = |input| replica.lone_prefill(&Workload { input, ..workload });
                let slack = (limit - alone(long_prompt)).max(Seconds::ZERO);
                capacity *= (1.0 - PREFILLS_WAITED * (alone(workload.input) / slack)).max(LEAST_PREFILL_SHARE);
                idle_strain = idle_strain.max(alone(long_prompt) / limit);
            }
            requests_per_s = requests_per_s.min(capacity);
        }
        Some(Prospect { setup: *setup, replicas: self.traffic.requests_per_s / requests_per_s, idle_strain })
    }

    /// The fewest GPUs that the formulas ask for in aggregated replicas, with no simulation.
    pub fn estimated_gpus(&self) -> Option<f64> {
        let long_prompt = self.long_prompt();
        let prospects =
            self.search.setups_for(Role::Both).filter_map(|setup| self.prospect(setup, Role::Both, long_prompt));
        prospects.filter(|prospect| prospect.idle_strain <= 1.0).map(|prospect| prospect.gpus(1.0)).reduce(f64::min)
    }

    /// The pools that meet the limits. If there is none, it is the one that comes nearest.
    fn pools(&self, role: Role) -> Vec<Pool> {
        let long_prompt = self.long_prompt();
        let mut prospects: Vec<_> =
            self.search.setups_for(role).filter_map(|setup| self.prospect(setup, role, long_prompt)).collect();
        // Rounding to whole replicas would hide which of two equal sizes has room to spare.
        let order =
            |prospect: &Prospect| prospect.gpus(1.0) + prospect.replicas * f64::from(prospect.setup.layout.gpus());
        prospects.sort_by(|a, b| order(a).total_cmp(&order(b)));

        let effort = if self.search.study.compares_gpus { ON_EVERY_GPU } else { ON_ONE_GPU };
        let mut pools: Vec<Pool> = Vec::new();
        let mut tried = 0;
        for prospect in prospects.iter().filter(|prospect| prospect.idle_strain <= 1.0) {
            let size = f64::from(prospect.setup.layout.gpus());
            // Prefill and decode replicas pair only in one precision, so each precision needs its own best.
            let is_rival =
                |pool: &&Pool| role == Role::Both || pool.instance.setup.precision == prospect.setup.precision;
            let to_beat = pools.iter().filter(is_rival).map(Pool::gpus).fold(f64::INFINITY, f64::min);
            let most =
                if pools.len() < effort.always_sized { f64::INFINITY } else { to_beat - self.settings.spares * size };
            if tried < effort.tried && prospect.gpus(FORMULA_DOUBT) <= most {
                tried += 1;
                let most_replicas = (most.min(MOST_GPUS.into()) / size) as u32;
                let start = if most.is_finite() { most_replicas } else { prospect.replicas.ceil() as u32 };
                pools.extend(self.fewest(&prospect.setup, role, &self.goal, start, most_replicas));
            }
        }
        if pools.is_empty() {
            let nearest = prospects.iter().min_by(|a, b| a.idle_strain.total_cmp(&b.idle_strain));
            pools.extend(nearest.and_then(|prospect| self.as_large_as_allowed(prospect, role)));
        }
        pools
    }

    /// The pool of one setup, whether or not it is on the shortlist.
    pub fn pool_of(&self, setup: &Setup, role: Role) -> Option<Pool> {
        let prospect = self.prospect(setup, role, self.long_prompt())?;
        let most = MOST_GPUS / setup.layout.gpus();
        self.fewest(setup, role, &self.goal, prospect.replicas.ceil() as u32, most)
            .or_else(|| self.as_large_as_allowed(&prospect, role))
    }

    /// The same pool, sized anew. Returns `None` if no number of its replicas meets the limits.
    pub fn resized(&self, pool: &Pool) -> Option<Pool> {
        let EngineInstance { setup, role, .. } = pool.instance;
        let start = (f64::from(self.working_replicas(pool)) * self.slowdown).round() as u32;
        self.fewest(&setup, role, &self.goal, start, MOST_GPUS / setup.layout.gpus())
    }

    /// It gets all the GPUs that its role may have, or more if those cannot even keep up.
    fn as_large_as_allowed(&self, prospect: &Prospect, role: Role) -> Option<Pool> {
        let size = prospect.setup.layout.gpus();
        let pools = if role == Role::Both { 1.0 } else { 2.0 };
        let allowed = (self.search.most_gpus() / pools / f64::from(size) - self.settings.spares).max(1.0) as u32;
        let test = self.load_test(&prospect.setup, role);
        if let Some(result) = test.run(&self.traffic, allowed, None).filter(|result| result.keeps_up) {
            return Some(self.pool(&test, &prospect.setup, &Passed { replicas: allowed, result }));
        }
        let any_latency = LatencyGoal { statistic: Statistic::Mean, ttft: None, tpot: None };
        self.fewest(&prospect.setup, role, &any_latency, allowed + 1, MOST_GPUS / size)
    }

    /// Steps away from `start` in growing strides until the answer changes, and then bisects.
    fn fewest(&self, setup: &Setup, role: Role, goal: &LatencyGoal, start: u32, most: u32) -> Option<Pool> {
        let test = self.load_test(setup, role);
        let mut too_few = 0;
        let mut enough: Option<Passed> = None;
        let mut replicas = start.clamp(1, most.max(1));
        let mut stride = replicas.div_ceil(8);
        loop {
            match test.run(&self.traffic, replicas, Some(goal)).filter(|result| goal.is_met_by(result)) {
                Some(result) => enough = Some(Passed { replicas, result }),
                None => too_few = replicas,
            }
            replicas = match &enough {
                None if too_few >= most => return None,
                None => (too_few + stride).min(most),
                Some(passed) if passed.replicas == too_few + 1 => return Some(self.pool(&test, setup, passed)),
                Some(passed) if too_few == 0 => passed.replicas.saturating_sub(stride).max(1),
                Some(passed) => too_few.midpoint(passed.replicas),
            };
            stride = stride.saturating_mul(2).min(most);
        }
    }

    fn pool(&self, test: &LoadTest, setup: &Setup, passed: &Passed) -> Pool {
        let replicas = f64::from(passed.replicas);
        let summary = passed.result.summary(self.goal.statistic);
        let requests_per_s = self.traffic.requests_per_s / replicas;
        let tokens = if test.role == Role::Prefill { test.workload.input } else { test.workload.output };
        let instance = EngineInstance {
            role: test.role,
            setup: *setup,
            concurrency: passed.result.mean_running.round().max(1.0),
            most_running: test.most_running,
            service: Service { ttft: summary.ttft, tpot: summary.tpot, requests_per_s },
            tokens_per_gpu_s: requests_per_s * tokens / f64::from(setup.layout.gpus()),
            handover: Seconds::ZERO,
            is_measured: false,
        };
        Pool { instance, replicas: replicas + self.settings.spares }
    }

    fn working_replicas(&self, pool: &Pool) -> u32 {
        (pool.replicas - self.settings.spares) as u32
    }

    /// Plays a deployment, less its spares, at another rate. With a goal, it gives `None` once that is out of reach.
    pub fn play(&self, deployment: &Deployment, requests_per_s: f64, goal: Option<&LatencyGoal>) -> Option<LoadResult> {
        let traffic = Traffic { requests_per_s, ..self.traffic };
        let run = |pool: &Pool| {
            self.load_test(&pool.instance.setup, pool.instance.role).run(&traffic, self.working_replicas(pool), goal)
        };
        match &deployment.prefill {
            Some(prefill) => Some(run(prefill)?.then(&run(&deployment.decode)?)),
            None => run(&deployment.decode),
        }
    }
}
