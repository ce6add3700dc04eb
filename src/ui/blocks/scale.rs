//! Maps values to an axis, and picks round values to mark.

use crate::trace::ratio;
use crate::view::{Axis, Unit};

/// The least of 1, 2 or 5 times a power of ten that is no less than `rough`.
pub fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|step| *step >= rough).unwrap_or(10.0 * power)
}

pub fn multiples(low: f64, high: f64, step: f64) -> impl Iterator<Item = f64> {
    let first = (low / step).ceil();
    (0..200).map(move |index| (first + f64::from(index)) * step).take_while(move |tick| *tick <= high + step * 1e-9)
}

/// A moment in nanoseconds, with as many digits as tell ticks `step` apart.
pub fn moment(ns: f64, step: f64, largest: f64) -> String {
    let (unit, name) = if largest >= 1e9 { (1e9, "s") } else { (1e6, "ms") };
    format!("{:.*} {name}", (-(step / unit).log10().floor()).max(0.0) as usize, ns / unit + 0.0)
}

#[derive(Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
    step: f64,
    is_log: bool,
    unit: Unit,
}

impl Scale {
    /// Linear axes start from zero, unless they are of moments.
    pub fn fit(axis: &Axis, values: impl Iterator<Item = f64>, ticks: f64) -> Self {
        let values = values.chain(axis.limit.as_ref().map(|(_, limit)| *limit));
        let values = values.filter(|value| value.is_finite() && (!axis.is_log || *value > 0.0));
        let (low, high) = values
            .fold(None, |range: Option<(f64, f64)>, value| {
                Some(range.map_or((value, value), |(low, high)| (low.min(value), high.max(value))))
            })
            .unwrap_or((1.0, 1.0));
        let (is_log, unit) = (axis.is_log, axis.unit);
        if is_log {
            let (low, high) = (low.log10() - 0.05, high.log10() + 0.05);
            let (low, high) = if high - low < 2.0 { (low.floor(), high.ceil()) } else { (low, high) };
            return Self { low, high, step: ((high - low) / (ticks + 2.0)).ceil(), is_log, unit };
        }
        let margin = if unit == Unit::Moment { ((high - low) * 0.015).max(1.0) } else { 0.0 };
        let (low, high) = if unit == Unit::Moment {
            (low - margin, high + margin)
        } else {
            (low.min(0.0), if high == 0.0 { 1.0 } else { high.max(0.0) })
        };
        let step = round_step((high - low) / ticks).max(if unit == Unit::Count { 1.0 } else { 0.0 });
        Self { low, high: if unit == Unit::Moment { high } else { (high / step).ceil() * step }, step, is_log, unit }
    }

    /// From 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let value = if self.is_log { value.max(f64::MIN_POSITIVE).log10() } else { value };
        ratio(value - self.low, self.high - self.low).clamp(0.0, 1.0)
    }

    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        multiples(self.low, self.high, self.step).map(|tick| {
            let value = if self.is_log { 10f64.powf(tick) } else { tick };
            let text = if self.unit == Unit::Moment {
                moment(value, self.step, self.high)
            } else {
                without_zeros(&self.unit.format(value))
            };
            (self.share(value), text)
        })
    }
}

/// "2.50 ms" as "2.5 ms".
fn without_zeros(text: &str) -> String {
    let (number, unit) = text.split_at(text.rfind(|letter: char| letter.is_ascii_digit()).map_or(0, |index| index + 1));
    format!("{}{unit}", if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number })
}
