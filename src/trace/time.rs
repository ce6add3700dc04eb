//! Integer nanoseconds and half-open spans of them.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use serde::{Deserialize, Serialize};

/// A duration, or a moment counted from the run's origin. Arithmetic saturates, so a corrupt file cannot overflow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Ns(pub i64);

impl Ns {
    pub const ZERO: Self = Self(0);
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);

    pub const fn from_us(us: i64) -> Self {
        Self(us * 1_000)
    }

    pub const fn from_ms(ms: i64) -> Self {
        Self(ms * 1_000_000)
    }

    pub fn rounded(ns: f64) -> Self {
        // WebAssembly has no `round`. This is how its library does it, less the call: the cast cuts off the rest.
        Self((ns + 0.5_f64.next_down().copysign(ns)) as i64)
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }

    pub fn us(self) -> f64 {
        self.as_f64() / 1e3
    }

    pub fn ms(self) -> f64 {
        self.as_f64() / 1e6
    }

    pub fn seconds(self) -> f64 {
        self.as_f64() / 1e9
    }

    pub fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self::rounded(self.as_f64() * factor)
    }

    /// The mean over `count` items; zero for none.
    pub fn per(self, count: u64) -> Self {
        Self::rounded(ratio(self.as_f64(), count as f64))
    }

    pub fn share_of(self, whole: Self) -> f64 {
        ratio(self.as_f64(), whole.as_f64())
    }

    pub fn pct_of(self, whole: Self) -> f64 {
        100.0 * self.share_of(whole)
    }

    /// Where a sum or a difference that began here stops, once it overflows. WebAssembly has no flag for that, and
    /// `saturating_add` takes ten instructions there. A test of the signs, and a branch that is never taken, take four.
    #[inline(always)]
    fn limit(self) -> Self {
        std::hint::cold_path();
        if self.0 < 0 { Self::MIN } else { Self::MAX }
    }
}

/// Division in which nothing to divide by gives zero, since JSON has no NaN.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { 0.0 } else { part / whole }
}

impl Add for Ns {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = self.0.wrapping_add(other.0);
        if (self.0 ^ sum) & (other.0 ^ sum) < 0 { self.limit() } else { Self(sum) }
    }
}

impl Sub for Ns {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        let difference = self.0.wrapping_sub(other.0);
        if (self.0 ^ other.0) & (self.0 ^ difference) < 0 { self.limit() } else { Self(difference) }
    }
}

impl AddAssign for Ns {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Ns {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Ns {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self::ZERO, Add::add)
    }
}

/// The moments from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    #[serde(rename = "start_ns")]
    pub start: Ns,
    #[serde(rename = "end_ns")]
    pub end: Ns,
}

impl Span {
    pub const ALL: Self = Self::new(Ns::MIN, Ns::MAX);

    pub const fn new(start: Ns, end: Ns) -> Self {
        Self { start, end }
    }

    /// Without a sign, saturating takes one comparison. WebAssembly has no flag for overflow.
    #[inline(always)]
    pub fn duration(self) -> Ns {
        let length = if self.end > self.start { self.end.0.wrapping_sub(self.start.0) as u64 } else { 0 };
        Ns(length.min(i64::MAX as u64) as i64)
    }

    pub fn middle(self) -> Ns {
        self.start + Ns(self.duration().0 / 2)
    }

    #[inline(always)]
    pub fn holds(self, moment: Ns) -> bool {
        self.start <= moment && moment < self.end
    }

    pub fn encloses(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    #[inline(always)]
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// The common part; of no duration when there is none.
    #[inline(always)]
    pub fn clip(self, other: Self) -> Self {
        let start = self.start.max(other.start);
        Self::new(start, self.end.min(other.end).max(start))
    }

    #[inline(always)]
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    pub fn shifted(self, by: Ns) -> Self {
        Self::new(self.start + by, self.end + by)
    }

    pub fn padded(self, by: Ns) -> Self {
        Self::new(self.start - by, self.end + by)
    }
}

#[cfg(test)]
pub fn span(start: i64, end: i64) -> Span {
    Span::new(Ns(start), Ns(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_and_differences_stop_at_the_limits() {
        let numbers = [i64::MIN, i64::MIN + 1, i64::MIN / 2, -2, -1, 0, 1, 2, i64::MAX / 2 + 1, i64::MAX - 1, i64::MAX];
        for left in numbers {
            for right in numbers {
                assert_eq!(Ns(left) + Ns(right), Ns(left.saturating_add(right)), "{left} + {right}");
                assert_eq!(Ns(left) - Ns(right), Ns(left.saturating_sub(right)), "{left} - {right}");
            }
        }
    }

    #[test]
    fn halves_are_rounded_away_from_zero() {
        let halves = [0.5, 1.5, 2.5, 1e15 + 0.5, 2f64.powi(52) + 1.0, 1e30, f64::INFINITY, f64::NAN];
        for number in halves.into_iter().flat_map(|half: f64| [half.next_down(), half, half.next_up()]) {
            assert_eq!(Ns::rounded(number), Ns(number.round() as i64), "{number}");
            assert_eq!(Ns::rounded(-number), Ns((-number).round() as i64), "{number}");
        }
    }
}
