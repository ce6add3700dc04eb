//! Inside a step: the operators of one replica, and how their time changes with the load, the layout and the GPU.

use std::cmp::Ordering;

use serde::Deserialize;

use super::answer::Answer;
use super::relax::Searched;
use super::side_by_side::{self, DeviceStep};
use super::sweep::{self, Winner};
use super::trust::{Trust, tile_with_range};
use super::{operators, picks, summary, words};
use crate::knowledge::units::Bytes;
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::layout::{GpuLayout, MOST_USUAL_TP, powers_of_two};
use crate::plan::scenario::Scenario;
use crate::plan::search::{EngineInstance, Mode, Role, Search};
use crate::plan::step::{StepBatch, total_floor};
use crate::plan::study::Setup;
use crate::text::{count, counted};
use crate::view::{Alternative, Axis, AxisLimit, Block, Mark, Plot, Unit, axis, point, series, table, tile};

const MOST_REPLICA_ROWS: usize = 500;
/// The chart of loads goes to a multiple of the shown one, but keeps between these loads in each lane.
const CHARTED_LOAD_FACTOR: f64 = 4.0;
const LEAST_CHARTED_LOAD: f64 = 64.0;
const MOST_CHARTED_LOAD: u32 = 1 << 19;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StepKind {
    Decode,
    Prefill,
    Mixed,
}

impl StepKind {
    fn name(self) -> &'static str {
        match self {
            Self::Decode => "decode",
            Self::Prefill => "prefill",
            Self::Mixed => "mixed",
        }
    }
}

/// One kind of step of one replica.
#[derive(Clone, Copy)]
struct ReplicaStep<'a> {
    search: Search<'a>,
    setup: Setup,
    role: Role,
    concurrency: f64,
    kind: StepKind,
}

impl<'a> ReplicaStep<'a> {
    /// A prefill step takes as many whole prompts as the budget allows, and a mixed one takes a chunk of one.
    fn batch(&self) -> StepBatch {
        let workload = self.search.case.workload_under(&self.setup);
        let requests = (self.concurrency / self.setup.layout.lanes()).max(1.0);
        let prompt = workload.uncached();
        let budget = workload.token_budget;
        match self.kind {
            StepKind::Decode => workload.batch(requests, 0.0),
            StepKind::Prefill => {
                let prompts = requests.min((budget / prompt).floor().max(1.0));
                workload.batch(0.0, (prompts * prompt).min(budget))
            }
            StepKind::Mixed => {
                workload.batch(requests, prompt.min(budget - requests * (1.0 + workload.drafts)).max(1.0))
            }
        }
    }

    fn trust(&self) -> Trust {
        Trust::of_instance(self.search, &self.search.instance(&self.setup, Role::Both, self.concurrency))
    }

    fn predict(&self) -> DeviceStep<'a> {
        let trust = self.trust();
        DeviceStep {
            device: self.search.device,
            basis: trust.basis,
            // Steps were never measured by themselves, so each has the band of the latency that it makes up.
            band: if self.kind == StepKind::Prefill { trust.ttft } else { trust.tpot },
            operators: self.search.study.replica(self.search.device, &self.setup).operators(&self.batch()),
            memory: self.search.memory(&self.setup, self.role, self.concurrency),
        }
    }
}

/// A replica whose step can be shown.
struct ReplicaOption {
    instance: EngineInstance,
    free_memory: Bytes,
}

pub fn answer(search: Search, form: &mut FormReader) -> Option<Answer> {
    let kind = form.choice(Key::Phase)?;
    let study = search.study;
    let options = replica_options(search);
    let instance = picked_instance(search, form.scenario, kind)
        .or_else(|| sized_for_traffic(search))
        .or(options.first().map(|option| option.instance))?;
    let step =
        ReplicaStep { search, setup: instance.setup, role: instance.role, concurrency: instance.concurrency, kind };
    let predicted = step.predict();

    let mut blocks = vec![tiles(&step, &predicted)];
    blocks.extend(sweep::block(search, &|search| {
        Some(Winner { search, deployment: *Searched::run(search, &[Mode::Aggregated]).best()? })
    }));
    blocks.extend(operators::breakdown(&predicted.operators));
    blocks.extend(operators::memory(&predicted.memory, "KV cache"));
    blocks.push(Block::Choice(vec![
        Alternative::new("Against concurrency", vec![against_load(step)]),
        Alternative::new("Against TP", vec![against_tp(step)]),
    ]));
    let devices =
        study.devices.main_first().filter(|device| device.id == search.device.id || device.runs(study.engine));
    blocks.push(side_by_side::block(
        devices.map(|device| ReplicaStep { search: search.on(device), ..step }.predict()).collect(),
    ));
    if options.len() > 1 {
        blocks.push(replica_table(step, &options));
    }
    let mut warnings = Vec::from_iter(operators::deficit_warning(&predicted.memory));
    warnings.extend(summary::device_warnings(search, &instance.setup));
    Some(Answer {
        headline: format!(
            "A {} step of {} takes {} on the {} at {}, and {}.",
            kind.name(),
            study.model.name,
            words::time(predicted.time()),
            search.device.name,
            words::instance(study, &instance),
            operators::verdict(&predicted.operators)
        ),
        grounds: Some(step.trust().grounds(search)),
        warnings,
        actions: Vec::new(),
        picked: vec![picks::instance(&instance).to_query()],
        blocks,
        operators: predicted.operators,
    })
}

/// Of a disaggregated pick, this is the half that runs this kind of step.
fn picked_instance(search: Search, scenario: &Scenario, kind: StepKind) -> Option<EngineInstance> {
    let picked = |role| search.instance_with_id(scenario.get(picks::key_for(role))?, role);
    picked(Role::Both).or_else(|| picked(if kind == StepKind::Prefill { Role::Prefill } else { Role::Decode }))
}

/// Under an arrival rate, this is the best aggregated replica at its mean batch.
fn sized_for_traffic(search: Search) -> Option<EngineInstance> {
    search.under_traffic()?;
    Some(Searched::run(search, &[Mode::Aggregated]).best()?.decode.instance)
}

fn meets_latency_limits(search: Search, instance: &EngineInstance) -> bool {
    search.case.admits(instance.service.ttft, instance.service.tpot)
}

/// The load at which a setup gives the most inside the limits, or else a single request.
fn best_load(search: Search, setup: &Setup, found: &[EngineInstance]) -> f64 {
    found
        .iter()
        .filter(|instance| instance.setup == *setup && meets_latency_limits(search, instance))
        .max_by(|a, b| a.tokens_per_gpu_s.total_cmp(&b.tokens_per_gpu_s))
        .map_or(1.0, |instance| instance.concurrency)
}

/// Each setup at the typed loads, or else at its best one. The best come first, and those that do not fit last.
fn replica_options(search: Search) -> Vec<ReplicaOption> {
    let typed_loads = &search.study.concurrencies;
    let found = if typed_loads.is_empty() { search.instances(Role::Both) } else { Vec::new() };
    let mut options = Vec::new();
    for setup in &search.study.setups {
        let loads = if typed_loads.is_empty() { vec![best_load(search, setup, &found)] } else { typed_loads.clone() };
        options.extend(loads.into_iter().map(|load| ReplicaOption {
            instance: search.instance(setup, Role::Both, load),
            free_memory: search.memory(setup, Role::Both, load).free(),
        }));
    }
    let merit = |option: &ReplicaOption| {
        (
            option.free_memory.0.min(0.0),
            meets_latency_limits(search, &option.instance),
            option.instance.tokens_per_gpu_s,
        )
    };
    options.sort_by(|a, b| merit(b).partial_cmp(&merit(a)).unwrap_or(Ordering::Equal));
    options
}

fn tiles(step: &ReplicaStep, predicted: &DeviceStep) -> Block {
    let batch = step.batch();
    let mut contents = Vec::new();
    if batch.decodes > 0.0 {
        let requests = counted(batch.decodes.round() as u64, "request");
        contents.push(format!("{requests} at {} tokens", count(batch.decode_context as u64)));
    }
    if batch.prompt_tokens > 0.0 {
        contents.push(counted(batch.prompt_tokens as u64, "prompt token"));
    }
    let lanes = if step.setup.layout.lanes() > 1.0 { ", in each DP group and stage" } else { "" };
    Block::Tiles(vec![
        tile_with_range("Step time", predicted.band, Unit::Time, predicted.time().ns()),
        tile("Roofline floor", total_floor(&predicted.operators), "at the data sheet's rates"),
        operators::communication_tile(&predicted.operators, "the step"),
        tile("Tokens in the step", Unit::Count.of(batch.tokens()), contents.join(" and ") + lanes),
    ])
}

fn replica_table(step: ReplicaStep, options: &[ReplicaOption]) -> Block {
    let rows = options.iter().take(MOST_REPLICA_ROWS).map(|option| {
        let EngineInstance { setup, concurrency, .. } = option.instance;
        (option, ReplicaStep { setup, concurrency, ..step }.predict())
    });
    table("Other replicas", "Each setup at the typed concurrency, or else at its best inside the limits.", rows)
        .column("Replica", |(option, _)| words::instance(step.search.study, &option.instance))
        .column("Concurrency", |(option, _)| Unit::Count.of(option.instance.concurrency))
        .column("Step time", |(_, predicted)| predicted.time())
        .column("Likely range", |(_, predicted)| predicted.likely_range())
        .column("Free memory", |(option, _)| Unit::Memory.of(option.free_memory.0))
        .picks("Pick", |(option, _)| picks::instance(&option.instance).to_query())
        .block()
}

/// Plots the time of several variants of a step. `position` gives each one's place on the axis `x`.
fn time_chart(title: &str, x: Axis, variants: &[ReplicaStep], position: fn(&ReplicaStep) -> f64) -> Block {
    let mut times = Vec::new();
    let mut floors = Vec::new();
    let mut too_large = Vec::new();
    for variant in variants {
        let predicted = variant.predict();
        let time = point(position(variant), predicted.time().ns());
        if !predicted.memory.fits() {
            too_large.push(time.clone());
        }
        times.push(time);
        floors.push(point(position(variant), total_floor(&predicted.operators).ns()));
    }
    Block::Plot(Plot {
        title: title.into(),
        about: String::new(),
        x,
        y: axis("Step time", Unit::Time),
        series: vec![
            series("Does not fit in memory", "high", Mark::Rings, too_large),
            series("Predicted", "compute", Mark::Path, times),
            series("Roofline floor", "glue", Mark::Line, floors),
        ],
    })
}

fn against_load(step: ReplicaStep) -> Block {
    let lanes = step.setup.layout.lanes();
    let highest = (CHARTED_LOAD_FACTOR * step.concurrency).max(LEAST_CHARTED_LOAD * lanes);
    let variants: Vec<_> = powers_of_two(MOST_CHARTED_LOAD)
        .map(|per_lane| ReplicaStep { concurrency: lanes * f64::from(per_lane), ..step })
        .take_while(|variant| variant.concurrency <= highest)
        .collect();
    let x = Axis {
        limit: Some(AxisLimit { name: "shown".into(), value: step.concurrency }),
        ..axis("Concurrency", Unit::Count).log()
    };
    time_chart("Step time against concurrency", x, &variants, |variant| variant.concurrency)
}

/// Experts that are spread over the replica stay spread over all of it.
fn against_tp(step: ReplicaStep) -> Block {
    let shown = step.setup.layout;
    let variants: Vec<_> = powers_of_two(MOST_USUAL_TP)
        .map(|tp| GpuLayout { tp, ep: if shown.ep > 1 { shown.dp * tp } else { 1 }, ..shown })
        .filter(|layout| layout.objection(&step.search.study.model).is_none())
        .map(|layout| ReplicaStep { setup: Setup { layout, ..step.setup }, ..step })
        .collect();
    let x = Axis { limit: Some(AxisLimit { name: "shown".into(), value: shown.tp.into() }), ..axis("TP", Unit::Count) };
    time_chart("Step time against tensor parallelism", x, &variants, |variant| variant.setup.layout.tp.into())
}
