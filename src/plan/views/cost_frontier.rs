//! The Pareto chart of whole deployments, by cost and speed, and its table.

use super::marks::{self, ChartEntry};
use super::trust::{Trust, rate_range};
use super::{picks, words};
use crate::plan::search::{Deployment, Limit, Mode, Search, Tradeoff, frontier};
use crate::view::{Axis, AxisLimit, Block, Cell, Mark, Plot, TableOf, Tone, Unit, axis, series, table};

/// How the cost of a thousand requests is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum CostMeasure {
    GpuHours,
    Dollars { per_gpu_hour: f64 },
}

impl CostMeasure {
    pub fn title(self) -> &'static str {
        match self {
            Self::GpuHours => "GPU-hours per 1,000 requests",
            Self::Dollars { .. } => "Cost per 1,000 requests",
        }
    }

    pub fn key(self) -> &'static str {
        match self {
            Self::GpuHours => "gpu_hours_per_1000_requests",
            Self::Dollars { .. } => "cost_per_1000_requests",
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::GpuHours => Unit::Estimate,
            Self::Dollars { .. } => Unit::Dollars,
        }
    }

    pub fn of(self, deployment: &Deployment) -> f64 {
        let gpu_hours = deployment.gpu_hours_per_thousand_requests();
        match self {
            Self::GpuHours => gpu_hours,
            Self::Dollars { per_gpu_hour } => gpu_hours * per_gpu_hour,
        }
    }
}

/// The deployments of one mode that are all measured, or all not.
#[derive(Clone, Copy)]
pub struct DeploymentKind {
    mode: Mode,
    is_measured: bool,
}

impl DeploymentKind {
    pub fn each_mode(is_measured: bool) -> impl Iterator<Item = Self> {
        Mode::ALL.into_iter().map(move |mode| Self { mode, is_measured })
    }

    pub fn select(self, deployments: &[Deployment]) -> impl Iterator<Item = &Deployment> {
        deployments
            .iter()
            .filter(move |deployment| deployment.mode == self.mode && deployment.is_measured() == self.is_measured)
    }

    fn name(self) -> String {
        if self.is_measured { format!("{}, measured", self.mode.name()) } else { self.mode.name().into() }
    }

    fn tone(self) -> Tone {
        Tone::nth(match self.mode {
            Mode::Aggregated => 0,
            Mode::Disaggregated if self.is_measured => 3,
            Mode::Disaggregated => 2,
            Mode::Ratio if self.is_measured => 1,
            Mode::Ratio => 7,
        })
    }
}

pub fn with_deployment_columns<T>(
    rows: TableOf<T>,
    search: Search,
    cost: CostMeasure,
    deployment: impl Fn(&T) -> Deployment,
) -> TableOf<T> {
    rows.keyed("mode", "Mode", |row| deployment(row).mode.name())
        .keyed("deployment", "Deployment", |row| words::deployment(search.study, &deployment(row)))
        .keyed("gpus", "GPUs", |row| match deployment(row).mode {
            Mode::Aggregated | Mode::Disaggregated => Cell::from(deployment(row).gpus as u32),
            Mode::Ratio => Cell::Empty,
        })
        .keyed("batch", "Batch", |row| Unit::Count.of(deployment(row).decode.instance.concurrency))
        .keyed("ttft", "TTFT", |row| deployment(row).ttft)
        .keyed("tpot", "TPOT", |row| deployment(row).tpot)
        .keyed("tokens_per_s_per_gpu", "Tokens/s per GPU", |row| Unit::Estimate.of(deployment(row).tokens_per_gpu_s()))
        .keyed("likely_range", "Likely range", |row| rate_range(search, &deployment(row)))
        .keyed(cost.key(), cost.title(), |row| cost.unit().of(cost.of(&deployment(row))))
        .keyed("basis", "Basis", |row| Trust::of(search, &deployment(row)).basis)
        .picks("Pick", |row| picks::deployment(&deployment(row)).to_query())
}

fn tradeoff(deployment: &Deployment) -> Tradeoff {
    Tradeoff { latency: deployment.tpot, tokens_per_gpu_s: deployment.tokens_per_gpu_s() }
}

/// The frontier of those that meet every limit but that on TPOT, which is the chart's axis. If none does, it is the
/// frontier of all.
fn line<'a>(search: Search, kind: DeploymentKind, deployments: &'a [Deployment]) -> Vec<&'a Deployment> {
    let is_allowed = |deployment: &&Deployment| search.breaches(deployment).all(|breach| breach.limit() == Limit::Tpot);
    let mut shown: Vec<_> = kind.select(deployments).filter(is_allowed).collect();
    if shown.is_empty() {
        shown.extend(kind.select(deployments));
    }
    frontier(shown, |deployment| tradeoff(deployment))
}

pub fn blocks(search: Search, deployments: &[Deployment], cost: CostMeasure) -> Vec<Block> {
    let has_whole_replicas = deployments.iter().any(|deployment| deployment.mode != Mode::Ratio);
    let has_measured = deployments.iter().any(Deployment::is_measured);
    let mut entries = Vec::new();
    let mut lines = Vec::new();
    for kind in DeploymentKind::each_mode(false).chain(DeploymentKind::each_mode(true)) {
        let is_reference = (has_whole_replicas && kind.mode == Mode::Ratio) || (has_measured && !kind.is_measured);
        let mut points = Vec::new();
        for item in line(search, kind, deployments) {
            let label = words::deployment(search.study, item);
            let point = picks::point(1.0 / item.tpot.0, cost.of(item), label, &picks::deployment(item));
            points.push(point.clone());
            let is_inside_limits = search.is_inside_limits(item);
            entries.push(ChartEntry { item, point, tradeoff: tradeoff(item), is_inside_limits, is_reference });
        }
        lines.push(series(&kind.name(), kind.tone(), Mark::Path, points));
    }
    let limit = search
        .case
        .tpot_limit
        .map(|tpot| AxisLimit { name: format!("TPOT {}", words::time(tpot)), value: 1.0 / tpot.0 });
    let plot = Plot {
        title: "Cost against speed".into(),
        about: "Lower and further right is better. Click a point or a row to pick it.".into(),
        x: Axis { limit, ..axis("Tokens/s per user", Unit::Estimate) },
        y: axis(cost.title(), cost.unit()).log(),
        series: marks::rings(&entries).into_iter().chain(lines).collect(),
    };
    let about = "P and D are the prefill and decode replicas. The batch is that of one replica that decodes.";
    let rows = table("Deployments", about, marks::table_order(&entries)).keyed("limits", "Limits", |row| {
        row.highlight_tag().unwrap_or_else(|| words::limits_tag(search, row.entry.item))
    });
    let table = with_deployment_columns(rows, search, cost, |row| *row.entry.item);
    vec![Block::Plot(plot), table.csv("deployments").block()]
}
