//! Engine steps.

use super::budget::exposed_parts;
use super::common::{blocks_of, moment};
use crate::report::Report;
use crate::report::steps::{StepGroup, StepRow, Steps, group_name};
use crate::stats::ranked;
use crate::text::{counted, duration};
use crate::trace::{Phase, ratio};
use crate::view::{Axis, Bar, Bars, Block, Mark, Plot, Point, Unit, axis, bar, bars, part, point, series, table};

const CHARTED_GROUPS: usize = 10;

/// Over all GPUs.
const LISTED_STEPS: usize = 1000;

/// The chart's axis is logarithmic when the longest period is more than this many times the shortest.
const WIDEST_LINEAR_RANGE: f64 = 30.0;

const INFERRED: &str = "The trace has no step labels, so these steps are inferred from the repetition of its kernels. \
    Phases come from kernel names, and batch sizes are unknown.";

pub fn page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.steps, |steps| {
        let mut blocks = Vec::new();
        if steps.inferred {
            blocks.push(Block::Text(INFERRED.into()));
        }
        blocks.extend([chart(report, steps), typical(&steps.groups), groups(&steps.groups), step_list(report, steps)]);
        blocks
    })
}

fn chart(report: &Report, steps: &Steps) -> Block {
    let gpu = steps.chart.first().map_or("", |row| report.analysis.label(row.gpu));
    let mut about = format!("On {gpu}.");
    let is_thinned = steps.chart.last().is_some_and(|row| row.number as usize > steps.chart.len());
    if is_thinned {
        about += " Each dot is the slowest of several neighbours.";
    }
    // The last step has no period. Its duration would pass for a fast one.
    let drawn = steps.chart.iter().filter(|row| row.has_next || steps.chart.len() == 1);
    let longest = drawn.clone().map(|row| row.period_ns).max().unwrap_or_default();
    let shortest = drawn.clone().map(|row| row.period_ns).min().unwrap_or_default();
    let by_phase = Phase::ALL.map(|phase| {
        let rows = drawn.clone().filter(|row| row.batch.phase == phase);
        series(phase.name(), phase, Mark::Dots, rows.map(step_dot))
    });
    Block::Plot(Plot {
        title: "All steps".into(),
        about,
        x: axis("Start", Unit::Moment),
        y: Axis { is_log: longest.share_of(shortest) > WIDEST_LINEAR_RANGE, ..axis("Period", Unit::Time) },
        series: by_phase.into(),
    })
}

fn step_dot(row: &StepRow) -> Point {
    let label = match row.batch.phase {
        Phase::Unknown => format!("Step {}", row.number),
        phase => format!("Step {}: {}", row.number, group_name(phase, row.batch.batch_size)),
    };
    Point { label: Some(label), place: Some(row.span), ..point(row.span.start.as_f64(), row.period_ns.as_f64()) }
}

fn typical(groups: &[StepGroup]) -> Block {
    let mut largest = ranked(groups, CHARTED_GROUPS, |group| group.total_ns, |group| (group.phase, group.batch_size));
    largest.sort_by_key(|group| (group.phase, group.batch_size));
    let about =
        "The mean step as recorded, with the profiler's cost in it. Steps of over twice the median are left out.";
    Block::Bars(Bars { normalised: true, ..bars("A typical step", about, largest.into_iter().map(typical_bar)) })
}

fn typical_bar(group: &StepGroup) -> Bar {
    let step = &group.typical;
    let mut parts: Vec<_> =
        step.compute.iter().map(|spent| part(spent.category.title(), spent.category, spent.time)).collect();
    parts.extend(exposed_parts(&step.budget, step.exposed_wait_ns));
    parts.push(part("Idle", "idle", step.budget.idle_ns));
    bar(group_name(group.phase, group.batch_size), parts, duration(step.period_ns))
}

fn groups(groups: &[StepGroup]) -> Block {
    let about = "A period runs to the next step's start. Tokens per second are those of one replica, while it runs \
        such steps.";
    table("By phase and batch size", about, groups)
        .csv("step_groups")
        .keyed("phase", "Phase", |group| group.phase)
        .keyed("batch", "Batch", |group| group.batch_size)
        .keyed("steps_per_gpu", "Steps per GPU", |group| {
            Unit::Count.of(ratio(group.count as f64, group.gpu_count as f64))
        })
        .keyed("period_p50", "Period p50", |group| group.period_p50_ns)
        .keyed("period_p99", "Period p99", |group| group.period_p99_ns)
        .keyed("duration_p50", "Duration p50", |group| group.duration_p50_ns)
        .keyed("kernels", "Kernels", |group| group.kernels_p50)
        .keyed("graph_replays", "Graph replays", |group| group.graph_launches_p50)
        .keyed("tokens", "Tokens", |group| Unit::Count.of(group.mean_tokens))
        .keyed("tokens_per_s", "Tokens/s", |group| Unit::Count.of(group.tokens_per_s))
        .block()
}

fn step_list(report: &Report, steps: &Steps) -> Block {
    let analysis = &report.analysis;
    let per_gpu = LISTED_STEPS.div_ceil(analysis.gpus.len().max(1));
    let listed: Vec<_> = steps.rows.iter().filter(|row| row.number as usize <= per_gpu).collect();
    let about = if (listed.len() as u64) < steps.count {
        format!("The first {} of each GPU.", counted(per_gpu as u64, "step"))
    } else {
        String::new()
    };
    table("Every step", about, listed)
        .column("GPU", |row| analysis.label(row.gpu))
        .column("Step", |row| row.number)
        .column("Phase", |row| row.batch.phase)
        .column("Batch", |row| row.batch.batch_size)
        .column("Start", |row| moment(row.span.start))
        .column("Duration", |row| row.span.duration())
        .column("Period", |row| row.has_next.then_some(row.period_ns))
        .column("Idle", |row| row.idle_ns)
        .column("Waiting", |row| analysis.collectives.is_present().then_some(row.wait_ns))
        .column("Kernels", |row| row.kernel_count)
        .places(|row| row.span)
        .block()
}
