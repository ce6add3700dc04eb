//! Deployments, as people read them.

use crate::knowledge::units::Seconds;
use crate::plan::search::{Breach, Deployment, EngineInstance, Pool, Role, Search};
use crate::plan::study::{Setup, Study};
use crate::text::{count, counted, listed, significant};
use crate::view::{Cell, Unit};

impl From<Seconds> for Cell {
    fn from(time: Seconds) -> Self {
        Unit::Time.of(time.ns())
    }
}

pub fn time(time: Seconds) -> String {
    Unit::Time.format(time.ns())
}

/// Names a setup by its layout, and by whatever else tells it from the study's other setups.
pub fn setup(study: &Study, setup: &Setup) -> String {
    let mut parts = vec![setup.layout.to_string()];
    // Setups are a product of lists, so the first and the last differ in every list that is swept.
    if let [first, .., last] = &study.setups[..] {
        if first.precision.weights != last.precision.weights {
            parts.push(setup.precision.weights.name());
        }
        if first.precision.kv != last.precision.kv {
            parts.push(format!("{} KV", setup.precision.kv.name()));
        }
        if first.token_budget != last.token_budget {
            parts.push(format!("{} a step", count(setup.token_budget as u64)));
        }
        if first.drafts != last.drafts {
            parts.push(counted(setup.drafts as u64, "draft"));
        }
    }
    parts.join(", ")
}

pub fn instance(study: &Study, instance: &EngineInstance) -> String {
    if instance.is_measured { counted(instance.gpus().into(), "GPU") } else { setup(study, &instance.setup) }
}

/// Says, for example, "4 × TP2", or "P 3 × TP1 + D 1 × TP4".
pub fn deployment(study: &Study, deployment: &Deployment) -> String {
    let decode = pool(study, &deployment.decode);
    match &deployment.prefill {
        Some(prefill) => format!("P {} + D {decode}", pool(study, prefill)),
        None => decode,
    }
}

fn pool(study: &Study, pool: &Pool) -> String {
    let replicas = if pool.replicas.fract() == 0.0 { count(pool.replicas as u64) } else { significant(pool.replicas) };
    format!("{replicas} × {}", instance(study, &pool.instance))
}

/// Says, for example, "4 replicas of TP2", or "3 prefill replicas of TP1 and 1 decode replica of TP4".
pub fn spelled_out(study: &Study, deployment: &Deployment) -> String {
    let phrase = |pool: &Pool| {
        let noun = match pool.instance.role {
            Role::Both => "replica",
            Role::Prefill => "prefill replica",
            Role::Decode => "decode replica",
        };
        format!("{} of {}", counted(pool.replicas as u64, noun), instance(study, &pool.instance))
    };
    listed(&deployment.pools().map(phrase).collect::<Vec<_>>())
}

/// A clause for each limit that the deployment breaks.
pub fn breaches(search: Search, deployment: &Deployment) -> String {
    let clause = |breach| match breach {
        Breach::Ttft(ttft) => format!("TTFT is {}", time(ttft)),
        Breach::Tpot(tpot) => format!("TPOT is {}", time(tpot)),
        Breach::Gpus(gpus) => format!("it takes {}", counted(gpus as u64, "GPU")),
        Breach::Budget(cost) => format!("it costs {} an hour", Unit::Dollars.format(cost)),
        Breach::NoPrice => "it has no price to hold against the budget".into(),
        Breach::Throughput(rate) => format!("it gives {} tokens/s", significant(rate)),
    };
    listed(&search.breaches(deployment).map(clause).collect::<Vec<_>>())
}

pub fn met_tag() -> Cell {
    Cell::Tag("met".into(), "good".into())
}

pub fn missed_tag(reason: &str) -> Cell {
    Cell::Tag(reason.into(), "high".into())
}

/// A tag that names the limits which the deployment breaks.
pub fn limits_tag(search: Search, deployment: &Deployment) -> Cell {
    let names: Vec<_> = search.breaches(deployment).map(|breach| breach.limit().name()).collect();
    if names.is_empty() { met_tag() } else { missed_tag(&names.join(", ")) }
}
