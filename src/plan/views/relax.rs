//! Why nothing meets the limits, and what would. Each suggestion is tried before it is shown.

use super::{Asked, words};
use crate::plan::form::{self, Reader};
use crate::plan::search::{Breach, Deployment, Mode, Role, Search};
use crate::plan::study::{CASE_KEYS, Study};
use crate::text::{capitalised, listed};
use crate::view::{Block, Cell, Unit, table};

/// The form's own limit.
const MOST_GPUS: u32 = 4096;

/// A clause, and the change to the scenario that it stands for.
type Change = (String, String);

/// How many times over its limits a deployment is, all told.
fn excess(search: Search, own: &Deployment) -> f64 {
    let Search { study, case, .. } = search;
    let factor = |breach| match breach {
        Breach::Ttft(ttft) => case.ttft.map(|limit| ttft / limit),
        Breach::Tpot(tpot) => case.tpot.map(|limit| tpot / limit),
        Breach::Gpus(gpus) => Some(gpus / f64::from(study.most_gpus)),
        Breach::Budget(cost) => study.usd_per_hour.map(|budget| cost / budget),
        Breach::Floor(rate) => study.least_tokens_per_s.map(|floor| floor / rate),
        Breach::NoPrice => Some(1e6),
    };
    search.breaches(own).filter_map(factor).product()
}

/// Why the search has no deployment inside the limits, as a sentence.
pub fn reason(search: Search, deployments: &[Deployment]) -> String {
    if let Some(nearest) = deployments.iter().min_by(|a, b| excess(search, a).total_cmp(&excess(search, b))) {
        return format!("At best, {}.", words::breaches(search, nearest));
    }
    let load = search.study.concurrencies.iter().copied().reduce(f64::min).unwrap_or(1.0);
    let free = search.study.setups.iter().map(|setup| (search.memory(setup, Role::Both, load).free().0, setup));
    match free.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((free, setup)) if free < 0.0 => {
            format!(
                "Each GPU is {} short of memory, even at {}.",
                Unit::Memory.format(-free),
                words::setup(search.study, setup)
            )
        }
        _ => "The concurrency is more than one step's tokens allow.".into(),
    }
}

/// To two digits, and never tighter than `value`.
fn loosened(value: f64, round: fn(f64) -> f64) -> String {
    let digits = 1 - value.log10().floor() as i32;
    format!("{:.*}", digits.max(0) as usize, round(value * 10f64.powi(digits)) / 10f64.powi(digits))
}

fn admitting(search: Search, own: &Deployment) -> Change {
    let change = |breach| {
        let (key, before, value, after) = match breach {
            Breach::Ttft(ttft) => ("ttft", "allow a TTFT of ", loosened(ttft.ms(), f64::ceil), " ms"),
            Breach::Tpot(tpot) => ("tpot", "allow a TPOT of ", loosened(tpot.ms(), f64::ceil), " ms"),
            Breach::Gpus(gpus) => ("gpus", "allow ", gpus.to_string(), " GPUs"),
            Breach::Budget(cost) => ("budget", "raise the budget to $", loosened(cost, f64::ceil), " an hour"),
            Breach::Floor(rate) => ("floor", "settle for ", loosened(rate, f64::floor), " tokens/s"),
            Breach::NoPrice => ("budget", "drop the budget", String::new(), ""),
        };
        (format!("{before}{value}{after}"), format!("{key}={value}"))
    };
    let (clauses, keys): (Vec<_>, Vec<_>) = search.breaches(own).map(change).unzip();
    (listed(&clauses), keys.join("&"))
}

/// For each least set of limits that some deployment breaks, the least loosening of them.
fn limit_changes(found: &[(Search, Vec<Deployment>)]) -> Vec<Change> {
    let mut nearest: Vec<(Vec<&str>, f64, Search, &Deployment)> = Vec::new();
    for (search, own) in found.iter().flat_map(|(search, all)| all.iter().map(move |own| (*search, own))) {
        let entry = (Vec::from_iter(search.breaches(own).map(Breach::name)), excess(search, own), search, own);
        match nearest.iter_mut().find(|other| other.0 == entry.0) {
            Some(other) if entry.1 < other.1 => *other = entry,
            Some(_) => {}
            None => nearest.push(entry),
        }
    }
    let is_least = |names: &[&str]| {
        !nearest.iter().any(|other| other.0.len() < names.len() && other.0.iter().all(|name| names.contains(name)))
    };
    nearest.iter().filter(|entry| is_least(&entry.0)).map(|entry| admitting(entry.2, entry.3)).collect()
}

/// Each list is one idea, from its mildest form up.
fn setting_changes(Asked { study, scenario, .. }: Asked) -> Vec<Vec<Change>> {
    let change = |clause: &str, key: &str| (clause.to_owned(), key.to_owned());
    let more = (1..=6).map(|power| study.most_gpus << power).filter(|gpus| *gpus <= MOST_GPUS);
    let mut ideas = vec![
        more.map(|gpus| (format!("allow {gpus} GPUs"), format!("gpus={gpus}"))).collect(),
        vec![
            change("use FP8 weights", "weights=fp8"),
            change("use FP8 weights and an FP8 KV cache", "weights=fp8&kv=fp8"),
            change("use 4-bit weights and an FP8 KV cache", "weights=fp4&kv=fp8"),
        ],
        vec![change("use an FP8 KV cache", "kv=fp8")],
    ];
    if ["concurrency", "tp", "dp", "ep", "pp"].iter().any(|key| scenario.get(key).is_some()) {
        ideas.push(vec![change("leave the concurrency and layout to the search", "concurrency&tp&dp&ep&pp")]);
    }
    ideas
}

/// The change, and what then runs on the first of the searched devices where it is enough.
/// With `may_loosen`, it is extended by whatever limits are still in the way.
fn outcome(
    asked: Asked,
    found: &[(Search, Vec<Deployment>)],
    modes: &[Mode],
    change: &Change,
    may_loosen: bool,
) -> Option<(Change, String)> {
    let mut scenario = asked.scenario.clone();
    for (key, value) in CASE_KEYS.into_iter().zip(asked.case.typed) {
        scenario.set(key, value.map(|value| value.to_string()).unwrap_or_default());
    }
    scenario.apply(&change.1);
    let groups = form::groups(scenario.view(), &scenario);
    let study = Study::read(&mut Reader::new(&scenario, &groups))?;
    let case = study.cases.first()?;
    let searches = found.iter().map(|(own, _)| Search { study: &study, case, device: own.device });
    let mut results = searches.map(|search| (search, search.run(modes).deployments));
    if may_loosen {
        let (clause, key) = limit_changes(&Vec::from_iter(results)).into_iter().next()?;
        return outcome(
            asked,
            found,
            modes,
            &(format!("{}, and {clause}", change.0), format!("{}&{key}", change.1)),
            false,
        );
    }
    let fits = results.find_map(|(search, all)| {
        Some(format!("{} on {}", words::deployment(&study, search.best(&all)?), search.device.name))
    });
    Some((change.clone(), fits?))
}

pub fn block(asked: Asked, found: &[(Search, Vec<Deployment>)], modes: &[Mode]) -> Block {
    let ideas =
        Vec::from_iter(limit_changes(found).into_iter().map(|change| vec![change]).chain(setting_changes(asked)));
    let hints = |may_loosen| {
        Vec::from_iter(
            ideas
                .iter()
                .filter_map(|idea| idea.iter().find_map(|change| outcome(asked, found, modes, change, may_loosen))),
        )
    };
    let Some(hints) = [false, true].into_iter().map(hints).find(|hints| !hints.is_empty()) else {
        return Block::Text(
            "Neither more GPUs nor narrower formats are enough. Try shorter requests or a smaller model.".into(),
        );
    };
    table("What to relax", "Each row is enough by itself.", hints)
        .column("Change", |((clause, _), _)| Cell::Prose(capitalised(clause)))
        .column("Then this fits", |(_, outcome)| outcome.clone())
        .picks("Apply", |((_, key), _)| key.clone())
        .block()
}
