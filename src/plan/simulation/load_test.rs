//! Puts traffic on a pool of equal replicas, for long enough that its latencies settle.
//!
//! A router takes the replicas in turn, so each sees the same kind of traffic, and playing one of them is enough.

use std::ops::Range;

use super::latencies::{RequestTimes, Statistic};
use super::playback::{Playback, PlayedRun};
use super::rules::SchedulerRules;
use crate::knowledge::units::Seconds;
use crate::plan::serving::Role;
use crate::plan::step::{Replica, StepBatch};
use crate::plan::traffic::{ArrivalPattern, REQUESTS_IN_A_ROUND, SimulatedRequest, Traffic};
use crate::plan::workload::Workload;

/// At least this many requests are measured. Twenty of them lie above the 99th percentile.
const ROUND: usize = REQUESTS_IN_A_ROUND as usize;
/// A replica fills for so many times the requests that it holds at once, and is measured for at least as long.
const GENERATIONS: f64 = 3.0;
const LEAST_IN_FLIGHT: f64 = 20.0;
const MOST_IN_FLIGHT: f64 = 8000.0;
/// A queue is growing without end if it adds this share of the time that passes to the shortest wait.
const RUNAWAY_GROWTH: f64 = 0.005;

/// The latency limits, and the figure that they are held against.
#[derive(Clone, Copy)]
pub struct LatencyGoal {
    pub statistic: Statistic,
    pub ttft: Option<Seconds>,
    pub tpot: Option<Seconds>,
}

impl LatencyGoal {
    fn has_late_first_token(&self, request: &RequestTimes) -> bool {
        self.ttft.is_some_and(|limit| request.ttft > limit)
    }

    fn has_slow_tokens(&self, request: &RequestTimes) -> bool {
        self.tpot.is_some_and(|limit| request.tpot > limit)
    }

    pub fn is_met_for(&self, request: &RequestTimes) -> bool {
        !self.has_late_first_token(request) && !self.has_slow_tokens(request)
    }

    pub fn is_met_by(&self, result: &LoadResult) -> bool {
        result.keeps_up && self.is_met_for(&result.summary(self.statistic))
    }
}

#[derive(Clone, Debug)]
pub struct LoadResult {
    pub times: Vec<RequestTimes>,
    /// If it does not, its latencies grow for as long as the run lasts.
    pub keeps_up: bool,
    /// This counts the requests of one replica.
    pub mean_running: f64,
    pub preemptions_per_request: f64,
}

impl LoadResult {
    pub fn summary(&self, statistic: Statistic) -> RequestTimes {
        RequestTimes {
            ttft: statistic.of(&self.times, |request| request.ttft),
            tpot: statistic.of(&self.times, |request| request.tpot),
            ..RequestTimes::default()
        }
    }

    /// Joins a prefill pool's result to that of the decode pool, which was measured on the same requests.
    pub fn then(&self, decoding: &Self) -> Self {
        let join = |(first, second): (&RequestTimes, &RequestTimes)| RequestTimes {
            queued: first.queued + second.queued,
            ttft: first.ttft,
            tpot: second.tpot,
            total: first.total + second.total,
        };
        let times = self.times.iter().cycle().zip(&decoding.times).map(join).collect();
        Self { times, keeps_up: self.keeps_up && decoding.keeps_up, ..*decoding }
    }
}

#[derive(Clone, Copy)]
pub struct LoadTest<'a> {
    pub replica: Replica<'a>,
    /// Its lengths are the means.
    pub workload: Workload,
    pub role: Role,
    /// The most requests that one replica runs at once.
    pub most_running: f64,
    /// Every step takes so many times as long as predicted.
    pub slowdown: f64,
}

impl LoadTest<'_> {
    /// The requests that a replica holds at this rate, by the steady-state formulas.
    fn expected_in_flight(&self, requests_per_s: f64) -> f64 {
        let most = self.most_running.min(self.replica.room(&self.workload, self.workload.mean_context()));
        let rate_at = |load| self.replica.service(&self.workload, self.role, load).requests_per_s / self.slowdown;
        let mut load = LEAST_IN_FLIGHT;
        while load < most && rate_at(load) < requests_per_s {
            load *= std::f64::consts::SQRT_2;
        }
        load
    }

    /// With a goal, the run stops as soon as that is out of reach. Returns `None` then, or if the run is too long.
    pub fn run(&self, traffic: &Traffic, replicas: u32, goal: Option<&LatencyGoal>) -> Option<LoadResult> {
        let requests_per_s = traffic.requests_per_s / f64::from(replicas);
        let burst = match traffic.arrivals {
            ArrivalPattern::Bursts(size) => size.div_ceil(replicas),
            ArrivalPattern::Steady | ArrivalPattern::Poisson | ArrivalPattern::Logged(_) => 1,
        };
        let in_flight = (self.expected_in_flight(requests_per_s) + f64::from(burst)).min(MOST_IN_FLIGHT);
        let warm_up = (GENERATIONS * in_flight) as usize;
        // Whole bursts are measured, or else their first or last requests would count too often.
        let measured = warm_up..warm_up + ROUND.max(warm_up).next_multiple_of(burst as usize);
        // Measuring begins with a round, so that rival deployments are measured on the same requests.
        let unused = warm_up.next_multiple_of(ROUND) - warm_up;
        let requests = traffic.requests(replicas, unused + measured.end + warm_up).split_off(unused);

        let allowed_misses = goal.and_then(|goal| goal.statistic.values_above(measured.len()));
        let mut late_first_tokens = 0;
        let mut slow_tokens = 0;
        let mut is_hopeless = |request: &RequestTimes| {
            let (Some(goal), Some(allowed)) = (goal, allowed_misses) else { return false };
            late_first_tokens += usize::from(goal.has_late_first_token(request));
            slow_tokens += usize::from(goal.has_slow_tokens(request));
            late_first_tokens.max(slow_tokens) > allowed
        };
        let run = self.play(&requests, measured.clone(), &mut is_hopeless)?;
        let in_batch = Statistic::Mean.of(&run.times, |request| request.total - request.queued);
        Some(LoadResult {
            keeps_up: !is_running_away(&run.times, Seconds(measured.len() as f64 / requests_per_s)),
            mean_running: requests_per_s * in_batch.0,
            preemptions_per_request: run.preemptions as f64 / measured.end as f64,
            times: run.times,
        })
    }

    /// Plays so many requests that reach one idle replica at the same moment.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn burst(&self, count: usize) -> Option<LoadResult> {
        let Workload { input, output, .. } = self.workload;
        let requests = vec![SimulatedRequest { arrival: Seconds::ZERO, input, output }; count];
        let times = self.play(&requests, 0..count, &mut |_| false)?.times;
        Some(LoadResult { times, keeps_up: true, mean_running: count as f64, preemptions_per_request: 0.0 })
    }

    /// Plays these requests on one replica, and adds the time that they spend outside it.
    fn play(
        &self,
        requests: &[SimulatedRequest],
        measured: Range<usize>,
        is_hopeless: &mut dyn FnMut(&RequestTimes) -> bool,
    ) -> Option<PlayedRun> {
        let rules = SchedulerRules::of(&self.replica, &self.workload, self.role, self.most_running);
        let step_time = |batch: &StepBatch| self.replica.time(batch) * self.slowdown;
        let first = measured.start;
        let mut run = Playback { rules: &rules, step_time: &step_time, requests, measured }.run(is_hopeless)?;
        for (times, request) in run.times.iter_mut().zip(&requests[first..]) {
            let workload = Workload { input: request.input, ..self.workload };
            times.ttft += match self.role {
                Role::Both => self.replica.front_end(&workload),
                Role::Prefill => self.replica.front_end(&workload) + self.replica.handover(&workload),
                Role::Decode => Seconds::ZERO,
            };
        }
        Some(run)
    }
}

/// A queue that is stable empties now and then. So the shortest waits early and late in the run are compared.
fn is_running_away(times: &[RequestTimes], duration: Seconds) -> bool {
    let shortest_wait =
        |part: &[RequestTimes]| part.iter().map(|request| request.queued.0).fold(f64::INFINITY, f64::min);
    let third = times.len() / 3;
    shortest_wait(&times[times.len() - third..]) - shortest_wait(&times[..third]) > RUNAWAY_GROWTH * duration.0
}
