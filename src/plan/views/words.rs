//! Deployments, as people read them.

use crate::knowledge::units::Seconds;
use crate::plan::search::{Breach, Deployment, EngineInstance, Mode, Pool, Role, Search};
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

pub fn headline(Search { study, device, .. }: Search, deployment: &Deployment) -> String {
    let model = &study.model.name;
    let device = &device.name;
    match &deployment.prefill {
        Some(prefill) if deployment.mode == Mode::Ratio => format!(
            "For {model} on the {device}, run {} prefill replicas ({}) for each decode replica ({}).",
            significant(prefill.replicas),
            instance(study, &prefill.instance),
            instance(study, &deployment.decode.instance)
        ),
        _ => format!(
            "{} × {device} serve {model} at {} requests/s, as {}.",
            count(deployment.gpus as u64),
            significant(deployment.requests_per_s),
            spelled_out(study, deployment)
        ),
    }
}

/// Under an arrival rate, a latency is named with its percentile, as in "p99 TTFT".
pub fn latency_name(study: &Study, latency: &str) -> String {
    match &study.traffic {
        Some(traffic) => format!("{} {latency}", traffic.statistic.name()),
        None => latency.into(),
    }
}

/// A clause for each limit that the deployment breaks.
pub fn breaches(search: Search, deployment: &Deployment) -> String {
    let Search { study, case, .. } = search;
    let over = |name, latency, limit: Option<Seconds>| {
        format!(
            "{} is {} against a limit of {}",
            latency_name(study, name),
            time(latency),
            time(limit.unwrap_or_default())
        )
    };
    let clause = |breach| match breach {
        Breach::Ttft(ttft) => over("TTFT", ttft, case.ttft_limit),
        Breach::Tpot(tpot) => over("TPOT", tpot, case.tpot_limit),
        Breach::Gpus(gpus) => {
            format!("it takes {} against a limit of {}", counted(gpus as u64, "GPU"), study.most_gpus)
        }
        Breach::Budget(cost) => {
            let budget = Unit::Dollars.format(study.most_usd_per_hour.unwrap_or_default());
            format!("it costs {} an hour against a budget of {budget}", Unit::Dollars.format(cost))
        }
        Breach::NoPrice => "it has no price to hold against the budget".into(),
        Breach::Throughput(rate) => {
            let floor = count(study.least_tokens_per_s.unwrap_or_default() as u64);
            format!("it gives {} tokens/s against a floor of {floor}", significant(rate))
        }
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
