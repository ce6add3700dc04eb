//! Iterates over part of a column.

use std::slice::Iter;

pub struct Items<'a, T> {
    front: Iter<'a, T>,
    whole_chunks: Iter<'a, Vec<T>>,
    back: Iter<'a, T>,
}

impl<'a, T> Items<'a, T> {
    pub(super) fn new(front: &'a [T], whole_chunks: &'a [Vec<T>], back: &'a [T]) -> Self {
        Self { front: front.iter(), whole_chunks: whole_chunks.iter(), back: back.iter() }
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
        self.front.next().or_else(|| {
            self.front = self.whole_chunks.next().map_or_else(|| std::mem::take(&mut self.back), |chunk| chunk.iter());
            self.front.next()
        })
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
        let whole = self.whole_chunks.map(Vec::as_slice);
        for chunk in [self.front.as_slice()].into_iter().chain(whole).chain([self.back.as_slice()]) {
            sum = fold_chunk(chunk, sum, &mut add);
        }
        sum
    }
}

impl<T> DoubleEndedIterator for Items<'_, T> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.back.next_back().or_else(|| {
            let chunk = self.whole_chunks.next_back();
            self.back = chunk.map_or_else(|| std::mem::take(&mut self.front), |chunk| chunk.iter());
            self.back.next_back()
        })
    }
}
