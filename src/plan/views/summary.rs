//! The main figures of a deployment, and the warnings that go with them.

use super::trust::{Trust, tile_with_range};
use super::words;
use crate::plan::search::{Deployment, EngineInstance, Mode, Search};
use crate::plan::step::total_time_where;
use crate::plan::study::Setup;
use crate::view::{Block, Cell, Tile, Unit, tile};

const ASSUMED_HOST: &str = "The GPU waits for the host in these decode steps, and the host's time is that of a quick \
    machine. A slow one can take twice as long: plan from a trace to measure yours.";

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
    let size = if search.study.traffic.is_some() {
        tile("GPUs", Unit::Count.of(deployment.gpus), "the fewest that meet the limits")
    } else if is_ratio {
        tile_with_range("Output tokens/s per GPU", trust.throughput, Unit::Estimate, deployment.tokens_per_gpu_s())
    } else {
        tile_with_range("Output tokens/s", trust.throughput, Unit::Estimate, deployment.tokens_per_s)
    };
    let [ttft, tpot] = latency_tiles(search, deployment);
    Block::Tiles(vec![size, ttft, tpot, cost])
}

pub fn latency_tiles(search: Search, deployment: &Deployment) -> [Tile; 2] {
    let trust = Trust::of(search, deployment);
    let name = |latency| words::latency_name(search.study, latency);
    if search.study.traffic.is_some() {
        // No measurement says how far off a tail may be.
        return [tile(&name("TTFT"), deployment.ttft, "simulated"), tile(&name("TPOT"), deployment.tpot, "simulated")];
    }
    let ttft_label = if deployment.mode == Mode::Ratio { "TTFT, with no queue" } else { "TTFT" };
    [
        tile_with_range(ttft_label, trust.ttft, Unit::Time, deployment.ttft.ns()),
        tile_with_range("TPOT", trust.tpot, Unit::Time, deployment.tpot.ns()),
    ]
}

pub fn warnings(search: Search, deployment: &Deployment) -> Vec<String> {
    let setup = &deployment.decode.instance.setup;
    let mut warnings = if deployment.is_measured() { Vec::new() } else { device_warnings(search, setup) };
    if waits_for_an_assumed_host(search, &deployment.decode.instance) {
        warnings.push(ASSUMED_HOST.into());
    }
    let has_size_limit = search.study.most_usd_per_hour.is_some() || search.study.least_tokens_per_s.is_some();
    if deployment.mode == Mode::Ratio && has_size_limit {
        warnings.push("A ratio has no size, so the budget and the throughput floor are not held against it.".into());
    }
    if !search.is_inside_limits(deployment) {
        warnings.push(format!("This pick is outside the limits: {}.", words::breaches(search, deployment)));
    }
    if deployment.prefill.is_some_and(|prefill| prefill.instance.setup.precision != setup.precision) {
        warnings.push("The picked prefill and decode rows differ in precision, which engines may not accept.".into());
    }
    warnings
}

fn waits_for_an_assumed_host(Search { study, case, device }: Search, instance: &EngineInstance) -> bool {
    let setup = &instance.setup;
    let batch = case.workload_under(setup).batch((instance.concurrency / setup.layout.lanes()).max(1.0), 0.0);
    let replica = study.replica(device, setup);
    let on_gpu = total_time_where(&replica.operators(&batch), |operator| operator.category.is_some());
    !instance.is_measured && replica.correction.decode.host.is_none() && on_gpu < replica.fitted_host_time(&batch, 0.0)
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
