//! A vector in chunks. WebAssembly caps one allocation at 2 GiB and never returns memory, so growth by doubling would
//! waste half of it and stop at 1 GiB.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter::Peekable;
use std::ops::{Index, IndexMut, Range};

use serde::{Deserialize, Serialize};

use super::items::Items;

/// Tests use tiny chunks, so that every one of them crosses chunk edges.
const CHUNK: usize = if cfg!(test) { 8 } else { 1 << 14 };

#[derive(Debug, Serialize, Deserialize)]
pub struct Column<T> {
    chunks: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for Column<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), len: 0 }
    }
}

impl<T> Column<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        match self.chunks.last_mut() {
            Some(chunk) if chunk.len() < CHUNK => chunk.push(item),
            _ => self.start_chunk().push(item),
        }
        self.len += 1;
    }

    #[cold]
    fn start_chunk(&mut self) -> &mut Vec<T> {
        // Most columns stay tiny, so the first chunk grows on demand.
        let capacity = if self.chunks.is_empty() { 4 } else { CHUNK };
        self.chunks.push_mut(Vec::with_capacity(capacity))
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.chunks.get(index / CHUNK)?.get(index % CHUNK)
    }

    pub fn last(&self) -> Option<&T> {
        self.chunks.last()?.last()
    }

    pub fn last_mut(&mut self) -> Option<&mut T> {
        self.chunks.last_mut()?.last_mut()
    }

    pub fn iter(&self) -> Items<'_, T> {
        self.slice(0..self.len)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.chunks.iter_mut().flatten()
    }

    pub fn slice(&self, range: Range<usize>) -> Items<'_, T> {
        let end = range.end.min(self.len);
        let start = range.start.min(end);
        let first_chunk = start / CHUNK;
        let last_chunk = end / CHUNK;
        let part = |chunk: usize, range: Range<usize>| self.chunks.get(chunk).map_or(&[][..], |items| &items[range]);
        if first_chunk == last_chunk {
            return Items::new(part(first_chunk, start % CHUNK..end % CHUNK), &[], &[]);
        }
        let whole_chunks = &self.chunks[first_chunk + 1..last_chunk];
        Items::new(part(first_chunk, start % CHUNK..CHUNK), whole_chunks, part(last_chunk, 0..end % CHUNK))
    }

    /// A `for_each` that may change the items. Each chunk is one call, for the reason that `Items::fold` gives.
    pub fn update(&mut self, mut change: impl FnMut(&mut T)) {
        #[inline(never)]
        fn update_chunk<T>(chunk: &mut [T], change: &mut impl FnMut(&mut T)) {
            for item in chunk {
                change(item);
            }
        }
        for chunk in &mut self.chunks {
            update_chunk(chunk, &mut change);
        }
    }

    /// The same for neighbours with one key, which are changed together. A run may come in several pieces.
    pub fn update_runs<K: PartialEq>(&mut self, key: impl Fn(&T) -> K, mut change: impl FnMut(&mut [T])) {
        #[inline(never)]
        fn update_chunk<T, K: PartialEq>(chunk: &mut [T], key: &impl Fn(&T) -> K, change: &mut impl FnMut(&mut [T])) {
            for run in chunk.chunk_by_mut(|item, next| key(item) == key(next)) {
                change(run);
            }
        }
        for chunk in &mut self.chunks {
            update_chunk(chunk, &key, &mut change);
        }
    }

    /// The index of the first item that is not `before`, as for a slice.
    pub fn partition_point(&self, before: impl Fn(&T) -> bool) -> usize {
        self.bisect(0..self.len, before)
    }

    /// The same, in time logarithmic in the distance from `guess`.
    #[inline]
    pub fn partition_point_near(&self, guess: usize, before: impl Fn(&T) -> bool) -> usize {
        // In a walk, the answer is mostly the guess or one of the next two.
        if let Some(chunk) = self.chunks.get(guess / CHUNK)
            && let Some([previous, first, second, third, ..]) = chunk.get((guess % CHUNK).wrapping_sub(1)..)
            && before(previous)
            && !before(third)
        {
            return guess + usize::from(before(first)) + usize::from(before(second));
        }
        // Strides that double widen `low..high` until it holds the answer.
        let mut low = guess.min(self.len);
        let mut high = low;
        let mut stride = 1;
        while high < self.len && before(&self[high]) {
            low = high + 1;
            high = (high + stride).min(self.len);
            stride *= 2;
        }
        while low > 0 && !before(&self[low - 1]) {
            high = low - 1;
            low = low.saturating_sub(stride);
            stride *= 2;
        }
        self.bisect(low..high, before)
    }

    #[inline]
    fn bisect(&self, Range { mut start, mut end }: Range<usize>, before: impl Fn(&T) -> bool) -> usize {
        while start < end {
            let middle = start + (end - start) / 2;
            if before(&self[middle]) { start = middle + 1 } else { end = middle }
        }
        start
    }

    /// Sorts the end of the chunk before this one together with this one's start, as far as they overlap.
    fn mend_seam<K: Ord>(&mut self, chunk: usize, key: &impl Fn(&T) -> K)
    where
        T: Copy,
    {
        let [.., left, right] = &mut self.chunks[..=chunk] else { return };
        let highest = left.last().map(key);
        let lowest = right.first().map(key);
        let from = left.partition_point(|item| Some(key(item)) <= lowest);
        let to = right.partition_point(|item| Some(key(item)) < highest);
        let mut seam = [&left[from..], &right[..to]].concat();
        seam.sort_by_key(key);
        let (lower, upper) = seam.split_at(left.len() - from);
        left[from..].copy_from_slice(lower);
        right[..to].copy_from_slice(upper);
    }

    /// Copies as many items at a time as the last chunk has room for.
    #[inline(never)]
    fn append(&mut self, mut items: &[T])
    where
        T: Copy,
    {
        while !items.is_empty() {
            if self.len.is_multiple_of(CHUNK) {
                self.start_chunk();
            }
            let (part, rest) = items.split_at(items.len().min(CHUNK - self.len % CHUNK));
            self.chunks[self.len / CHUNK].extend_from_slice(part);
            self.len += part.len();
            items = rest;
        }
    }

    /// Adds the items of `other`. If both columns are in order, so is the result.
    pub fn merge_in<K: Ord>(&mut self, other: &Self, key: impl Fn(&T) -> K)
    where
        T: Copy,
    {
        let mut others = other.iter().peekable();
        for chunk in std::mem::take(self).chunks {
            self.merge_chunk(chunk, &mut others, &key);
        }
        self.extend(others.copied());
    }

    #[inline(never)]
    fn merge_chunk<K: Ord>(&mut self, chunk: Vec<T>, others: &mut Peekable<Items<T>>, key: &impl Fn(&T) -> K)
    where
        T: Copy,
    {
        let mut rest = &chunk[..];
        while let Some(limit) = others.peek().map(|other| key(other))
            && let Some(count) = rest.iter().position(|item| key(item) > limit)
        {
            self.append(&rest[..count]);
            rest = &rest[count..];
            self.extend(others.next().copied());
        }
        self.append(rest);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        for mut item in std::mem::take(self) {
            if keep(&mut item) {
                self.push(item);
            }
        }
    }

    /// A stable sort that needs little memory beyond the column's own.
    ///
    /// Traces are nearly sorted, so it is usually enough to sort each chunk and then the seams between neighbours.
    /// Where the seams are deep, as when two tables were read in turns, or disorder is left, all chunks are merged.
    pub fn sort_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K)
    where
        T: Copy,
    {
        for chunk in &mut self.chunks {
            chunk.sort_by_key(&key);
        }
        let is_shallow = |left: &Vec<T>, right: &Vec<T>| Some(key(&left[CHUNK / 2])) <= right.first().map(&key);
        if self.chunks.is_sorted_by(is_shallow) {
            for chunk in 1..self.chunks.len() {
                self.mend_seam(chunk, &key);
            }
        }
        let is_sorted = self.chunks.is_sorted_by(|left, right| left.last().map(&key) <= right.first().map(&key));
        if !is_sorted {
            self.merge_chunks(&key);
        }
    }

    /// Merges sorted chunks, and frees each as it is used up. A heap holds the first key of every chunk. The chunk
    /// with the lowest gives items until it passes the runner-up; on equal keys the earlier chunk goes first.
    fn merge_chunks<K: Ord>(&mut self, key: &impl Fn(&T) -> K)
    where
        T: Copy,
    {
        let mut runs: Vec<_> = std::mem::take(self).chunks.into_iter().map(Vec::into_iter).collect();
        let head = |run: &std::vec::IntoIter<T>, index| run.as_slice().first().map(|item| Reverse((key(item), index)));
        let mut heads: BinaryHeap<_> = runs.iter().enumerate().filter_map(|(index, run)| head(run, index)).collect();
        while let Some(Reverse((_, index))) = heads.pop() {
            let run = &mut runs[index];
            let count = match heads.peek() {
                Some(Reverse((rival_key, rival))) => {
                    run.as_slice().iter().take_while(|item| (&key(item), &index) < (rival_key, rival)).count()
                }
                None => run.len(),
            };
            self.append(&run.as_slice()[..count]);
            if let Some(last_taken) = count.checked_sub(1) {
                run.nth(last_taken);
            }
            match head(run, index) {
                Some(next) => heads.push(next),
                None => *run = Vec::new().into_iter(),
            }
        }
    }
}

impl<T> Index<usize> for Column<T> {
    type Output = T;
    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        &self.chunks[index / CHUNK][index % CHUNK]
    }
}

impl<T> IndexMut<usize> for Column<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.chunks[index / CHUNK][index % CHUNK]
    }
}

impl<T> IntoIterator for Column<T> {
    type Item = T;
    type IntoIter = std::iter::Flatten<std::vec::IntoIter<Vec<T>>>;
    fn into_iter(self) -> Self::IntoIter {
        self.chunks.into_iter().flatten()
    }
}

impl<T> Extend<T> for Column<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

impl<T> FromIterator<T> for Column<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut column = Self::default();
        column.extend(items);
        column
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_merge_loses_nothing_and_keeps_an_order(
            mut own in prop::collection::vec(0..40u8, 0..50),
            mut other in prop::collection::vec(0..40u8, 0..50),
            is_sorted: bool,
        ) {
            if is_sorted {
                own.sort_unstable();
                other.sort_unstable();
            }
            let mut column: Column<_> = own.iter().copied().collect();
            column.merge_in(&other.iter().copied().collect(), |key| *key);
            let mut merged: Vec<_> = (0..column.len()).map(|index| column[index]).collect();
            prop_assert!(!is_sorted || merged.is_sorted());
            own.extend(other);
            own.sort_unstable();
            merged.sort_unstable();
            prop_assert_eq!(merged, own);
        }

        #[test]
        fn behaves_like_a_vector(
            keys in prop::collection::vec(0..40u8, 0..90),
            start in 0..100usize,
            end in 0..100usize,
            limit in 0..42u8,
        ) {
            let mut plain: Vec<_> = keys.into_iter().enumerate().collect();
            let mut column: Column<_> = plain.iter().copied().collect();
            plain.sort_by_key(|(_, key)| *key);
            column.sort_by_key(|(_, key)| *key);
            prop_assert_eq!(column.iter().copied().collect::<Vec<_>>(), plain.clone());
            let part: Vec<_> = plain.iter().take(end).skip(start).collect();
            prop_assert!(column.slice(start..end).eq(part.iter().copied()));
            prop_assert!(column.slice(start..end).rev().eq(part.iter().copied().rev()));
            let folded = column.slice(start..end).fold(Vec::new(), |seen, item| [seen, vec![item]].concat());
            prop_assert_eq!(folded, part);
            let point = plain.partition_point(|(_, key)| *key < limit);
            prop_assert_eq!(column.partition_point(|(_, key)| *key < limit), point);
            prop_assert_eq!(column.partition_point_near(start, |(_, key)| *key < limit), point);
        }
    }
}
