//! A discrete-event simulation of one replica: continuous batching, chunked prefill, a finite cache and preemption.
//!
//! `rules` says how an engine schedules, `lane` is one queue with its batch, `playback` runs the lanes against the
//! clock, and `latencies` sums up what the requests met. `load_test` puts them together for a predicted replica.

mod lane;
mod latencies;
mod load_test;
mod playback;
mod rules;
#[cfg(test)]
mod tests;

pub use self::latencies::{RequestTimes, Statistic};
pub use self::load_test::{LatencyGoal, LoadResult, LoadTest};
