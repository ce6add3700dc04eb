//! Requests that wait outside the batch, and what letting them in would gain. `batch-cap` and `kv-pressure` share this.
//!
//! The engine's log says how many requests wait, which no trace does. A replay cannot play other batches than the
//! recorded ones, so the gain comes from a model of a decode step. Its GEMMs read the weights once whatever the batch,
//! until arithmetic becomes their limit. Attention and sampling are done for each request, apart from what any
//! kernel takes to start and end. The rest grows more slowly than the batch. The tokens of the window then need fewer
//! steps, each somewhat longer.

use super::RuleInput;
use crate::findings::gain::ModelledGain;
use crate::knowledge::engines::log::LoadReading;
use crate::report::kernels::KernelRow;
use crate::report::replay::{Estimate, tokens_per_s};
use crate::structure::steps::Step;
use crate::text::{count, duration, moment, percent};
use crate::trace::{Category, Ns, Phase, Span};
use crate::view::rounded;

/// A cache has no room beyond this share, as engines keep some for the running requests to grow.
pub const FULL_CACHE: f64 = 0.9;

/// An attention kernel takes about this long with next to nothing to read. At a small batch that is most of its time.
const FIXED_PER_KERNEL: Ns = Ns::from_us(5);

/// How a step grows with its batch. Each power is that of the batch's growth.
struct Growth {
    /// The batch from which GEMMs are bound by arithmetic.
    ridge: f64,
    per_request_power: f64,
    /// A larger batch reaches more experts, until it reaches all.
    experts_power: f64,
    rest_power: f64,
}

const BEST: Growth = Growth { ridge: 300.0, per_request_power: 0.5, experts_power: 0.0, rest_power: 0.0 };
const LIKELY: Growth = Growth { ridge: 200.0, per_request_power: 1.0, experts_power: 0.5, rest_power: 0.25 };
const WORST: Growth = Growth { ridge: 100.0, per_request_power: 1.0, experts_power: 1.0, rest_power: 1.0 };

pub struct Backlog<'a> {
    /// Those in which requests wait or were preempted.
    pub readings: Vec<LoadReading>,
    pub steps: Vec<&'a Step>,
    /// The mean batch. The labelled steps count as one more reading, since the log's may be few.
    pub batch: f64,
    /// The means over the readings.
    pub running: f64,
    pub waiting: f64,
    pub cache_used: f64,
}

impl<'a> Backlog<'a> {
    /// Gives nothing unless requests wait in at least half of the readings.
    pub fn of(input: &RuleInput<'a>) -> Option<Self> {
        let mut readings = input.adviser.server.readings_for(input.window);
        let all = readings.len();
        readings.retain(|reading| reading.running > 0 && (reading.waiting > 0 || reading.preempted > 0));
        let steps_in = |phase| input.steps().filter(|step| step.batch.phase == phase).collect::<Vec<_>>();
        let steps = [Phase::Decode, Phase::Unknown].into_iter().map(steps_in).find(|steps| !steps.is_empty())?;
        if readings.len() * 2 < all {
            return None;
        }
        let running = readings.iter().map(|reading| f64::from(reading.running));
        let labelled = mean(steps.iter().filter_map(|step| step.batch.batch_size).map(f64::from));
        Some(Self {
            batch: mean(running.clone().chain(labelled))?,
            running: mean(running)?,
            waiting: mean(readings.iter().map(|reading| f64::from(reading.waiting)))?,
            cache_used: mean(readings.iter().map(|reading| reading.cache_used))?,
            readings,
            steps,
        })
    }

    /// All requests that the server has.
    pub fn demand(&self) -> f64 {
        self.running + self.waiting
    }

    /// Whether the cache has no room for one more request like those that it holds.
    pub fn is_cache_full(&self) -> bool {
        self.cache_used * (self.running + 1.0) / self.running >= FULL_CACHE
    }

    pub fn place(&self) -> Span {
        const SHOWN_STEPS: usize = 5;
        self.steps.iter().take(SHOWN_STEPS).map(|step| step.period()).reduce(Span::hull).unwrap_or_default()
    }

    pub fn log_evidence(&self, window: Span) -> String {
        let when = match self.readings[..] {
            [reading] if reading.time_ns < window.start => {
                format!("About {:.0} s before the window", (window.start - reading.time_ns).seconds().max(1.0))
            }
            [reading] => format!("At about {}", moment(reading.time_ns)),
            _ => format!("As the mean of {} lines", count(self.readings.len() as u64)),
        };
        format!(
            "{when}, the engine's log has {:.0} requests running and {:.0} waiting, with the KV cache {} full.",
            self.running,
            self.waiting,
            percent(100.0 * self.cache_used)
        )
    }

    /// Gives nothing where `batch` is no larger than the present one.
    pub fn gain_at(&self, input: &RuleInput, batch: f64) -> Option<BatchGain> {
        if batch <= self.batch {
            return None;
        }
        let recorded: Ns = self.steps.iter().map(|step| step.period_ns).sum();
        let phases = input.analysis.replay.get().map_or(&[][..], |replay| &replay.phases);
        let step = match phases.iter().find(|times| times.phase == self.steps[0].batch.phase) {
            Some(times) => times.times.unprofiled.likely_ns,
            None => recorded.per(self.steps.len() as u64),
        };
        let shares = TimeShares::of(input);
        let [best, likely, worst] =
            [BEST, LIKELY, WORST].map(|growth| step.scaled(shares.grown(&growth, self.batch, batch)));
        let saved = |after: Ns| (step - after.scaled(self.batch / batch)).scaled(self.steps.len() as f64);
        let impact = |after| input.analysis.per_gpu(saved(after));
        let rate = |requests, step| count(rounded(tokens_per_s(requests, step), 2).round() as u64);
        let evidence = format!(
            "With {batch:.0} requests a step in place of {:.0}, a step would take about {} in place of {}, and \
             decoding would go from {} to about {} tokens/s ({} to {}). This comes from a model, in which a step \
             reads the weights once and does attention for each request.",
            self.batch,
            duration(likely),
            duration(step),
            rate(self.batch, step),
            rate(batch, likely),
            rate(batch, worst),
            rate(batch, best)
        );
        let modelled = ModelledGain {
            impact: Estimate { likely_ns: impact(likely), low_ns: impact(worst), high_ns: impact(best) },
            step_after: Estimate { likely_ns: likely, low_ns: best, high_ns: worst },
            sentence: format!(
                "With {batch:.0} requests a step: {} → about {} tokens/s ({} to {}); {} → about {} a step.",
                rate(self.batch, step),
                rate(batch, likely),
                rate(batch, worst),
                rate(batch, best),
                duration(step),
                duration(likely)
            ),
        };
        Some(BatchGain { saved: saved(likely), modelled, evidence })
    }
}

pub struct BatchGain {
    /// How much sooner the window's tokens would be made, summed over GPUs.
    pub saved: Ns,
    pub modelled: ModelledGain,
    pub evidence: String,
}

/// Shares of the unprofiled window.
struct TimeShares {
    weights: f64,
    per_request: f64,
    experts: f64,
}

impl TimeShares {
    fn of(input: &RuleInput) -> Self {
        let rows = input.analysis.kernels.get().map_or(&[][..], |kernels| &kernels.rows);
        let whole = input.unprofiled_window().max(input.analysis.mean_budget().compute_ns);
        let share = |categories: &[Category], fixed: Ns| {
            let beyond_fixed =
                |row: &KernelRow| (row.own_ns - fixed.scaled(row.durations.tally.count as f64)).max(Ns::ZERO);
            let time = rows.iter().filter(|row| categories.contains(&row.category)).map(beyond_fixed).sum();
            input.analysis.per_gpu(time).share_of(whole)
        };
        Self {
            weights: share(&[Category::Gemm], Ns::ZERO),
            per_request: share(&[Category::Attention, Category::Sampling], FIXED_PER_KERNEL),
            experts: share(&[Category::Moe], Ns::ZERO),
        }
    }

    /// How many times as long a step takes with a batch of `to` as with one of `from`.
    fn grown(&self, growth: &Growth, from: f64, to: f64) -> f64 {
        let factor = to / from;
        let rest = 1.0 - self.weights - self.per_request - self.experts;
        self.weights * to.max(growth.ridge) / from.max(growth.ridge)
            + self.per_request * factor.powf(growth.per_request_power)
            + self.experts * factor.powf(growth.experts_power)
            + rest * factor.powf(growth.rest_power)
    }
}

fn mean(values: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    let count = values.clone().count();
    if count == 0 { None } else { Some(values.sum::<f64>() / count as f64) }
}
