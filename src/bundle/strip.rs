//! Turns a saved picture into a strip that can be drawn.

use crate::report::Report;
use crate::report::picture::{Fill, PictureLane};
use crate::text::{capitalised, duration};
use crate::trace::{Phase, ratio};
use crate::view::svg::{Strip, StripLabel, StripLane, StripRun};
use crate::view::{LegendEntry, Tone, distinct};

/// The legend leaves out a colour that has fewer columns than this, as nobody would find it.
const FEWEST_NAMED_COLUMNS: usize = 4;

pub struct CaptionedStrip {
    pub strip: Strip,
    pub caption: String,
}

pub fn of_finding(report: &Report, index: usize) -> Option<CaptionedStrip> {
    let picture = report.picture_of(index)?;
    let marked = report.findings.get(index)?.place()?;
    let letters: Vec<_> = picture.lanes.iter().flat_map(|lane| lane.columns.chars()).collect();
    let is_visible =
        |fill: &Fill| letters.iter().filter(|letter| **letter == fill.letter()).count() >= FEWEST_NAMED_COLUMNS;
    let legend = distinct(Fill::all().filter(is_visible).filter_map(legend_entry));
    let caption = format!(
        "{} of the timeline, as recorded. The bar under the ruler marks the finding's place. {}",
        duration(picture.span.duration()),
        picture.note.as_deref().unwrap_or_default()
    );
    let strip = Strip { span: picture.span, marked, lanes: picture.lanes.iter().map(lane).collect(), legend };
    Some(CaptionedStrip { strip, caption: caption.trim_end().into() })
}

fn lane(saved: &PictureLane) -> StripLane {
    let fills: Vec<_> = saved.columns.chars().map(Fill::of_letter).collect();
    let run = |first: usize, columns: usize, fill: Fill| {
        let share = |column: usize| ratio(column as f64, fills.len() as f64);
        Some(StripRun { from: share(first), to: share(first.saturating_add(columns)), tone: tone(fill)? })
    };
    let mut runs = Vec::new();
    let mut first = 0;
    for alike in fills.chunk_by(|left, right| left == right) {
        runs.extend(run(first, alike.len(), alike[0]));
        first += alike.len();
    }
    let labels = saved.labels.iter().filter_map(|label| {
        // The text takes its colour from where it starts.
        let fill = *fills.get(label.first_column.saturating_add(FEWEST_NAMED_COLUMNS))?;
        Some(StripLabel { on: run(label.first_column, label.columns, fill)?, text: label.text.replace('`', "") })
    });
    StripLane { title: saved.title.to_string(), labels: labels.collect(), runs }
}

fn tone(fill: Fill) -> Option<Tone> {
    Some(match fill {
        Fill::Nothing => return None,
        Fill::Work(category) => category.into(),
        Fill::Step(phase) => phase.into(),
        Fill::Waiting => "wait".into(),
        Fill::Blocked => "blocked".into(),
        Fill::Idle => "idle".into(),
        Fill::Starved => "starved".into(),
        Fill::Range => "range-0".into(),
        Fill::OtherRange => "range-1".into(),
        Fill::LaunchCall => "launch".into(),
        Fill::BlockingCall => "sync".into(),
        Fill::OtherCall => "call".into(),
    })
}

/// Ranges and steps of unknown phase are told by their lanes and labels.
fn legend_entry(fill: Fill) -> Option<LegendEntry> {
    let name = match fill {
        Fill::Nothing | Fill::Range | Fill::OtherRange | Fill::Step(Phase::Unknown) => return None,
        Fill::Work(category) => category.title().into(),
        Fill::Step(phase) => format!("{} step", capitalised(phase.name())),
        Fill::Waiting => "Waiting for a late rank".into(),
        Fill::Blocked => "Waiting behind a collective".into(),
        Fill::Idle => "Idle".into(),
        Fill::Starved => "Idle, as the host is late".into(),
        Fill::LaunchCall => "Launch call".into(),
        Fill::BlockingCall => "Blocking call".into(),
        Fill::OtherCall => "Other call".into(),
    };
    Some(LegendEntry { name, tone: tone(fill)? })
}
