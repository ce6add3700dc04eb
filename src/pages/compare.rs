//! A comparison with one or more baselines.

use super::common::{NOISE, choice, kernel_cell, share};
use super::replay::range_of;
use crate::compare::interval_words;
use crate::report::Report;
use crate::report::comparison::{
    BudgetPart, Comparison, Distribution, FindingChange, KernelChange, PartChange, PhaseChange, PredictedGain,
    RunSummary, Verdict,
};
use crate::report::steps::group_name;
use crate::text::duration;
use crate::trace::{Ns, Phase, ratio};
use crate::view::{
    Alternative, Axis, Bar, Block, Cell, Mark, Plot, Point, Tone, Unit, axis, bar, bars, part, point, series, table,
};

/// A distribution's axis is logarithmic when its longest period is more than this many times its shortest.
const WIDEST_LINEAR_RANGE: f64 = 30.0;

/// Two marks that are closer than this share of the longest period share a label.
const CLOSE_MARKS_SHARE: f64 = 0.1;

/// Parts that change by less than this share of the largest change are one bar together.
const SMALLEST_DRAWN_SHARE: f64 = 0.005;

pub fn page(report: &Report) -> Vec<Block> {
    let Some(comparison) = &report.comparison else { return Vec::new() };
    let mut blocks: Vec<_> = comparison.caveats.iter().map(|caveat| Block::Text(caveat.to_string())).collect();
    blocks.push(phases(&comparison.phases));
    blocks.extend(comparison.phases.iter().filter_map(distributions));
    blocks.extend([
        waterfall(&comparison.parts),
        predictions(comparison),
        findings(&comparison.findings),
        kernels(comparison),
        part_changes(&comparison.parts),
        matched_steps(comparison),
        Block::Heading("Side by side".into()),
    ]);
    let runs = &comparison.runs;
    blocks.extend(choice(vec![
        Alternative { name: "Mean".into(), blocks: vec![mean_chart(runs), run_list(runs)] },
        Alternative { name: "Total".into(), blocks: vec![total_chart(runs), run_list(runs)] },
    ]));
    blocks
}

fn phases(rows: &[PhaseChange]) -> Block {
    let about = "The periods of all matched steps, from the baseline to this run. The verdict is on the mean.";
    table("By phase", about, rows)
        .column("Phase", |row| row.phase)
        .column("Verdict", |row| verdict_tag(row.change.verdict))
        .column("Mean", |row| from_to(row.change.before_ns, row.change.after_ns))
        .column("Change", |row| Unit::PercentChange.of(row.change.change_pct))
        .column("95% interval", |row| row.change.interval.map(interval_words))
        .column("p50", |row| from_to(row.before_periods.p50_ns, row.after_periods.p50_ns))
        .column("p99", |row| from_to(row.before_periods.p99_ns, row.after_periods.p99_ns))
        .block()
}

/// "10.2 → 18.2 ms", or "807 µs → 1.27 ms".
fn from_to(before: Ns, after: Ns) -> String {
    let [before, after] = [before, after].map(duration);
    match before.split_once(' ') {
        Some((number, unit)) if after.ends_with(&format!(" {unit}")) => format!("{number} → {after}"),
        _ => format!("{before} → {after}"),
    }
}

/// Single steps have no distribution.
fn distributions(row: &PhaseChange) -> Option<Block> {
    row.change.interval?;
    let all = row.before_periods.percentiles_ns.iter().chain(&row.after_periods.percentiles_ns);
    let is_log = all.clone().max()?.share_of(*all.min()?) > WIDEST_LINEAR_RANGE;
    let [baseline_marks, marks] = percentile_marks(&row.before_periods, &row.after_periods);
    let draw = |name: &str, tone: Tone, periods: &Distribution, marks: Vec<Point>| {
        let curve =
            periods.percentiles_ns.iter().zip(0..).map(|(period, rank)| point(f64::from(rank), period.as_f64()));
        [series(name, tone.clone(), Mark::Line, curve), series(name, tone, Mark::Named, marks)]
    };
    let kind = if row.phase == Phase::Unknown { "step".into() } else { format!("{} step", row.phase.name()) };
    Some(Block::Plot(Plot {
        title: format!("Every {kind}, from fastest to slowest"),
        about: "Where the curves part, those steps changed.".into(),
        x: axis("Share of steps that are faster", Unit::Percent),
        y: Axis { is_log, ..axis("Period", Unit::Time) },
        series: [
            draw("Baseline", "glue".into(), &row.before_periods, baseline_marks),
            draw("This run", "accent".into(), &row.after_periods, marks),
        ]
        .concat(),
    }))
}

/// The points at p50 and p99, for the baseline and for this run.
fn percentile_marks(before: &Distribution, after: &Distribution) -> [Vec<Point>; 2] {
    let (mut before_marks, mut after_marks) = (Vec::new(), Vec::new());
    let closest = before.p99_ns.max(after.p99_ns).scaled(CLOSE_MARKS_SHARE);
    for (rank, was, is) in [(50.0, before.p50_ns, after.p50_ns), (99.0, before.p99_ns, after.p99_ns)] {
        let mark = |period: Ns, words: Option<String>| Point {
            label: words.map(|words| format!("p{rank}: {words}")),
            ..point(rank, period.as_f64())
        };
        let are_close = (is - was).abs() < closest;
        let words = if !are_close {
            duration(is)
        } else if duration(was) == duration(is) {
            format!("{} in both", duration(is))
        } else {
            from_to(was, is)
        };
        before_marks.push(mark(was, (!are_close).then(|| duration(was))));
        after_marks.push(mark(is, Some(words)));
    }
    [before_marks, after_marks]
}

fn predictions(comparison: &Comparison) -> Block {
    let rows = &comparison.predictions;
    let about = if rows.iter().any(|row| row.is_fixed) {
        "What the baseline's findings predicted for the mean step, beside this run's. Both are without the profiler's \
         estimated cost. The measured gain is that of all your changes together."
    } else {
        "What the baseline's findings predicted for the mean step, without the profiler. None is fixed yet, so there \
         is no gain to measure against them."
    };
    let status = |row: &PredictedGain| {
        let is_listed = comparison.findings.iter().any(|found| found.id == row.id && found.after_pct.is_some());
        let fixed = if is_listed { "mostly fixed" } else { "fixed" };
        if row.is_fixed { Cell::tag(fixed, "good") } else { Cell::tag("remains", "idle") }
    };
    let change = |row: &PredictedGain, after: Ns| Unit::PercentChange.of((after - row.before_ns).pct_of(row.before_ns));
    table("Predicted and measured", about, rows)
        .csv("comparison_predictions")
        .keyed("finding", "Finding", |row| Cell::Prose(row.title.to_string()))
        .keyed("status", "Status", |row| status(row))
        .keyed("baseline_ns", "Baseline", |row| row.before_ns)
        .keyed("predicted_ns", "Predicted", |row| row.predicted.likely_ns)
        .keyed("predicted_range", "Its range", |row| range_of(row.predicted))
        .keyed("measured_ns", "Measured", |row| row.is_fixed.then_some(row.after_ns))
        .keyed("predicted_change_pct", "Predicted change", |row| change(row, row.predicted.likely_ns))
        .keyed("measured_change_pct", "Measured change", |row| row.is_fixed.then(|| change(row, row.after_ns)))
        .block()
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
    let largest = parts.iter().map(|row| row.change().abs()).max().unwrap_or_default();
    let (large, small): (Vec<_>, Vec<_>) =
        parts.iter().partition(|row| row.change().abs() >= largest.scaled(SMALLEST_DRAWN_SHARE));
    for row in large {
        rows.push(waterfall_bar(row.part.title(), tone(row.part), reached, row.change()));
        reached += row.change();
    }
    let rest: Ns = small.into_iter().map(PartChange::change).sum();
    if rest.abs() >= NOISE {
        rows.push(waterfall_bar("All other parts", "other".into(), reached, rest));
    }
    reached += rest;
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

fn matched_steps(comparison: &Comparison) -> Block {
    let about = if comparison.overall.is_some() {
        "The mean period of each group's steps. The margin is half the width of the change's 95% interval."
    } else {
        "The mean period of typical steps. This comparison is from an earlier release, which left slow steps out."
    };
    table("Matched steps", about, &comparison.groups)
        .csv("comparison_steps")
        .keyed("steps", "Steps", |row| group_name(row.phase, row.batch_size))
        .keyed("baseline", "Baseline", |row| row.before_ns)
        .keyed("this_run", "This run", |row| row.after_ns)
        .keyed("change", "Change", |row| Unit::PercentChange.of((row.after_ns - row.before_ns).pct_of(row.before_ns)))
        .keyed("margin", "Margin", |row| row.margin_ns.map(|margin| share(margin, row.before_ns)))
        .keyed("baseline_steps", "Steps before", |row| Unit::Count.of(row.steps.before))
        .keyed("this_runs_steps", "Steps now", |row| Unit::Count.of(row.steps.after))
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
        .keyed("baseline_runs", "Runs before", |row| row.before.map(|side| runs_unit.of(side.runs)))
        .keyed("this_runs_runs", "Runs now", |row| row.after.map(|side| runs_unit.of(side.runs)))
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
    table("Findings", "What each fix would save of its own run, without the profiler where that is known.", rows)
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
    bar(run_name(run), parts, duration(total))
}

/// Captures of one program often have the same file name.
fn run_name(run: &RunSummary) -> Cell {
    let role = if run.verdict.is_some() { "Baseline" } else { "This run" };
    Cell::name(&format!("{role}: {}", run.path))
}

fn run_list(runs: &[RunSummary]) -> Block {
    table("Runs", "", runs)
        .column("Run", |run| run_name(run))
        .column("GPUs", |run| run.gpu_count)
        .column("Model", |run| run.model.as_deref().map(Cell::name))
        .column("Window", |run| run.window_ns)
        .column("Steps", |run| (run.steps > 0.0).then(|| Unit::Count.of(run.steps)))
        .column("This run against it", |run| run.verdict.map(verdict_tag))
        .block()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_that_are_close_share_one_label() {
        let periods =
            |p50, p99| Distribution { p50_ns: Ns::from_us(p50), p99_ns: Ns::from_us(p99), percentiles_ns: Vec::new() };
        let labels = |before, after| -> Vec<_> {
            percentile_marks(&before, &after).concat().into_iter().filter_map(|mark| mark.label).collect()
        };
        assert_eq!(labels(periods(500, 600), periods(500, 620)), ["p50: 500 µs in both", "p99: 600 → 620 µs"]);
        assert_eq!(labels(periods(500, 600), periods(500, 900)), ["p99: 600 µs", "p50: 500 µs in both", "p99: 900 µs"]);
    }
}
