//! Why nothing meets the limits, and what would.
//!
//! There are two kinds of suggestion. One loosens the limits just enough for a deployment that was already found. The
//! other changes a setting, such as the weights' format. Each is tried in a new search before it is shown. If none is
//! enough by itself, each is tried again together with a loosening of whatever limits are still in its way.

use super::answer::Answer;
use super::words;
use crate::knowledge::precision::NumberFormat;
use crate::plan::form::{self, FormReader};
use crate::plan::key::Key;
use crate::plan::scenario::{Edits, Scenario};
use crate::plan::search::{Breach, Deployment, Limit, Mode, Role, Search};
use crate::plan::study::Study;
use crate::text::{capitalised, count, listed};
use crate::view::{Block, Cell, Unit, table};

/// The form accepts no more than this.
const MOST_GPUS: u32 = 4096;
const MOST_GPU_DOUBLINGS: u32 = 6;
/// A missing price counts as further from the budget than any real one.
const EXCESS_WITH_NO_PRICE: f64 = 1e6;
/// These fields narrow the search when they are not blank.
const NARROWING_KEYS: [Key; 5] = [Key::Concurrency, Key::Tp, Key::Dp, Key::Ep, Key::Pp];

/// A search, and the deployments that it found.
pub struct Searched<'a> {
    pub search: Search<'a>,
    pub deployments: Vec<Deployment>,
}

impl<'a> Searched<'a> {
    pub fn run(search: Search<'a>, modes: &[Mode]) -> Self {
        Self { search, deployments: search.run(modes).deployments }
    }

    pub fn best(&self) -> Option<&Deployment> {
        self.search.best(&self.deployments)
    }
}

#[derive(Clone)]
struct Suggestion {
    clause: String,
    edits: Edits,
}

fn suggest(clause: impl Into<String>, edits: Edits) -> Suggestion {
    Suggestion { clause: clause.into(), edits }
}

/// A suggestion that was tried and is enough.
struct Remedy {
    suggestion: Suggestion,
    what_fits: String,
}

/// How many times over its limits a deployment is, all told.
fn excess(search: Search, deployment: &Deployment) -> f64 {
    let Search { study, case, .. } = search;
    let factor = |breach| match breach {
        Breach::Ttft(ttft) => case.ttft_limit.map(|limit| ttft / limit),
        Breach::Tpot(tpot) => case.tpot_limit.map(|limit| tpot / limit),
        Breach::Gpus(gpus) => Some(gpus / f64::from(study.most_gpus)),
        Breach::Budget(cost) => study.most_usd_per_hour.map(|budget| cost / budget),
        Breach::Throughput(rate) => study.least_tokens_per_s.map(|floor| floor / rate),
        Breach::NoPrice => Some(EXCESS_WITH_NO_PRICE),
    };
    search.breaches(deployment).filter_map(factor).product()
}

/// Says in a sentence why the search has no deployment inside the limits.
pub fn reason(searched: &Searched) -> String {
    let search = searched.search;
    if let Some(nearest) = searched.deployments.iter().min_by(|a, b| excess(search, a).total_cmp(&excess(search, b))) {
        return format!("At best, {}.", words::breaches(search, nearest));
    }
    let study = search.study;
    if search.setups_for(Role::Both).next().is_none() {
        return search.objection(&study.setups[0], Role::Both).unwrap_or_default().into();
    }
    let lightest_load = study.concurrencies.iter().copied().reduce(f64::min).unwrap_or(1.0);
    let free_bytes = |setup| {
        let load = if study.traffic.is_some() { 1.0 } else { lightest_load };
        let workload = search.case.workload_under(setup);
        study.replica(search.device, setup).memory(&workload, load, search.longest_context(Role::Both)).free().0
    };
    match search.study.setups.iter().max_by(|a, b| free_bytes(a).total_cmp(&free_bytes(b))) {
        Some(roomiest) if free_bytes(roomiest) < 0.0 => {
            let deficit = Unit::Memory.format(-free_bytes(roomiest));
            format!("Each GPU is {deficit} short of memory, even at {}.", words::setup(search.study, roomiest))
        }
        _ if search.setups_for(Role::Decode).next().is_none() => {
            search.objection(&study.setups[0], Role::Decode).unwrap_or_default().into()
        }
        _ if study.traffic.is_some() => format!("Not even {} GPUs keep up with the requests.", count(MOST_GPUS.into())),
        _ => "The concurrency is more than one step's tokens allow.".into(),
    }
}

pub fn describe_failure(searched: &Searched) -> Answer {
    let model = &searched.search.study.model.name;
    let device = &searched.search.device.name;
    let headline = format!("{model} does not meet these limits on the {device}. {}", reason(searched));
    Answer { headline, ..Answer::default() }
}

/// Writes a new limit to two digits. `round` goes in the direction that keeps it loose enough.
fn two_digits(value: f64, round: fn(f64) -> f64) -> String {
    let decimals = 1 - value.log10().floor() as i32;
    format!("{:.*}", decimals.max(0) as usize, round(value * 10f64.powi(decimals)) / 10f64.powi(decimals))
}

fn loosening(breach: Breach) -> Suggestion {
    match breach {
        Breach::Ttft(ttft) => {
            let ms = two_digits(ttft.ms(), f64::ceil);
            suggest(format!("allow a TTFT of {ms} ms"), Edits::setting(Key::Ttft, ms))
        }
        Breach::Tpot(tpot) => {
            let ms = two_digits(tpot.ms(), f64::ceil);
            suggest(format!("allow a TPOT of {ms} ms"), Edits::setting(Key::Tpot, ms))
        }
        Breach::Gpus(gpus) => suggest(format!("allow {gpus} GPUs"), Edits::setting(Key::Gpus, gpus)),
        Breach::Budget(cost) => {
            let usd = two_digits(cost, f64::ceil);
            suggest(format!("raise the budget to ${usd} an hour"), Edits::setting(Key::Budget, usd))
        }
        Breach::Throughput(rate) => {
            let rate = two_digits(rate, f64::floor);
            suggest(format!("settle for {rate} tokens/s"), Edits::setting(Key::ThroughputFloor, rate))
        }
        Breach::NoPrice => suggest("drop the budget", Edits::setting(Key::Budget, "")),
    }
}

/// A deployment that is outside the limits.
struct Miss {
    breaches: Vec<Breach>,
    excess: f64,
}

impl Miss {
    fn limits(&self) -> impl Iterator<Item = Limit> {
        self.breaches.iter().map(|breach| breach.limit())
    }

    /// Whether it breaks all the limits that `other` does, and more.
    fn breaks_more_than(&self, other: &Self) -> bool {
        other.breaches.len() < self.breaches.len()
            && other.limits().all(|theirs| self.limits().any(|limit| limit == theirs))
    }

    fn suggestion(&self) -> Suggestion {
        let mut clauses = Vec::new();
        let mut edits = Edits::default();
        for part in self.breaches.iter().copied().map(loosening) {
            clauses.push(part.clause);
            edits = edits.and(part.edits);
        }
        suggest(listed(&clauses), edits)
    }
}

/// For each set of limits that some deployment breaks, suggests the least loosening of them. A set is left out if a
/// part of it is enough.
fn looser_limits(searched: &[Searched]) -> Vec<Suggestion> {
    let mut nearest: Vec<Miss> = Vec::new();
    for Searched { search, deployments } in searched {
        for deployment in deployments {
            let miss = Miss { breaches: search.breaches(deployment).collect(), excess: excess(*search, deployment) };
            match nearest.iter_mut().find(|other| other.limits().eq(miss.limits())) {
                Some(other) if miss.excess < other.excess => *other = miss,
                Some(_) => {}
                None => nearest.push(miss),
            }
        }
    }
    let is_needed = |miss: &&Miss| !nearest.iter().any(|other| miss.breaks_more_than(other));
    nearest.iter().filter(is_needed).map(Miss::suggestion).collect()
}

/// Each list is one idea, from its mildest form up.
fn other_settings(study: &Study, scenario: &Scenario) -> Vec<Vec<Suggestion>> {
    let more_gpus =
        (1..=MOST_GPU_DOUBLINGS).map(|doublings| study.most_gpus << doublings).filter(|gpus| *gpus <= MOST_GPUS);
    let weights = |format: NumberFormat| Edits::setting(Key::Weights, format.key());
    let fp8_cache = || Edits::setting(Key::Kv, NumberFormat::Fp8.key());
    let mut ideas = vec![
        more_gpus.map(|gpus| loosening(Breach::Gpus(gpus.into()))).collect(),
        vec![
            suggest("use FP8 weights", weights(NumberFormat::Fp8)),
            suggest("use FP8 weights and an FP8 KV cache", weights(NumberFormat::Fp8).and(fp8_cache())),
            suggest("use 4-bit weights and an FP8 KV cache", weights(NumberFormat::Fp4).and(fp8_cache())),
        ],
        vec![suggest("use an FP8 KV cache", fp8_cache())],
    ];
    if NARROWING_KEYS.into_iter().any(|key| scenario.has(key)) {
        ideas.push(vec![suggest("leave the concurrency and layout to the search", Edits::resetting(&NARROWING_KEYS))]);
    }
    ideas
}

/// Tries suggestions, by running the failed searches again.
struct Trials<'a> {
    /// This is narrowed to the one workload that is shown.
    scenario: Scenario,
    failed: &'a [Searched<'a>],
    modes: &'a [Mode],
}

impl Trials<'_> {
    /// Returns `None` if the form does not accept the suggestion.
    fn study_with(&self, suggestion: &Suggestion) -> Option<Study> {
        let mut scenario = self.scenario.clone();
        scenario.apply(&suggestion.edits);
        let groups = form::groups(scenario.view(), &scenario);
        Study::read(&mut FormReader::new(&scenario, &groups))
    }

    fn search_again<'s>(&'s self, study: &'s Study) -> impl Iterator<Item = Searched<'s>> {
        self.failed.iter().filter_map(move |failed| {
            let search = Search { study, case: study.cases.first()?, device: failed.search.device };
            Some(Searched::run(search, self.modes))
        })
    }

    fn try_alone(&self, suggestion: &Suggestion) -> Option<Remedy> {
        let study = self.study_with(suggestion)?;
        let what_fits = self.search_again(&study).find_map(|searched| {
            Some(format!("{} on {}", words::deployment(&study, searched.best()?), searched.search.device.name))
        })?;
        Some(Remedy { suggestion: suggestion.clone(), what_fits })
    }

    fn try_with_looser_limits(&self, suggestion: &Suggestion) -> Option<Remedy> {
        let study = self.study_with(suggestion)?;
        let searched: Vec<_> = self.search_again(&study).collect();
        let loosening = looser_limits(&searched).into_iter().next()?;
        let clause = format!("{}, and {}", suggestion.clause, loosening.clause);
        self.try_alone(&suggest(clause, suggestion.edits.clone().and(loosening.edits)))
    }
}

/// The mildest form of each idea that works.
fn remedies(ideas: &[Vec<Suggestion>], attempt: impl Fn(&Suggestion) -> Option<Remedy>) -> Vec<Remedy> {
    ideas.iter().filter_map(|idea| idea.iter().find_map(&attempt)).collect()
}

pub fn block(search: Search, scenario: &Scenario, failed: &[Searched], modes: &[Mode]) -> Block {
    let mut ideas: Vec<_> = looser_limits(failed).into_iter().map(|suggestion| vec![suggestion]).collect();
    ideas.extend(other_settings(search.study, scenario));
    let mut trials = Trials { scenario: scenario.clone(), failed, modes };
    for (field, value) in search.case.typed {
        trials.scenario.set(field.key(), value.map(|value| value.to_string()).unwrap_or_default());
    }
    let mut found = remedies(&ideas, |suggestion| trials.try_alone(suggestion));
    if found.is_empty() {
        found = remedies(&ideas, |suggestion| trials.try_with_looser_limits(suggestion));
    }
    if found.is_empty() {
        let advice = "Neither more GPUs nor narrower formats are enough. Try shorter requests or a smaller model.";
        return Block::Text(advice.into());
    }
    table("What to relax", "Each row is enough by itself.", found)
        .column("Change", |remedy| Cell::Prose(capitalised(&remedy.suggestion.clause)))
        .column("Then this fits", |remedy| remedy.what_fits.clone())
        .picks("Apply", |remedy| remedy.suggestion.edits.to_query())
        .block()
}
