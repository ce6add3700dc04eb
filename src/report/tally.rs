//! Running totals of durations.

use serde::{Deserialize, Serialize};

use super::visit::visit_fields;
use crate::trace::{Ns, ratio};

/// How often something happened, and for how long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub count: u64,
    pub total_ns: Ns,
    pub max_ns: Ns,
}

visit_fields! { Tally: count, total_ns, max_ns }

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, duration: Ns) {
        self.merge(Self { count: 1, total_ns: duration, max_ns: duration });
    }

    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.total_ns += other.total_ns;
        self.max_ns = self.max_ns.max(other.max_ns);
    }

    pub fn mean(&self) -> Ns {
        self.total_ns.per(self.count)
    }

    pub fn mean_us(&self) -> f64 {
        ratio(self.total_ns.us(), self.count as f64)
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut sum = Self::default();
        for tally in tallies {
            sum.merge(tally);
        }
        sum
    }
}
