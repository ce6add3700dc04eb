//! The run without the profiler: its steps, its critical path, and what the profiler cost.

use super::common::{NOISE, blocks_of, share};
use crate::report::Report;
use crate::report::replay::{CostRow, CostSource, Estimate, PathCause, PathRow, ReplaySummary, tokens_per_s};
use crate::text::{capitalised, duration, percent};
use crate::trace::{Category, Ns, Phase};
use crate::view::{Bar, Block, Cell, Tone, Unit, bar, bars, part, table, tile};

const METHOD: &str = "A profiler slows the host and hardly the GPU, so it makes stalls that the program does not have. \
    The run is played again with that cost taken out. The result is an estimate: time the program with the profiler \
    off to confirm it.";

/// How long the steps of one phase take or, in a run without steps, the window.
pub struct PaceRow {
    /// Absent for the window.
    pub phase: Option<Phase>,
    /// Such as "Decode step".
    pub title: String,
    /// On one GPU.
    pub steps: Option<u64>,
    pub recorded: Ns,
    pub unprofiled: Estimate,
    tokens_per_step: Option<f64>,
}

impl PaceRow {
    /// The tokens a second if a step took `period`.
    pub fn rate(&self, period: Ns) -> Cell {
        Unit::Estimate.of(self.tokens_per_step.map(|tokens| tokens_per_s(tokens, period)))
    }

    pub fn rate_in_words(&self, period: Ns) -> Option<String> {
        let rate = self.rate(period);
        if rate == Cell::Empty { None } else { Some(format!("{} tokens/s", rate.text())) }
    }
}

pub fn paces(replay: &ReplaySummary, window: Ns) -> Vec<PaceRow> {
    if replay.phases.is_empty() {
        let title = "Window".into();
        let unprofiled = replay.window;
        return vec![PaceRow { phase: None, title, steps: None, recorded: window, unprofiled, tokens_per_step: None }];
    }
    let rows = replay.phases.iter().map(|row| PaceRow {
        phase: Some(row.phase),
        title: match row.phase {
            Phase::Unknown if replay.phases.len() == 1 => "Step".into(),
            Phase::Unknown => "Other step".into(),
            phase => format!("{} step", capitalised(phase.name())),
        },
        steps: Some(row.steps),
        recorded: row.times.recorded_ns,
        unprofiled: row.times.unprofiled,
        tokens_per_step: row.mean_tokens,
    });
    rows.collect()
}

/// "4.91 to 5.32 ms", or "807 µs to 1.27 ms".
pub fn range_of(estimate: Estimate) -> String {
    let [low, high] = [estimate.low_ns, estimate.high_ns].map(duration);
    match low.split_once(' ') {
        _ if low == high => low,
        Some((number, unit)) if high.ends_with(&format!(" {unit}")) => format!("{number} to {high}"),
        _ => format!("{low} to {high}"),
    }
}

impl From<PathCause> for Tone {
    fn from(cause: PathCause) -> Self {
        match cause {
            PathCause::Compute => "compute".into(),
            PathCause::Collective => Category::Collective.into(),
            PathCause::Copy => Category::Copy.into(),
            PathCause::Launching => "launching".into(),
            PathCause::HostWork => "starved".into(),
            PathCause::Profiler => "profiler".into(),
            PathCause::Latency => "glue".into(),
            PathCause::Unexplained => "other".into(),
        }
    }
}

/// A critical path, summed by cause.
pub fn path_bar(label: &str, times: impl IntoIterator<Item = (PathCause, Ns)>) -> Bar {
    let times = times.into_iter().filter(|(_, time)| *time >= NOISE);
    let parts: Vec<_> = times.map(|(cause, time)| part(cause.title(), cause, time)).collect();
    let length = parts.iter().map(|part| part.value).sum();
    bar(label, parts, Unit::Time.format(length))
}

pub fn page(report: &Report) -> Vec<Block> {
    let window = report.window.span.duration();
    let mut blocks = blocks_of(&report.analysis.replay, |replay| {
        let mut blocks = vec![Block::Text(METHOD.into()), tiles(replay, window), pace_table(replay, window)];
        blocks.extend([path_chart(&replay.path), path_table(&replay.path), cost_table(&replay.costs)]);
        blocks.extend(replay.caveats.iter().map(|caveat| Block::Text(caveat.to_string())));
        blocks
    });
    if !report.analysis.replay.is_present() && !report.findings.is_empty() {
        blocks.push(Block::Text("So the findings rest on the run as recorded, with the profiler's cost in it.".into()));
    }
    blocks
}

fn tiles(replay: &ReplaySummary, window: Ns) -> Block {
    let share_at = |unprofiled: Ns| (window - unprofiled).max(Ns::ZERO).pct_of(window);
    let Estimate { likely_ns, low_ns, high_ns } = replay.window;
    let range = format!("of the window: {} to {}", percent(share_at(high_ns)), percent(share_at(low_ns)));
    let coverage = if replay.replayed_pct < 100.0 { "of the window, standing for the rest" } else { "of the window" };
    Block::Tiles(vec![
        tile("The profiler's share", Unit::Percent.of(share_at(likely_ns)), range),
        tile("The replay's error", Unit::Percent.of(replay.error_pct), "unedited, against the recorded times"),
        tile("Replayed", Unit::Percent.of(replay.replayed_pct), coverage),
    ])
}

fn pace_table(replay: &ReplaySummary, window: Ns) -> Block {
    let about = if replay.phases.is_empty() {
        "The run has no steps that repeat, so this is the length of the window."
    } else {
        "Mean periods, from one step's start to the next. The last step has none."
    };
    table("Recorded and unprofiled", about, paces(replay, window))
        .column("What", |row| row.title.clone())
        .column("Steps", |row| row.steps)
        .column("Recorded", |row| row.recorded)
        .column("Unprofiled", |row| row.unprofiled.likely_ns)
        .column("Range", |row| range_of(row.unprofiled))
        .column("Tokens/s recorded", |row| row.rate(row.recorded))
        .column("Tokens/s unprofiled", |row| row.rate(row.unprofiled.likely_ns))
        .block()
}

fn path_chart(path: &[PathRow]) -> Block {
    let about = "The chain of work, across hosts and GPUs, that fixes when the run ends. Only what is on it is worth \
        making faster.";
    let rows = [
        path_bar("Recorded", path.iter().map(|row| (row.cause, row.recorded_ns))),
        path_bar("Unprofiled", path.iter().map(|row| (row.cause, row.unprofiled_ns))),
    ];
    Block::Bars(bars("The critical path", about, rows))
}

fn path_table(path: &[PathRow]) -> Block {
    let recorded: Ns = path.iter().map(|row| row.recorded_ns).sum();
    let unprofiled: Ns = path.iter().map(|row| row.unprofiled_ns).sum();
    let about = "Without the profiler the path may take another way, so not all of the profiler's time is won back.";
    table(
        "The critical path by cause",
        about,
        path.iter().filter(|row| row.recorded_ns.max(row.unprofiled_ns) >= NOISE),
    )
    .column("Cause", |row| Cell::tag(row.cause.title(), row.cause))
    .column("Recorded", |row| row.recorded_ns)
    .column("Share recorded", |row| share(row.recorded_ns, recorded))
    .column("Unprofiled", |row| row.unprofiled_ns)
    .column("Share unprofiled", |row| share(row.unprofiled_ns, unprofiled))
    .block()
}

fn cost_table(costs: &[CostRow]) -> Block {
    let about = "Host time lengthens the window only where the GPU waits for it, so the last figures do not add up. \
        Each is for that cost alone.";
    table("What the profiler cost", about, costs)
        .column("Mechanism", |row| mechanism(row.source))
        .column("Read from this trace", |row| if row.is_from_trace { "yes" } else { "no, assumed" })
        .column("Host time", |row| row.host_ns)
        .column("Added to the window", |row| row.window_gain.likely_ns)
        .column("Range", |row| range_of(row.window_gain))
        .block()
}

fn mechanism(source: CostSource) -> &'static str {
    match source {
        CostSource::GraphNodes => "Tracing graph nodes",
        CostSource::Calls => "Tracing CUDA calls",
        CostSource::Ranges => "Recording ranges",
        CostSource::Operators => "Recording operators",
        CostSource::PythonFrames => "Recording Python stacks",
        CostSource::Flushes => "Flushing buffers",
    }
}
