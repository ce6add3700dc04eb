//! Percentiles, and lists of the largest items.

use std::cmp::Reverse;

use crate::trace::Ns;

/// Percentiles in nanoseconds, by linear interpolation at position q·(n-1) of the sorted values.
/// It reorders `values`, and takes linear time. The `quantiles` must rise.
pub fn percentiles<const N: usize>(values: &mut [Ns], quantiles: [f64; N]) -> Option<[f64; N]> {
    let last = values.len().checked_sub(1)?;
    let mut found = [0.0; N];
    // The values before this index are known to be the smallest, so later searches skip them.
    let mut settled = 0;
    for (result, quantile) in found.iter_mut().zip(quantiles) {
        let position = quantile * last as f64;
        let index = position as usize;
        let (_, &mut low, above) = values[settled..].select_nth_unstable(index - settled);
        let high = if position.fract() > 0.0 { above.iter().copied().min().unwrap_or(low) } else { low };
        *result = low.as_f64() + position.fract() * (high - low).as_f64();
        settled = index;
    }
    Some(found)
}

/// A loop that is not inlined, since a browser optimises a hot function only for its next call.
#[inline(never)]
pub fn for_each_value(values: &[Ns], mut visit: impl FnMut(Ns)) {
    for value in values {
        visit(*value);
    }
}

pub fn median(values: impl IntoIterator<Item = Ns>) -> Option<Ns> {
    let [median] = percentiles(&mut Vec::from_iter(values), [0.5])?;
    Some(Ns::rounded(median))
}

/// Half-way between two counts, it is rounded up.
pub fn median_count(counts: impl IntoIterator<Item = u64>) -> Option<u64> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable();
    let high = *counts.get(counts.len() / 2)?;
    let low = counts[(counts.len() - 1) / 2];
    Some(low + (high - low).div_ceil(2))
}

/// Keeps the longest items of a stream, in bounded memory. Among equals, those offered first stay.
pub struct Longest<T> {
    kept: Vec<Measured<T>>,
    most: usize,
    /// An item no longer than this cannot be among the longest any more.
    floor: Ns,
}

struct Measured<T> {
    length: Ns,
    item: T,
}

impl<T> Longest<T> {
    pub fn new(most: usize) -> Self {
        Self { kept: Vec::new(), most, floor: Ns::MIN }
    }

    #[inline(always)]
    pub fn may_keep(&self, length: Ns) -> bool {
        length > self.floor
    }

    /// Most items are too short to keep, and those are never made.
    #[inline]
    pub fn offer(&mut self, length: Ns, make_item: impl FnOnce() -> T) {
        if self.may_keep(length) {
            self.kept.push(Measured { length, item: make_item() });
            if self.kept.len() >= 2 * self.most {
                self.prune();
                self.floor = self.kept.last().map_or(Ns::MIN, |shortest| shortest.length);
            }
        }
    }

    fn prune(&mut self) {
        self.kept.sort_by_key(|measured| Reverse(measured.length));
        self.kept.truncate(self.most);
    }

    /// The items, longest first.
    pub fn finish(mut self) -> Vec<T> {
        self.prune();
        self.kept.into_iter().map(|measured| measured.item).collect()
    }
}

/// The `most` largest rows, largest first. Rows of equal size go by `tie`, so that the order in which they came, which
/// is often that of a hash map, does not show.
pub fn ranked<T, S: Ord, K: Ord>(
    rows: impl IntoIterator<Item = T>,
    most: usize,
    size: impl Fn(&T) -> S,
    tie: impl Fn(&T) -> K,
) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|left, right| size(right).cmp(&size(left)).then_with(|| tie(left).cmp(&tie(right))));
    rows.truncate(most);
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_interpolate() {
        let mut values = [40, 10, 50, 20, 30].map(Ns);
        assert_eq!(percentiles(&mut values, [0.0, 0.5, 0.875, 1.0]), Some([10.0, 30.0, 45.0, 50.0]));
        assert_eq!(percentiles(&mut [], [0.5]), None);
    }

    #[test]
    fn the_median_of_counts_is_rounded_up() {
        assert_eq!(median_count([9, 1, 4]), Some(4));
        // Half-way between 2 and 5 is 3.5.
        assert_eq!(median_count([5, 1, 2, 9]), Some(4));
        assert_eq!(median_count([]), None);
    }

    #[test]
    fn the_longest_survive_pruning() {
        let mut longest = Longest::new(2);
        for length in [3, 9, 1, 4, 1, 5, 8, 2, 6] {
            longest.offer(Ns(length), || length);
        }
        assert_eq!(longest.finish(), [9, 8]);
    }
}
