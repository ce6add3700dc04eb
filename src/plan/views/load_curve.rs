//! One deployment at lower and higher rates than it was sized for: its latencies, its goodput and its knee.

use super::words;
use crate::knowledge::units::Seconds;
use crate::plan::search::{Deployment, TrafficSearch};
use crate::plan::simulation::{LoadResult, RequestTimes, Statistic};
use crate::text::{percent, significant};
use crate::view::{Alternative, Axis, AxisLimit, Block, Mark, Plot, Tile, Unit, axis, point, series, table, tile};

/// The curve is drawn at these multiples of the knee.
const SHARES_OF_KNEE: [f64; 6] = [0.25, 0.5, 0.75, 1.0, 1.15, 1.4];
/// The knee is found to within this ratio.
const KNEE_PRECISION: f64 = 1.04;
/// The search for a rate that is too high multiplies by this first, and then by its square, and so on.
const FIRST_STRIDE: f64 = 1.2;
const MOST_STRIDES: usize = 8;

struct LoadPoint {
    requests_per_s: f64,
    /// Where the deployment falls behind, its latencies grow without end, and there is none.
    result: Option<LoadResult>,
}

pub struct LoadCurve<'a> {
    sizing: TrafficSearch<'a>,
    /// The highest rate at which the limits hold. There is none if they do not hold at the planned one.
    knee: Option<f64>,
    points: Vec<LoadPoint>,
}

fn find_knee(sizing: TrafficSearch, deployment: &Deployment) -> Option<f64> {
    if !sizing.search.case.admits(deployment.ttft, deployment.tpot) {
        return None;
    }
    let goal = &sizing.goal;
    let holds = |rate| sizing.play(deployment, rate, Some(goal)).is_some_and(|result| goal.is_met_by(&result));
    let mut good = sizing.traffic.requests_per_s;
    let mut stride = FIRST_STRIDE;
    for _ in 0..MOST_STRIDES {
        if !holds(good * stride) {
            break;
        }
        good *= stride;
        stride *= stride;
    }
    while stride > KNEE_PRECISION {
        stride = stride.sqrt();
        if holds(good * stride) {
            good *= stride;
        }
    }
    Some(good)
}

impl<'a> LoadCurve<'a> {
    pub fn new(sizing: TrafficSearch<'a>, deployment: &Deployment) -> Self {
        let knee = find_knee(sizing, deployment);
        let planned = sizing.planned_rate();
        let mut rates = Vec::from(SHARES_OF_KNEE.map(|share| share * knee.unwrap_or(planned)));
        rates.push(planned);
        rates.sort_by(f64::total_cmp);
        rates.dedup();
        let mut points = Vec::new();
        for requests_per_s in rates {
            let result = sizing.play(deployment, requests_per_s, None).filter(|result| result.keeps_up);
            let is_last = result.is_none() && requests_per_s >= planned;
            points.push(LoadPoint { requests_per_s, result });
            if is_last {
                break;
            }
        }
        Self { sizing, knee, points }
    }

    fn planned_point(&self) -> Option<&LoadPoint> {
        self.points.iter().find(|load| load.requests_per_s == self.sizing.planned_rate())
    }

    /// Whether the limits were found to hold at no rate above the typed one.
    pub fn has_no_room(&self) -> bool {
        self.knee.is_some_and(|knee| knee <= self.sizing.planned_rate())
    }

    pub fn at_planned_rate(&self) -> Option<&LoadResult> {
        self.planned_point()?.result.as_ref()
    }

    /// The share of the requests that each meet both limits. Behind a queue without end, none does.
    fn good_share(&self, load: &LoadPoint) -> f64 {
        let Some(result) = &load.result else { return 0.0 };
        let good = result.times.iter().filter(|request| self.sizing.goal.is_met_for(request)).count();
        good as f64 / result.times.len() as f64
    }

    fn goodput(&self, load: &LoadPoint) -> f64 {
        load.requests_per_s * self.good_share(load)
    }

    pub fn tiles(&self) -> Vec<Tile> {
        let goodput = self.planned_point().map(|load| {
            let note = format!("{} of requests meet both limits", percent(100.0 * self.good_share(load)));
            tile("Goodput, requests/s", Unit::Estimate.of(self.goodput(load)), note)
        });
        let knee =
            self.knee.map(|knee| tile("Knee, requests/s", Unit::Estimate.of(knee), "the limits hold up to here"));
        goodput.into_iter().chain(knee).collect()
    }

    pub fn blocks(&self) -> [Block; 2] {
        let goal = self.sizing.goal;
        let charts = vec![
            Alternative::new("TTFT", vec![self.latency_chart("TTFT", goal.ttft, |request| request.ttft)]),
            Alternative::new("TPOT", vec![self.latency_chart("TPOT", goal.tpot, |request| request.tpot)]),
            Alternative::new("Goodput", vec![self.goodput_chart()]),
        ];
        [Block::Choice(charts), self.listing()]
    }

    fn rate_axis(&self) -> Axis {
        let limit = self.knee.map(|knee| AxisLimit { name: format!("knee {}", significant(knee)), value: knee });
        Axis { limit, ..axis("Requests/s", Unit::Estimate) }
    }

    fn latency_chart(&self, name: &str, limit: Option<Seconds>, latency: fn(&RequestTimes) -> Seconds) -> Block {
        let dot = |load: &LoadPoint, statistic: Statistic| {
            Some(point(load.requests_per_s, statistic.of(&load.result.as_ref()?.times, latency).ns()))
        };
        let line = |statistic: Statistic, tone: &str| {
            series(statistic.name(), tone, Mark::Path, self.points.iter().filter_map(|load| dot(load, statistic)))
        };
        let limited = self.sizing.goal.statistic;
        let other = if limited == Statistic::P50 { Statistic::P99 } else { Statistic::P50 };
        let planned =
            series("Planned rate", "accent", Mark::Rings, self.planned_point().and_then(|load| dot(load, limited)));
        let limit = limit.map(|limit| AxisLimit { name: format!("{name} {}", words::time(limit)), value: limit.ns() });
        Block::Plot(Plot {
            title: format!("{name} against load"),
            about: "The lines end where the deployment no longer keeps up.".into(),
            x: self.rate_axis(),
            y: Axis { limit, ..axis(name, Unit::Time) },
            series: vec![planned, line(limited, "compute"), line(other, "glue")],
        })
    }

    fn goodput_chart(&self) -> Block {
        let line = |height: &dyn Fn(&LoadPoint) -> f64| {
            self.points.iter().map(|load| point(load.requests_per_s, height(load))).collect::<Vec<_>>()
        };
        Block::Plot(Plot {
            title: "Goodput against load".into(),
            about: "Goodput counts the requests that each meet both limits.".into(),
            x: self.rate_axis(),
            y: axis("Requests/s", Unit::Estimate),
            series: vec![
                series("Goodput", "compute", Mark::Path, line(&|load| self.goodput(load))),
                series("All requests", "glue", Mark::Line, line(&|load| load.requests_per_s)),
            ],
        })
    }

    fn listing(&self) -> Block {
        let study = self.sizing.search.study;
        let goal = self.sizing.goal;
        let summary = |load: &LoadPoint| load.result.as_ref().map(|result| result.summary(goal.statistic));
        table("Loads", "", &self.points)
            .keyed("requests_per_s", "Requests/s", |load| Unit::Estimate.of(load.requests_per_s))
            .keyed("limits", "Limits", |load| match &load.result {
                Some(result) if goal.is_met_by(result) => words::met_tag(),
                Some(_) => words::missed_tag("over"),
                None => words::missed_tag("falls behind"),
            })
            .keyed("ttft", &words::latency_name(study, "TTFT"), |load| summary(load).map(|times| times.ttft))
            .keyed("tpot", &words::latency_name(study, "TPOT"), |load| summary(load).map(|times| times.tpot))
            .keyed("goodput_requests_per_s", "Goodput", |load| Unit::Estimate.of(self.goodput(load)))
            .keyed("batch", "Batch", |load| Unit::Count.of(load.result.as_ref().map(|result| result.mean_running)))
            .csv("loads")
            .block()
    }
}
