//! The scheduler against queueing theory, and against timelines that are worked out by hand.

use std::cell::Cell;

use super::latencies::{RequestTimes, Statistic};
use super::playback::{Playback, PlayedRun};
use super::rules::{CacheSpace, SchedulerRules};
use crate::knowledge::units::{Bytes, Seconds};
use crate::plan::serving::Role;
use crate::plan::step::StepBatch;
use crate::plan::traffic::{ArrivalPattern, LengthBounds, LengthSource, LengthSpread, SimulatedRequest, Traffic};
use crate::plan::workload::Workload;

const REQUESTS: usize = 60_000;

/// One lane that runs so many requests at once, with no other limit.
fn rules(most_running: usize) -> SchedulerRules {
    SchedulerRules {
        role: Role::Both,
        workload: Workload { token_budget: 1e9, ..Workload::plain(1.0, 1.0) },
        lanes: 1,
        shares_experts: false,
        most_running,
        cache: CacheSpace { capacity: Bytes(1e18), per_request: Bytes(0.0), per_token: Bytes(1.0) },
        pauses_decodes: false,
        reserves_output: false,
        looks_ahead: false,
    }
}

fn with_budget(token_budget: f64) -> SchedulerRules {
    SchedulerRules { workload: Workload { token_budget, ..Workload::plain(1.0, 1.0) }, ..rules(100) }
}

fn play(rules: &SchedulerRules, requests: &[SimulatedRequest], step_time: &dyn Fn(&StepBatch) -> Seconds) -> PlayedRun {
    Playback { rules, step_time, requests, measured: 0..requests.len() }.run(&mut |_| false).unwrap()
}

fn poisson(requests_per_s: f64, input: LengthSpread, output: LengthSpread) -> Vec<SimulatedRequest> {
    let lengths = LengthSource::Spread { input, output };
    Traffic { requests_per_s, arrivals: ArrivalPattern::Poisson, lengths }.requests(1, REQUESTS)
}

fn fixed(length: f64) -> LengthSpread {
    LengthSpread::new(length, None)
}

fn exponential(mean: f64) -> LengthSpread {
    LengthSpread::new(mean, Some(LengthBounds { least: 1.0, most: 1e3 * mean }))
}

fn a_millisecond_a_token(batch: &StepBatch) -> Seconds {
    Seconds::from_ms(batch.tokens())
}

fn a_second(_: &StepBatch) -> Seconds {
    Seconds(1.0)
}

#[track_caller]
fn assert_near(actual: Seconds, expected: f64, tolerance: f64) {
    assert!((actual.0 / expected - 1.0).abs() <= tolerance, "{actual:?} is not within {tolerance} of {expected}");
}

#[test]
fn equal_prompts_wait_as_in_an_m_d_1_queue() {
    let run = play(&rules(1), &poisson(0.7, fixed(1000.0), fixed(1.0)), &a_millisecond_a_token);
    // Pollaczek and Khinchine give ρ / 2(1 − ρ) service times.
    assert_near(Statistic::Mean.of(&run.times, |request| request.queued), 0.7 / (2.0 * 0.3), 0.04);
}

#[test]
fn exponential_prompts_have_the_mean_and_the_tail_of_an_m_m_1_queue() {
    let run = play(&rules(1), &poisson(0.6, exponential(1000.0), fixed(1.0)), &a_millisecond_a_token);
    // The time in the system is exponential, with the rate μ − λ.
    let ttft = |statistic: Statistic| statistic.of(&run.times, |request| request.ttft);
    assert_near(ttft(Statistic::Mean), 1.0 / 0.4, 0.04);
    assert_near(ttft(Statistic::P50), 2f64.ln() / 0.4, 0.04);
    assert_near(ttft(Statistic::P99), 100f64.ln() / 0.4, 0.07);
}

#[test]
fn a_capped_batch_waits_as_in_an_m_m_c_queue() {
    let run = play(&rules(2), &poisson(1.2, fixed(1.0), exponential(1000.0)), &|_| Seconds::from_ms(1.0));
    // With two servers, Erlang's formula gives ρ² / (1 − ρ²) service times.
    assert_near(Statistic::Mean.of(&run.times, |request| request.queued), 0.36 / 0.64, 0.06);
}

#[test]
fn a_batch_whose_steps_grow_with_it_is_processor_sharing() {
    // Whatever the lengths, a request of size x takes x / (1 − ρ).
    for outputs in [fixed(1000.0), exponential(1000.0)] {
        let run = play(&rules(1000), &poisson(0.6, fixed(1.0), outputs), &a_millisecond_a_token);
        assert_near(Statistic::Mean.of(&run.times, |request| request.total), 1.0 / 0.4, 0.04);
    }
}

#[test]
fn the_work_does_not_grow_with_the_tokens() {
    let priced = Cell::new(0);
    let counting = |batch: &StepBatch| {
        priced.set(priced.get() + 1);
        a_millisecond_a_token(batch)
    };
    play(&rules(1000), &poisson(0.005, fixed(100.0), exponential(100_000.0)), &counting);
    assert!(priced.get() <= 4 * REQUESTS, "{}", priced.get());
}

fn request(arrival: f64, input: f64, output: f64) -> SimulatedRequest {
    SimulatedRequest { arrival: Seconds(arrival), input, output }
}

fn seconds(run: &PlayedRun, latency: fn(&RequestTimes) -> Seconds) -> Vec<f64> {
    run.times.iter().map(|request| latency(request).0).collect()
}

/// ```text
/// step       1  2  3  4  5  6  7  8
/// mixed   A  P  d  d  d  d
///         B     99 99 2
/// pausing A  P        d  d  d  d
///         B     100 100
/// ```
#[test]
fn a_long_prompt_is_chunked_beside_the_decodes_or_pauses_them() {
    let requests = [request(0.0, 10.0, 5.0), request(0.5, 200.0, 1.0)];
    let mixed = play(&with_budget(100.0), &requests, &a_second);
    assert_eq!(seconds(&mixed, |request| request.total), [5.0, 3.5]);
    let pausing = play(&SchedulerRules { pauses_decodes: true, ..with_budget(100.0) }, &requests, &a_second);
    assert_eq!(seconds(&pausing, |request| request.total), [7.0, 2.5]);
    assert_eq!(seconds(&pausing, |request| request.tpot)[0], 6.0 / 4.0);
}

#[test]
fn a_batch_that_is_chosen_a_step_ahead_misses_a_new_request() {
    let requests = [request(0.0, 10.0, 50.0), request(7.5, 10.0, 1.0)];
    let ttft = |looks_ahead| play(&SchedulerRules { looks_ahead, ..rules(9) }, &requests, &a_second).times[1].ttft.0;
    assert_eq!([false, true].map(ttft), [1.5, 2.5]);
}

/// Two requests grow from 10 tokens to 30, in a cache of 40. After ten steps they fill it.
#[test]
fn a_full_cache_preempts_the_newest_request_or_keeps_it_waiting() {
    let requests = [request(0.0, 10.0, 20.0); 2];
    let small = SchedulerRules { cache: CacheSpace { capacity: Bytes(40.0), ..rules(9).cache }, ..rules(9) };
    let prefilled = Cell::new(0.0);
    let preempting = play(&small, &requests, &|batch| {
        prefilled.set(prefilled.get() + batch.prompt_tokens);
        Seconds(1.0)
    });
    assert_eq!((preempting.preemptions, prefilled.get()), (1, 10.0 + 10.0 + 20.0));
    assert_eq!(seconds(&preempting, |request| request.ttft), [1.0, 1.0]);
    assert_eq!(seconds(&preempting, |request| request.total), [20.0, 30.0]);

    let reserving = play(&SchedulerRules { reserves_output: true, ..small }, &requests, &a_second);
    assert_eq!((reserving.preemptions, seconds(&reserving, |request| request.ttft)), (0, vec![1.0, 21.0]));
}

#[test]
fn steps_that_are_run_together_take_as_long_as_one_by_one() {
    let by_context = |batch: &StepBatch| Seconds(batch.decodes * batch.decode_context);
    let run = play(&rules(9), &[request(0.0, 100.0, 1001.0)], &by_context);
    assert_eq!(run.times[0].total.0, f64::from((101..=1100).sum::<u32>()));
}

#[test]
fn drafts_and_a_cached_prefix_shorten_a_request() {
    let workload = Workload { drafts: 1.0, acceptance: 1.0, prefix_hit: 0.75, ..rules(9).workload };
    let run = play(&SchedulerRules { workload, ..rules(9) }, &[request(0.0, 4000.0, 101.0)], &|batch| {
        Seconds(batch.prompt_tokens + batch.decodes)
    });
    assert_eq!((run.times[0].ttft.0, run.times[0].total.0), (1000.0, 1050.0));
}

#[test]
fn lanes_wait_for_the_one_that_has_a_prompt() {
    let requests = [request(0.0, 1.0, 3.0), request(0.0005, 1000.0, 1.0)];
    let run = play(&SchedulerRules { lanes: 2, ..rules(9) }, &requests, &a_millisecond_a_token);
    assert_near(run.times[0].total, 1.002, 1e-9);
}
