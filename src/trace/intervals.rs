//! Interval algebra. Kernels overlap even on one stream, so wall time is always a union, never a sum.

use super::column::Column;
use super::time::{Ns, Span};

/// A set of moments, as sorted spans that neither overlap nor touch.
#[derive(Debug, Default)]
pub struct Intervals(Column<Span>);

impl Intervals {
    /// Adds a span that starts no earlier than any added before.
    #[inline]
    pub fn push(&mut self, span: Span) {
        match self.0.last_mut() {
            _ if span.end <= span.start => {}
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ => self.0.push(span),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Span> {
        self.0.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn total(&self) -> Ns {
        self.iter().map(Span::duration).sum()
    }

    /// For questions asked in roughly rising order of time, each answered near the last.
    pub fn cursor(&self) -> IntervalCursor<'_> {
        IntervalCursor { spans: &self.0, at: 0 }
    }

    /// How much time the two sets share.
    pub fn common(&self, other: &Self) -> Ns {
        let mut cursor = other.cursor();
        self.iter().map(|span| cursor.within(span)).sum()
    }
}

/// From spans in order of their starts.
impl FromIterator<Span> for Intervals {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut union = Self::default();
        spans.into_iter().for_each(|span| union.push(span));
        union
    }
}

pub struct IntervalCursor<'a> {
    spans: &'a Column<Span>,
    at: usize,
}

impl IntervalCursor<'_> {
    /// How much of the set lies inside `span`.
    #[inline(always)]
    pub fn within(&mut self, span: Span) -> Ns {
        if self.spans.is_empty() { Ns::ZERO } else { self.search(span) }
    }

    fn search(&mut self, span: Span) -> Ns {
        self.at = self.spans.partition_point_near(self.at, |member| member.end <= span.start);
        let mut total = Ns::ZERO;
        let mut index = self.at;
        while let Some(member) = self.spans.get(index)
            && member.start < span.end
        {
            total += member.clip(span).duration();
            index += 1;
        }
        total
    }

    pub fn holds(&mut self, moment: Ns) -> bool {
        self.within(Span::new(moment, moment + Ns(1))) > Ns::ZERO
    }
}

/// Hands each moment to the first span that covers it, so that the parts add up to the union.
pub struct FirstClaim {
    claimed_until: Ns,
}

impl Default for FirstClaim {
    fn default() -> Self {
        Self { claimed_until: Ns::MIN }
    }
}

impl FirstClaim {
    /// The part of `span` that no earlier one covered. Spans come in order of their starts.
    #[inline(always)]
    pub fn claim(&mut self, span: Span) -> Span {
        let start = span.start.max(self.claimed_until).min(span.end);
        self.claimed_until = self.claimed_until.max(span.end);
        Span::new(start, span.end)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;
    use crate::trace::span;

    fn spans() -> impl Strategy<Value = Vec<Span>> {
        prop::collection::vec((0..100i64, 0..20i64), 0..30).prop_map(|pairs| {
            let mut spans: Vec<_> = pairs.into_iter().map(|(start, length)| span(start, start + length)).collect();
            spans.sort();
            spans
        })
    }

    fn covered(spans: &[Span], moment: i64) -> bool {
        spans.iter().any(|span| span.holds(Ns(moment)))
    }

    fn count(test: impl Fn(i64) -> bool) -> Ns {
        Ns((0..130).filter(|&moment| test(moment)).count() as i64)
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn agrees_with_counting_every_nanosecond(a in spans(), b in spans()) {
            let left: Intervals = a.iter().copied().collect();
            let right: Intervals = b.iter().copied().collect();
            prop_assert_eq!(left.total(), count(|t| covered(&a, t)));
            prop_assert_eq!(left.common(&right), count(|t| covered(&a, t) && covered(&b, t)));
            let mut cursor = left.cursor();
            for query in b.iter().rev() {
                prop_assert_eq!(cursor.within(*query), count(|t| covered(&a, t) && query.holds(Ns(t))));
            }
            let mut first = FirstClaim::default();
            prop_assert_eq!(a.iter().map(|span| first.claim(*span).duration()).sum::<Ns>(), left.total());
        }
    }
}
