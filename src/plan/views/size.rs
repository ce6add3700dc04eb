//! Size a deployment: the frontiers on one GPU, and what starts the picked deployment.

use serde::Deserialize;

use super::answer::{Action, Answer};
use super::cost_frontier::{self, CostMeasure, DeploymentKind};
use super::relax::{self, Searched};
use super::sweep::{self, Winner};
use super::trust::{Trust, tile_with_range};
use super::{other_devices, picks, replica_frontier, summary, words};
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::launch;
use crate::plan::profile::Profile;
use crate::plan::scenario::{Edits, PlanView};
use crate::plan::search::{Candidates, Deployment, Mode, Role, Search};
use crate::text::{count, listed, significant};
use crate::view::{Alternative, Block, table};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ModeChoice {
    All,
    #[serde(untagged)]
    Only(Mode),
}

impl ModeChoice {
    fn shown(self) -> Vec<Mode> {
        match self {
            Self::All => Mode::ALL.into(),
            Self::Only(mode) => vec![mode],
        }
    }

    /// A ratio meets any limit on size, so it is an answer only where nothing else was asked for.
    fn answering(self) -> Vec<Mode> {
        match self {
            Self::All => vec![Mode::Aggregated, Mode::Disaggregated],
            Self::Only(mode) => vec![mode],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum CostChoice {
    Hours,
    Money,
}

pub fn answer(search: Search, form: &mut FormReader) -> Option<Answer> {
    let modes: ModeChoice = form.choice(Key::Mode)?;
    let wants_money = form.choice::<CostChoice>(Key::Cost)? == CostChoice::Money;
    let cost = match search.device.usd_per_hour() {
        Some(per_gpu_hour) if wants_money => CostMeasure::Dollars { per_gpu_hour },
        _ => CostMeasure::GpuHours,
    };
    let found = search.run(&modes.shown());
    let answering = modes.answering();
    let deployments = found.deployments.iter().filter(|deployment| answering.contains(&deployment.mode));
    let eligible = Searched { search, deployments: deployments.copied().collect() };
    let best = recommended(&eligible);
    let shown = picks::picked_deployment(search, form.scenario, &found, &modes.shown()).or(best);

    let mut answer = match &shown {
        Some(deployment) => describe(search, deployment, cost),
        None => describe_failure(&eligible),
    };
    if best.is_none() {
        answer.blocks.push(relax::block(search, form.scenario, &[eligible], &answering));
    }
    answer.blocks.extend(sweep::block(search, &|search| {
        Some(Winner { search, deployment: recommended(&Searched::run(search, &answering))? })
    }));
    if modes == ModeChoice::All {
        answer.blocks.push(best_of_each_mode(search, &found, cost));
    }
    if !found.deployments.is_empty() {
        answer.blocks.push(frontiers(search, &found, modes, cost));
    }
    if let Some(deployment) = &shown {
        answer.blocks.extend(launch_blocks(search, deployment, &answer.headline));
        if deployment.is_predicted() {
            answer.blocks.push(other_devices::block(search, deployment));
        }
        if best.is_some_and(|best| picks::deployment(&best) != picks::deployment(deployment)) {
            let no_picks = picks::no_instance().and(Edits::resetting(&[Key::PickMode]));
            answer.actions.push(Action::new("Back to the best", &no_picks));
        }
    }
    if !search.study.concurrencies.is_empty() {
        let any_load = Edits::resetting(&[Key::Concurrency]).and(picks::no_instance());
        answer.actions.push(Action::new("Search all loads", &any_load));
    }
    if wants_money && cost == CostMeasure::GpuHours {
        let device = &search.device.name;
        answer.warnings.push(format!("The {device} has no price, so cost is in GPU-hours. Type one in the form."));
    }
    if let Some(profile) = &search.study.profile {
        answer.warnings.push(profile_note(profile, &found));
        answer.actions.push(Action::new("Remove the profile", &Edits::resetting(&[Key::Profile])));
    }
    Some(answer)
}

/// What was measured comes before what is predicted.
fn recommended(searched: &Searched) -> Option<Deployment> {
    let measured = searched.deployments.iter().filter(|deployment| deployment.is_measured());
    searched.search.best(measured).or_else(|| searched.best()).copied()
}

fn describe_failure(searched: &Searched) -> Answer {
    let model = &searched.search.study.model.name;
    let device = &searched.search.device.name;
    let headline = format!("{model} does not meet these limits on the {device}. {}", relax::reason(searched));
    Answer { headline, ..Answer::default() }
}

fn describe(search: Search, deployment: &Deployment, cost: CostMeasure) -> Answer {
    let trust = Trust::of(search, deployment);
    let mut actions = Vec::new();
    if !deployment.decode.instance.is_measured {
        let its_step = Edits::setting(Key::View, PlanView::Step.key()).and(picks::deployment(deployment));
        actions.push(Action::new("Look inside its step", &its_step));
    }
    let mut picked: Vec<_> = deployment.pools().map(|pool| picks::instance(&pool.instance).to_query()).collect();
    picked.push(picks::deployment(deployment).to_query());
    let cost_tile = tile_with_range(cost.title(), trust.cost(), cost.unit(), cost.of(deployment));
    Answer {
        headline: headline(search, deployment),
        grounds: Some(trust.grounds(search)),
        warnings: warnings(search, deployment),
        actions,
        picked,
        blocks: vec![summary::tiles(search, deployment, cost_tile)],
        ..Answer::default()
    }
}

fn headline(Search { study, device, .. }: Search, deployment: &Deployment) -> String {
    let model = &study.model.name;
    let device = &device.name;
    match &deployment.prefill {
        Some(prefill) if deployment.mode == Mode::Ratio => format!(
            "For {model} on the {device}, run {} prefill replicas ({}) for each decode replica ({}).",
            significant(prefill.replicas),
            words::instance(study, &prefill.instance),
            words::instance(study, &deployment.decode.instance)
        ),
        _ => format!(
            "{} × {device} serve {model} at {} requests/s, as {}.",
            count(deployment.gpus as u64),
            significant(deployment.requests_per_s),
            words::spelled_out(study, deployment)
        ),
    }
}

fn warnings(search: Search, deployment: &Deployment) -> Vec<String> {
    let setup = &deployment.decode.instance.setup;
    let mut warnings = if deployment.is_measured() { Vec::new() } else { summary::device_warnings(search, setup) };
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

fn best_of_each_mode(search: Search, found: &Candidates, cost: CostMeasure) -> Block {
    let measured_first = DeploymentKind::each_mode(true).chain(DeploymentKind::each_mode(false));
    let best = measured_first.filter_map(|kind| search.best(kind.select(&found.deployments)));
    let about = "The most tokens per second in all, inside the limits. The ideal ratio has fractions of replicas and \
        no queue, so it bounds what disaggregation can give.";
    let rows = table("Best of each mode", about, best);
    cost_frontier::with_deployment_columns(rows, search, cost, |deployment| **deployment).csv("modes").block()
}

fn frontiers(search: Search, found: &Candidates, modes: ModeChoice, cost: CostMeasure) -> Block {
    let mut charts = vec![Alternative::new("Cost", cost_frontier::blocks(search, &found.deployments, cost))];
    if modes == ModeChoice::Only(Mode::Aggregated) {
        charts.push(Alternative::new("Throughput", replica_frontier::blocks(search, found, Role::Both)));
    } else {
        charts.push(Alternative::new("Prefill", replica_frontier::blocks(search, found, Role::Prefill)));
        charts.push(Alternative::new("Decode", replica_frontier::blocks(search, found, Role::Decode)));
    }
    Block::Choice(charts)
}

fn launch_blocks(search: Search, deployment: &Deployment, headline: &str) -> [Block; 3] {
    let engine = search.study.engine;
    let servers = launch::servers(search, deployment);
    let figures = format!(
        "{}: TTFT {}, TPOT {}, {} output tokens/s per GPU.",
        if deployment.is_measured() { "Measured" } else { "Predicted" },
        words::time(deployment.ttft),
        words::time(deployment.tpot),
        significant(deployment.tokens_per_gpu_s())
    );
    let yaml = launch::dynamo_yaml(engine, &servers, &[headline, &figures]);
    let options = vec![
        Alternative::new(format!("{} command", engine.name()), vec![Block::Command(launch::commands(&servers))]),
        Alternative::new("DynamoGraphDeployment", vec![Block::Command(yaml)]),
    ];
    [Block::Heading("Launch it".into()), Block::Choice(options), Block::Text(launch::caveats(&servers).join(" "))]
}

fn profile_note(profile: &Profile, found: &Candidates) -> String {
    let is_measured = |role| found.with_role(role).any(|instance| instance.is_measured);
    let gaps = match (is_measured(Role::Prefill), is_measured(Role::Decode)) {
        (true, true) => "",
        (true, false) => " It has no decode point for this workload, so decode is predicted.",
        (false, true) => " It has no prefill point for this workload, so prefill is predicted.",
        (false, false) => {
            " None of it is in use: it needs those lengths, no speculation or images, and a disaggregated mode."
        }
    };
    format!(
        "The imported profile covers {}.{gaps} It names no model or GPU, so set those that it was measured with.",
        listed(&profile.coverage())
    )
}
