//! The main figures of a deployment, and the warnings that go with them.

use super::trust::{Trust, tile_with_range};
use crate::plan::search::{Deployment, Mode, Search};
use crate::plan::study::Setup;
use crate::view::{Block, Cell, Tile, Unit, tile};

pub fn usd_per_million_tokens(search: Search, deployment: &Deployment) -> Option<f64> {
    search.device.usd_per_hour().map(|price| 1e6 / deployment.tokens_per_dollar(price))
}

pub fn per_million_tile(search: Search, deployment: &Deployment) -> Tile {
    let label = "Per million tokens";
    match usd_per_million_tokens(search, deployment) {
        Some(cost) => tile_with_range(label, Trust::of(search, deployment).cost(), Unit::Dollars, cost),
        None => tile(label, Cell::Empty, "This GPU has no price."),
    }
}

pub fn tiles(search: Search, deployment: &Deployment, cost: Tile) -> Block {
    let trust = Trust::of(search, deployment);
    let is_ratio = deployment.mode == Mode::Ratio;
    let throughput = if is_ratio {
        tile_with_range("Output tokens/s per GPU", trust.throughput, Unit::Estimate, deployment.tokens_per_gpu_s())
    } else {
        tile_with_range("Output tokens/s", trust.throughput, Unit::Estimate, deployment.tokens_per_s)
    };
    let ttft_label = if is_ratio { "TTFT, with no queue" } else { "TTFT" };
    Block::Tiles(vec![
        throughput,
        tile_with_range(ttft_label, trust.ttft, Unit::Time, deployment.ttft.ns()),
        tile_with_range("TPOT", trust.tpot, Unit::Time, deployment.tpot.ns()),
        cost,
    ])
}

/// Where the device cannot do what the form suggests.
pub fn device_warnings(Search { study, device, .. }: Search, setup: &Setup) -> Vec<String> {
    let mut warnings = Vec::new();
    let format = setup.precision.weights;
    if format.halvings() > 0 && device.native_rate(format).is_none() {
        warnings.push(format!(
            "The {} has no {} arithmetic, so the weights are taken to be widened to 16 bits for each use.",
            device.name,
            format.name()
        ));
    }
    if !device.runs(study.engine) {
        warnings.push(format!("{} does not run on the {}.", study.engine.name(), device.name));
    }
    warnings
}
