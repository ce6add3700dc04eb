//! How often each duration occurs. A kernel that runs a million times has only some thousands of different durations, so
//! its percentiles come from these few, exactly.

use crate::report::tally::Tally;
use crate::trace::{Column, Ns};

/// Durations below this many nanoseconds are counted in a table. Longer ones are too few to be worth it.
const TABLE_LENGTH: usize = if cfg!(test) { 1 << 12 } else { 1 << 20 };

#[derive(Clone, Copy)]
pub struct DurationCount {
    pub duration: Ns,
    pub count: u64,
}

impl DurationCount {
    pub fn tally(&self) -> Tally {
        let total_ns = Ns(self.duration.0.saturating_mul(self.count as i64));
        Tally { count: self.count, total_ns, max_ns: self.duration }
    }
}

/// Its table is all zeros between two lists.
pub struct DurationCounter(Vec<u32>);

impl DurationCounter {
    pub fn new() -> Self {
        Self(vec![0; TABLE_LENGTH])
    }

    /// In no order. A long duration may come more than once.
    pub fn count(&mut self, durations: &Column<Ns>) -> Vec<DurationCount> {
        let mut counts = Vec::new();
        durations.iter().for_each(|&duration| {
            let is_new = self.slot(duration).is_none_or(|count| {
                *count += 1;
                *count == 1
            });
            if is_new {
                counts.push(DurationCount { duration, count: 1 });
            }
        });
        for counted in &mut counts {
            if let Some(count) = self.slot(counted.duration) {
                counted.count = std::mem::take(count).into();
            }
        }
        counts
    }

    #[inline(always)]
    fn slot(&mut self, duration: Ns) -> Option<&mut u32> {
        self.0.get_mut(usize::try_from(duration.0).ok()?)
    }
}

/// As `stats::percentiles` would give for all the durations that are counted. It reorders `counts`.
pub fn percentiles<const N: usize>(counts: &mut [DurationCount], quantiles: [f64; N]) -> Option<[f64; N]> {
    let last = counts.iter().map(|counted| counted.count).sum::<u64>().checked_sub(1)?;
    counts.sort_unstable_by_key(|counted| counted.duration);
    let at_rank = |rank: f64| {
        let mut passed = 0;
        let found = counts.iter().find(|counted| {
            passed += counted.count;
            passed > rank as u64
        });
        found.map_or(0.0, |counted| counted.duration.as_f64())
    };
    Some(quantiles.map(|quantile| {
        let position = quantile * last as f64;
        let low = at_rank(position.floor());
        low + position.fract() * (at_rank(position.ceil()) - low)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_of_several_lists_are_those_of_all_their_values() {
        // The squares of 0 to 1,000, dealt out to three lists.
        let lists = [0, 1, 2].map(|first| Column::from_iter((first..=1000).step_by(3).map(|root| Ns(root * root))));
        let mut counter = DurationCounter::new();
        let mut counts = lists.map(|list| counter.count(&list)).concat();
        let found = percentiles(&mut counts, [0.0, 0.0625, 0.5, 1.0]);
        assert_eq!(found, Some([0.0, (62.0 * 62.0 + 63.0 * 63.0) / 2.0, 250_000.0, 1e6]));
    }

    #[test]
    fn a_duration_weighs_as_often_as_it_occurs() {
        let mut counter = DurationCounter::new();
        counter.count(&Column::from_iter([Ns(7); 100]));
        let mut counts = counter.count(&Column::from_iter([7, 90_000, 7, 3, 7, 90_000].map(Ns)));
        // In order they are 3, 7, 7, 7, 90,000 and 90,000.
        assert_eq!(percentiles(&mut counts, [0.1, 0.6, 0.8]), Some([5.0, 7.0, 90_000.0]));
        assert_eq!(counts.iter().map(DurationCount::tally).sum::<Tally>().total_ns, Ns(180_024));
    }
}
