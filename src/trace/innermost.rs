//! What the innermost of some nested ranges says at each moment. Unlike a walk outwards through a Python stack, a
//! question costs the same however deep the stack is.

use super::host::Range;
use super::time::Ns;

pub struct Innermost<T> {
    /// By time. Each holds until the next.
    changes: Vec<Change<T>>,
}

struct Change<T> {
    from: Ns,
    value: Option<T>,
}

struct Open<T> {
    end: Ns,
    value: T,
}

impl<T: Copy> Innermost<T> {
    /// The ranges come by start, outer before inner. `value_of` gets each with the value of the one around it, and
    /// passes over a range by returning `None`.
    pub fn of<'a>(
        ranges: impl Iterator<Item = &'a Range>,
        mut value_of: impl FnMut(&Range, Option<T>) -> Option<T>,
    ) -> Self {
        let mut innermost = Self { changes: Vec::new() };
        let mut open = Vec::new();
        for range in ranges {
            innermost.close(&mut open, range.span.start);
            if let Some(value) = value_of(range, open.last().map(|outer| outer.value)) {
                open.push(Open { end: range.span.end, value });
                innermost.changes.push(Change { from: range.span.start, value: Some(value) });
            }
        }
        innermost.close(&mut open, Ns::MAX);
        innermost
    }

    fn close(&mut self, open: &mut Vec<Open<T>>, until: Ns) {
        while let Some(ended) = open.pop_if(|range| range.end <= until) {
            // A range that began inside this one may have outlasted it.
            let from = ended.end.max(self.changes.last().map_or(Ns::MIN, |change| change.from));
            self.changes.push(Change { from, value: open.last().map(|outer| outer.value) });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    #[inline]
    pub fn at(&self, moment: Ns) -> Option<T> {
        let after = self.changes.partition_point(|change| change.from <= moment);
        self.changes.get(after.checked_sub(1)?)?.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::{Id, Label, Ranges, span};

    #[test]
    fn it_agrees_with_a_walk_through_the_ranges() {
        // 0: [0-----------------20)
        // 1:    [2------8)   4: [15-------25)
        // 2:      [3-5)   3: [8-12)
        let mut ranges = Ranges::default();
        for (name, range) in [span(0, 20), span(2, 8), span(3, 5), span(8, 12), span(15, 25)].into_iter().enumerate() {
            ranges.push(range, Label::from_index(name));
        }
        ranges.nest();
        let is_wanted = |range: &Range| range.name.index() != 3;
        let innermost = Innermost::of(ranges.iter(), |range, _| is_wanted(range).then_some(range.name));
        for moment in (-1..30).map(Ns) {
            let walked = ranges.around(moment).find(|range| is_wanted(range)).map(|range| range.name);
            assert_eq!(innermost.at(moment), walked, "{moment:?}");
        }
    }
}
