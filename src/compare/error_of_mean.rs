//! How far a mean of steps may be from that of a much longer capture.

use crate::trace::{Ns, ratio};

/// The normal distribution's quantile for a two-sided 95% interval.
const NORMAL: f64 = 1.96;

/// However closely the steps follow each other, a series counts as this many independent ones.
const FEWEST_INDEPENDENT: f64 = 3.0;

/// A slow drift shows in the means of this many parts of a series.
const DRIFT_PARTS: usize = 4;

/// The variance of a mean, which is itself only estimated.
#[derive(Clone, Copy, Default)]
pub struct MeanError {
    variance: f64,
    /// The variance's square over its degrees of freedom. These add up, by Satterthwaite's rule.
    doubt: f64,
}

impl MeanError {
    /// Steps are not independent: a slow one tends to follow a slow one. Two estimates allow for that, and the wider
    /// counts. One takes the correlation of neighbours, and the other the spread between the quarters of the series.
    pub fn of(series: &[Ns]) -> Self {
        let values: Vec<_> = series.iter().map(|time| time.as_f64()).collect();
        let by_neighbours = Self::among(&values, independent_values(&values));
        if values.len() < 2 * DRIFT_PARTS {
            return by_neighbours;
        }
        let edge = |part: usize| part * values.len() / DRIFT_PARTS;
        let parts: Vec<_> = (0..DRIFT_PARTS).map(|part| mean(&values[edge(part)..edge(part + 1)])).collect();
        let by_drift = Self::among(&parts, DRIFT_PARTS as f64);
        if by_drift.margin() > by_neighbours.margin() { by_drift } else { by_neighbours }
    }

    fn among(values: &[f64], independent: f64) -> Self {
        let freedom = independent - 1.0;
        let variance = ratio(covariance(values, 0), freedom);
        Self { variance, doubt: ratio(variance.powi(2), freedom) }
    }

    pub fn add(&mut self, weight: f64, other: Self) {
        self.variance += weight.powi(2) * other.variance;
        self.doubt += weight.powi(4) * other.doubt;
    }

    /// Half the 95% interval.
    pub fn margin(self) -> f64 {
        self.variance.sqrt() * students_t(ratio(self.variance.powi(2), self.doubt))
    }
}

fn mean(values: &[f64]) -> f64 {
    ratio(values.iter().sum(), values.len() as f64)
}

/// Of the values with those `lag` places on.
fn covariance(values: &[f64], lag: usize) -> f64 {
    let mean = mean(values);
    let products = values.iter().zip(values.iter().skip(lag)).map(|(early, late)| (early - mean) * (late - mean));
    ratio(products.sum(), values.len() as f64)
}

/// How many independent values the series is worth, if each depends on the one before it.
fn independent_values(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let measured = ratio(covariance(values, 1), covariance(values, 0));
    // A short series understates its correlation, by about this much.
    let correlation = (measured + ratio(1.0 + 3.0 * measured, count)).clamp(0.0, 1.0);
    (count * (1.0 - correlation) / (1.0 + correlation)).max(FEWEST_INDEPENDENT.min(count))
}

/// Student's t for a two-sided 95% interval. Beyond the table, a fitted curve is within 0.4% of it.
fn students_t(freedom: f64) -> f64 {
    const FOR_1_TO_10: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];
    const EXCESS: f64 = 2.6;
    let freedom = freedom.max(1.0);
    let row = freedom as usize - 1;
    match FOR_1_TO_10.get(row..).unwrap_or_default() {
        [below, above, ..] => below + freedom.fract() * (above - below),
        _ => NORMAL + EXCESS / freedom,
    }
}

/// What rare pauses add to a mean. Their number is a matter of luck, which makes the sum far from symmetric.
#[derive(Clone, Copy, Default)]
pub struct PauseSum {
    pub mean: f64,
    pub variance: f64,
    /// What one more pause, as long as the longest in either run, would add.
    pub one_more: f64,
}

/// The ends of Fay and Feuer's gamma interval for a weighted sum of counts, as distances from the mean.
impl PauseSum {
    pub fn reach_down(self) -> f64 {
        self.mean - gamma_quantile(self.mean, self.variance, -NORMAL)
    }

    pub fn reach_up(self) -> f64 {
        gamma_quantile(self.mean + self.one_more, self.variance + self.one_more.powi(2), NORMAL) - self.mean
    }
}

/// By Wilson and Hilferty's cube root, given the normal distribution's quantile.
fn gamma_quantile(mean: f64, variance: f64, normal: f64) -> f64 {
    let spread = ratio(variance, 9.0 * mean.powi(2));
    mean * (1.0 - spread + normal * spread.sqrt()).max(0.0).powi(3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_t_agrees_with_the_printed_tables() {
        // Degrees of freedom, and the 0.975 quantile.
        let table = [(1, 12.7062), (2, 4.3027), (10, 2.2281), (11, 2.2010), (20, 2.0860), (30, 2.0423), (120, 1.9799)];
        for (freedom, expected) in table {
            let error = students_t(f64::from(freedom)) / expected - 1.0;
            assert!(error.abs() < 0.004, "{freedom}: {error}");
        }
    }

    #[test]
    fn three_steps_get_the_interval_of_students_t() {
        // The standard deviation is 100, and there are two degrees of freedom.
        let margin = MeanError::of(&[900, 1100, 1000].map(Ns)).margin();
        assert!((margin - 100.0 / 3f64.sqrt() * 4.303).abs() < 0.1, "{margin}");
    }

    #[test]
    fn equal_pauses_get_the_printed_interval_of_a_poisson_count() {
        for (count, low, high) in [(0.0, 0.0, 3.689), (3.0, 0.619, 8.767), (10.0, 4.795, 18.390)] {
            let sum = PauseSum { mean: count, variance: count, one_more: 1.0 };
            assert!((count - sum.reach_down() - low).abs() < 0.03, "{count}");
            assert!((count + sum.reach_up() - high).abs() < 0.03, "{count}");
        }
    }
}
