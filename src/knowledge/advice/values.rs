//! Works out the value to try for a setting.

use super::table::Aim;
use crate::knowledge::engines::server::StepSizes;

/// Steps that hold less than this share of their token budget are not held back by it.
const REACHED_SHARE: f64 = 0.75;
/// Below this many tokens a step, prefill no longer keeps a GPU busy.
const SMALLEST_CHUNK: u64 = 512;
const CHUNK_DIVISOR: f64 = 4.0;
/// Where neither the budget nor the steps' sizes are known: twice the usual default, and a quarter of it.
const LARGE_BUDGET: f64 = 16_384.0;
const SMALL_BUDGET: f64 = 2048.0;
/// Engines capture graphs for the multiples of this.
const GRAPH_SIZE_STEP: u32 = 8;

/// What a rule wants of a setting.
#[derive(Clone, Copy)]
pub enum Goal {
    /// It is to grow in this proportion. Where its value is not known, that is taken to be `from`.
    Grow { from: f64, to: f64 },
    /// Graphs are to cover this size.
    Cover(u32),
}

/// Gives nothing where moving the setting would not help.
pub(super) fn to_try(aim: Aim, present: Option<f64>, sizes: StepSizes, goal: Option<Goal>) -> Option<f64> {
    let tokens = sizes.most_tokens.map(f64::from);
    let wanted = match aim {
        Aim::MoreTokens => match (present, tokens) {
            (Some(budget), Some(tokens)) if tokens < REACHED_SHARE * budget => return None,
            (Some(budget), _) => 2.0 * budget,
            // A step that a budget cut short has a round size. Otherwise nothing shows that the budget is reached.
            (None, Some(tokens)) if tokens >= SMALL_BUDGET && tokens % SMALLEST_CHUNK as f64 == 0.0 => 2.0 * tokens,
            (None, Some(_)) => return None,
            (None, None) => LARGE_BUDGET,
        },
        Aim::FewerTokens => return smaller_chunk(present.into_iter().chain(tokens).reduce(f64::min)),
        Aim::LargestBatch if present.is_some() => covering(sizes.most_requests?),
        Aim::LargestBatch => return None,
        Aim::AtLeast(value) => value,
        Aim::Goal => match goal? {
            Goal::Grow { from, to } => (present.unwrap_or(from) * to / from).round(),
            Goal::Cover(size) => covering(size),
        },
    };
    if present.is_none_or(|present| present < wanted) { Some(wanted) } else { None }
}

/// A power of two, since SGLang takes only multiples of its page size.
fn smaller_chunk(longest: Option<f64>) -> Option<f64> {
    let Some(longest) = longest else { return Some(SMALL_BUDGET) };
    let chunk = power_of_two(longest / CHUNK_DIVISOR).max(SMALLEST_CHUNK as f64);
    if chunk < longest { Some(chunk) } else { None }
}

fn power_of_two(at_least: f64) -> f64 {
    (at_least.ceil() as u64).next_power_of_two() as f64
}

fn covering(size: u32) -> f64 {
    f64::from(size.div_ceil(GRAPH_SIZE_STEP)) * f64::from(GRAPH_SIZE_STEP)
}
