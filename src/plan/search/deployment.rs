//! Whole deployments: so many replicas of one instance, or of a prefill and a decode instance.

use super::{Instance, Search};
use crate::knowledge::units::Seconds;
use crate::plan::serving::{largest, queueing};

/// Beyond this the queue for prefill grows too steeply to predict.
const MOST_PREFILL_LOAD: f64 = 0.9;
const SECONDS_PER_HOUR: f64 = 3600.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Aggregated,
    /// Whole replicas, and prompts that queue for them.
    Disaggregated,
    /// One decode replica and the exact fraction of prefill replicas that keeps it busy, with no queue.
    Ratio,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Aggregated, Self::Disaggregated, Self::Ratio];

    pub fn key(self) -> &'static str {
        ["aggregated", "disaggregated", "ratio"][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["Aggregated", "Disaggregated", "Ideal ratio"][self as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub instance: Instance,
    pub replicas: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Deployment {
    pub mode: Mode,
    pub prefill: Option<Pool>,
    /// Where there is no prefill pool, it prefills too.
    pub decode: Pool,
    pub gpus: f64,
    pub ttft: Seconds,
    pub tpot: Seconds,
    pub requests_per_s: f64,
    /// Of output.
    pub tokens_per_s: f64,
}

/// A broken limit, with the value that would admit the deployment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breach {
    Ttft(Seconds),
    Tpot(Seconds),
    Gpus(f64),
    Budget(f64),
    /// There is a budget, and nothing to hold against it.
    NoPrice,
    Floor(f64),
}

impl Breach {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ttft(_) => "TTFT",
            Self::Tpot(_) => "TPOT",
            Self::Gpus(_) => "GPUs",
            Self::Budget(_) | Self::NoPrice => "budget",
            Self::Floor(_) => "throughput",
        }
    }
}

impl Deployment {
    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.prefill.iter().chain([&self.decode])
    }

    pub fn is_measured(&self) -> bool {
        self.pools().all(|pool| pool.instance.is_measured)
    }

    pub fn tokens_per_gpu_s(&self) -> f64 {
        self.tokens_per_s / self.gpus
    }

    pub fn gpu_hours_per_thousand_requests(&self) -> f64 {
        1000.0 * self.gpus / self.requests_per_s / SECONDS_PER_HOUR
    }

    pub fn tokens_per_dollar(&self, usd_per_gpu_hour: f64) -> f64 {
        self.tokens_per_gpu_s() * SECONDS_PER_HOUR / usd_per_gpu_hour
    }
}

impl Search<'_> {
    /// Those that the GPU limit and the budget both allow.
    fn most_gpus(&self) -> f64 {
        let affordable = self
            .study
            .usd_per_hour
            .zip(self.device.usd_per_hour())
            .map(|(budget, price)| (budget / price + 1e-9).floor());
        affordable.unwrap_or(f64::INFINITY).min(f64::from(self.study.most_gpus))
    }

    /// Those that reach the throughput floor.
    pub fn replicas_needed(&self, instance: &Instance) -> Option<f64> {
        let tokens_per_s = instance.service.requests_per_s * self.case.workload.output;
        self.study.least_tokens_per_s.map(|floor| (floor / tokens_per_s).ceil())
    }

    pub fn assemble(&self, mode: Mode, prefill: Option<Pool>, decode: Pool) -> Deployment {
        let service = decode.instance.service;
        let requests_per_s = service.requests_per_s * decode.replicas;
        let ttft = prefill.map_or(service.ttft, |Pool { instance, replicas }| {
            let load = requests_per_s / (instance.service.requests_per_s * replicas);
            let busy = Seconds(instance.concurrency / instance.service.requests_per_s);
            let wait = if mode == Mode::Ratio { Seconds(0.0) } else { queueing(busy, replicas, load) };
            instance.service.ttft + instance.handover + wait
        });
        let gpus = prefill.iter().chain([&decode]).map(|pool| pool.replicas * f64::from(pool.instance.gpus())).sum();
        let tokens_per_s = requests_per_s * self.case.workload.output;
        Deployment { mode, prefill, decode, gpus, ttft, tpot: service.tpot, requests_per_s, tokens_per_s }
    }

    pub fn aggregated(&self, instance: &Instance) -> Deployment {
        let allowed = (self.most_gpus() / f64::from(instance.gpus())).floor().max(1.0);
        let replicas = self.replicas_needed(instance).map_or(allowed, |needed| needed.min(allowed));
        self.assemble(Mode::Aggregated, None, Pool { instance: *instance, replicas })
    }

    /// The most decode replicas that are allowed and needed, and the fewest prefill replicas that feed them in time.
    pub fn split(&self, mode: Mode, prefill: &Instance, decode: &Instance) -> Option<Deployment> {
        let ratio = decode.service.requests_per_s / prefill.service.requests_per_s;
        let with = |prefills: f64, decodes: f64| {
            self.assemble(
                mode,
                Some(Pool { instance: *prefill, replicas: prefills }),
                Pool { instance: *decode, replicas: decodes },
            )
        };
        if mode == Mode::Ratio {
            return Some(with(ratio, 1.0));
        }
        let limit = self.case.ttft.filter(|limit| prefill.service.ttft + prefill.handover < *limit);
        let feed = |decodes: f64| {
            let fewest = (ratio * decodes / MOST_PREFILL_LOAD).ceil();
            let options = (0..8).map(|more| with(fewest + f64::from(more), decodes));
            options.into_iter().find(|own| limit.is_none_or(|limit| own.ttft <= limit))
        };
        let most_gpus = self.most_gpus();
        let most = (most_gpus / f64::from(decode.gpus())).min(self.replicas_needed(decode).unwrap_or(f64::INFINITY));
        feed(largest(most, |decodes| feed(decodes).is_some_and(|own| own.gpus <= most_gpus)).unwrap_or(1.0))
    }

    /// A ratio has no size, so only its latencies can break a limit.
    pub fn breaches(&self, own: &Deployment) -> impl Iterator<Item = Breach> + use<> {
        let (study, usd_per_hour) = (self.study, self.device.usd_per_hour().map(|price| price * own.gpus));
        let latencies = [
            self.case.ttft.filter(|limit| own.ttft > *limit).map(|_| Breach::Ttft(own.ttft)),
            self.case.tpot.filter(|limit| own.tpot > *limit).map(|_| Breach::Tpot(own.tpot)),
        ];
        let over_budget = |budget: f64| match usd_per_hour {
            Some(cost) => (cost > budget * (1.0 + 1e-9)).then_some(Breach::Budget(cost)),
            None => Some(Breach::NoPrice),
        };
        let sizes = [
            (own.gpus > f64::from(study.most_gpus)).then_some(Breach::Gpus(own.gpus)),
            study.usd_per_hour.and_then(over_budget),
            study.least_tokens_per_s.filter(|floor| own.tokens_per_s < *floor).map(|_| Breach::Floor(own.tokens_per_s)),
        ];
        latencies.into_iter().chain(if own.mode == Mode::Ratio { [None; 3] } else { sizes }).flatten()
    }
}
