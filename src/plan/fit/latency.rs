//! Measured latencies of serving engines.

use std::collections::BTreeMap;

use super::solver::Residual;
use crate::knowledge::units::Seconds;
use crate::plan::constants::Constants;
use crate::plan::forecast::{COLUMNS, Case, Shape};
use crate::plan::serving::Service;
use crate::plan::sheet::{Line, Sheet};

/// TTFT depends on how a benchmark paces its requests, which the table does not say, so it counts for less.
const TTFT_WEIGHT: f64 = 0.3;

pub struct Point {
    pub row: String,
    pub case: Case,
    pub ttft: Seconds,
    pub tpot: Seconds,
}

#[derive(Default)]
pub struct Points {
    /// Aggregated, on one node, and consistently labelled.
    pub clean: Vec<Point>,
    pub unanswered: usize,
    /// Never fitted to.
    pub disaggregated: Vec<Point>,
}

pub fn read(table: &str) -> Result<Points, String> {
    let mut points = Points::default();
    for line in Sheet::parse(table, &COLUMNS)?.lines().filter(|line| line.text("is_duplicate") != "1") {
        let time = |column| line.number(column).map(Seconds::from_ms);
        let point = Case::read(line).and_then(|case| {
            Ok(Point {
                row: line.text("row").into(),
                case,
                ttft: time("silicon_ttft_ms")?,
                tpot: time("silicon_tpot_ms")?,
            })
        });
        match (point, line.text("clean_single_node_agg") == "1") {
            (Ok(point), true) => points.clean.push(point),
            (Err(_), true) => points.unanswered += 1,
            (Ok(point), false) if matches!(point.case.shape, Shape::Disaggregated { .. }) => {
                points.disaggregated.push(point)
            }
            _ => {}
        }
    }
    Ok(points)
}

impl Point {
    /// Predicted over measured: TPOT, TTFT and throughput.
    pub fn ratios(&self, constants: &Constants) -> [f64; 3] {
        let Service { ttft, tpot, .. } = self.case.predict(constants);
        let whole = |ttft: Seconds, tpot: Seconds| ttft + tpot * self.case.workload.decoded();
        [tpot / self.tpot, ttft / self.ttft, whole(self.ttft, self.tpot) / whole(ttft, tpot)]
    }
}

pub fn residuals(points: &[&Point], constants: &Constants) -> Vec<Residual> {
    let ratios = points.iter().map(|point| point.ratios(constants));
    ratios.flat_map(|[tpot, ttft, _]| [(tpot.ln(), 1.0), (ttft.ln(), TTFT_WEIGHT)]).collect()
}

/// What aiconfigurator predicts for a row.
pub struct Peer {
    ttft: Seconds,
    tpot: Seconds,
}

/// By row, for those that it answered.
pub fn read_peer(table: &str) -> Result<BTreeMap<String, Peer>, String> {
    let read = |line: Line| {
        let time = |column| line.number(column).ok().map(Seconds::from_ms);
        Some((line.text("row").into(), Peer { ttft: time("aic_ttft_ms")?, tpot: time("aic_tpot_ms")? }))
    };
    Ok(Sheet::parse(table, &["row"])?.lines().filter_map(read).collect())
}

impl Peer {
    pub fn ratios(&self, point: &Point) -> [f64; 2] {
        [self.tpot / point.tpot, self.ttft / point.ttft]
    }
}
