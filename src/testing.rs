//! What the crate's own tests share.

use proptest::test_runner::{Config, RngSeed};

use crate::import::{Input, Quiet};
use crate::report::Report;
use crate::sample::Scenario;
use crate::{Options, Run};

/// The same cases on every run, so that a failure is never luck.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn report_of(input: Input) -> Report {
    Run::open(&[input]).unwrap().analyse(&Options::default(), &Quiet).unwrap().0
}

pub fn simulate(scenario: &Scenario) -> Report {
    report_of(scenario.input().unwrap())
}
