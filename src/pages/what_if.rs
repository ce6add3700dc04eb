//! What a run would come to after some changes, beside the unprofiled run.

use enum_map::EnumMap;

use super::replay::{PaceRow, paces, path_bar, range_of};
use crate::replay::{Bottleneck, Prediction};
use crate::report::replay::{Estimate, PathCause, ReplaySummary};
use crate::text::percent;
use crate::trace::Ns;
use crate::view::{Block, Cell, Tile, Unit, bars, table, tile};

/// The replay's answer to some changes.
pub struct ChangedRun {
    pub prediction: Prediction,
    pub limit: Option<Bottleneck>,
    pub path: EnumMap<PathCause, Ns>,
}

struct PaceChange {
    before: PaceRow,
    after: Estimate,
}

impl PaceChange {
    fn now(&self) -> Ns {
        self.before.unprofiled.likely_ns
    }

    fn percent(&self) -> Cell {
        if self.after.likely_ns == self.now() {
            return "none".into();
        }
        Unit::PercentChange.of((self.after.likely_ns - self.now()).pct_of(self.now()))
    }

    fn title(&self) -> String {
        self.before.title.clone()
    }
}

/// `window` is the recorded window's length.
pub fn blocks(replay: &ReplaySummary, window: Ns, changed: &ChangedRun) -> Vec<Block> {
    let change_of = |before: PaceRow| {
        let after = match before.phase {
            Some(phase) => changed.prediction.phases[phase]?,
            None => changed.prediction.window,
        };
        Some(PaceChange { before, after })
    };
    let changes: Vec<_> = paces(replay, window).into_iter().filter_map(change_of).collect();
    let mut tiles: Vec<_> = changes.iter().map(pace_tile).collect();
    if let Some(limit) = &changed.limit {
        let share = format!("{} of the critical path", percent(100.0 * limit.share));
        tiles.push(tile("The limit", limit.cause.title(), share));
    }
    let paths = [
        path_bar("Now", replay.path.iter().map(|row| (row.cause, row.unprofiled_ns))),
        path_bar("After", changed.path),
    ];
    vec![Block::Tiles(tiles), change_table(&changes), Block::Bars(bars("The critical path, now and after", "", paths))]
}

fn pace_tile(change: &PaceChange) -> Tile {
    let mut note = range_of(change.after);
    if let Some(rate) = change.before.rate_in_words(change.after.likely_ns) {
        note += &format!("; {rate}");
    }
    tile(&change.title(), change.after.likely_ns, note)
}

fn change_table(changes: &[PaceChange]) -> Block {
    table("Now and after", "Both are estimates for the run without the profiler.", changes)
        .column("What", |change| change.title())
        .column("Now", |change| change.now())
        .column("After", |change| change.after.likely_ns)
        .column("Change", |change| change.percent())
        .column("Tokens/s now", |change| change.before.rate(change.now()))
        .column("Tokens/s after", |change| change.before.rate(change.after.likely_ns))
        .block()
}
