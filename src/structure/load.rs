//! How much a rank has to do in a step, as far as the step's label tells.

use super::steps::Step;
use crate::trace::{Batch, Ns};

/// A smaller difference between two batches does not explain a wait: their contexts differ by as much.
const LARGER_BY: f64 = 1.25;

/// The batch of the step in whose period the moment lies.
pub fn batch_at(steps: &[Step], moment: Ns) -> Option<Batch> {
    let step = steps.get(steps.partition_point(|step| step.period().end <= moment))?;
    step.period().holds(moment).then_some(step.batch)
}

/// Tokens decide where both labels state them, and otherwise requests do.
pub fn is_larger(batch: Batch, other: Batch) -> bool {
    match batch.tokens.zip(other.tokens).or(batch.batch_size.zip(other.batch_size)) {
        Some((load, other_load)) => f64::from(load) > LARGER_BY * f64::from(other_load),
        None => false,
    }
}
