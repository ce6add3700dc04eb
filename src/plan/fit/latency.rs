//! Measured latencies of serving engines.

use std::collections::BTreeMap;

use super::solver::Residual;
use crate::knowledge::units::Seconds;
use crate::plan::constants::Constants;
use crate::plan::forecast::{Benchmark, REQUIRED_COLUMNS, Topology, read_benchmark};
use crate::plan::sheet::{Sheet, SheetLine};

/// TTFT depends on how a benchmark paces its requests, which the table does not say, so it counts for less.
const TTFT_WEIGHT: f64 = 0.6;

#[derive(Clone, Copy)]
pub struct Latencies {
    ttft: Seconds,
    tpot: Seconds,
}

impl Latencies {
    /// Reads the two columns whose names begin with `source`.
    fn read(line: SheetLine, source: &str) -> Result<Self, String> {
        let time = |figure: &str| line.number(&format!("{source}_{figure}_ms")).map(Seconds::from_ms);
        Ok(Self { ttft: time("ttft")?, tpot: time("tpot")? })
    }
}

pub struct LatencyRow {
    pub id: String,
    pub benchmark: Benchmark,
    measured: Latencies,
}

#[derive(Default)]
pub struct LatencyRows {
    /// These are aggregated, on one node, and consistently labelled.
    pub clean: Vec<LatencyRow>,
    /// How many more clean rows could not be read.
    pub unanswered: usize,
    /// These are scored, but never fitted to.
    pub disaggregated: Vec<LatencyRow>,
}

/// Each is a prediction over its measurement.
#[derive(Clone, Copy)]
pub struct LatencyRatios {
    pub tpot: f64,
    pub ttft: f64,
    pub throughput: f64,
}

pub fn read(table: &str) -> Result<LatencyRows, String> {
    let mut rows = LatencyRows::default();
    for line in Sheet::parse(table, &REQUIRED_COLUMNS)?.lines().filter(|line| line.text("is_duplicate") != "1") {
        let is_clean = line.text("clean_single_node_agg") == "1";
        match LatencyRow::read(line) {
            Ok(row) if is_clean => rows.clean.push(row),
            Err(_) if is_clean => rows.unanswered += 1,
            Ok(row) if matches!(row.benchmark.topology, Topology::Disaggregated { .. }) => rows.disaggregated.push(row),
            Ok(_) | Err(_) => {}
        }
    }
    Ok(rows)
}

impl LatencyRow {
    fn read(line: SheetLine) -> Result<Self, String> {
        let benchmark = read_benchmark(line)?;
        Ok(Self { id: line.text("row").into(), benchmark, measured: Latencies::read(line, "silicon")? })
    }

    pub fn ratios(&self, constants: &Constants) -> LatencyRatios {
        let service = self.benchmark.predict(constants);
        self.ratios_of(Latencies { ttft: service.ttft, tpot: service.tpot })
    }

    pub fn ratios_of(&self, predicted: Latencies) -> LatencyRatios {
        // With a fixed number of clients, throughput is inverse to the time of a whole request.
        let request_time = |latencies: Latencies| latencies.ttft + latencies.tpot * self.benchmark.workload.decoded();
        LatencyRatios {
            tpot: predicted.tpot / self.measured.tpot,
            ttft: predicted.ttft / self.measured.ttft,
            throughput: request_time(self.measured) / request_time(predicted),
        }
    }
}

pub fn residuals(rows: &[&LatencyRow], constants: &Constants) -> Vec<Residual> {
    let ratios = rows.iter().map(|row| row.ratios(constants));
    ratios
        .flat_map(|ratios| [Residual::of(ratios.tpot), Residual { weight: TTFT_WEIGHT, ..Residual::of(ratios.ttft) }])
        .collect()
}

/// What aiconfigurator predicts, by the id of each row that it answered.
pub type PeerPredictions = BTreeMap<String, Latencies>;

pub fn read_peer(table: &str) -> Result<PeerPredictions, String> {
    let entry = |line: SheetLine| Some((line.text("row").into(), Latencies::read(line, "aic").ok()?));
    Ok(Sheet::parse(table, &["row"])?.lines().filter_map(entry).collect())
}
