//! Draws the requests of a simulation.
//!
//! The seed is fixed, so a scenario always gets the same answer, and rival deployments meet the same requests. Values
//! are drawn one from each equal slice of their distribution and then shuffled, which keeps a short run from being
//! lighter or heavier than the traffic by chance.

use super::lengths::LengthSpread;
use super::log::RequestLog;
use crate::knowledge::units::Seconds;

/// Each quantity has its own stream of numbers, so that drawing more of one does not change the others.
const INPUT_SEED: u64 = 1;
const OUTPUT_SEED: u64 = 2;
const GAP_SEED: u64 = 3;
/// Each round of so many requests covers the distributions of their lengths and gaps. Shorter rounds would even out the
/// runs of bad luck that make a queue's tail.
pub const REQUESTS_IN_A_ROUND: u32 = 2000;
/// A sum of more random gaps than this is drawn from a normal distribution, and not gap by gap.
const MOST_SUMMED_GAPS: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SimulatedRequest {
    pub arrival: Seconds,
    pub input: f64,
    pub output: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum ArrivalPattern<'a> {
    Steady,
    Poisson,
    /// So many requests come at one moment, as often as the rate implies.
    Bursts(u32),
    /// The log's own gaps, stretched to the rate, and repeated.
    Logged(&'a RequestLog),
}

#[derive(Clone, Copy, Debug)]
pub enum LengthSource<'a> {
    Spread {
        input: LengthSpread,
        output: LengthSpread,
    },
    /// The log's own pairs, repeated, each times a factor.
    Logged {
        log: &'a RequestLog,
        input_factor: f64,
        output_factor: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Traffic<'a> {
    pub requests_per_s: f64,
    pub arrivals: ArrivalPattern<'a>,
    pub lengths: LengthSource<'a>,
}

/// Numbers between 0 and 1, without end.
fn shares(seed: u64, for_each_request: u32) -> impl Iterator<Item = f64> {
    let count = REQUESTS_IN_A_ROUND * for_each_request;
    let mut random = fastrand::Rng::with_seed(seed);
    let round = move || {
        let mut slices: Vec<_> = (0..count).map(|slice| (f64::from(slice) + random.f64()) / f64::from(count)).collect();
        // The crate's own shuffle draws differently on 32-bit targets, and the page must agree with the tests.
        for last in (1..count).rev() {
            slices.swap(last as usize, random.u32(..=last) as usize);
        }
        slices
    };
    std::iter::repeat_with(round).flatten()
}

/// The sums of so many exponential gaps in a row, each with a mean of 1.
fn random_gaps(summed: u32) -> impl Iterator<Item = f64> {
    let mut shares = shares(GAP_SEED, if summed <= MOST_SUMMED_GAPS { summed } else { 2 });
    let mut next_share = move || shares.next().unwrap_or_default();
    let count = f64::from(summed);
    std::iter::repeat_with(move || {
        if summed <= MOST_SUMMED_GAPS {
            return (0..summed).map(|_| -(-next_share()).ln_1p()).sum();
        }
        // This is the method of Box and Muller.
        let normal = (-2.0 * (-next_share()).ln_1p()).sqrt() * (std::f64::consts::TAU * next_share()).cos();
        (count + count.sqrt() * normal).max(0.0)
    })
}

impl ArrivalPattern<'_> {
    /// The arrivals of every `stride`-th request, in mean gaps from the start.
    fn moments(self, stride: u32, count: usize) -> Vec<f64> {
        let numbers = (0..count as u64).map(|index| index * u64::from(stride));
        match self {
            Self::Steady => numbers.map(|number| number as f64).collect(),
            Self::Bursts(size) => numbers.map(|number| (number - number % u64::from(size)) as f64).collect(),
            Self::Logged(log) => numbers.map(|number| log.moment(number)).collect(),
            Self::Poisson => {
                let mut moment = 0.0;
                let advance = |gap| {
                    moment += gap;
                    moment
                };
                random_gaps(stride).take(count).map(advance).collect()
            }
        }
    }
}

impl Traffic<'_> {
    /// The first requests that reach one of `replicas`, behind a router that takes them in turn.
    pub fn requests(&self, replicas: u32, count: usize) -> Vec<SimulatedRequest> {
        let arrivals =
            self.arrivals.moments(replicas, count).into_iter().map(|gaps| Seconds(gaps / self.requests_per_s));
        match self.lengths {
            LengthSource::Spread { input, output } => {
                let draws = arrivals.zip(shares(INPUT_SEED, 1).zip(shares(OUTPUT_SEED, 1)));
                let request = |(arrival, (first, second))| SimulatedRequest {
                    arrival,
                    input: input.quantile(first),
                    output: output.quantile(second),
                };
                draws.map(request).collect()
            }
            LengthSource::Logged { log, input_factor, output_factor } => {
                let scaled = |tokens: u32, factor: f64| (f64::from(tokens) * factor).round().max(1.0);
                let draws = arrivals.zip(log.entries().iter().cycle());
                draws
                    .map(|(arrival, entry)| SimulatedRequest {
                        arrival,
                        input: scaled(entry.input, input_factor),
                        output: scaled(entry.output, output_factor),
                    })
                    .collect()
            }
        }
    }

    /// The longest prompt that can come.
    pub fn longest_input(&self) -> f64 {
        match self.lengths {
            LengthSource::Spread { input, .. } => input.quantile(1.0),
            LengthSource::Logged { log, input_factor, .. } => log.longest(|entry| entry.input) * input_factor,
        }
    }

    /// The most tokens that one request can have in all.
    pub fn longest_request(&self) -> f64 {
        match self.lengths {
            LengthSource::Spread { input, output } => input.quantile(1.0) + output.quantile(1.0),
            LengthSource::Logged { log, input_factor, output_factor } => {
                log.longest(|entry| entry.input + entry.output) * input_factor.max(output_factor)
            }
        }
        .ceil()
    }
}
