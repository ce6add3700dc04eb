//! Size a deployment: the frontiers on one GPU, and what starts the picked deployment.

use super::frontiers::{Cost, deployment_table};
use super::trust::{Trust, range, ranged};
use super::{Answer, Asked, frontiers, relax, sweep, words};
use crate::plan::form::Reader;
use crate::plan::launch::Launch;
use crate::plan::search::{Candidates, Deployment, Instance, Mode, Pool, Role, Search};
use crate::text::{count, listed, significant};
use crate::view::*;

pub fn answer(asked: Asked, form: &mut Reader) -> Answer {
    let (mode, wants_money, search) = (form.choice("mode"), form.choice("cost") == "money", asked.main());
    let modes = Vec::from_iter(Mode::ALL.into_iter().filter(|own| mode == "all" || mode == own.key()));
    let cost = Cost { usd_per_gpu_hour: search.device.usd_per_hour().filter(|_| wants_money) };
    let found = search.run(&modes);
    // A ratio meets any limit on size, so it is an answer only where nothing else was asked for.
    let answering = Vec::from_iter(modes.iter().copied().filter(|mode| *mode != Mode::Ratio || modes.len() == 1));
    let answers = Vec::from_iter(found.deployments.iter().filter(|own| answering.contains(&own.mode)).copied());
    let (best, picked) = (recommended(search, &answers), picked(asked, &found, &modes));
    let mut answer = match picked.or(best) {
        Some(own) => describe(search, &own, cost),
        None => {
            let (model, device) = (&search.study.model.name, &search.device.name);
            let headline =
                format!("{model} does not meet these limits on the {device}. {}", relax::reason(search, &answers));
            Answer { headline, ..Answer::default() }
        }
    };
    if best.is_none() {
        answer.blocks.push(relax::block(asked, &[(search, answers)], &answering));
    }
    answer.blocks.extend(sweep::block(asked, &|asked| {
        Some((asked.main().device, recommended(asked.main(), &asked.main().run(&answering).deployments)?))
    }));
    answer.blocks.extend((modes.len() > 1).then(|| by_mode(search, &found, cost)));
    if !found.deployments.is_empty() {
        let roles = if modes == [Mode::Aggregated] { &[Role::Both][..] } else { &[Role::Prefill, Role::Decode] };
        let chart = |role: &Role| {
            (
                ["Throughput", "Prefill", "Decode"][*role as usize].into(),
                frontiers::of_role(search, &found.instances, *role),
            )
        };
        let charts = [("Cost".into(), frontiers::of_cost(search, &found.deployments, cost))]
            .into_iter()
            .chain(roles.iter().map(chart));
        answer.blocks.push(Block::Choice(charts.collect()));
    }
    if let Some(own) = picked.or(best) {
        answer.blocks.extend(launch(search, &own, &answer.headline));
        answer.blocks.extend(across_devices(asked, &own));
    }
    if picked.zip(best).is_some_and(|(picked, best)| words::deployment_key(&picked) != words::deployment_key(&best)) {
        answer.actions.push(("Back to the best".into(), "pick_both&pick_prefill&pick_decode&pick_mode".into()));
    }
    if !search.study.concurrencies.is_empty() {
        answer.actions.push(("Search all loads".into(), "concurrency&pick_both&pick_prefill&pick_decode".into()));
    }
    if wants_money && cost.usd_per_gpu_hour.is_none() {
        answer
            .warnings
            .push(format!("The {} has no price, so cost is in GPU-hours. Type one in the form.", search.device.name));
    }
    note_profile(search, &found, &mut answer);
    answer
}

/// What was measured comes before what is predicted.
fn recommended(search: Search, deployments: &[Deployment]) -> Option<Deployment> {
    search.best(deployments.iter().filter(|own| own.is_measured())).or_else(|| search.best(deployments)).copied()
}

/// Where only a prefill or a decode row is picked, its partner is the best for it.
fn picked(asked: Asked, found: &Candidates, modes: &[Mode]) -> Option<Deployment> {
    let search = asked.main();
    let of_role = |role| found.instances.iter().filter(move |own| own.role == role);
    let named = |name, role| asked.scenario.get(name).and_then(|key| of_role(role).find(|own| own.key() == key));
    if let Some(both) = named("pick_both", Role::Both) {
        return Some(search.aggregated(both));
    }
    let mut splits = modes.iter().filter(|mode| **mode != Mode::Aggregated);
    let mode = *splits.clone().find(|mode| Some(mode.key()) == asked.scenario.get("pick_mode")).or(splits.next())?;
    let (prefill, decode) = (named("pick_prefill", Role::Prefill), named("pick_decode", Role::Decode));
    let half = prefill.or(decode)?;
    let partners = of_role(if prefill.is_some() { Role::Decode } else { Role::Prefill });
    let pairs = partners
        .filter(|own| own.setup.precision == half.setup.precision)
        .filter_map(|partner| search.split(mode, prefill.unwrap_or(partner), decode.unwrap_or(partner)));
    let pairs = Vec::from_iter(pairs);
    let alike = || pairs.iter().filter(|own| own.pools().all(|pool| pool.instance.is_measured == half.is_measured));
    let nearest = || pairs.iter().min_by_key(|own| (search.breaches(own).count(), -own.tokens_per_gpu_s() as i64));
    search.best(alike()).or_else(|| search.best(&pairs)).or_else(nearest).copied()
}

fn describe(search: Search, own: &Deployment, cost: Cost) -> Answer {
    let (study, device, trust) = (search.study, &search.device.name, Trust::of(search, own));
    let replica = |pool: &Pool| words::instance(study, &pool.instance);
    let headline = match &own.prefill {
        Some(prefill) if own.mode == Mode::Ratio => format!(
            "For {} on the {device}, run {} prefill replicas ({}) for each decode replica ({}).",
            study.model.name,
            significant(prefill.replicas),
            replica(prefill),
            replica(&own.decode)
        ),
        _ => format!(
            "{} × {device} serve {} at {} requests/s, as {}.",
            count(own.gpus as u64),
            study.model.name,
            significant(own.requests_per_s),
            words::spelled_out(study, own)
        ),
    };
    let mut warnings = if own.is_measured() { Vec::new() } else { words::caveats(search, &own.decode.instance.setup) };
    if own.mode == Mode::Ratio && study.usd_per_hour.or(study.least_tokens_per_s).is_some() {
        warnings.push("A ratio has no size, so the budget and the throughput floor are not held against it.".into());
    }
    let broken = words::breaches(search, own);
    warnings.extend((!broken.is_empty()).then(|| format!("This pick is outside the limits: {broken}.")));
    if own.pools().any(|pool| pool.instance.setup.precision != own.decode.instance.setup.precision) {
        warnings.push("The picked prefill and decode rows differ in precision, which engines may not accept.".into());
    }
    let cost = ranged(cost.title(), trust.throughput.map(|band| band.inverse()), cost.unit(), cost.of(own));
    let inside = ("Look inside its step".into(), format!("view=step&{}", words::deployment_key(own)));
    Answer {
        headline,
        basis: trust.explained(search),
        warnings,
        actions: Vec::from_iter((!own.decode.instance.is_measured).then_some(inside)),
        picked: own
            .pools()
            .map(|pool| words::instance_key(&pool.instance))
            .chain([words::deployment_key(own)])
            .collect(),
        blocks: vec![words::tiles(search, own, Some(cost))],
        ..Answer::default()
    }
}

fn by_mode(search: Search, found: &Candidates, cost: Cost) -> Block {
    let best = |(is_measured, mode)| {
        search.best(found.deployments.iter().filter(|own| own.mode == mode && own.is_measured() == is_measured))
    };
    let kinds = [true, false].into_iter().flat_map(|is_measured| Mode::ALL.map(|mode| (is_measured, mode)));
    let about = "The most tokens per second in all, inside the limits. The ideal ratio has fractions of replicas and no queue, so it bounds what disaggregation can give.";
    deployment_table(table("Best of each mode", about, kinds.filter_map(best)), search, cost, |own| **own)
        .csv("modes")
        .block()
}

fn launch(search: Search, own: &Deployment, headline: &str) -> [Block; 3] {
    let launch = Launch::new(search, own);
    let figures = format!(
        "{}: TTFT {}, TPOT {}, {} output tokens/s per GPU.",
        if own.is_measured() { "Measured" } else { "Predicted" },
        words::time(own.ttft),
        words::time(own.tpot),
        significant(own.tokens_per_gpu_s())
    );
    let options = vec![
        (format!("{} command", search.study.engine.name()), vec![Block::Command(launch.commands())]),
        ("DynamoGraphDeployment".into(), vec![Block::Command(launch.yaml(&[headline.into(), figures]))]),
    ];
    [Block::Heading("Launch it".into()), Block::Choice(options), Block::Text(launch.caveats().join(" "))]
}

/// The same replicas at the same batch. Only their numbers are matched anew.
fn across_devices(asked: Asked, own: &Deployment) -> Option<Block> {
    let moved = |search: Search| {
        let instance = |Pool { instance: Instance { setup, role, concurrency, .. }, .. }: &Pool| {
            let free = search.memory(setup, *role, *concurrency).free().0;
            (free >= 0.0)
                .then(|| search.instance(setup, *role, *concurrency))
                .ok_or_else(|| format!("{} short", Unit::Memory.format(-free)))
        };
        let decode = instance(&own.decode)?;
        match &own.prefill {
            Some(prefill) => search.split(own.mode, &instance(prefill)?, &decode).ok_or_else(|| "TTFT".to_owned()),
            None => Ok(search.assemble(own.mode, None, Pool { instance: decode, ..own.decode })),
        }
    };
    let able = asked.study.devices.compared.iter().filter(|device| device.runs(asked.study.engine));
    let mut rows = Vec::from_iter(able.map(|device| (asked.on(device), moved(asked.on(device)))));
    let rate = |row: &(Search, Result<Deployment, String>)| row.1.as_ref().ok().map(Deployment::tokens_per_gpu_s);
    rows.sort_by(|a, b| rate(b).unwrap_or(0.0).total_cmp(&rate(a).unwrap_or(0.0)));
    let figure = |row: &(Search, Result<Deployment, String>), cell: &dyn Fn(&Deployment) -> Cell| {
        row.1.as_ref().map_or(Cell::Empty, cell)
    };
    let table = table(
        "The same replicas on other GPUs",
        "At the same batch. Prefill and decode replicas are matched anew.",
        rows,
    )
    .column("GPU", |row| &*row.0.device.name)
    .column("Limits", |row| {
        row.1.as_ref().map_or_else(|reason| Cell::Tag(reason.clone(), "high".into()), |own| words::verdict(row.0, own))
    })
    .column("Deployment", |row| figure(row, &|own| words::deployment(asked.study, own).into()))
    .column("TTFT", |row| figure(row, &|own| own.ttft.into()))
    .column("TPOT", |row| figure(row, &|own| own.tpot.into()))
    .column("Tokens/s per GPU", |row| Unit::Estimate.of(rate(row)))
    .column("Likely range", |row| {
        figure(row, &|own| range(Trust::of(row.0, own).throughput, Unit::Estimate, own.tokens_per_gpu_s()).into())
    })
    .column("Per million", |row| figure(row, &|own| Unit::Dollars.of(words::usd_per_million(row.0, own))))
    .column("Basis", |row| figure(row, &|own| Trust::of(row.0, own).basis.into()));
    own.pools().all(|pool| !pool.instance.is_measured).then(|| table.csv("devices").block())
}

fn note_profile(search: Search, found: &Candidates, answer: &mut Answer) {
    let Some(profile) = &search.study.profile else { return };
    let has = |role| found.instances.iter().any(|own| own.is_measured && own.role == role);
    let state = match (has(Role::Prefill), has(Role::Decode)) {
        (true, true) => "",
        (true, false) => " It has no decode point for this workload, so decode is predicted.",
        (false, true) => " It has no prefill point for this workload, so prefill is predicted.",
        (false, false) => {
            " None of it is in use: it needs those lengths, no speculation or images, and a disaggregated mode."
        }
    };
    answer.warnings.push(format!(
        "The imported profile covers {}.{state} It names no model or GPU, so set those that it was measured with.",
        listed(&profile.coverage())
    ));
    answer.actions.push(("Remove the profile".into(), "profile".into()));
}
