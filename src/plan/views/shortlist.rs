//! Which GPUs are simulated under an arrival rate. All of them would take seconds, so the formulas pick a few.

use super::offer::Ranking;
use crate::plan::key::Key;
use crate::plan::scenario::{Edits, PlanView};
use crate::plan::search::Search;
use crate::view::{Block, Cell, Unit, table};

const MOST_SIMULATED: usize = 6;

struct GpuEstimate<'a> {
    search: Search<'a>,
    /// There is none where even one request misses a limit, or does not fit.
    gpus: Option<f64>,
}

impl GpuEstimate<'_> {
    /// What the ranking counts against it. Less is better.
    fn cost(&self, ranking: Ranking) -> f64 {
        let device = self.search.device;
        let for_each_gpu = match ranking {
            Ranking::TokensPerDollar | Ranking::CostPerMillion => device.usd_per_hour(),
            Ranking::TokensPerWatt => device.watts,
            Ranking::TokensPerSecond => Some(1.0),
        };
        match self.gpus.zip(for_each_gpu) {
            Some((gpus, each)) if gpus <= self.search.most_gpus() => gpus * each,
            _ => f64::INFINITY,
        }
    }
}

pub struct GpuShortlist<'a> {
    pub searches: Vec<Search<'a>>,
    left_out: Vec<GpuEstimate<'a>>,
}

impl<'a> GpuShortlist<'a> {
    /// With no arrival rate, it has every GPU that is switched on.
    pub fn new(search: Search<'a>, ranking: Ranking) -> Self {
        let devices = &search.study.devices;
        let is_wanted = |search: &Search| !devices.is_main_switched_off || search.device.id != devices.main.id;
        let wanted = search.on_each_device().filter(is_wanted);
        if search.study.traffic.is_none() {
            return Self { searches: wanted.collect(), left_out: Vec::new() };
        }
        let estimate = |search: Search<'a>| GpuEstimate {
            search,
            gpus: search.under_traffic().and_then(|sizing| sizing.estimated_gpus()),
        };
        let mut estimates: Vec<_> = wanted.map(estimate).collect();
        // Where none will do, the quickest GPUs come nearest.
        let order = |estimate: &GpuEstimate| {
            [estimate.cost(ranking), estimate.gpus.unwrap_or(f64::INFINITY), -estimate.search.device.bf16_tflops]
        };
        estimates.sort_by(|a, b| order(a).partial_cmp(&order(b)).unwrap_or(std::cmp::Ordering::Equal));
        let left_out = estimates.split_off(MOST_SIMULATED.min(estimates.len()));
        Self { searches: estimates.iter().map(|estimate| estimate.search).collect(), left_out }
    }

    pub fn left_out(&self) -> Option<Block> {
        if self.left_out.is_empty() {
            return None;
        }
        let about =
            "The formulas rank these lower. Their figures ignore bad luck, so a simulation mostly needs more GPUs.";
        let sizing = |estimate: &&GpuEstimate| {
            Edits::setting(Key::Device, &estimate.search.device.id).and_set(Key::View, PlanView::Size.key()).to_query()
        };
        let rows = table("Not simulated", about, &self.left_out)
            .keyed("gpu", "GPU", |estimate| &*estimate.search.device.name)
            .keyed("estimated_gpus", "GPUs, by the formulas", |estimate| Unit::Count.of(estimate.gpus))
            .keyed("per_hour", "Per hour", |estimate| {
                Unit::Dollars
                    .of(estimate.gpus.zip(estimate.search.device.usd_per_hour()).map(|(gpus, price)| gpus * price))
            })
            .keyed("reason", "Note", |estimate| match estimate.gpus {
                Some(_) => Cell::Empty,
                None => Cell::Prose("Even one request misses a limit, or does not fit.".into()),
            });
        Some(rows.picks("Size", sizing).csv("not_simulated").block())
    }
}
