//! Holds deployments against the form's limits, and picks the best of those inside them.

use super::deployment::{Deployment, Mode};
use super::scope::Search;
use crate::knowledge::units::Seconds;

/// A cost that equals the budget must not be refused for a rounding error.
const BUDGET_TOLERANCE: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Ttft,
    Tpot,
    Gpus,
    Budget,
    Throughput,
}

impl Limit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ttft => "TTFT",
            Self::Tpot => "TPOT",
            Self::Gpus => "GPUs",
            Self::Budget => "budget",
            Self::Throughput => "throughput",
        }
    }
}

/// A broken limit, with the value that would admit the deployment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breach {
    Ttft(Seconds),
    Tpot(Seconds),
    Gpus(f64),
    Budget(f64),
    /// There is a budget, and no price to hold against it.
    NoPrice,
    Throughput(f64),
}

impl Breach {
    pub fn limit(self) -> Limit {
        match self {
            Self::Ttft(_) => Limit::Ttft,
            Self::Tpot(_) => Limit::Tpot,
            Self::Gpus(_) => Limit::Gpus,
            Self::Budget(_) | Self::NoPrice => Limit::Budget,
            Self::Throughput(_) => Limit::Throughput,
        }
    }
}

impl Search<'_> {
    /// The most GPUs that the GPU limit and the budget both allow.
    pub fn most_gpus(&self) -> f64 {
        let allowed = f64::from(self.study.most_gpus);
        match self.study.most_usd_per_hour.zip(self.device.usd_per_hour()) {
            Some((budget, price)) => (budget / price + BUDGET_TOLERANCE).floor().min(allowed),
            None => allowed,
        }
    }

    pub fn breaches(&self, deployment: &Deployment) -> impl Iterator<Item = Breach> {
        let limits: &[Limit] = match deployment.mode {
            Mode::Aggregated | Mode::Disaggregated => {
                &[Limit::Ttft, Limit::Tpot, Limit::Gpus, Limit::Budget, Limit::Throughput]
            }
            // A ratio has no size, so only its latencies can break a limit.
            Mode::Ratio => &[Limit::Ttft, Limit::Tpot],
        };
        limits.iter().filter_map(|limit| self.breach(*limit, deployment))
    }

    fn breach(&self, limit: Limit, deployment: &Deployment) -> Option<Breach> {
        let Deployment { ttft, tpot, gpus, tokens_per_s, .. } = *deployment;
        match limit {
            Limit::Ttft => (ttft > self.case.ttft_limit?).then_some(Breach::Ttft(ttft)),
            Limit::Tpot => (tpot > self.case.tpot_limit?).then_some(Breach::Tpot(tpot)),
            Limit::Gpus => (gpus > f64::from(self.study.most_gpus)).then_some(Breach::Gpus(gpus)),
            Limit::Budget => {
                let budget = self.study.most_usd_per_hour?;
                let Some(price) = self.device.usd_per_hour() else { return Some(Breach::NoPrice) };
                (price * gpus > budget * (1.0 + BUDGET_TOLERANCE)).then_some(Breach::Budget(price * gpus))
            }
            Limit::Throughput => {
                (tokens_per_s < self.study.least_tokens_per_s?).then_some(Breach::Throughput(tokens_per_s))
            }
        }
    }

    pub fn is_inside_limits(&self, deployment: &Deployment) -> bool {
        self.breaches(deployment).next().is_none()
    }

    /// The larger share of a latency limit that the deployment uses.
    fn strain(&self, deployment: &Deployment) -> f64 {
        let share = |latency: Seconds, limit: Option<Seconds>| limit.map_or(0.0, |limit| latency / limit);
        share(deployment.ttft, self.case.ttft_limit).max(share(deployment.tpot, self.case.tpot_limit))
    }

    /// The best deployment inside every limit: with a floor or an arrival rate the smallest, and else the fastest.
    pub fn best<'a>(&self, deployments: impl IntoIterator<Item = &'a Deployment>) -> Option<&'a Deployment> {
        // The second figure breaks ties in the first.
        let merit = |deployment: &Deployment| match deployment.mode {
            Mode::Ratio => (0.0, deployment.tokens_per_gpu_s()),
            _ if self.study.traffic.is_some() => (-deployment.gpus, -self.strain(deployment)),
            _ if self.study.wants_fewest_gpus() => (-deployment.gpus, deployment.tokens_per_s),
            _ => (deployment.tokens_per_s, -deployment.gpus),
        };
        let inside = deployments.into_iter().filter(|deployment| self.is_inside_limits(deployment));
        inside.reduce(|best, next| if merit(next) > merit(best) { next } else { best })
    }
}
