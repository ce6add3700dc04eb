//! A comparison with one or more baselines.

use super::common::{choice, kernel_cell, share};
use crate::report::Report;
use crate::report::comparison::{
    BudgetPart, Comparison, FindingChange, GroupChange, KernelChange, PartChange, RunSummary, Verdict,
};
use crate::report::steps::group_name;
use crate::text::duration;
use crate::trace::{Ns, ratio};
use crate::view::{Alternative, Bar, Block, Cell, Tone, Unit, bar, bars, part, table};

pub fn page(report: &Report) -> Vec<Block> {
    let Some(comparison) = &report.comparison else { return Vec::new() };
    let mut blocks: Vec<_> = comparison.caveats.iter().map(|caveat| Block::Text(caveat.to_string())).collect();
    blocks.extend([
        waterfall(&comparison.parts),
        matched_steps(&comparison.groups),
        part_changes(&comparison.parts),
        kernels(comparison),
        findings(&comparison.findings),
        Block::Heading("Side by side".into()),
    ]);
    let runs = &comparison.runs;
    blocks.extend(choice(vec![
        Alternative { name: "Mean".into(), blocks: vec![mean_chart(runs), run_list(runs)] },
        Alternative { name: "Total".into(), blocks: vec![total_chart(runs), run_list(runs)] },
    ]));
    blocks
}

fn verdict_tag(verdict: Verdict) -> Cell {
    let tone = match verdict {
        Verdict::Faster => "good",
        Verdict::Slower => "high",
        Verdict::Same | Verdict::Inconclusive => "idle",
    };
    Cell::tag(verdict.name(), tone)
}

fn tone(part: BudgetPart) -> Tone {
    match part {
        BudgetPart::Idle => "idle".into(),
        BudgetPart::Compute => "compute".into(),
        BudgetPart::Work(category) => category.into(),
    }
}

fn time_change(time: Ns) -> Cell {
    Unit::TimeChange.of(time.as_f64())
}

fn waterfall(parts: &[PartChange]) -> Block {
    let mut rows = Vec::new();
    let mut reached = Ns::ZERO;
    for row in parts {
        rows.push(waterfall_bar(row.part.title(), tone(row.part), reached, row.change()));
        reached += row.change();
    }
    if !rows.is_empty() {
        rows.push(waterfall_bar("Change per step", "total".into(), Ns::ZERO, reached));
    }
    let about = "Each part starts where the one above ends. To the right is slower.";
    Block::Bars(bars("Where the change comes from", about, rows))
}

fn waterfall_bar(name: &str, tone: Tone, from: Ns, change: Ns) -> Bar {
    let left_end = from.min(from + change);
    Bar { offset: left_end.as_f64(), ..bar(name, [part(name, tone, change.abs())], time_change(change).text()) }
}

fn matched_steps(groups: &[GroupChange]) -> Block {
    let about = "The mean period of typical steps. The margin is the 95% interval of the change, from the spread \
        between steps.";
    table("Matched steps", about, groups)
        .csv("comparison_steps")
        .keyed("steps", "Steps", |row| group_name(row.phase, row.batch_size))
        .keyed("baseline", "Baseline", |row| row.before_ns)
        .keyed("this_run", "This run", |row| row.after_ns)
        .keyed("change", "Change", |row| Unit::PercentChange.of((row.after_ns - row.before_ns).pct_of(row.before_ns)))
        .keyed("margin", "Margin", |row| row.margin_ns.map(|margin| share(margin, row.before_ns)))
        .keyed("baseline_steps", "Baseline steps", |row| Unit::Count.of(row.steps.before))
        .keyed("this_runs_steps", "This run's steps", |row| Unit::Count.of(row.steps.after))
        .keyed("verdict", "Verdict", |row| verdict_tag(row.verdict))
        .block()
}

fn part_changes(parts: &[PartChange]) -> Block {
    table("The change per step", "These parts add up to the change.", parts)
        .csv("comparison_parts")
        .keyed("part", "Part", |row| Cell::tag(row.part.title(), tone(row.part)))
        .keyed("baseline", "Baseline", |row| row.before_ns)
        .keyed("this_run", "This run", |row| row.after_ns)
        .keyed("change", "Change", |row| time_change(row.change()))
        .block()
}

fn kernels(comparison: &Comparison) -> Block {
    let is_per_step = !comparison.parts.is_empty();
    let about = if is_per_step {
        "Kernel time per matched step. Names are matched across profilers."
    } else {
        "The mean time of one run of each kernel. Names are matched across profilers."
    };
    let runs_unit = if is_per_step { Unit::Number } else { Unit::Count };
    table("Kernels", about, &comparison.kernels)
        .csv("comparison_kernels")
        .keyed("kernel", "Kernel", |row| kernel_cell(&row.kernel))
        .keyed("category", "Category", |row| row.category)
        .keyed("status", "Status", |row| kernel_status(row))
        .keyed("baseline", "Baseline", |row| row.before.map(|side| side.time_ns))
        .keyed("this_run", "This run", |row| row.after.map(|side| side.time_ns))
        .keyed("change", "Change", |row| {
            let is_in_both = row.before.is_some() && row.after.is_some();
            (is_per_step || is_in_both).then(|| time_change(row.change()))
        })
        .keyed("baseline_runs", "Baseline runs", |row| row.before.map(|side| runs_unit.of(side.runs)))
        .keyed("this_runs_runs", "This run's runs", |row| row.after.map(|side| runs_unit.of(side.runs)))
        .block()
}

fn kernel_status(kernel: &KernelChange) -> &'static str {
    match (kernel.before, kernel.after) {
        (None, _) => "appeared",
        (_, None) => "vanished",
        _ => "in both",
    }
}

fn findings(rows: &[FindingChange]) -> Block {
    table("Findings", "Impact as a share of each run's window, without the profiler where that is known.", rows)
        .csv("comparison_findings")
        .keyed("status", "Status", |row| match (row.before_pct, row.after_pct) {
            (Some(_), None) => Cell::tag("resolved", "good"),
            (None, Some(_)) => Cell::tag("new", "high"),
            _ => Cell::tag("in both", "idle"),
        })
        .keyed("finding", "Finding", |row| Cell::Prose(row.title.to_string()))
        .keyed("baseline", "Baseline", |row| Unit::Percent.of(row.before_pct))
        .keyed("this_run", "This run", |row| Unit::Percent.of(row.after_pct))
        .block()
}

fn mean_chart(runs: &[RunSummary]) -> Block {
    if runs.iter().all(|run| run.steps > 0.0) {
        let about = "Over all steps, whatever their phase and batch size. The verdict compares like with like.";
        Block::Bars(bars("Mean time per step", about, runs.iter().map(|run| run_bar(run, run.steps))))
    } else {
        let about = "Not every run has steps, so each is scaled to one second.";
        Block::Bars(bars("Mean time per second", about, runs.iter().map(|run| run_bar(run, run.window_ns.seconds()))))
    }
}

fn total_chart(runs: &[RunSummary]) -> Block {
    let about = "Totals grow with the length of a capture, so they show where time goes but not which run is faster.";
    Block::Bars(bars("Total time per GPU", about, runs.iter().map(|run| run_bar(run, 1.0))))
}

fn run_bar(run: &RunSummary, divisor: f64) -> Bar {
    let mut parts = Vec::new();
    let mut total = Ns::ZERO;
    for spent in &run.parts {
        let time = spent.time.scaled(ratio(1.0, divisor));
        parts.push(part(spent.part.title(), tone(spent.part), time));
        total += time;
    }
    bar(Cell::name(&run.path), parts, duration(total))
}

fn run_list(runs: &[RunSummary]) -> Block {
    table("Runs", "", runs)
        .column("Run", |run| Cell::name(&run.path))
        .column("GPUs", |run| run.gpu_count)
        .column("Model", |run| run.model.as_deref().map(Cell::name))
        .column("Window", |run| run.window_ns)
        .column("Steps", |run| (run.steps > 0.0).then(|| Unit::Count.of(run.steps)))
        .column("This run against it", |run| run.verdict.map(verdict_tag))
        .block()
}
