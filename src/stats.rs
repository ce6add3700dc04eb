//! Percentiles, running totals and top-N lists.

use std::cmp::Reverse;

use crate::trace::Ns;

/// By linear interpolation at position q·(n-1), in nanoseconds. Reorders `values`, in linear time.
/// `quantiles` must rise.
pub fn percentiles<const N: usize>(values: &mut [Ns], quantiles: [f64; N]) -> Option<[f64; N]> {
    let last = values.len().checked_sub(1)?;
    let mut settled = 0;
    Some(quantiles.map(|quantile| {
        let position = quantile * last as f64;
        let index = position as usize;
        let (_, low, above) = values[settled..].select_nth_unstable(index - settled);
        settled = index;
        let high = if position.fract() > 0.0 { above.iter().min().unwrap_or(low) } else { &*low };
        low.as_f64() + position.fract() * (*high - *low).as_f64()
    }))
}

/// `percentiles` of several lists taken together, none below zero. Only the values near each quantile are copied.
pub fn joint_percentiles<const N: usize>(lists: &[&[Ns]], quantiles: [f64; N]) -> Option<[f64; N]> {
    /// Below this, counting costs more than copying.
    const FEW: usize = if cfg!(test) { 4 } else { 1 << 16 };
    let total: usize = lists.iter().map(|list| list.len()).sum();
    if total < FEW {
        return percentiles(&mut lists.concat(), quantiles);
    }
    // 256 bins to each doubling.
    let bin = |value: Ns| ((value.0 as f32).to_bits() >> 15) as u16 as usize;
    let mut ends = vec![0; 1 << 16];
    lists.iter().for_each(|list| each(list, |value| ends[bin(value)] += 1));
    (1..ends.len()).for_each(|bin| ends[bin] += ends[bin - 1]);
    let positions = quantiles.map(|quantile| quantile * (total - 1) as f64);
    let bin_of = |rank: f64| ends.partition_point(|end| *end <= rank as usize);
    let mut kept = vec![None::<Vec<Ns>>; ends.len()];
    positions.iter().flat_map(|at| [at.floor(), at.ceil()]).for_each(|rank| kept[bin_of(rank)] = Some(Vec::new()));
    lists.iter().for_each(|list| each(list, |value| kept[bin(value)].iter_mut().for_each(|kept| kept.push(value))));
    let mut at_rank = |rank: f64| {
        let values = kept[bin_of(rank)].get_or_insert_default();
        let index = rank as usize - (ends[bin_of(rank)] - values.len());
        values.select_nth_unstable(index).1.as_f64()
    };
    Some(positions.map(|position| {
        let low = at_rank(position.floor());
        low + position.fract() * (at_rank(position.ceil()) - low)
    }))
}

/// Not inlined, since a browser optimises a hot function only for its next call.
#[inline(never)]
pub fn each(values: &[Ns], mut visit: impl FnMut(Ns)) {
    for value in values {
        visit(*value);
    }
}

pub fn median(values: impl IntoIterator<Item = Ns>) -> Option<Ns> {
    percentiles(&mut Vec::from_iter(values), [0.5]).map(|[median]| Ns::rounded(median))
}

/// The longest items of a stream. Among equals the first offered stay.
pub struct Longest<T> {
    items: Vec<(Ns, T)>,
    most: usize,
    floor: Ns,
}

impl<T> Longest<T> {
    pub fn new(most: usize) -> Self {
        Self { items: Vec::new(), most, floor: Ns::MIN }
    }

    #[inline]
    pub fn offer(&mut self, length: Ns, item: impl FnOnce() -> T) {
        if length > self.floor {
            self.items.push((length, item()));
            if self.items.len() >= 2 * self.most {
                self.prune();
                self.floor = self.items.last().map_or(Ns::MIN, |item| item.0);
            }
        }
    }

    fn prune(&mut self) {
        self.items.sort_by_key(|item| Reverse(item.0));
        self.items.truncate(self.most);
    }

    pub fn finish(mut self) -> Vec<T> {
        self.prune();
        self.items.into_iter().map(|item| item.1).collect()
    }
}

/// The `most` largest rows, in an order that does not depend on the order they came in.
pub fn ranked<T, K: Ord>(
    rows: impl IntoIterator<Item = T>,
    most: usize,
    size: impl Fn(&T) -> Ns,
    tie: impl Fn(&T) -> K,
) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|a, b| size(b).cmp(&size(a)).then_with(|| tie(a).cmp(&tie(b))));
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
    fn percentiles_of_several_lists_are_those_of_all_their_values() {
        // The squares of 0 to 1,000, dealt out to three lists.
        let lists = [0, 1, 2].map(|first| Vec::from_iter((first..=1000).step_by(3).map(|root| Ns(root * root))));
        let found = joint_percentiles(&lists.each_ref().map(Vec::as_slice), [0.0, 0.0625, 0.5, 1.0]);
        assert_eq!(found, Some([0.0, (62.0 * 62.0 + 63.0 * 63.0) / 2.0, 250_000.0, 1e6]));
    }

    #[test]
    fn the_longest_survive_pruning() {
        let mut longest = Longest::new(2);
        [3, 9, 1, 4, 1, 5, 8, 2, 6].into_iter().for_each(|length| longest.offer(Ns(length), || length));
        assert_eq!(longest.finish(), [9, 8]);
    }
}
