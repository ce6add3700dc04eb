//! Sorting through one shared routine. The standard sorts are compiled anew for each element type and comparison, at
//! about 15 kB of download each, so only loops over events use them.

use std::cmp::Ordering;

/// Stable sorts.
pub trait Order<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|a, b| key(a).cmp(&key(b)));
    }

    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(T::cmp);
    }
}

impl<T> Order<T> for [T] {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let sources = sorted_indices(self.len(), &|a, b| compare(&self[a], &self[b]));
        permute(sources, &mut |a, b| self.swap(a, b));
    }
}

#[inline(never)]
fn sorted_indices(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut indices = Vec::from_iter(0..count);
    indices.sort_by(|a, b| compare(*a, *b));
    indices
}

/// Brings the item at `sources[place]` to each place, one cycle after another.
#[inline(never)]
fn permute(mut sources: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..sources.len() {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut sources[place], place);
            if source == start || source == place {
                break;
            }
            swap(place, source);
            place = source;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]
        #[test]
        fn it_agrees_with_the_standard_stable_sort(keys in prop::collection::vec(0..6, 0..40)) {
            let mut ours: Vec<_> = keys.into_iter().enumerate().collect();
            let mut standard = ours.clone();
            ours.order_by_key(|item| item.1);
            standard.sort_by_key(|item| item.1);
            prop_assert_eq!(ours, standard);
        }
    }
}
