//! Whole deployments: so many replicas of one instance, or of a prefill and a decode instance.

use serde::Deserialize;

use super::instance::EngineInstance;
use crate::knowledge::units::Seconds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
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
        match self {
            Self::Aggregated => "aggregated",
            Self::Disaggregated => "disaggregated",
            Self::Ratio => "ratio",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Aggregated => "Aggregated",
            Self::Disaggregated => "Disaggregated",
            Self::Ratio => "Ideal ratio",
        }
    }

    /// Whether prefill and decode run on different replicas.
    pub fn is_split(self) -> bool {
        self != Self::Aggregated
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub instance: EngineInstance,
    pub replicas: f64,
}

impl Pool {
    pub fn gpus(&self) -> f64 {
        self.replicas * f64::from(self.instance.gpus())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Deployment {
    pub mode: Mode,
    pub prefill: Option<Pool>,
    /// Where there is no prefill pool, this one prefills too.
    pub decode: Pool,
    pub gpus: f64,
    /// Under an arrival rate, these two are at the percentile of the limits.
    pub ttft: Seconds,
    pub tpot: Seconds,
    pub requests_per_s: f64,
    /// This counts output tokens only.
    pub tokens_per_s: f64,
}

impl Deployment {
    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.prefill.iter().chain([&self.decode])
    }

    pub fn is_measured(&self) -> bool {
        self.pools().all(|pool| pool.instance.is_measured)
    }

    pub fn is_predicted(&self) -> bool {
        self.pools().all(|pool| !pool.instance.is_measured)
    }

    pub fn tokens_per_gpu_s(&self) -> f64 {
        self.tokens_per_s / self.gpus
    }

    pub fn gpu_hours_per_thousand_requests(&self) -> f64 {
        1000.0 * self.gpus / self.requests_per_s / Seconds::HOUR.0
    }

    pub fn tokens_per_dollar(&self, usd_per_gpu_hour: f64) -> f64 {
        self.tokens_per_gpu_s() * Seconds::HOUR.0 / usd_per_gpu_hour
    }
}
