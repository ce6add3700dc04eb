//! Size a deployment for an arrival rate: the fewest GPUs that meet the limits in simulation, and how sure that is.

use super::answer::{Action, Answer};
use super::cost_frontier::CostMeasure;
use super::load_curve::LoadCurve;
use super::relax::{self, Searched};
use super::sweep::{self, Winner};
use super::trust::Trust;
use super::{launching, picks, summary, words};
use crate::plan::key::Key;
use crate::plan::scenario::{Edits, PlanView, Scenario};
use crate::plan::search::{Deployment, Mode, Pool, Role, TrafficSearch};
use crate::plan::simulation::{LoadResult, Statistic};
use crate::plan::traffic::ArrivalPattern;
use crate::text::{count, counted, significant};
use crate::view::{Block, Tile, Unit, table, tile};

/// Preemption is mentioned once it strikes this share of the requests.
const NOTABLE_PREEMPTIONS: f64 = 0.001;
const NO_ROOM: &str = "This deployment only just meets the limits, so a little more traffic or another run would miss \
    them. Enter a headroom to size for more.";
const SLOWER_BURSTS: &str = "Expect a higher TTFT. A server's front end takes a burst one request at a time, which is \
    not simulated. On a slow host, measured bursts waited about 5 ms longer for each request ahead of them, or more.";

pub fn answer(sizing: TrafficSearch, scenario: &Scenario, modes: &[Mode], cost: CostMeasure) -> Answer {
    let search = sizing.search;
    let searched = Searched::run(search, modes);
    let best = searched.best().copied();
    let shown = picked_deployment(sizing, scenario, modes).or(best);
    let mut answer = match &shown {
        Some(deployment) => describe(sizing, deployment, cost),
        None => relax::describe_failure(&searched),
    };
    let rivals = rivals(sizing, &searched.deployments, cost);
    if best.is_none() {
        answer.blocks.push(relax::block(search, scenario, &[searched], modes));
    }
    answer.blocks.extend(sweep::block(search, &|search| {
        Some(Winner { search, deployment: *Searched::run(search, modes).best()? })
    }));
    answer.blocks.push(rivals);
    if let Some(deployment) = &shown {
        answer.blocks.extend(launching::blocks(search, deployment));
        if best.is_some_and(|best| picks::deployment(&best) != picks::deployment(deployment)) {
            answer.actions.push(Action::new("Back to the best", &picks::no_deployment()));
        }
    }
    if modes == [Mode::Ratio] {
        answer
            .warnings
            .push("A ratio has no queue to simulate, so these are whole prefill and decode replicas.".into());
    }
    answer
}

fn picked_deployment(sizing: TrafficSearch, scenario: &Scenario, modes: &[Mode]) -> Option<Deployment> {
    let pool = |role| {
        let instance = sizing.search.instance_with_id(scenario.get(picks::key_for(role))?, role)?;
        sizing.pool_of(&instance.setup, role)
    };
    if modes.contains(&Mode::Aggregated)
        && let Some(pool) = pool(Role::Both)
    {
        return Some(sizing.assemble(None, pool));
    }
    if modes.iter().any(|mode| mode.is_split()) {
        return Some(sizing.assemble(Some(pool(Role::Prefill)?), pool(Role::Decode)?));
    }
    None
}

fn describe(sizing: TrafficSearch, deployment: &Deployment, cost: CostMeasure) -> Answer {
    let search = sizing.search;
    let curve = LoadCurve::new(sizing, deployment);
    let mut warnings = summary::warnings(search, deployment);
    if curve.has_no_room() {
        warnings.push(NO_ROOM.into());
    }
    if matches!(sizing.traffic.arrivals, ArrivalPattern::Bursts(_)) {
        warnings.push(SLOWER_BURSTS.into());
    }
    let mut tiles = vec![gpus_tile(sizing, deployment)];
    tiles.extend(summary::latency_tiles(search, deployment));
    tiles.extend(curve.tiles());
    tiles.push(tile(cost.title(), cost.unit().of(cost.of(deployment)), ""));
    let mut blocks = vec![Block::Tiles(tiles), Block::Text(assumptions(sizing, deployment))];
    blocks.extend(curve.blocks());
    if let Some(result) = curve.at_planned_rate() {
        warnings.extend(preemption_warning(result));
        blocks.push(latency_table(result));
    }
    let its_step = Edits::setting(Key::View, PlanView::Step.key()).and(picks::deployment(deployment));
    Answer {
        headline: words::headline(search, deployment),
        grounds: Some(Trust::of(search, deployment).grounds(search)),
        warnings,
        actions: vec![Action::new("Look inside its step", &its_step)],
        picked: vec![picks::deployment(deployment).to_query()],
        blocks,
        ..Answer::default()
    }
}

/// The range comes from sizing the same replicas again, with steps at each end of their likely range.
fn gpus_tile(sizing: TrafficSearch, deployment: &Deployment) -> Tile {
    let gpus_at = |slowdown: f64| {
        let resized = |pool: &Pool| Some(TrafficSearch { slowdown, ..sizing }.resized(pool)?.gpus());
        deployment.pools().map(resized).sum::<Option<f64>>()
    };
    let note = Trust::of(sizing.search, deployment).tpot.map(|band| match [band.low, band.high].map(gpus_at) {
        [Some(low), Some(high)] if low == high => "enough even if steps are at the slow end of their range".into(),
        [Some(low), Some(high)] => format!("likely {} to {}", count(low as u64), count(high as u64)),
        [Some(low), None] => {
            format!("likely {} or more; with slow steps, no number of these replicas will do", count(low as u64))
        }
        [None, _] => String::new(),
    });
    tile("GPUs", Unit::Count.of(deployment.gpus), note.unwrap_or_default())
}

fn assumptions(sizing: TrafficSearch, deployment: &Deployment) -> String {
    let settings = sizing.settings;
    let mut sentences = vec!["A router takes the replicas in turn.".to_owned()];
    if let Some(log) = &settings.log {
        let kept = log.entries().len() as u64;
        let part = match log.requests_per_s() {
            _ if kept == log.total => format!("the log's {}", counted(kept, "request")),
            Some(_) => format!("the busiest {} requests in a row, of the log's {}", count(kept), count(log.total)),
            None => format!("an even sample of {} of the log's {} requests", count(kept), count(log.total)),
        };
        sentences.push(format!("The traffic repeats {part}, scaled to the form's rate and mean lengths."));
    } else if settings.has_equal_requests() {
        sentences
            .push("Every request has the mean lengths, which understates the tails. Enter the longest ones.".into());
    }
    if settings.peak_factor > 1.0 {
        let peak = significant(sizing.traffic.requests_per_s);
        sentences.push(format!("The latencies above are at {peak} requests/s, which includes the headroom."));
    }
    if settings.spares > 0.0 {
        let each = if deployment.prefill.is_some() { " in each pool" } else { "" };
        let spares = counted(settings.spares as u64, "spare replica");
        sentences.push(format!("The GPUs include {spares}{each}. All latencies are with the spares out of service."));
    }
    sentences.join(" ")
}

fn preemption_warning(result: &LoadResult) -> Option<String> {
    if result.preemptions_per_request < NOTABLE_PREEMPTIONS {
        return None;
    }
    Some(format!(
        "The KV cache runs full: there are {} preemptions for every 100 requests, and each computes a request again.",
        significant(100.0 * result.preemptions_per_request)
    ))
}

fn latency_table(result: &LoadResult) -> Block {
    let about = format!(
        "Over {} simulated requests. A request's TPOT is the mean over its own tokens.",
        count(result.times.len() as u64)
    );
    table("Latencies at the planned rate", about, Statistic::ALL)
        .keyed("figure", "Figure", |statistic| statistic.name())
        .keyed("queued", "In the queue", |statistic| statistic.of(&result.times, |request| request.queued))
        .keyed("ttft", "TTFT", |statistic| statistic.of(&result.times, |request| request.ttft))
        .keyed("tpot", "TPOT", |statistic| statistic.of(&result.times, |request| request.tpot))
        .keyed("request", "Whole request", |statistic| statistic.of(&result.times, |request| request.total))
        .csv("latencies")
        .block()
}

fn is_same_pool(first: &Pool, second: &Pool) -> bool {
    first.instance.setup == second.instance.setup
}

fn rivals(sizing: TrafficSearch, deployments: &[Deployment], cost: CostMeasure) -> Block {
    let search = sizing.search;
    let mut rows = Vec::from_iter(deployments);
    rows.sort_by_key(|deployment| (!search.is_inside_limits(deployment), deployment.gpus as u64));
    // Every prefill pool pairs with every decode pool, and all those rows would bury the aggregated ones.
    if let Some(best_pair) = rows.iter().copied().find(|deployment| deployment.prefill.is_some()) {
        rows.retain(|row| row.prefill.is_none() || row.pools().zip(best_pair.pools()).any(|(a, b)| is_same_pool(a, b)));
    }
    let about = "The shortlist, each with the fewest replicas that meet the limits. P and D are the prefill and decode \
        replicas, and the batch is the mean in one that decodes.";
    table("Simulated deployments", about, rows)
        .keyed("limits", "Limits", |row| words::limits_tag(search, row))
        .keyed("deployment", "Deployment", |row| words::deployment(search.study, row))
        .keyed("gpus", "GPUs", |row| Unit::Count.of(row.gpus))
        .keyed("batch", "Batch", |row| Unit::Count.of(row.decode.instance.concurrency))
        .keyed("ttft", &words::latency_name(search.study, "TTFT"), |row| row.ttft)
        .keyed("tpot", &words::latency_name(search.study, "TPOT"), |row| row.tpot)
        .keyed(cost.key(), cost.title(), |row| cost.unit().of(cost.of(row)))
        .picks("Pick", |row| picks::deployment(row).to_query())
        .csv("simulated_deployments")
        .block()
}
