//! Fits the constants to public measurements, and scores them on GPUs that the fit never saw.

mod latency;
mod mlperf;
mod score;
mod solver;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use self::latency::Point;
use self::mlperf::{Task, VideoResult};
use self::score::Scores;
use super::constants::{Constant, Constants, Source};
use crate::Error;

/// What a fit gives.
pub struct Fit {
    /// The text of `src/plan/data/fitted.toml`.
    pub constants_toml: String,
    /// Markdown tables of the held-out errors.
    pub accuracy: String,
}

struct Presets {
    serving: Constants,
    tuned: Constants,
}

fn set_by(source: Source) -> Vec<Constant> {
    Constant::ALL.iter().copied().filter(|own| [source, Source::Both].contains(&own.definition().source)).collect()
}

/// Every fit starts from the same values, so nothing of a held-out GPU reaches its fold.
fn fit_without(device: &str, tasks: &[Task], points: &[Point], videos: &[VideoResult]) -> Presets {
    let tasks: Vec<_> = tasks.iter().filter(|task| task.device.id != device).collect();
    let mut tuned = Constants::starting();
    // Searching every layout for every trial would be slow, and the best one seldom changes.
    for _ in 0..3 {
        let layouts: Vec<_> = tasks.iter().map(|task| task.best_layout(&tuned)).collect();
        tuned = solver::solve(tuned, &set_by(Source::Mlperf), |trial| mlperf::residuals(&tasks, &layouts, trial));
    }
    let is_shared = |own: Constant| own.definition().source == Source::Mlperf;
    let start = Constants::from_fn(|own| if is_shared(own) { tuned[own] } else { own.definition().start });
    let points: Vec<_> = points.iter().filter(|point| point.case.device.id != device).collect();
    let serving = solver::solve(start, &set_by(Source::Latency), |trial| latency::residuals(&points, trial));
    let videos = videos.iter().filter(|own| own.device.id != device);
    let serving = solver::solve(serving, &[Constant::VideoTime], |trial| {
        videos.clone().map(|own| (own.ratio(trial).ln(), 1.0)).collect()
    });
    Presets { serving, tuned }
}

/// Fits the model to the tables in the `mlperf` and `validation` folders of `data`, then again without each GPU.
pub fn fit(data: &Path) -> Result<Fit, Error> {
    fit_folder(data).map_err(Error::new)
}

fn fit_folder(data: &Path) -> Result<Fit, String> {
    let read = |name: &str| {
        let path = data.join(name);
        std::fs::read_to_string(&path).map_err(|error| format!("`{}` could not be read: {error}.", path.display()))
    };
    let tasks = mlperf::read(&read("mlperf/mlperf_llm_results.csv")?, &read("mlperf/mlperf_benchmarks.csv")?)?;
    let points = latency::read(&read("validation/aic_silicon_sample.csv")?)?;
    let peer = latency::read_peer(&read("validation/aic_0.12_predictions.csv")?)?;
    let videos = mlperf::read_videos(&read("mlperf/mlperf_wan22_video.csv")?)?;

    let mlperf_devices: BTreeSet<_> = tasks.iter().map(|task| task.device.id.as_str()).collect();
    let latency_devices: BTreeSet<_> = points.clean.iter().map(|point| point.case.device.id.as_str()).collect();
    let mut scores = Scores::default();
    for device in mlperf_devices.union(&latency_devices) {
        // The slowest part of a fit is skipped where nothing would be scored with it.
        let timed = points.clean.iter().chain(&points.disaggregated).map(|point| point.case.device);
        let is_timed = timed.chain(videos.iter().map(|own| own.device)).any(|own| own.id == *device);
        let presets = fit_without(device, &tasks, if is_timed { &points.clean } else { &[] }, &videos);
        scores.add(device, &presets, &tasks, &points, &videos);
    }

    let Presets { serving, tuned } = fit_without("", &tasks, &points.clean, &videos);
    let mut toml = String::from("# Written by `cargo run --release --example fit`. Do not edit.\n\n");
    let _ = writeln!(toml, "latency_devices = {:?}", Vec::from_iter(latency_devices));
    let _ = writeln!(toml, "mlperf_devices = {:?}", Vec::from_iter(mlperf_devices));
    let video_devices = BTreeSet::from_iter(videos.iter().map(|own| own.device.id.as_str()));
    let _ = writeln!(toml, "video_devices = {:?}", Vec::from_iter(video_devices));
    toml += "\n# Engines as they come, then vendor-tuned.\n[constants]\n";
    for own in Constant::ALL.iter().copied() {
        let _ = writeln!(toml, "{} = [{:.4}, {:.4}]", own.definition().key, serving[own], tuned[own]);
    }
    toml += "\n# With each GPU held out of the fit in turn.\n[bands]\n";
    Ok(Fit { constants_toml: toml + &scores.bands(), accuracy: scores.tables(points.unanswered, &peer) })
}
