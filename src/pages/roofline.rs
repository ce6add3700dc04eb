//! The work under the GPU's roof, ranked by the time that there is to win.

use super::common::{blocks_of, choice};
use super::setup;
use crate::report::Report;
use crate::report::layers::tera_per_second;
use crate::report::roofline::{RoofSide, Roofline, RooflinePoint, Subject};
use crate::text::{bytes, count, truncated};
use crate::trace::{Category, Phase};
use crate::view::{Alternative, Block, Cell, Mark, Plot, Point, Series, Unit, axis, point, series, table};

/// More names would cover each other.
const MOST_NAMED: usize = 10;
const MOST_LABEL_CHARS: usize = 24;
/// The roof reaches this factor beyond the points and its ridge.
const MARGIN: f64 = 2.0;

pub fn page(report: &Report) -> Vec<Block> {
    let mut blocks = blocks_of(&report.analysis.roofline, |roofline| {
        let lists = [
            ("By role", "roofline_roles", &roofline.roles),
            ("By operator", "roofline_operators", &roofline.operators),
        ];
        let alternatives = lists.into_iter().filter(|(_, _, points)| !points.is_empty());
        let alternative = |(name, csv, points): (&str, &str, &Vec<RooflinePoint>)| {
            Alternative::new(name, vec![Block::Plot(chart(roofline, points)), ranking(points, csv)])
        };
        choice(alternatives.map(alternative).collect())
    });
    if let Some(setup) = report.analysis.setup.get() {
        blocks.extend(setup.notes.iter().map(|note| Block::Text(note.to_string())));
    }
    blocks.extend(
        setup::model_name(report)
            .map(|name| Block::Text(format!("The model is taken to be `{name}`. Layers lists all that was assumed."))),
    );
    blocks
}

fn intensity(work: &RooflinePoint) -> f64 {
    work.cost.flops / work.cost.bytes
}

fn name(work: &RooflinePoint) -> String {
    match &work.subject {
        Subject::Role { role, phase: Phase::Unknown } => role.title().into(),
        Subject::Role { role, phase } => format!("{} in {}", role.title(), phase.name()),
        Subject::Operator { name, shapes } => format!("{name} {shapes}"),
    }
}

/// Work that only moves bytes has no place on a scale of FLOPs, and is in the table alone.
fn chart(roofline: &Roofline, all: &[RooflinePoint]) -> Plot {
    let works: Vec<_> = all.iter().filter(|work| work.cost.flops > 0.0 && work.cost.bytes > 0.0).collect();
    let mut peaks: Vec<_> = works.iter().filter_map(|work| work.cost.peak_flops_per_s).collect();
    peaks.sort_by(|a, b| b.total_cmp(a));
    peaks.dedup();
    let ridges = peaks.iter().map(|peak| peak / roofline.bytes_per_s);
    let xs = works.iter().map(|work| intensity(work)).chain(ridges);
    let left = xs.clone().fold(f64::MAX, f64::min) / MARGIN;
    let right = xs.fold(0.0, f64::max) * MARGIN;
    let mut drawn = Vec::new();
    for peak in &peaks {
        let name = format!("Data sheet: {}/s, {} TFLOP/s", bytes(roofline.bytes_per_s), count((peak / 1e12) as u64));
        let corners = [left, peak / roofline.bytes_per_s, right];
        let corners = corners.map(|x| point(x, (x * roofline.bytes_per_s).min(*peak) / 1e12));
        drawn.push(series(&name, "other", Mark::Line, corners));
    }
    if let Some(peak) = peaks.first() {
        let best = |bound| {
            let like = works.iter().filter(|work| work.bound == bound && work.is_yardstick());
            like.filter(|work| bound == RoofSide::Memory || work.cost.peak_flops_per_s == Some(*peak))
                .map(|work| work.efficiency())
                .reduce(f64::max)
        };
        let slope = best(RoofSide::Memory).map(|share| share * roofline.bytes_per_s);
        let level = best(RoofSide::Compute).map(|share| share * peak);
        let knee = match (slope, level) {
            (Some(slope), Some(level)) => (level / slope).max(left).min(right),
            _ => peak / roofline.bytes_per_s,
        };
        let mut corners = Vec::new();
        if let Some(slope) = slope {
            corners.extend([left, knee].map(|x| point(x, x * slope / 1e12)));
        }
        if let Some(level) = level {
            corners.extend([knee, right].map(|x| point(x, level / 1e12)));
        }
        drawn.push(series("Best in this trace", "decode", Mark::Line, corners));
    }
    drawn.extend(dots(&works));
    Plot {
        title: "Roofline".into(),
        about:
            "Work under the slope is bound by memory, and work under the flat part by arithmetic. Its distance to the \
            roof is what a better kernel could win."
                .into(),
        x: axis("FLOPs for each byte", Unit::Estimate).log(),
        y: axis("TFLOP/s", Unit::Estimate).log(),
        series: drawn,
    }
}

/// The work with the most time is named.
fn dots(works: &[&RooflinePoint]) -> Vec<Series> {
    let mut by_time = works.to_vec();
    by_time.sort_by_key(|work| std::cmp::Reverse(work.time_ns.scaled(work.runs)));
    let (named, rest) = by_time.split_at(MOST_NAMED.min(by_time.len()));
    let dot = |work: &&RooflinePoint| Point {
        label: Some(truncated(&name(work), MOST_LABEL_CHARS)),
        place: Some(work.place),
        ..point(intensity(work), tera_per_second(work.cost.flops, work.time_ns))
    };
    let mut all = Vec::new();
    for (works, mark) in [(rest, Mark::Dots), (named, Mark::Named)] {
        for category in Category::ALL {
            let points: Vec<_> = works.iter().filter(|work| work.category == category).map(dot).collect();
            if !points.is_empty() {
                all.push(series(category.title(), category, mark, points));
            }
        }
    }
    all
}

fn ranking(points: &[RooflinePoint], csv: &str) -> Block {
    let about = "What one GPU would save on its runs of this size. The best rate is that of similar work in this trace, \
                 so it is within reach. The data sheet's limit seldom is.";
    table("Time to win", about, points)
        .csv(csv)
        .keyed("work", "Work", |work| Cell::name(&name(work)))
        .keyed("bound_by", "Bound by", |work| match work.bound {
            RoofSide::Memory => "Memory",
            RoofSide::Compute => "Arithmetic",
        })
        .keyed("time_ns", "One run", |work| work.time_ns)
        .keyed("tb_per_s", "TB/s", |work| Unit::Number.of(tera_per_second(work.cost.bytes, work.time_ns)))
        .keyed("tflops_per_s", "TFLOP/s", |work| Unit::Number.of(tera_per_second(work.cost.flops, work.time_ns)))
        .keyed("of_limit_pct", "Of the limit", |work| Unit::Percent.of(100.0 * work.efficiency()))
        .keyed("to_win_at_best_ns", "At the best rate", |work| work.to_win())
        .keyed("to_win_at_limit_ns", "At the limit", |work| work.above_floor())
        .places(|work| work.place)
        .block()
}
