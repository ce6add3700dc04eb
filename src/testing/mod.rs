//! What the crate's own tests share.

pub mod decoder;
mod nsight;
pub mod torch;

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

pub use self::nsight::Export;
use crate::import::{Input, Quiet};
use crate::report::Report;
use crate::run::{Options, Run};
use crate::sample::Simulation;

pub const GEMM: &str = "ampere_sgemm_128x64_tn";
pub const ALL_REDUCE: &str = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL";

/// The same cases on every run, so that a failure is never luck.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// An input whose name says nothing of what it is.
pub fn file(bytes: impl Into<Vec<u8>>) -> Input {
    Input::from_bytes("file.dat", bytes.into())
}

pub fn bytes_of(input: &Input) -> Vec<u8> {
    input.source.read_all().unwrap()
}

pub fn report_with(inputs: &[Input], options: &Options) -> Report {
    let (report, _) = Run::open(inputs).unwrap().analyse(options, &Quiet).unwrap();
    report
}

pub fn report_of(input: Input) -> Report {
    report_with(&[input], &Options::default())
}

pub fn metrics_of(input: Input) -> Value {
    report_of(input).to_json()["metrics"].take()
}

/// The message with which a file is refused.
pub fn refusal(input: Input) -> String {
    Run::open(&[input]).err().expect("the file opened").to_string()
}

pub fn simulate(simulation: &Simulation) -> Report {
    report_of(simulation.input().unwrap())
}

/// One key of each row.
pub fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

impl Report {
    pub fn warns(&self, words: &str) -> bool {
        self.warnings.iter().any(|warning| warning.contains(words))
    }

    pub fn finding_ids(&self) -> Vec<&str> {
        self.findings.iter().map(|finding| finding.id.as_str()).collect()
    }
}
