//! Inside a step: the operators of one replica, and how their time changes with the load, the layout and the GPU.

use super::operators::Column;
use super::trust::{Trust, range, ranged};
use super::{Answer, Asked, operators, sweep, words};
use crate::plan::constants::Band;
use crate::plan::form::Reader;
use crate::plan::layout::Layout;
use crate::plan::search::{Instance, Mode, Role, Search};
use crate::plan::step::Batch;
use crate::plan::step::pricing::Operator;
use crate::plan::study::Setup;
use crate::text::{count, counted};
use crate::trace::Category;
use crate::view::*;

/// One kind of step of one replica.
#[derive(Clone, Copy)]
struct Subject<'a> {
    search: Search<'a>,
    setup: Setup,
    role: Role,
    concurrency: f64,
    phase: &'a str,
}

impl Subject<'_> {
    /// A prefill step takes as many whole prompts as the budget allows, and a mixed one a chunk of one.
    fn batch(&self) -> Batch {
        let (workload, each) =
            (self.search.case.under(&self.setup), (self.concurrency / self.setup.layout.lanes()).max(1.0));
        let (prompt, budget) = (workload.uncached(), workload.token_budget);
        match self.phase {
            "prefill" => workload.batch(0.0, (each.min((budget / prompt).floor().max(1.0)) * prompt).min(budget)),
            "mixed" => workload.batch(each, prompt.min(budget - each * (1.0 + workload.drafts)).max(1.0)),
            _ => workload.batch(each, 0.0),
        }
    }

    fn operators(&self) -> Vec<Operator> {
        self.search.study.replica(self.search.device, &self.setup).operators(&self.batch())
    }

    fn trust(&self) -> Trust {
        Trust::of_instance(self.search, &self.search.instance(&self.setup, Role::Both, self.concurrency))
    }

    /// Steps were never measured by themselves, so each has the band of the latency that it makes up.
    fn band(&self) -> Option<Band> {
        if self.phase == "prefill" { self.trust().ttft } else { self.trust().tpot }
    }

    fn column(&self) -> Column {
        let operators = self.operators();
        Column {
            name: self.search.device.name.clone(),
            basis: self.trust().basis,
            range: range(self.band(), Unit::Time, operators::total(&operators, |_| true).ns()),
            memory: self.search.memory(&self.setup, self.role, self.concurrency),
            operators,
        }
    }
}

/// Each setup at the typed loads, or else at its best one. The best come first, and those that do not fit last.
fn replicas(search: Search) -> Vec<(Instance, f64)> {
    let found = if search.study.concurrencies.is_empty() { search.instances(Role::Both) } else { Vec::new() };
    let is_inside = |own: &Instance| search.case.admits(own.service.ttft, own.service.tpot);
    let loads = |setup: &Setup| match &search.study.concurrencies[..] {
        [] => {
            let inside = found.iter().filter(|own| own.setup == *setup && is_inside(own));
            vec![
                inside
                    .max_by(|a, b| a.tokens_per_gpu_s.total_cmp(&b.tokens_per_gpu_s))
                    .map_or(1.0, |own| own.concurrency),
            ]
        }
        typed => typed.to_vec(),
    };
    let with_free = |setup: &Setup, load| {
        (search.instance(setup, Role::Both, load), search.memory(setup, Role::Both, load).free().0)
    };
    let mut all = Vec::from_iter(
        search.study.setups.iter().flat_map(|setup| loads(setup).into_iter().map(move |load| with_free(setup, load))),
    );
    let merit = |(own, free): &(Instance, f64)| (free.min(0.0), is_inside(own), own.tokens_per_gpu_s);
    all.sort_by(|a, b| merit(b).partial_cmp(&merit(a)).unwrap_or(std::cmp::Ordering::Equal));
    all
}

pub fn answer(asked: Asked, form: &mut Reader) -> Answer {
    let (phase, search, study) = (form.choice("phase"), asked.main(), asked.study);
    let replicas = replicas(search);
    let named = |name, role| search.named(asked.scenario.get(name)?, role);
    let split =
        if phase == "prefill" { named("pick_prefill", Role::Prefill) } else { named("pick_decode", Role::Decode) };
    let Some(instance) = named("pick_both", Role::Both).or(split).or(replicas.first().map(|own| own.0)) else {
        return Answer::default();
    };
    let subject =
        Subject { search, setup: instance.setup, role: instance.role, concurrency: instance.concurrency, phase };
    let (batch, Column { operators, memory, .. }) = (subject.batch(), subject.column());
    let time = operators::total(&operators, |_| true);
    let links = operators::total(&operators, |own| own.category == Some(Category::Collective));
    let decodes = (batch.decodes > 0.0).then(|| {
        format!("{} at {} tokens", counted(batch.decodes.round() as u64, "request"), count(batch.decode_context as u64))
    });
    let prompts = (batch.prompt_tokens > 0.0).then(|| counted(batch.prompt_tokens as u64, "prompt token"));
    let load = Vec::from_iter(decodes.into_iter().chain(prompts)).join(" and ");
    let lanes = if instance.setup.layout.lanes() > 1.0 { ", in each DP group and stage" } else { "" };
    let mut blocks = vec![Block::Tiles(vec![
        ranged("Step time", subject.band(), Unit::Time, time.ns()),
        tile("Roofline floor", operators::floor(&operators), "at the data sheet's rates"),
        tile("Communication", links, format!("{:.0}% of the step", 100.0 * (links / time))),
        tile("Tokens in the step", Unit::Count.of(batch.tokens()), format!("{load}{lanes}")),
    ])];
    blocks.extend(sweep::block(asked, &|asked| {
        Some((asked.main().device, *asked.main().best(&asked.main().run(&[Mode::Aggregated]).deployments)?))
    }));
    blocks.extend(operators::breakdown(&operators));
    blocks.extend(operators::memory(&memory, "KV cache"));
    blocks.push(Block::Choice(vec![
        ("Against concurrency".into(), vec![against_load(subject)]),
        ("Against TP".into(), vec![against_tp(subject)]),
    ]));
    let others = study.devices.compared.iter().filter(|own| own.id != search.device.id && own.runs(study.engine));
    let columns = [search.device]
        .into_iter()
        .chain(others)
        .map(|device| Subject { search: asked.on(device), ..subject }.column());
    blocks.push(operators::side_by_side(columns.collect()));
    blocks.extend((replicas.len() > 1).then(|| replica_table(subject, &replicas)));
    Answer {
        headline: format!(
            "A {phase} step of {} takes {} on the {} at {}, and {}.",
            study.model.name,
            words::time(time),
            search.device.name,
            words::instance(study, &instance),
            operators::verdict(&operators)
        ),
        basis: subject.trust().explained(search),
        warnings: operators::deficit(&memory).into_iter().chain(words::caveats(search, &instance.setup)).collect(),
        picked: vec![words::instance_key(&instance)],
        blocks,
        operators,
        ..Answer::default()
    }
}

fn replica_table(subject: Subject, replicas: &[(Instance, f64)]) -> Block {
    const MOST_ROWS: usize = 500;
    let of = |own: &Instance| Subject { setup: own.setup, concurrency: own.concurrency, ..subject };
    table(
        "Other replicas",
        "Each setup at the typed concurrency, or else at its best inside the limits.",
        replicas.iter().take(MOST_ROWS),
    )
    .column("Replica", |(own, _)| words::instance(subject.search.study, own))
    .column("Concurrency", |(own, _)| Unit::Count.of(own.concurrency))
    .column("Step time", |(own, _)| operators::total(&of(own).operators(), |_| true))
    .column("Likely range", |(own, _)| of(own).column().range)
    .column("Free memory", |(_, free)| Unit::Memory.of(*free))
    .picks("Pick", |(own, _)| words::instance_key(own))
    .block()
}

fn curve(title: &str, x: Axis, variants: Vec<(f64, Subject)>) -> Block {
    let columns = Vec::from_iter(variants.iter().map(|(x, own)| (*x, own.column())));
    let time = |(x, own): &(f64, Column)| point(*x, operators::total(&own.operators, |_| true).ns());
    let too_large = columns.iter().filter(|(_, own)| own.memory.free().0 < 0.0);
    Block::Plot(Plot {
        title: title.into(),
        about: String::new(),
        x,
        y: axis("Step time", Unit::Time),
        series: vec![
            series("Does not fit in memory", "high", Mark::Rings, too_large.map(time)),
            series("Predicted", "compute", Mark::Path, columns.iter().map(time)),
            series(
                "Roofline floor",
                "glue",
                Mark::Line,
                columns.iter().map(|(x, own)| point(*x, operators::floor(&own.operators).ns())),
            ),
        ],
    })
}

fn against_load(subject: Subject) -> Block {
    let lanes = subject.setup.layout.lanes();
    let powers = (0..20).map(|power| lanes * f64::from(1 << power));
    let loads = powers.take_while(|load| *load <= (4.0 * subject.concurrency).max(64.0 * lanes));
    let variants = loads.map(|concurrency| (concurrency, Subject { concurrency, ..subject }));
    let x = Axis { limit: Some(("shown".into(), subject.concurrency)), ..axis("Concurrency", Unit::Count).log() };
    curve("Step time against concurrency", x, variants.collect())
}

fn against_tp(subject: Subject) -> Block {
    let own = subject.setup.layout;
    let layouts =
        (0..5).map(|power| Layout { tp: 1 << power, ep: if own.ep > 1 { own.dp << power } else { 1 }, ..own });
    let valid = layouts.filter(|layout| layout.objection(&subject.search.study.model).is_none());
    let variants =
        valid.map(|layout| (f64::from(layout.tp), Subject { setup: Setup { layout, ..subject.setup }, ..subject }));
    let x = Axis { limit: Some(("shown".into(), own.tp.into())), ..axis("TP", Unit::Count) };
    curve("Step time against tensor parallelism", x, variants.collect())
}
