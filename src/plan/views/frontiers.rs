//! The Pareto charts of cost, prefill and decode, each with its table.

use super::trust::{Trust, range};
use super::words;
use crate::plan::search::{Breach, Deployment, Instance, Mode, Role, Search, frontier, frontier_by_size};
use crate::view::*;

/// Of the three marked points.
const MARKS: [(&str, &str); 3] =
    [("Best per GPU inside the limits", "accent"), ("Best overall", "wait"), ("Quickest inside the limits", "moe")];

/// What a thousand requests cost, in dollars if they are asked for and known, else in GPU-hours.
#[derive(Clone, Copy)]
pub struct Cost {
    pub usd_per_gpu_hour: Option<f64>,
}

impl Cost {
    pub fn title(self) -> &'static str {
        if self.usd_per_gpu_hour.is_some() { "Cost per 1,000 requests" } else { "GPU-hours per 1,000 requests" }
    }

    pub fn unit(self) -> Unit {
        if self.usd_per_gpu_hour.is_some() { Unit::Dollars } else { Unit::Estimate }
    }

    pub fn of(self, own: &Deployment) -> f64 {
        own.gpu_hours_per_thousand_requests() * self.usd_per_gpu_hour.unwrap_or(1.0)
    }
}

/// A candidate, reduced to what a chart needs.
struct Entry {
    point: Point,
    latency: f64,
    tokens_per_gpu_s: f64,
    is_inside: bool,
    /// It is there for comparison, and is never marked.
    is_reference: bool,
}

/// The entry that each of `MARKS` is on.
fn marked(entries: &[Entry]) -> [Option<usize>; 3] {
    let best = |must_be_inside: bool, merit: fn(&Entry) -> (f64, f64)| {
        let is_eligible = |own: &Entry| !own.is_reference && (own.is_inside || !must_be_inside);
        let eligible = (0..entries.len()).filter(|index| is_eligible(&entries[*index]));
        eligible.reduce(|best, index| if merit(&entries[index]) > merit(&entries[best]) { index } else { best })
    };
    let by_rate = |own: &Entry| (own.tokens_per_gpu_s, -own.latency);
    [best(true, by_rate), best(false, by_rate), best(true, |own| (-own.latency, own.tokens_per_gpu_s))]
}

fn rings(entries: &[Entry]) -> impl Iterator<Item = Series> {
    let ring = |((name, tone), index): ((&str, &str), Option<usize>)| {
        series(name, tone, Mark::Rings, index.map(|index| entries[index].point.clone()))
    };
    MARKS.into_iter().zip(marked(entries)).map(ring)
}

/// The marked entries, then those inside the limits, each from the highest rate down. With the first mark of each.
fn listed(entries: &[Entry]) -> Vec<(usize, Cell)> {
    let marks = marked(entries);
    let mark = |index: usize| marks.iter().position(|own| *own == Some(index));
    let mut order = Vec::from_iter(0..entries.len());
    let place =
        |index: usize| (mark(index).unwrap_or(MARKS.len()), entries[index].is_reference, !entries[index].is_inside);
    order.sort_by(|a, b| {
        place(*a).cmp(&place(*b)).then(entries[*b].tokens_per_gpu_s.total_cmp(&entries[*a].tokens_per_gpu_s))
    });
    let tag =
        |mark: usize| Cell::Tag(["best per GPU", "best, but over", "quickest"][mark].into(), MARKS[mark].1.into());
    order.into_iter().map(|index| (index, mark(index).map_or(Cell::Empty, tag))).collect()
}

fn pickable(x: f64, y: f64, label: String, key: String) -> Point {
    Point { label: Some(label), pick: Some(Pick { key, verb: String::new() }), ..point(x, y) }
}

pub fn deployment_table<T>(rows: TableOf<T>, search: Search, cost: Cost, of: impl Fn(&T) -> Deployment) -> TableOf<T> {
    let trust = |row: &T| Trust::of(search, &of(row));
    rows.column("Mode", |row| of(row).mode.name())
        .column("Deployment", |row| words::deployment(search.study, &of(row)))
        .column("GPUs", |row| Some(of(row)).filter(|own| own.mode != Mode::Ratio).map(|own| own.gpus as u32))
        .column("Batch", |row| Unit::Count.of(of(row).decode.instance.concurrency))
        .column("TTFT", |row| of(row).ttft)
        .column("TPOT", |row| of(row).tpot)
        .column("Tokens/s per GPU", |row| Unit::Estimate.of(of(row).tokens_per_gpu_s()))
        .column("Likely range", |row| range(trust(row).throughput, Unit::Estimate, of(row).tokens_per_gpu_s()))
        .column(cost.title(), |row| cost.unit().of(cost.of(&of(row))))
        .column("Basis", |row| trust(row).basis)
        .picks("Pick", |row| words::deployment_key(&of(row)))
}

/// A line for each mode, through the deployments that meet every limit but that on TPOT, which is the chart's axis.
pub fn of_cost(search: Search, deployments: &[Deployment], cost: Cost) -> Vec<Block> {
    let (mut shown, mut entries, mut lines) = (Vec::new(), Vec::new(), Vec::new());
    let has_whole = deployments.iter().any(|own| own.mode != Mode::Ratio);
    let has_measured = deployments.iter().any(Deployment::is_measured);
    for (is_measured, mode) in
        [false, true].into_iter().flat_map(|is_measured| Mode::ALL.map(|mode| (is_measured, mode)))
    {
        let kind = || deployments.iter().filter(|own| own.mode == mode && own.is_measured() == is_measured);
        let is_allowed = |own: &&Deployment| search.breaches(own).all(|breach| matches!(breach, Breach::Tpot(_)));
        let has_allowed = kind().any(|own| is_allowed(&own));
        let line =
            frontier(kind().filter(|own| !has_allowed || is_allowed(own)), |own| (own.tpot.0, own.tokens_per_gpu_s()));
        let entry = |own: &&Deployment| Entry {
            point: pickable(
                1.0 / own.tpot.0,
                cost.of(own),
                words::deployment(search.study, own),
                words::deployment_key(own),
            ),
            latency: own.tpot.0,
            tokens_per_gpu_s: own.tokens_per_gpu_s(),
            is_inside: search.breaches(own).next().is_none(),
            is_reference: has_whole && mode == Mode::Ratio || has_measured && !is_measured,
        };
        entries.extend(line.iter().map(entry));
        let name = format!("{}{}", mode.name(), if is_measured { ", measured" } else { "" });
        let tone = Tone::nth([0, 2, 7, 0, 3, 1][3 * usize::from(is_measured) + mode as usize]);
        lines.push(series(&name, tone, Mark::Path, entries[shown.len()..].iter().map(|own| own.point.clone())));
        shown.extend(line);
    }
    let limit = search.case.tpot.map(|tpot| (format!("TPOT {}", words::time(tpot)), 1.0 / tpot.0));
    let plot = Plot {
        title: "Cost against speed".into(),
        about: "Lower and further right is better. Click a point or a row to pick it.".into(),
        x: Axis { limit, ..axis("Tokens/s per user", Unit::Estimate) },
        y: axis(cost.title(), cost.unit()).log(),
        series: rings(&entries).chain(lines).collect(),
    };
    let about = "P and D are the prefill and decode replicas. The batch is that of one replica that decodes.";
    let rows = table("Deployments", about, listed(&entries)).column("Limits", |row| match &row.1 {
        Cell::Empty => words::verdict(search, shown[row.0]),
        mark => mark.clone(),
    });
    vec![Block::Plot(plot), deployment_table(rows, search, cost, |row| *shown[row.0]).csv("deployments").block()]
}

/// Of one replica. Each size keeps its own frontier, since whole replicas may favour a smaller one.
pub fn of_role(search: Search, instances: &[Instance], role: Role) -> Vec<Block> {
    let all = Vec::from_iter(instances.iter().filter(|own| own.role == role).copied());
    let mut shown = frontier_by_size(&all);
    shown.retain(|own| !own.is_measured);
    shown.extend(all.iter().filter(|own| own.is_measured));
    let has_measured = shown.iter().any(|own| own.is_measured);
    let entry = |own: &&Instance| {
        let label = format!("{}, batch {}", words::instance(search.study, own), own.concurrency);
        Entry {
            point: pickable(own.latency().ns(), own.tokens_per_gpu_s, label, words::instance_key(own)),
            latency: own.latency().0,
            tokens_per_gpu_s: own.tokens_per_gpu_s,
            is_inside: search.case.admits(own.service.ttft, own.service.tpot),
            is_reference: has_measured && !own.is_measured,
        }
    };
    let entries = Vec::from_iter(shown.iter().map(entry));
    let (measured, predicted): (Vec<_>, Vec<_>) = (0..shown.len()).partition(|index| shown[*index].is_measured);
    let pareto = |indexes: &[usize]| {
        frontier(indexes.to_vec(), |index| (entries[*index].latency, entries[*index].tokens_per_gpu_s))
    };
    let draw = |name, tone: &str, mark, indexes: &[usize]| {
        series(name, tone, mark, indexes.iter().map(|index| entries[*index].point.clone()))
    };
    let lines = [
        draw("Dominated", "idle", Mark::Dots, &predicted),
        draw("Pareto set", "compute", Mark::Path, &pareto(&predicted)),
        draw("Measured", "collective", Mark::Dots, &measured),
        draw("Measured", "collective", Mark::Line, &pareto(&measured)),
    ];
    let (title, latency, limit, rate, about) = match role {
        Role::Prefill => (
            "Prefill",
            "TTFT",
            search.case.ttft,
            "Input tokens/s per GPU",
            "TTFT here has no queueing in it. A picked row is paired with a decode row.",
        ),
        Role::Decode => (
            "Decode",
            "TPOT",
            search.case.tpot,
            "Output tokens/s per GPU",
            "A picked row is paired with a prefill row.",
        ),
        Role::Both => (
            "Aggregated",
            "TPOT",
            search.case.tpot,
            "Output tokens/s per GPU",
            "Each replica both prefills and decodes.",
        ),
    };
    let limit = limit.map(|limit| (format!("{latency} {}", words::time(limit)), limit.ns()));
    let plot = Plot {
        title: format!("{title}: throughput against latency"),
        about: "Higher and further left is better.".into(),
        x: Axis { limit, ..axis(latency, Unit::Time) },
        y: axis(rate, Unit::Estimate),
        series: rings(&entries).chain(lines).collect(),
    };
    let trust = |index: usize| Trust::of_instance(search, shown[index]);
    let table = table(&format!("{title} replicas"), about, listed(&entries))
        .column("Limits", |row| match &row.1 {
            Cell::Empty if !entries[row.0].is_inside => Cell::Tag("over".into(), "high".into()),
            Cell::Empty => Cell::Tag("met".into(), "good".into()),
            mark => mark.clone(),
        })
        .column("Replica", |row| words::instance(search.study, shown[row.0]))
        .column("GPUs", |row| shown[row.0].gpus())
        .column("Batch", |row| Unit::Count.of(shown[row.0].concurrency))
        .column(latency, |row| shown[row.0].latency())
        .column(rate, |row| Unit::Estimate.of(shown[row.0].tokens_per_gpu_s))
        .column("Likely range", |row| range(trust(row.0).throughput, Unit::Estimate, shown[row.0].tokens_per_gpu_s))
        .column("Basis", |row| trust(row.0).basis)
        .picks("Pick", |row| words::instance_key(shown[row.0]));
    vec![Block::Plot(plot), table.csv("replicas").block()]
}
