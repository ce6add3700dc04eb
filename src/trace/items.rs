//! Iterates over part of a column.

use std::slice::Iter;

/// The end of one chunk, some whole chunks, and the start of another.
pub struct Items<'a, T> {
    front: Iter<'a, T>,
    whole_chunks: Iter<'a, Vec<T>>,
    back: Iter<'a, T>,
}

impl<'a, T> Items<'a, T> {
    pub(super) fn new(front: &'a [T], whole_chunks: &'a [Vec<T>], back: &'a [T]) -> Self {
        Self { front: front.iter(), whole_chunks: whole_chunks.iter(), back: back.iter() }
    }

    /// Visits neighbours with the same key together. A run may come in several pieces.
    pub fn for_each_run<K: PartialEq>(self, key: impl Fn(&T) -> K, mut visit: impl FnMut(&'a [T])) {
        #[inline(never)]
        fn visit_chunk<'a, T, K: PartialEq>(items: &'a [T], key: &impl Fn(&T) -> K, visit: &mut impl FnMut(&'a [T])) {
            for run in items.chunk_by(|item, next| key(item) == key(next)) {
                visit(run);
            }
        }
        for chunk in self.slices() {
            visit_chunk(chunk, &key, &mut visit);
        }
    }

    fn slices(self) -> impl Iterator<Item = &'a [T]> {
        let whole = self.whole_chunks.map(Vec::as_slice);
        [self.front.as_slice()].into_iter().chain(whole).chain([self.back.as_slice()])
    }
}

impl<T> Clone for Items<'_, T> {
    fn clone(&self) -> Self {
        Self { front: self.front.clone(), whole_chunks: self.whole_chunks.clone(), back: self.back.clone() }
    }
}

impl<'a, T> Iterator for Items<'a, T> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        if let Some(item) = self.front.next() {
            return Some(item);
        }
        self.front = match self.whole_chunks.next() {
            Some(chunk) => chunk.iter(),
            None => std::mem::take(&mut self.back),
        };
        self.front.next()
    }

    /// A browser optimises a hot WebAssembly function only for its next call, so one long loop would stay slow to its
    /// end. Here each chunk is a call. Loops over all events should therefore use `for_each`, not `for`.
    fn fold<B, F: FnMut(B, &'a T) -> B>(self, mut sum: B, mut add: F) -> B {
        #[inline(never)]
        fn fold_chunk<'a, T, B>(items: &'a [T], mut sum: B, add: &mut impl FnMut(B, &'a T) -> B) -> B {
            for item in items {
                sum = add(sum, item);
            }
            sum
        }
        for chunk in self.slices() {
            sum = fold_chunk(chunk, sum, &mut add);
        }
        sum
    }
}

impl<T> DoubleEndedIterator for Items<'_, T> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        if let Some(item) = self.back.next_back() {
            return Some(item);
        }
        self.back = match self.whole_chunks.next_back() {
            Some(chunk) => chunk.iter(),
            None => std::mem::take(&mut self.front),
        };
        self.back.next_back()
    }
}
