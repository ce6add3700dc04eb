//! Finds the constants that make predictions match measurements best, inside their bounds and despite outliers.
//!
//! This is Levenberg-Marquardt with reweighting. Each round
//!
//! 1. nudges each free constant, to see how every residual changes with it;
//! 2. builds the normal equations, with less weight on large errors and a weak pull to the starting values;
//! 3. solves them with damping, and clamps the step to the bounds;
//! 4. keeps the step if it lowers the loss, and otherwise tries again with more damping.
//!
//! Steps are measured in each constant's span, so that shares and microseconds are comparable.

use nalgebra::{DMatrix, DVector};

use crate::plan::constants::{Constant, Constants};

const MOST_ROUNDS: usize = 60;
const MOST_TRIES_IN_A_ROUND: usize = 8;
/// The fit ends when a round lowers the loss by less than this share.
const LEAST_GAIN: f64 = 1e-5;
const FIRST_DAMPING: f64 = 0.1;
const DAMPING_FALL: f64 = 4.0;
const DAMPING_RISE: f64 = 5.0;
/// Errors beyond this count by their size, not their square, so that a mislabelled row cannot drag the fit.
const SOFTNESS: f64 = 0.1;
/// How hard a constant is pulled to its starting value, in rows. It settles those that the rows say nothing about.
const PRIOR_ROWS: f64 = 2.0;
/// This share of a span is wide enough to see past the jumps that whole batch sizes put in a prediction.
const NUDGE: f64 = 0.004;

pub struct Residual {
    /// The logarithm of a prediction over its measurement.
    pub error: f64,
    pub weight: f64,
}

impl Residual {
    pub fn of(ratio: f64) -> Self {
        Self { error: ratio.ln(), weight: 1.0 }
    }
}

pub fn starting_values() -> Constants {
    Constants::from_fn(|constant: Constant| constant.definition().start)
}

pub fn solve(
    mut constants: Constants,
    free: &[Constant],
    residuals: impl Fn(&Constants) -> Vec<Residual>,
) -> Constants {
    if free.is_empty() {
        return constants;
    }
    let mut current = residuals(&constants);
    let mut damping = FIRST_DAMPING;
    for _ in 0..MOST_ROUNDS {
        let equations = NormalEquations::at(&constants, free, &current, &residuals);
        let loss_before = loss(&current, &constants, free);
        let mut gain = 0.0;
        for _ in 0..MOST_TRIES_IN_A_ROUND {
            let Some(step) = equations.damped_step(damping) else { return constants };
            let trial = moved(constants, free, &step);
            let trial_residuals = residuals(&trial);
            gain = loss_before - loss(&trial_residuals, &trial, free);
            if gain > 0.0 {
                constants = trial;
                current = trial_residuals;
                damping /= DAMPING_FALL;
                break;
            }
            damping *= DAMPING_RISE;
        }
        if gain < loss_before * LEAST_GAIN {
            break;
        }
    }
    constants
}

fn span(constant: Constant) -> f64 {
    constant.definition().most - constant.definition().least
}

/// How far a constant is from its starting value, in spans.
fn drift(constants: &Constants, constant: Constant) -> f64 {
    (constants[constant] - constant.definition().start) / span(constant)
}

fn loss(residuals: &[Residual], constants: &Constants, free: &[Constant]) -> f64 {
    let of_rows: f64 = residuals.iter().map(|residual| residual.weight * residual.error.hypot(SOFTNESS)).sum();
    let of_drift: f64 = free.iter().map(|constant| PRIOR_ROWS * drift(constants, *constant).powi(2) / 2.0).sum();
    of_rows + of_drift
}

fn moved(mut constants: Constants, free: &[Constant], step: &DVector<f64>) -> Constants {
    for (&constant, spans) in free.iter().zip(step) {
        let definition = constant.definition();
        constants[constant] = (constants[constant] + spans * span(constant)).clamp(definition.least, definition.most);
    }
    constants
}

struct NormalEquations {
    curvature: DMatrix<f64>,
    descent: DVector<f64>,
}

impl NormalEquations {
    fn at(
        constants: &Constants,
        free: &[Constant],
        current: &[Residual],
        residuals: &impl Fn(&Constants) -> Vec<Residual>,
    ) -> Self {
        let errors = errors_of(current);
        let weights =
            DVector::from_iterator(current.len(), current.iter().map(|row| row.weight / row.error.hypot(SOFTNESS)));
        // There is a row for each residual, and a column for each free constant.
        let mut slopes = DMatrix::zeros(current.len(), free.len());
        let mut weighted_slopes = slopes.clone();
        let mut descent = DVector::zeros(free.len());
        for (index, &constant) in free.iter().enumerate() {
            let mut nudged = *constants;
            nudged[constant] += NUDGE * span(constant);
            let slope = (errors_of(&residuals(&nudged)) - &errors) / NUDGE;
            let weighted_slope = slope.component_mul(&weights);
            let pull = -weighted_slope.dot(&errors) - PRIOR_ROWS * drift(constants, constant);
            // A constant that is pushed against its bound sits this round out.
            let bound = if pull > 0.0 { constant.definition().most } else { constant.definition().least };
            if constants[constant] != bound {
                slopes.set_column(index, &slope);
                weighted_slopes.set_column(index, &weighted_slope);
                descent[index] = pull;
            }
        }
        let prior = DMatrix::from_diagonal_element(free.len(), free.len(), PRIOR_ROWS);
        Self { curvature: slopes.tr_mul(&weighted_slopes) + prior, descent }
    }

    /// The prior makes the matrix positive definite, so this fails only if a residual is not a number.
    fn damped_step(&self, damping: f64) -> Option<DVector<f64>> {
        let mut damped = self.curvature.clone();
        damped.set_diagonal(&(self.curvature.diagonal() * (1.0 + damping)));
        Some(damped.cholesky()?.solve(&self.descent))
    }
}

fn errors_of(residuals: &[Residual]) -> DVector<f64> {
    DVector::from_iterator(residuals.len(), residuals.iter().map(|residual| residual.error))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHARE: Constant = Constant::Bandwidth;
    const LATENCY: Constant = Constant::LinkLatencyUs;

    /// Transfers take `size / 0.55 + 12`, but every 25th is measured nine times too long.
    fn residuals(constants: &Constants) -> Vec<Residual> {
        let residual = |size: i32| {
            let measured = (f64::from(size) / 0.55 + 12.0) * if size % 25 == 0 { 9.0 } else { 1.0 };
            Residual::of((f64::from(size) / constants[SHARE] + constants[LATENCY]) / measured)
        };
        (1..200).map(residual).collect()
    }

    #[test]
    fn planted_constants_are_recovered_despite_outliers() {
        let fitted = solve(starting_values(), &[SHARE, LATENCY], residuals);
        assert!((fitted[SHARE] - 0.55).abs() < 0.01, "{}", fitted[SHARE]);
        assert!((fitted[LATENCY] - 12.0).abs() < 0.5, "{}", fitted[LATENCY]);
    }

    #[test]
    fn a_share_stops_at_one_however_fast_the_measurements_are() {
        let twice_the_peak = |constants: &Constants| (0..100).map(|_| Residual::of(2.0 / constants[SHARE])).collect();
        assert_eq!(solve(starting_values(), &[SHARE], twice_the_peak)[SHARE], 1.0);
    }
}
