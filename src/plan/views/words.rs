//! Deployments, as people read them.

use super::trust::{Trust, ranged};
use crate::knowledge::units::Seconds;
use crate::plan::search::{Breach, Deployment, Instance, Mode, Pool, Role, Search};
use crate::plan::study::{Setup, Study};
use crate::text::{count, counted, listed, significant};
use crate::view::{Block, Cell, Tile, Unit, tile};

impl From<Seconds> for Cell {
    fn from(time: Seconds) -> Self {
        Unit::Time.of(time.ns())
    }
}

pub fn time(time: Seconds) -> String {
    Unit::Time.format(time.ns())
}

/// Its layout, and whatever else tells it from the study's other setups.
pub fn setup(study: &Study, setup: &Setup) -> String {
    let parts: [fn(&Setup) -> String; 4] = [
        |own| own.precision.weights.name().into(),
        |own| format!("{} KV", own.precision.kv.name()),
        |own| format!("{} a step", count(own.token_budget as u64)),
        |own| counted(own.drafts as u64, "draft"),
    ];
    // Setups are a product of lists, so its two ends differ in every list that is swept.
    let ends = study.setups.first().zip(study.setups.last());
    let swept = parts.iter().filter(|part| ends.is_some_and(|(first, last)| part(first) != part(last)));
    swept.fold(setup.layout.to_string(), |name, part| format!("{name}, {}", part(setup)))
}

pub fn instance(study: &Study, own: &Instance) -> String {
    if own.is_measured { counted(own.gpus().into(), "GPU") } else { setup(study, &own.setup) }
}

pub fn deployment(study: &Study, own: &Deployment) -> String {
    let pool = |pool: &Pool| {
        let replicas =
            if pool.replicas.fract() == 0.0 { count(pool.replicas as u64) } else { significant(pool.replicas) };
        format!("{replicas} × {}", instance(study, &pool.instance))
    };
    own.prefill.as_ref().map_or(pool(&own.decode), |prefill| format!("P {} + D {}", pool(prefill), pool(&own.decode)))
}

/// "4 replicas of TP2", or "3 prefill replicas of TP1 and 1 decode replica of TP4".
pub fn spelled_out(study: &Study, own: &Deployment) -> String {
    let pool = |pool: &Pool| {
        let noun = ["replica", "prefill replica", "decode replica"][pool.instance.role as usize];
        format!("{} of {}", counted(pool.replicas as u64, noun), instance(study, &pool.instance))
    };
    listed(&Vec::from_iter(own.pools().map(pool)))
}

/// The change to the scenario that picks it.
pub fn instance_key(own: &Instance) -> String {
    match own.role {
        Role::Both => format!("pick_prefill&pick_decode&pick_both={}", own.key()),
        Role::Prefill => format!("pick_both&pick_prefill={}", own.key()),
        Role::Decode => format!("pick_both&pick_decode={}", own.key()),
    }
}

pub fn deployment_key(own: &Deployment) -> String {
    match &own.prefill {
        Some(prefill) => {
            format!(
                "{}&pick_decode={}&pick_mode={}",
                instance_key(&prefill.instance),
                own.decode.instance.key(),
                own.mode.key()
            )
        }
        None => instance_key(&own.decode.instance),
    }
}

/// A clause for each limit that it breaks. Empty if it breaks none.
pub fn breaches(search: Search, own: &Deployment) -> String {
    let clause = |breach| match breach {
        Breach::Ttft(ttft) => format!("TTFT is {}", time(ttft)),
        Breach::Tpot(tpot) => format!("TPOT is {}", time(tpot)),
        Breach::Gpus(gpus) => format!("it takes {}", counted(gpus as u64, "GPU")),
        Breach::Budget(cost) => format!("it costs {} an hour", Unit::Dollars.format(cost)),
        Breach::NoPrice => "it has no price to hold against the budget".into(),
        Breach::Floor(rate) => format!("it gives {} tokens/s", significant(rate)),
    };
    listed(&Vec::from_iter(search.breaches(own).map(clause)))
}

/// The limits that it breaks, by name.
pub fn verdict(search: Search, own: &Deployment) -> Cell {
    let names = Vec::from_iter(search.breaches(own).map(|breach| breach.name().to_owned()));
    if names.is_empty() { Cell::Tag("met".into(), "good".into()) } else { Cell::Tag(names.join(", "), "high".into()) }
}

pub fn usd_per_million(search: Search, own: &Deployment) -> Option<f64> {
    search.device.usd_per_hour().map(|price| 1e6 / own.tokens_per_dollar(price))
}

pub fn tiles(search: Search, own: &Deployment, cost: Option<Tile>) -> Block {
    let trust = Trust::of(search, own);
    let (label, rate) = match own.mode {
        Mode::Ratio => ("Output tokens/s per GPU", own.tokens_per_gpu_s()),
        _ => ("Output tokens/s", own.tokens_per_s),
    };
    let label_of_cost = "Per million tokens";
    let per_million = match usd_per_million(search, own) {
        Some(cost) => ranged(label_of_cost, trust.throughput.map(|band| band.inverse()), Unit::Dollars, cost),
        None => tile(label_of_cost, Cell::Empty, "This GPU has no price."),
    };
    Block::Tiles(vec![
        ranged(label, trust.throughput, Unit::Estimate, rate),
        ranged(
            if own.mode == Mode::Ratio { "TTFT, with no queue" } else { "TTFT" },
            trust.ttft,
            Unit::Time,
            own.ttft.ns(),
        ),
        ranged("TPOT", trust.tpot, Unit::Time, own.tpot.ns()),
        cost.unwrap_or(per_million),
    ])
}

/// What the engine will do otherwise than the form suggests.
pub fn caveats(Search { study, device, .. }: Search, own: &Setup) -> Vec<String> {
    let format = own.precision.weights;
    let widened = format!(
        "The {} has no {} arithmetic, so the weights are taken to be widened to 16 bits for each use.",
        device.name,
        format.name()
    );
    let foreign = format!("{} does not run on the {}.", study.engine.name(), device.name);
    let caveats = [
        (format.halvings() > 0 && device.native_rate(format).is_none(), widened),
        (!device.runs(study.engine), foreign),
    ];
    caveats.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect()
}
