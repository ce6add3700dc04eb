//! Fits the constants to public measurements, and scores them on GPUs that the fit never saw.

mod dataset;
mod latency;
mod mlperf;
mod score;
mod solver;
mod video;

use std::path::Path;

use self::dataset::{Dataset, FittedPresets};
use self::score::Scores;
use super::constants::Constant;
use crate::error::Error;

/// What a fit gives.
pub struct Fit {
    /// The text of `src/plan/data/fitted.toml`.
    pub constants_toml: String,
    /// Markdown tables of the held-out errors.
    pub accuracy: String,
}

/// Fits the model to the tables in the `mlperf` and `validation` folders of `data`, then again without each GPU.
pub fn fit(data: &Path) -> Result<Fit, Error> {
    let dataset = Dataset::read(data).map_err(Error::new)?;
    let mut scores = Scores::default();
    for device_id in dataset.mlperf_devices().union(&dataset.latency_devices()) {
        scores.add(&dataset, device_id, &dataset.fit(Some(device_id)));
    }
    Ok(Fit { constants_toml: constants_toml(&dataset, &dataset.fit(None), &scores), accuracy: scores.tables(&dataset) })
}

fn constants_toml(dataset: &Dataset, presets: &FittedPresets, scores: &Scores) -> String {
    let mut toml = String::from("# Written by `cargo run --release --example fit`. Do not edit.\n\n");
    toml += &format!("latency_devices = {:?}\n", Vec::from_iter(dataset.latency_devices()));
    toml += &format!("mlperf_devices = {:?}\n", Vec::from_iter(dataset.mlperf_devices()));
    toml += &format!("video_devices = {:?}\n", Vec::from_iter(dataset.video_devices()));
    toml += "\n# Engines as they come, then vendor-tuned.\n[constants]\n";
    for &constant in Constant::ALL {
        let key = constant.definition().key;
        toml += &format!("{key} = [{:.4}, {:.4}]\n", presets.serving[constant], presets.tuned[constant]);
    }
    toml += "\n# With each GPU held out of the fit in turn.\n[bands]\n";
    toml + &scores.bands()
}
