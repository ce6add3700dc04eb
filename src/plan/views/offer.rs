//! A GPU with its best deployment, and the figures that GPUs are ranked by.

use serde::Deserialize;

use super::trust::{Trust, range};
use super::{picks, summary};
use crate::plan::key::Key;
use crate::plan::scenario::{Edits, PlanView};
use crate::plan::search::{Deployment, Mode, Role, Search};
use crate::view::Unit;

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Ranking {
    #[serde(rename = "dollar")]
    TokensPerDollar,
    #[serde(rename = "second")]
    TokensPerSecond,
    #[serde(rename = "watt")]
    TokensPerWatt,
    #[serde(rename = "million")]
    CostPerMillion,
}

impl Ranking {
    pub fn title(self) -> &'static str {
        match self {
            Self::TokensPerDollar => "Tokens per dollar",
            Self::TokensPerSecond => "Tokens per second",
            Self::TokensPerWatt => "Tokens/s per watt",
            Self::CostPerMillion => "Cost per million tokens",
        }
    }

    pub fn key(self) -> &'static str {
        match self {
            Self::TokensPerDollar => "tokens_per_dollar",
            Self::TokensPerSecond => "tokens_per_second",
            Self::TokensPerWatt => "tokens_per_s_per_watt",
            Self::CostPerMillion => "cost_per_million_tokens",
        }
    }

    pub fn superlative(self) -> &'static str {
        match self {
            Self::TokensPerDollar => "most tokens per dollar",
            Self::TokensPerSecond => "most tokens per second",
            Self::TokensPerWatt => "most tokens per watt",
            Self::CostPerMillion => "lowest cost per million tokens",
        }
    }

    pub fn unit(self) -> Unit {
        if self == Self::CostPerMillion { Unit::Dollars } else { Unit::Estimate }
    }

    pub fn depends_on_price(self) -> bool {
        matches!(self, Self::TokensPerDollar | Self::CostPerMillion)
    }
}

/// Where an offer stands among the others in throughput, price and power.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing<'a> {
    Pareto,
    /// The GPU of this name is as good in all three, and better in one.
    DominatedBy(&'a str),
    /// Its price or its power is unknown.
    NotCompared,
}

#[derive(Clone, Copy, PartialEq)]
struct Merits {
    tokens_per_s: f64,
    usd_per_hour: f64,
    watts: f64,
}

impl Merits {
    fn dominates(self, other: Self) -> bool {
        self != other
            && self.tokens_per_s >= other.tokens_per_s
            && self.usd_per_hour <= other.usd_per_hour
            && self.watts <= other.watts
    }
}

#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub search: Search<'a>,
    pub best: Deployment,
}

impl<'a> Offer<'a> {
    pub fn name(&self) -> &'a str {
        &self.search.device.name
    }

    pub fn usd_per_hour(&self) -> Option<f64> {
        self.search.device.usd_per_hour().map(|price| price * self.best.gpus)
    }

    pub fn watts(&self) -> Option<f64> {
        self.search.device.watts.map(|watts| watts * self.best.gpus)
    }

    pub fn memory_used_percent(&self) -> f64 {
        let instance = self.best.decode.instance;
        let memory = self.search.memory(&instance.setup, Role::Both, instance.concurrency);
        100.0 * (memory.used() / memory.capacity)
    }

    pub fn figure(&self, ranking: Ranking) -> Option<f64> {
        match ranking {
            Ranking::TokensPerDollar => {
                self.search.device.usd_per_hour().map(|price| self.best.tokens_per_dollar(price))
            }
            Ranking::TokensPerSecond => Some(self.best.tokens_per_s),
            Ranking::TokensPerWatt => self.watts().map(|watts| self.best.tokens_per_s / watts),
            Ranking::CostPerMillion => summary::usd_per_million_tokens(self.search, &self.best),
        }
    }

    pub fn range(&self, ranking: Ranking) -> Option<String> {
        // Under an arrival rate, the throughput is given.
        if ranking == Ranking::TokensPerSecond && self.search.study.traffic.is_some() {
            return None;
        }
        let band = if ranking == Ranking::CostPerMillion { self.trust().cost() } else { self.trust().throughput };
        range(band, ranking.unit(), self.figure(ranking)?)
    }

    /// A figure that orders offers as the ranking does, and of which more is always better.
    pub fn score(&self, ranking: Ranking) -> f64 {
        if ranking == Ranking::TokensPerSecond && self.search.study.traffic.is_some() {
            return self.best.tokens_per_gpu_s();
        }
        let rising = if ranking == Ranking::CostPerMillion { Ranking::TokensPerDollar } else { ranking };
        self.figure(rising).unwrap_or(0.0)
    }

    pub fn trust(&self) -> Trust {
        Trust::of(self.search, &self.best)
    }

    fn merits(&self) -> Option<Merits> {
        Some(Merits { tokens_per_s: self.best.tokens_per_s, usd_per_hour: self.usd_per_hour()?, watts: self.watts()? })
    }

    pub fn standing(&self, offers: &[Self]) -> Standing<'a> {
        let Some(merits) = self.merits() else { return Standing::NotCompared };
        match offers.iter().find(|other| other.merits().is_some_and(|theirs| theirs.dominates(merits))) {
            Some(rival) => Standing::DominatedBy(rival.name()),
            None => Standing::Pareto,
        }
    }

    /// The edits that open this deployment in "Size a deployment".
    pub fn sizing(&self) -> Edits {
        // There, a floor would cut the deployment down to the replicas that just reach it.
        let floor: &[Key] = if self.search.study.wants_most { &[Key::ThroughputFloor] } else { &[] };
        Edits::resetting(floor)
            .and_set(Key::Device, &self.search.device.id)
            .and_set(Key::View, PlanView::Size.key())
            .and_set(Key::Mode, Mode::Aggregated.key())
            .and(picks::deployment(&self.best))
    }
}
