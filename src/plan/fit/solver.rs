//! Bounded, robust least squares: Levenberg-Marquardt with reweighting.

use crate::plan::constants::{Constant, Constants};

const MOST_ROUNDS: usize = 60;
/// Errors beyond this count by their size, not their square, so that a mislabelled row cannot drag the fit.
const SOFTNESS: f64 = 0.1;
/// How hard a constant is pulled to its starting value, in rows. It settles those that the rows say nothing about.
const PRIOR_ROWS: f64 = 2.0;

/// The logarithm of a prediction over its measurement, and how much it counts.
pub type Residual = (f64, f64);

fn span(constant: Constant) -> f64 {
    constant.definition().most - constant.definition().least
}

fn loss(residuals: &[Residual], constants: &Constants, free: &[Constant]) -> f64 {
    let rows: f64 = residuals.iter().map(|(error, weight)| weight * error.hypot(SOFTNESS)).sum();
    rows + free.iter().map(|constant| PRIOR_ROWS * drift(constants, *constant).powi(2) / 2.0).sum::<f64>()
}

fn drift(constants: &Constants, constant: Constant) -> f64 {
    (constants[constant] - constant.definition().start) / span(constant)
}

pub fn solve(
    mut constants: Constants,
    free: &[Constant],
    residuals: impl Fn(&Constants) -> Vec<Residual>,
) -> Constants {
    let (mut current, mut damping) = (residuals(&constants), 0.1);
    for _ in 0..MOST_ROUNDS {
        let (normal, descent) = linearise(&constants, free, &current, &residuals);
        let before = loss(&current, &constants, free);
        let mut gain = 0.0;
        for _ in 0..8 {
            let mut trial = constants.clone();
            for (constant, step) in free.iter().zip(solve_damped(&normal, &descent, damping)) {
                let definition = constant.definition();
                trial[*constant] = (trial[*constant] + step * span(*constant)).clamp(definition.least, definition.most);
            }
            let tried = residuals(&trial);
            gain = before - loss(&tried, &trial, free);
            if gain > 0.0 {
                (constants, current, damping) = (trial, tried, damping / 4.0);
                break;
            }
            damping *= 5.0;
        }
        if gain < before * 1e-5 {
            break;
        }
    }
    constants
}

/// The normal equations, in units of each constant's span.
fn linearise(
    constants: &Constants,
    free: &[Constant],
    current: &[Residual],
    residuals: &impl Fn(&Constants) -> Vec<Residual>,
) -> (Vec<Vec<f64>>, Vec<f64>) {
    // Wide enough to see past the steps that whole batch sizes put in a prediction.
    const NUDGE: f64 = 0.004;
    let slope = |constant: &Constant| -> Vec<f64> {
        let mut nudged = constants.clone();
        nudged[*constant] += NUDGE * span(*constant);
        residuals(&nudged).iter().zip(current).map(|(after, before)| (after.0 - before.0) / NUDGE).collect()
    };
    let mut slopes: Vec<_> = free.iter().map(slope).collect();
    let weights: Vec<_> = current.iter().map(|(error, weight)| weight / error.hypot(SOFTNESS)).collect();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).zip(&weights).map(|((a, b), weight)| a * b * weight).sum::<f64>();
    let errors: Vec<_> = current.iter().map(|residual| residual.0).collect();
    let mut descent = Vec::new();
    for (constant, slope) in free.iter().zip(&mut slopes) {
        let (pull, definition) =
            (-dot(slope, &errors) - PRIOR_ROWS * drift(constants, *constant), constant.definition());
        // A constant that is pushed against its bound sits this round out.
        let is_held = constants[*constant] == if pull > 0.0 { definition.most } else { definition.least };
        if is_held {
            slope.fill(0.0);
        }
        descent.push(if is_held { 0.0 } else { pull });
    }
    let mut normal: Vec<Vec<_>> = slopes.iter().map(|a| slopes.iter().map(|b| dot(a, b)).collect()).collect();
    normal.iter_mut().enumerate().for_each(|(index, row)| row[index] += PRIOR_ROWS);
    (normal, descent)
}

/// Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
fn solve_damped(normal: &[Vec<f64>], descent: &[f64], damping: f64) -> Vec<f64> {
    let size = descent.len();
    let mut rows: Vec<Vec<f64>> = normal.iter().zip(descent).map(|(row, last)| [row, &[*last][..]].concat()).collect();
    rows.iter_mut().enumerate().for_each(|(index, row)| row[index] *= 1.0 + damping);
    for column in 0..size {
        let pivot = rows[column].clone();
        for (_, row) in rows.iter_mut().enumerate().filter(|(index, _)| *index != column) {
            let factor = row[column] / pivot[column];
            row.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
        }
    }
    rows.iter().enumerate().map(|(index, row)| row[size] / row[index]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planted_constants_are_recovered_despite_outliers() {
        let (share, latency) = (Constant::Bandwidth, Constant::LinkLatency);
        let residuals = |constants: &Constants| {
            let row = |size: i32| {
                let measured = (f64::from(size) / 0.55 + 12.0) * if size % 25 == 0 { 9.0 } else { 1.0 };
                (((f64::from(size) / constants[share] + constants[latency]) / measured).ln(), 1.0)
            };
            (1..200).map(row).collect()
        };
        let fitted = solve(Constants::starting(), &[share, latency], residuals);
        assert!((fitted[share] - 0.55).abs() < 0.01 && (fitted[latency] - 12.0).abs() < 0.5, "{fitted:?}");
    }
}
