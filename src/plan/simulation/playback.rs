//! Plays requests through a replica.
//!
//! The lanes step together, and a step takes as long as the busiest lane needs. Each round of the loop
//!
//! 1. gives the requests that have come to the emptiest lanes, or moves the clock to the next one if all are idle;
//! 2. lets each lane choose its batch;
//! 3. works out for how many steps the batches stay the same: until a request ends or comes, or a cache is full;
//! 4. prices one of those steps, and runs them all.
//!
//! So the work grows with the number of requests, and not with the number of their tokens.

use std::ops::Range;

use super::lane::{Job, Lane, Milestone};
use super::latencies::RequestTimes;
use super::rules::SchedulerRules;
use crate::knowledge::units::Seconds;
use crate::plan::serving::Role;
use crate::plan::step::StepBatch;
use crate::plan::traffic::SimulatedRequest;

/// A run is given up once it has priced so many steps for each request, which only prompts of very many chunks need.
const MOST_STEPS_A_REQUEST: usize = 1000;

pub struct Playback<'a> {
    pub rules: &'a SchedulerRules,
    pub step_time: &'a dyn Fn(&StepBatch) -> Seconds,
    /// These are in the order of their arrival.
    pub requests: &'a [SimulatedRequest],
    /// The requests before these fill the replica, and those after them keep it loaded until these have ended.
    pub measured: Range<usize>,
}

pub struct PlayedRun {
    /// There is an entry for each measured request.
    pub times: Vec<RequestTimes>,
    pub preemptions: usize,
}

#[derive(Clone, Copy, Default)]
struct Moments {
    admitted: Option<Seconds>,
    first_token: Option<Seconds>,
    finished: Seconds,
}

/// What has happened so far.
struct Progress<'a> {
    playback: &'a Playback<'a>,
    is_hopeless: &'a mut dyn FnMut(&RequestTimes) -> bool,
    is_given_up: bool,
    now: Seconds,
    moments: Vec<Moments>,
    unfinished: usize,
    preemptions: usize,
}

impl Progress<'_> {
    fn note(&mut self, milestone: Milestone) {
        match milestone {
            Milestone::Admitted(number) => drop(self.moments[number].admitted.get_or_insert(self.now)),
            Milestone::Prefilled(number) => drop(self.moments[number].first_token.get_or_insert(self.now)),
            Milestone::Preempted => self.preemptions += 1,
            Milestone::Finished(number) => {
                self.moments[number].finished = self.now;
                if self.playback.measured.contains(&number) {
                    self.unfinished -= 1;
                    let times = self.times(number);
                    self.is_given_up |= (self.is_hopeless)(&times);
                }
            }
        }
    }

    fn times(&self, number: usize) -> RequestTimes {
        let Moments { admitted, first_token, finished } = self.moments[number];
        let SimulatedRequest { arrival, output, .. } = self.playback.requests[number];
        let first_token = match self.playback.rules.role {
            Role::Both | Role::Prefill => first_token.unwrap_or(arrival),
            Role::Decode => arrival,
        };
        RequestTimes {
            queued: admitted.unwrap_or(arrival) - arrival,
            ttft: first_token - arrival,
            tpot: (finished - first_token) / (output - 1.0).max(1.0),
            total: finished - arrival,
        }
    }
}

impl Playback<'_> {
    /// `is_hopeless` sees each measured request as it ends. Returns `None` if that says so, or the run is too long.
    pub fn run(&self, is_hopeless: &mut dyn FnMut(&RequestTimes) -> bool) -> Option<PlayedRun> {
        let mut progress = Progress {
            playback: self,
            is_hopeless,
            is_given_up: false,
            now: Seconds::ZERO,
            moments: vec![Moments::default(); self.requests.len()],
            unfinished: self.measured.len(),
            preemptions: 0,
        };
        let mut lanes: Vec<_> = (0..self.rules.lanes).map(|_| Lane::new(self.rules)).collect();
        let mut arrived = 0;
        let mut step = Seconds::ZERO;
        for _ in 0..MOST_STEPS_A_REQUEST * self.requests.len() {
            if progress.is_given_up {
                break;
            }
            if progress.unfinished == 0 {
                let times = self.measured.clone().map(|number| progress.times(number)).collect();
                return Some(PlayedRun { times, preemptions: progress.preemptions });
            }
            let mut seen_until = if self.rules.looks_ahead { progress.now - step } else { progress.now };
            if lanes.iter().all(|lane| lane.requests() == 0) {
                progress.now = progress.now.max(self.requests.get(arrived)?.arrival);
                seen_until = progress.now;
            }
            while let Some(request) = self.requests.get(arrived).filter(|request| request.arrival <= seen_until) {
                let job = Job::new(arrived, request.input, request.output, self.rules);
                lanes.iter_mut().min_by_key(|lane| lane.requests())?.enqueue(job);
                arrived += 1;
            }
            for lane in &mut lanes {
                lane.schedule(&mut |milestone| progress.note(milestone));
            }
            let unchanged_steps = lanes.iter().map(Lane::unchanged_steps).fold(f64::INFINITY, f64::min);
            if unchanged_steps.is_infinite() {
                continue;
            }
            let until_next = self.requests.get(arrived).map(|request| request.arrival - progress.now);
            // The last step's time tells roughly how far this run goes, and so the context to price it at.
            let planned_steps = unchanged_steps.min(self.steps_to_notice(until_next, step));
            step = (self.step_time)(&self.busiest_batch(&lanes, planned_steps));
            let steps = planned_steps.min(self.steps_to_notice(until_next, step));
            progress.now += step * steps;
            for lane in &mut lanes {
                lane.advance(steps, &mut |milestone| progress.note(milestone));
            }
        }
        None
    }

    /// The steps that run before the scheduler sees a request that comes after `wait`.
    fn steps_to_notice(&self, wait: Option<Seconds>, step: Seconds) -> f64 {
        let Some(wait) = wait else { return f64::INFINITY };
        ((wait / step).ceil().max(0.0) + if self.rules.looks_ahead { 1.0 } else { 0.0 }).max(1.0)
    }

    fn busiest_batch(&self, lanes: &[Lane], steps: f64) -> StepBatch {
        let mut busiest = StepBatch::default();
        let mut all_tokens = 0.0;
        for batch in lanes.iter().filter(|lane| lane.running() > 0).map(|lane| lane.batch(steps)) {
            all_tokens += batch.tokens();
            if batch.tokens() > busiest.tokens() {
                busiest = batch;
            }
        }
        StepBatch { tokens_of_all_groups: self.rules.shares_experts.then_some(all_tokens), ..busiest }
    }
}
