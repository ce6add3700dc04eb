//! A comparison with one or more baselines.

use super::kernel_cell;
use super::share;
use crate::report::Report;
use crate::report::comparison::{Comparison, KernelChange, RunSummary, Verdict};
use crate::report::steps::group_name;
use crate::text::duration;
use crate::trace::Ns;
use crate::view::*;

fn tag(verdict: Verdict) -> Cell {
    let tone = match verdict {
        Verdict::Faster => "good",
        Verdict::Slower => "high",
        Verdict::Same | Verdict::Inconclusive => "idle",
    };
    Cell::Tag(verdict.name().into(), tone.into())
}

fn change(time: Ns) -> Cell {
    Unit::TimeChange.of(time.as_f64())
}

pub fn page(report: &Report) -> Vec<Block> {
    let Some(comparison) = &report.comparison else { return Vec::new() };
    let mut blocks: Vec<_> = comparison.caveats.iter().map(|caveat| Block::Text(caveat.to_string())).collect();
    let findings = comparison.findings.iter();
    blocks.extend([
        waterfall(comparison),
        table("Matched steps", "The mean period of typical steps. The margin is the 95% interval of the change, from the spread between steps.", &comparison.groups)
            .csv("comparison_steps")
            .column("Steps", |row| group_name(row.phase, row.batch_size))
            .column("Baseline", |row| row.before_ns)
            .column("This run", |row| row.after_ns)
            .column("Change", |row| Unit::PercentChange.of((row.after_ns - row.before_ns).pct_of(row.before_ns)))
            .column("Margin", |row| row.margin_ns.map(|margin| share(margin, row.before_ns)))
            .column("Baseline steps", |row| Unit::Count.of(row.steps[0]))
            .column("This run's steps", |row| Unit::Count.of(row.steps[1]))
            .column("Verdict", |row| tag(row.verdict))
            .block(),
        table("The change per step", "These parts add up to the change.", &comparison.parts)
            .csv("comparison_parts")
            .column("Part", |row| Cell::Tag(row.part.title().into(), row.part.tone()))
            .column("Baseline", |row| row.before_ns)
            .column("This run", |row| row.after_ns)
            .column("Change", |row| change(row.after_ns - row.before_ns))
            .block(),
        kernels(comparison),
        table("Findings", "Impact as a share of each run's window.", findings)
            .csv("comparison_findings")
            .column("Status", |row| match (row.before_pct, row.after_pct) {
                (Some(_), None) => Cell::Tag("resolved".into(), "good".into()),
                (None, Some(_)) => Cell::Tag("new".into(), "high".into()),
                _ => Cell::Tag("in both".into(), "idle".into()),
            })
            .column("Finding", |row| Cell::Prose(row.title.to_string()))
            .column("Baseline", |row| Unit::Percent.of(row.before_pct))
            .column("This run", |row| Unit::Percent.of(row.after_pct))
            .block(),
        Block::Heading("Side by side".into()),
        Block::Choice(vec![("Mean".into(), side_by_side(&comparison.runs, true)), ("Total".into(), side_by_side(&comparison.runs, false))]),
    ]);
    blocks
}

fn waterfall(comparison: &Comparison) -> Block {
    let mut reached = Ns::ZERO;
    let mut step = |name: &str, tone: Tone, by: Ns| {
        let from = reached;
        reached += by;
        Bar { offset: from.min(reached).as_f64(), ..bar(name, [part(name, tone, by.abs())], change(by).text()) }
    };
    let mut rows: Vec<_> = comparison
        .parts
        .iter()
        .map(|row| step(row.part.title(), row.part.tone(), row.after_ns - row.before_ns))
        .collect();
    let total = Bar {
        offset: reached.min(Ns::ZERO).as_f64(),
        ..bar("Change per step", [part("Change per step", "total", reached.abs())], change(reached).text())
    };
    rows.extend((!rows.is_empty()).then_some(total));
    Block::Bars(bars(
        "Where the change comes from",
        "Each part starts where the one above ends. To the right is slower.",
        rows,
    ))
}

fn kernels(comparison: &Comparison) -> Block {
    let is_per_step = !comparison.parts.is_empty();
    let about = if is_per_step {
        "Kernel time per matched step. Names are matched across profilers."
    } else {
        "The mean time of one run of each kernel. Names are matched across profilers."
    };
    let status = |row: &&KernelChange| match (row.before, row.after) {
        (None, _) => "appeared",
        (_, None) => "vanished",
        _ => "in both",
    };
    table("Kernels", about, &comparison.kernels)
        .csv("comparison_kernels")
        .column("Kernel", |row| kernel_cell(&row.kernel))
        .column("Category", |row| row.category)
        .column("Status", status)
        .column("Baseline", |row| row.before.map(|side| side.time_ns))
        .column("This run", |row| row.after.map(|side| side.time_ns))
        .column("Change", |row| {
            (is_per_step || row.before.is_some() && row.after.is_some()).then(|| change(row.change()))
        })
        .column("Baseline runs", |row| {
            row.before.map(|side| if is_per_step { Unit::Number } else { Unit::Count }.of(side.runs))
        })
        .column("This run's runs", |row| {
            row.after.map(|side| if is_per_step { Unit::Number } else { Unit::Count }.of(side.runs))
        })
        .block()
}

fn side_by_side(runs: &[RunSummary], is_mean: bool) -> Vec<Block> {
    let all_have_steps = runs.iter().all(|run| run.steps > 0.0);
    let divisor = |run: &RunSummary| match (is_mean, all_have_steps) {
        (false, _) => 1.0,
        (true, true) => run.steps,
        (true, false) => run.window_ns.seconds(),
    };
    let rows = runs.iter().map(|run| {
        let times = run.parts.iter().map(|(own, time)| (own, time.scaled(crate::trace::ratio(1.0, divisor(run)))));
        bar(
            Cell::name(&run.path),
            times.clone().map(|(own, time)| part(own.title(), own.tone(), time)),
            duration(times.map(|(_, time)| time).sum()),
        )
    });
    let (title, about) = match (is_mean, all_have_steps) {
        (false, _) => (
            "Total time per GPU",
            "Totals grow with the length of a capture, so they show where time goes but not which run is faster.",
        ),
        (true, true) => (
            "Mean time per step",
            "Over all steps, whatever their phase and batch size. The verdict compares like with like.",
        ),
        (true, false) => ("Mean time per second", "Not every run has steps, so each is scaled to one second."),
    };
    let table = table("Runs", "", runs)
        .column("Run", |run| Cell::name(&run.path))
        .column("GPUs", |run| run.gpu_count)
        .column("Model", |run| run.model.as_deref().map(Cell::name))
        .column("Window", |run| run.window_ns)
        .column("Steps", |run| Unit::Count.of((run.steps > 0.0).then_some(run.steps)))
        .column("This run against it", |run| run.verdict.map(tag));
    vec![Block::Bars(bars(title, about, rows)), table.block()]
}
