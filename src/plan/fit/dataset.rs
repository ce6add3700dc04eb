//! All the public measurements, and the fit of the constants to them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use super::latency::{self, LatencyRows, PeerPredictions};
use super::mlperf::{self, MlperfTask};
use super::solver::{Residual, solve, starting_values};
use super::video::{self, VideoResult};
use crate::knowledge::hardware::Device;
use crate::plan::constants::{Constant, Constants, FittedTo};

/// Searching every layout for every trial would be slow, and the best one seldom changes. So the layouts are chosen
/// only this many times, each time before a whole fit.
const LAYOUT_SEARCHES: usize = 3;

pub struct Dataset {
    pub tasks: Vec<MlperfTask>,
    pub latencies: LatencyRows,
    pub peer: PeerPredictions,
    pub videos: Vec<VideoResult>,
}

pub struct FittedPresets {
    pub serving: Constants,
    pub tuned: Constants,
}

type ValuesByKey = BTreeMap<String, f64>;

/// The constants of each preset that a fit does not move.
#[derive(Default, Deserialize)]
struct KeptConstants {
    serving: ValuesByKey,
    tuned: ValuesByKey,
}

impl Dataset {
    pub fn read(folder: &Path) -> Result<Self, String> {
        let text = |name: &str| {
            let path = folder.join(name);
            std::fs::read_to_string(&path).map_err(|error| format!("`{}` could not be read: {error}.", path.display()))
        };
        Ok(Self {
            tasks: mlperf::read(&text("mlperf/mlperf_llm_results.csv")?, &text("mlperf/mlperf_benchmarks.csv")?)?,
            latencies: latency::read(&text("validation/aic_silicon_sample.csv")?)?,
            peer: latency::read_peer(&text("validation/aic_0.12_predictions.csv")?)?,
            videos: video::read(&text("mlperf/mlperf_wan22_video.csv")?)?,
        })
    }

    pub fn mlperf_devices(&self) -> BTreeSet<&str> {
        self.tasks.iter().map(|task| task.device.id.as_str()).collect()
    }

    pub fn latency_devices(&self) -> BTreeSet<&str> {
        self.latencies.clean.iter().map(|row| row.benchmark.device.id.as_str()).collect()
    }

    pub fn video_devices(&self) -> BTreeSet<&str> {
        self.videos.iter().map(|result| result.device.id.as_str()).collect()
    }

    fn has_times_of(&self, device_id: &str) -> bool {
        let mut rows = self.latencies.clean.iter().chain(&self.latencies.disaggregated);
        rows.any(|row| row.benchmark.device.id == device_id) || self.video_devices().contains(device_id)
    }

    /// Fits every constant. Every fit starts from the same values, so nothing of a held-out device reaches the fit that
    /// it is scored by.
    pub fn fit_afresh(&self, held_out: Option<&str>) -> FittedPresets {
        self.fit(held_out, &KeptConstants::default())
    }

    /// Gives the constants that the page uses.
    pub fn fit_around_the_kept(&self) -> FittedPresets {
        self.fit(None, &crate::knowledge::table(include_str!("../data/kept.toml")))
    }

    /// Fits the tuned preset to MLPerf, then the serving preset to latencies, then its one constant for video.
    fn fit(&self, held_out: Option<&str>, kept: &KeptConstants) -> FittedPresets {
        let is_used = |device: &Device| Some(device.id.as_str()) != held_out;
        let tasks: Vec<_> = self.tasks.iter().filter(|task| is_used(task.device)).collect();
        let mut tuned = with_kept(starting_values(), &kept.tuned);
        let free = not_kept(&[FittedTo::Mlperf, FittedTo::Both], &kept.tuned);
        for _ in 0..LAYOUT_SEARCHES {
            let layouts: Vec<_> = tasks.iter().map(|task| task.best_layout(&tuned)).collect();
            tuned = solve(tuned, &free, |trial| mlperf::residuals(&tasks, &layouts, trial));
        }

        let shared = Constants::from_fn(|constant: Constant| match constant.definition().fitted_to {
            FittedTo::Mlperf => tuned[constant],
            _ => constant.definition().start,
        });
        let mut serving = with_kept(shared, &kept.serving);
        // This is the slowest part, so it is skipped where nothing would be scored with it.
        if held_out.is_none_or(|device_id| self.has_times_of(device_id)) {
            let rows: Vec<_> = self.latencies.clean.iter().filter(|row| is_used(row.benchmark.device)).collect();
            let free = not_kept(&[FittedTo::Latency, FittedTo::Both], &kept.serving);
            serving = solve(serving, &free, |trial| latency::residuals(&rows, trial));
            let videos: Vec<_> = self.videos.iter().filter(|result| is_used(result.device)).collect();
            serving = solve(serving, &not_kept(&[FittedTo::Video], &kept.serving), |trial| {
                videos.iter().map(|result| Residual::of(result.ratio(trial))).collect()
            });
        }
        FittedPresets { serving, tuned }
    }
}

fn with_kept(constants: Constants, kept: &ValuesByKey) -> Constants {
    constants.map(|constant, value| kept.get(constant.definition().key).copied().unwrap_or(value))
}

fn not_kept(sources: &[FittedTo], kept: &ValuesByKey) -> Vec<Constant> {
    let is_free = |constant: &Constant| {
        let definition = constant.definition();
        sources.contains(&definition.fitted_to) && !kept.contains_key(definition.key)
    };
    Constant::ALL.iter().copied().filter(is_free).collect()
}
