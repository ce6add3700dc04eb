//! The Pareto chart of single replicas in one role, by throughput and latency, and its table.

use super::marks::{self, ChartEntry};
use super::trust::{Trust, range};
use super::{picks, words};
use crate::plan::search::{Candidates, EngineInstance, Role, Search, frontier, frontier_by_size};
use crate::view::{Axis, AxisLimit, Block, Mark, Plot, Point, Unit, axis, series, table};

type InstanceEntry<'a> = ChartEntry<&'a EngineInstance>;

struct Wording {
    title: &'static str,
    latency: &'static str,
    rate: &'static str,
    about: &'static str,
}

fn wording(role: Role) -> Wording {
    match role {
        Role::Prefill => Wording {
            title: "Prefill",
            latency: "TTFT",
            rate: "Input tokens/s per GPU",
            about: "TTFT here has no queueing in it. A picked row is paired with a decode row.",
        },
        Role::Decode => Wording {
            title: "Decode",
            latency: "TPOT",
            rate: "Output tokens/s per GPU",
            about: "A picked row is paired with a prefill row.",
        },
        Role::Both => Wording {
            title: "Aggregated",
            latency: "TPOT",
            rate: "Output tokens/s per GPU",
            about: "Each replica both prefills and decodes.",
        },
    }
}

/// Shows every measured instance, and the predicted frontier of each size.
pub fn blocks(search: Search, found: &Candidates, role: Role) -> Vec<Block> {
    let mut shown = frontier_by_size(found.with_role(role).filter(|instance| !instance.is_measured));
    shown.extend(found.with_role(role).filter(|instance| instance.is_measured));
    let has_measured = shown.iter().any(|instance| instance.is_measured);
    let entries: Vec<_> = shown.into_iter().map(|instance| entry(search, instance, has_measured)).collect();
    vec![chart(search, role, &entries), listing(search, role, &entries)]
}

fn entry<'a>(search: Search, instance: &'a EngineInstance, has_measured: bool) -> InstanceEntry<'a> {
    let label = format!("{}, batch {}", words::instance(search.study, instance), instance.concurrency);
    ChartEntry {
        item: instance,
        point: picks::point(instance.latency().ns(), instance.tokens_per_gpu_s, label, &picks::instance(instance)),
        tradeoff: instance.tradeoff(),
        is_inside_limits: search.case.admits(instance.service.ttft, instance.service.tpot),
        is_reference: has_measured && !instance.is_measured,
    }
}

fn points(entries: &[&InstanceEntry]) -> Vec<Point> {
    entries.iter().map(|entry| entry.point.clone()).collect()
}

fn pareto_points(entries: &[&InstanceEntry]) -> Vec<Point> {
    points(&frontier(entries.iter().copied(), |entry| entry.tradeoff))
}

fn chart(search: Search, role: Role, entries: &[InstanceEntry]) -> Block {
    let Wording { title, latency, rate, .. } = wording(role);
    let (measured, predicted): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.item.is_measured);
    let mut all_series = marks::rings(entries);
    all_series.extend([
        series("Dominated", "idle", Mark::Dots, points(&predicted)),
        series("Pareto set", "compute", Mark::Path, pareto_points(&predicted)),
        series("Measured", "collective", Mark::Dots, points(&measured)),
        series("Measured", "collective", Mark::Line, pareto_points(&measured)),
    ]);
    let limit = if role == Role::Prefill { search.case.ttft_limit } else { search.case.tpot_limit };
    let limit = limit.map(|limit| AxisLimit { name: format!("{latency} {}", words::time(limit)), value: limit.ns() });
    Block::Plot(Plot {
        title: format!("{title}: throughput against latency"),
        about: "Higher and further left is better.".into(),
        x: Axis { limit, ..axis(latency, Unit::Time) },
        y: axis(rate, Unit::Estimate),
        series: all_series,
    })
}

fn listing(search: Search, role: Role, entries: &[InstanceEntry]) -> Block {
    let Wording { title, latency, rate, about } = wording(role);
    let trust = |instance| Trust::of_instance(search, instance);
    let [table_key, latency_key, rate_key] = match role {
        Role::Prefill => ["prefill_replicas", "ttft", "input_tokens_per_s_per_gpu"],
        Role::Decode => ["decode_replicas", "tpot", "output_tokens_per_s_per_gpu"],
        Role::Both => ["aggregated_replicas", "tpot", "output_tokens_per_s_per_gpu"],
    };
    table(&format!("{title} replicas"), about, marks::table_order(entries))
        .keyed("limits", "Limits", |row| match row.highlight_tag() {
            Some(tag) => tag,
            None if row.entry.is_inside_limits => words::met_tag(),
            None => words::missed_tag("over"),
        })
        .keyed("replica", "Replica", |row| words::instance(search.study, row.entry.item))
        .keyed("gpus", "GPUs", |row| row.entry.item.gpus())
        .keyed("batch", "Batch", |row| Unit::Count.of(row.entry.item.concurrency))
        .keyed(latency_key, latency, |row| row.entry.item.latency())
        .keyed(rate_key, rate, |row| Unit::Estimate.of(row.entry.item.tokens_per_gpu_s))
        .keyed("likely_range", "Likely range", |row| {
            range(trust(row.entry.item).throughput, Unit::Estimate, row.entry.item.tokens_per_gpu_s)
        })
        .keyed("basis", "Basis", |row| trust(row.entry.item).basis)
        .picks("Pick", |row| picks::instance(row.entry.item).to_query())
        .csv(table_key)
        .block()
}
