//! Engine steps.

use super::{budget, moment, with};
use crate::report::Report;
use crate::report::steps::{StepGroup, StepRow, Steps, group_name};
use crate::text::{counted, duration};
use crate::trace::{Phase, ratio};
use crate::view::*;

const CHARTED_GROUPS: usize = 10;

const LISTED_STEPS: usize = 1000;

pub fn page(report: &Report) -> Vec<Block> {
    let analysis = &report.analysis;
    with(&analysis.steps, |steps| {
        let inferred = "The trace has no step labels, so these steps are inferred from the repetition of its kernels. Phases come from kernel names, and batch sizes are unknown.";
        let mut blocks = Vec::from_iter(steps.inferred.then(|| Block::Text(inferred.into())));
        let per_gpu = LISTED_STEPS.div_ceil(analysis.gpus.len().max(1));
        let listed: Vec<_> = steps.rows.iter().filter(|row| row.number as usize <= per_gpu).collect();
        let about = if (listed.len() as u64) < steps.count {
            format!("The first {} of each GPU.", counted(per_gpu as u64, "step"))
        } else {
            String::new()
        };
        blocks.extend([
            chart(report, steps),
            typical(&steps.groups),
            table("By phase and batch size", "A period runs to the next step's start. Tokens per second are those of one replica, while it runs such steps.", &steps.groups)
                .csv("step_groups")
                .column("Phase", |group| group.phase)
                .column("Batch", |group| group.batch_size)
                .column("Steps per GPU", |group| Unit::Count.of(ratio(group.count as f64, group.gpu_count as f64)))
                .column("Period p50", |group| group.period_p50_ns)
                .column("Period p99", |group| group.period_p99_ns)
                .column("Duration p50", |group| group.duration_p50_ns)
                .column("Kernels", |group| group.kernels_p50)
                .column("Graph replays", |group| group.graph_launches_p50)
                .column("Tokens", |group| Unit::Count.of(group.mean_tokens))
                .column("Tokens/s", |group| Unit::Count.of(group.tokens_per_s))
                .block(),
            table("Every step", about, listed)
                .column("GPU", |row| analysis.label(row.gpu))
                .column("Step", |row| row.number)
                .column("Phase", |row| row.batch.phase)
                .column("Batch", |row| row.batch.batch_size)
                .column("Start", |row| moment(row.span.start))
                .column("Duration", |row| row.span.duration())
                .column("Period", |row| row.has_next.then_some(row.period_ns))
                .column("Idle", |row| row.idle_ns)
                .column("Waiting", |row| analysis.collectives.get().map(|_| row.wait_ns))
                .column("Kernels", |row| row.kernel_count)
                .places(|row| row.span)
                .block(),
        ]);
        blocks
    })
}

fn chart(report: &Report, steps: &Steps) -> Block {
    let dot = |row: &StepRow| Point {
        label: Some(format!("Step {}: {}", row.number, group_name(row.batch.phase, row.batch.batch_size))),
        place: Some(row.span),
        ..point(row.span.start.as_f64(), row.period_ns.as_f64())
    };
    let series = Phase::ALL.map(|phase| {
        series(phase.name(), phase, Mark::Dots, steps.chart.iter().filter(|row| row.batch.phase == phase).map(dot))
    });
    let gpu = steps.chart.first().map_or("", |row| report.analysis.label(row.gpu));
    let is_thinned = steps.chart.last().is_some_and(|row| row.number as usize > steps.chart.len());
    let about = format!("On {gpu}.{}", if is_thinned { " Each dot is the slowest of several neighbours." } else { "" });
    let periods = || steps.chart.iter().map(|row| row.period_ns);
    let is_wide = periods().max().zip(periods().min()).is_some_and(|(most, least)| most.share_of(least) > 30.0);
    Block::Plot(Plot {
        title: "All steps".into(),
        about,
        x: axis("Start", Unit::Moment),
        y: Axis { is_log: is_wide, ..axis("Period", Unit::Time) },
        series: series.into(),
    })
}

fn typical(groups: &[StepGroup]) -> Block {
    let mut main =
        crate::stats::ranked(groups, CHARTED_GROUPS, |group| group.total_ns, |group| (group.phase, group.batch_size));
    main.sort_by_key(|group| (group.phase, group.batch_size));
    let rows = main.into_iter().map(|group| {
        let typical = &group.typical;
        let compute = typical.compute.iter().map(|spent| part(spent.category.title(), spent.category, spent.time));
        bar(
            group_name(group.phase, group.batch_size),
            compute.chain(budget::other_parts(&typical.budget, typical.exposed_wait_ns)),
            duration(typical.period_ns),
        )
    });
    Block::Bars(Bars {
        normalised: true,
        ..bars("A typical step", "The mean over GPUs and steps, without steps longer than twice the median.", rows)
    })
}
