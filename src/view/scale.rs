//! Maps values to an axis, and picks round values to mark.

use super::cells::Unit;
use super::charts::Axis;
use crate::trace::ratio;

const NS_PER_S: f64 = 1e9;
const NS_PER_MS: f64 = 1e6;

/// Ends the list of ticks even for a step of zero.
const MOST_TICKS: i32 = 200;
/// A tick that lies this share of a step past the end of its axis is there only through rounding, and is kept.
const ROUNDING_SLACK: f64 = 1e-9;
/// Keeps points off the edges of a logarithmic axis. In powers of ten.
const LOG_MARGIN: f64 = 0.05;
/// A logarithmic axis of fewer powers of ten also has ticks at twice and five times each, and ends on one.
const FEWEST_DECADES: f64 = 2.0;
const ROUND_FACTORS: [f64; 3] = [1.0, 2.0, 5.0];
/// Keeps points off the edges of an axis of moments. A share of its length.
const MOMENT_MARGIN: f64 = 0.015;

/// The least of 1, 2 or 5 times a power of ten that is no less than `rough`.
pub fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    ROUND_FACTORS.into_iter().map(|factor| factor * power).find(|step| *step >= rough).unwrap_or(10.0 * power)
}

/// The multiples of `step` from `low` to `high`.
pub fn multiples(low: f64, high: f64, step: f64) -> impl Iterator<Item = f64> {
    let first = (low / step).ceil();
    let all = (0..MOST_TICKS).map(move |index| (first + f64::from(index)) * step);
    all.take_while(move |tick| *tick <= high + step * ROUNDING_SLACK)
}

/// Writes a moment in the unit that suits the axis's last one, with as many decimals as tell its ticks apart.
pub fn moment_label(moment_ns: f64, step_ns: f64, last_ns: f64) -> String {
    let (unit_ns, unit) = if last_ns >= NS_PER_S { (NS_PER_S, "s") } else { (NS_PER_MS, "ms") };
    let decimals = (-(step_ns / unit_ns).log10().floor()).max(0.0) as usize;
    // Adding zero turns -0 into 0.
    format!("{:.decimals$} {unit}", moment_ns / unit_ns + 0.0)
}

/// On a logarithmic axis, `low`, `high` and `step` are exponents of ten, and a short one has a step of zero.
#[derive(Clone, Copy)]
pub struct AxisScale {
    low: f64,
    high: f64,
    step: f64,
    is_log: bool,
    unit: Unit,
}

pub struct AxisTick {
    /// How far along the axis it is, from 0 to 1.
    pub share: f64,
    pub label: String,
}

impl AxisScale {
    /// Makes room for the values and the axis's limit, with about so many ticks.
    pub fn fit(axis: &Axis, values: impl Iterator<Item = f64>, ticks: f64) -> Self {
        let limit = axis.limit.as_ref().map(|limit| limit.value);
        let drawable: Vec<_> =
            values.chain(limit).filter(|value| value.is_finite() && (!axis.is_log || *value > 0.0)).collect();
        let least = drawable.iter().copied().reduce(f64::min).unwrap_or(1.0);
        let most = drawable.iter().copied().reduce(f64::max).unwrap_or(1.0);
        if axis.is_log {
            Self::logarithmic(axis.unit, least, most, ticks)
        } else if axis.unit == Unit::Moment {
            Self::of_moments(least, most, ticks)
        } else {
            Self::through_zero(axis.unit, least, most, ticks)
        }
    }

    fn logarithmic(unit: Unit, least: f64, most: f64, ticks: f64) -> Self {
        let mut low = least.log10() - LOG_MARGIN;
        let mut high = most.log10() + LOG_MARGIN;
        if high - low < FEWEST_DECADES {
            // The reciprocals of the round values are round too.
            low = -round_step(10f64.powf(-low)).log10();
            high = round_step(10f64.powf(high)).log10();
            return Self { low, high, step: 0.0, is_log: true, unit };
        }
        // Rounding the step up to whole powers loses ticks, so a few more are asked for.
        Self { low, high, step: ((high - low) / (ticks + 2.0)).ceil(), is_log: true, unit }
    }

    fn of_moments(first: f64, last: f64, ticks: f64) -> Self {
        let margin = ((last - first) * MOMENT_MARGIN).max(1.0);
        let low = first - margin;
        let high = last + margin;
        Self { low, high, step: round_step((high - low) / ticks), is_log: false, unit: Unit::Moment }
    }

    /// The axis ends on a tick.
    fn through_zero(unit: Unit, least: f64, most: f64, ticks: f64) -> Self {
        let low = least.min(0.0);
        let high = if most == 0.0 { 1.0 } else { most.max(0.0) };
        let smallest_step = if unit == Unit::Count { 1.0 } else { 0.0 };
        let step = round_step((high - low) / ticks).max(smallest_step);
        Self { low, high: (high / step).ceil() * step, step, is_log: false, unit }
    }

    /// How far along the axis a value is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let value = if self.is_log { value.max(f64::MIN_POSITIVE).log10() } else { value };
        ratio(value - self.low, self.high - self.low).clamp(0.0, 1.0)
    }

    fn tick_positions(&self) -> Vec<f64> {
        if !self.is_log || self.step > 0.0 {
            return multiples(self.low, self.high, self.step).collect();
        }
        let powers = multiples(self.low.floor(), self.high, 1.0);
        let all = powers.flat_map(|power| ROUND_FACTORS.map(|factor| power + factor.log10()));
        all.filter(|tick| (self.low - ROUNDING_SLACK..self.high + ROUNDING_SLACK).contains(tick)).collect()
    }

    pub fn ticks(&self) -> impl Iterator<Item = AxisTick> {
        self.tick_positions().into_iter().map(|tick| {
            let value = if self.is_log { 10f64.powf(tick) } else { tick };
            let label = if self.unit == Unit::Moment {
                moment_label(value, self.step, self.high)
            } else {
                without_trailing_zeros(&self.unit.format(value))
            };
            AxisTick { share: self.share(value), label }
        })
    }
}

/// Writes "2.50 ms" as "2.5 ms".
fn without_trailing_zeros(text: &str) -> String {
    let end_of_number = text.rfind(|letter: char| letter.is_ascii_digit()).map_or(0, |last_digit| last_digit + 1);
    let (number, unit) = text.split_at(end_of_number);
    let number = if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number };
    format!("{number}{unit}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::axis;

    #[test]
    fn a_short_logarithmic_axis_ends_near_its_values() {
        let labels = |least, most| {
            let scale = AxisScale::fit(&axis("", Unit::Estimate).log(), [least, most].into_iter(), 5.0);
            Vec::from_iter(scale.ticks().map(|tick| tick.label))
        };
        assert_eq!(labels(70.0, 989.0), ["50", "100", "200", "500", "1,000", "2,000"]);
        assert_eq!(labels(0.9, 2500.0), ["1", "10", "100", "1,000"]);
    }
}
