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
    /// Markdown tables of the held-out errors, and of the errors on all rows.
    pub accuracy: String,
}

/// Fits the model to the tables in the `mlperf` and `validation` folders of `data`, then again without each GPU.
pub fn fit(data: &Path) -> Result<Fit, Error> {
    let dataset = Dataset::read(data).map_err(Error::new)?;
    let in_use = dataset.fit_around_the_kept();
    let afresh = dataset.fit_afresh(None);
    let mut held_out = Scores::default();
    let mut of_those_in_use = Scores::default();
    let mut of_a_fresh_fit = Scores::default();
    for device_id in dataset.mlperf_devices().union(&dataset.latency_devices()) {
        held_out.add(&dataset, device_id, &dataset.fit_afresh(Some(device_id)));
        of_those_in_use.add(&dataset, device_id, &in_use);
        of_a_fresh_fit.add(&dataset, device_id, &afresh);
    }
    Ok(Fit {
        constants_toml: constants_toml(&dataset, &in_use, &held_out),
        accuracy: held_out.tables(&dataset) + "\n" + &of_those_in_use.table_beside(&of_a_fresh_fit),
    })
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
