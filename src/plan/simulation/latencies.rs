//! What simulated requests met, and the figures that sum it up.

use serde::Deserialize;

use crate::knowledge::units::Seconds;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RequestTimes {
    /// From its arrival until it was first admitted to a batch.
    pub queued: Seconds,
    pub ttft: Seconds,
    /// The mean over its own tokens after the first.
    pub tpot: Seconds,
    pub total: Seconds,
}

/// The figure of a latency, over all requests, that a limit is held against.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    Mean,
    P50,
    P90,
    P95,
    P99,
}

impl Statistic {
    pub const ALL: [Self; 5] = [Self::Mean, Self::P50, Self::P90, Self::P95, Self::P99];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::P50 => "p50",
            Self::P90 => "p90",
            Self::P95 => "p95",
            Self::P99 => "p99",
        }
    }

    /// How many of `count` values may lie above it. For the mean there is no such number.
    pub fn values_above(self, count: usize) -> Option<usize> {
        let percent_above = match self {
            Self::Mean => return None,
            Self::P50 => 50,
            Self::P90 => 10,
            Self::P95 => 5,
            Self::P99 => 1,
        };
        Some(count * percent_above / 100)
    }

    pub fn of(self, times: &[RequestTimes], latency: fn(&RequestTimes) -> Seconds) -> Seconds {
        match self.values_above(times.len()) {
            Some(above) if !times.is_empty() => {
                let mut values: Vec<_> = times.iter().map(|request| latency(request).0).collect();
                values.sort_by(f64::total_cmp);
                Seconds(values[times.len() - 1 - above])
            }
            _ => times.iter().map(latency).sum::<Seconds>() / times.len().max(1) as f64,
        }
    }
}
