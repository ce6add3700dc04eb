//! Size a deployment: the frontiers on one GPU, and what starts the picked deployment.

use serde::Deserialize;

use super::answer::{Action, Answer};
use super::cost_frontier::{self, CostMeasure, DeploymentKind};
use super::relax::{self, Searched};
use super::sweep::{self, Winner};
use super::trust::{Trust, tile_with_range};
use super::{launching, other_devices, picks, replica_frontier, summary, traffic, words};
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::profile::Profile;
use crate::plan::scenario::{Edits, PlanView};
use crate::plan::search::{Candidates, Deployment, Mode, Role, Search};
use crate::plan::study::profile_subject;
use crate::text::listed;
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
    let mut answer = match search.under_traffic() {
        Some(sizing) => traffic::answer(sizing, form.scenario, &modes.answering(), cost),
        None => under_waiting_clients(search, form, modes, cost),
    };
    if !search.study.concurrencies.is_empty() {
        let any_load = Edits::resetting(&[Key::Concurrency]).and(picks::no_instance());
        answer.actions.push(Action::new("Search all loads", &any_load));
    }
    if wants_money && cost == CostMeasure::GpuHours {
        let device = &search.device.name;
        answer.warnings.push(format!("The {device} has no price, so cost is in GPU-hours. Type one in the form."));
    }
    if search.study.profile.is_some() {
        if search.study.traffic.is_some() {
            answer
                .warnings
                .push("The imported profile is not in use: an arrival rate is simulated from predicted steps.".into());
        } else if search.study.is_profile_of_other {
            let subject = Edits::setting(Key::ProfiledFor, profile_subject(form));
            answer.actions.push(Action::new("The profile is of this model and GPU", &subject));
        }
        answer.actions.push(Action::new("Remove the profile", &Edits::removing(Key::Profile)));
    }
    Some(answer)
}

fn under_waiting_clients(search: Search, form: &FormReader, modes: ModeChoice, cost: CostMeasure) -> Answer {
    let found = search.run(&modes.shown());
    let answering = modes.answering();
    let deployments = found.deployments.iter().filter(|deployment| answering.contains(&deployment.mode));
    let eligible = Searched { search, deployments: deployments.copied().collect() };
    let best = recommended(&eligible);
    let shown = picks::picked_deployment(search, form.scenario, &found, &modes.shown()).or(best);

    let mut answer = match &shown {
        Some(deployment) => describe(search, deployment, cost),
        None => relax::describe_failure(&eligible),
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
        answer.blocks.extend(launching::blocks(search, deployment));
        if deployment.is_predicted() {
            answer.blocks.push(other_devices::block(search, deployment));
        }
        if best.is_some_and(|best| picks::deployment(&best) != picks::deployment(deployment)) {
            answer.actions.push(Action::new("Back to the best", &picks::no_deployment()));
        }
    }
    answer.warnings.extend(search.study.profile.as_ref().map(|profile| profile_note(search, profile, &found)));
    answer
}

/// What was measured comes before what is predicted.
fn recommended(searched: &Searched) -> Option<Deployment> {
    let measured = searched.deployments.iter().filter(|deployment| deployment.is_measured());
    searched.search.best(measured).or_else(|| searched.best()).copied()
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
        headline: words::headline(search, deployment),
        grounds: Some(trust.grounds(search)),
        warnings: summary::warnings(search, deployment),
        actions,
        picked,
        blocks: vec![summary::tiles(search, deployment, cost_tile)],
        ..Answer::default()
    }
}

fn best_of_each_mode(search: Search, found: &Candidates, cost: CostMeasure) -> Block {
    let measured_first = DeploymentKind::each_mode(true).chain(DeploymentKind::each_mode(false));
    let best = measured_first.filter_map(|kind| search.best(kind.select(&found.deployments)));
    let about = "The most tokens per second in all, inside the limits. The ideal ratio has fractions of replicas and \
        no queue, so it bounds what disaggregation can give.";
    let rows = table("Best of each mode", about, best);
    cost_frontier::with_deployment_columns(rows, search, cost, |deployment| **deployment)
        .csv("best_of_each_mode")
        .block()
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

fn profile_note(search: Search, profile: &Profile, found: &Candidates) -> String {
    let is_measured = |role| found.with_role(role).any(|instance| instance.is_measured);
    let gaps = match (is_measured(Role::Prefill), is_measured(Role::Decode)) {
        (true, true) => "",
        (true, false) => " It has no decode point for this workload, so decode is predicted.",
        (false, true) => " It has no prefill point for this workload, so prefill is predicted.",
        (false, false) if search.study.is_profile_of_other => {
            " None of it is in use: the form named another model or GPU when it was added."
        }
        (false, false) => {
            " None of it is in use: it needs those lengths, no speculation or images, a disaggregated mode, and a \
             model that can be so quick on so many of this GPU."
        }
    };
    format!(
        "The imported profile covers {}.{gaps} It names no model or GPU, so set those that it was measured with.",
        listed(&profile.coverage())
    )
}
