//! Bar charts and plots.

use serde::{Deserialize, Serialize};

use super::cells::{Cell, Tone, Unit};
use super::tables::Pick;
use crate::trace::{Ns, Span};

/// Horizontal bars, each a stack of parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bars {
    pub title: String,
    pub about: String,
    pub unit: Unit,
    /// Whether each bar fills the width, rather than sharing a scale with the others.
    pub normalised: bool,
    pub rows: Vec<Bar>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bar {
    pub label: Cell,
    /// Where the first part begins: at zero, except in a waterfall.
    pub offset: f64,
    pub parts: Vec<Part>,
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub tone: Tone,
    pub value: f64,
}

pub fn part(name: &str, tone: impl Into<Tone>, time: Ns) -> Part {
    Part { name: name.into(), tone: tone.into(), value: time.as_f64() }
}

/// Parts of no length are left out.
pub fn bar(label: impl Into<Cell>, parts: impl IntoIterator<Item = Part>, note: impl Into<String>) -> Bar {
    Bar {
        label: label.into(),
        offset: 0.0,
        parts: parts.into_iter().filter(|part| part.value != 0.0).collect(),
        note: note.into(),
    }
}

/// A chart of times on one scale.
pub fn bars(title: &str, about: impl Into<String>, rows: impl IntoIterator<Item = Bar>) -> Bars {
    Bars { title: title.into(), about: about.into(), unit: Unit::Time, normalised: false, rows: Vec::from_iter(rows) }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plot {
    pub title: String,
    pub about: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub title: String,
    pub unit: Unit,
    pub is_log: bool,
    /// A limit, drawn as a named line across the plot.
    pub limit: Option<AxisLimit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AxisLimit {
    pub name: String,
    pub value: f64,
}

pub fn axis(title: &str, unit: Unit) -> Axis {
    Axis { title: title.into(), unit, is_log: false, limit: None }
}

impl Axis {
    pub fn log(self) -> Self {
        Self { is_log: true, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub name: String,
    pub tone: Tone,
    pub mark: Mark,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mark {
    Line,
    Area,
    Dots,
    /// Dots, each with its label beside it.
    Named,
    /// A line with a dot at each point.
    Path,
    /// Singles out points that another series draws.
    Rings,
    /// From `x` to `to_x`, and from zero to `y`. Later series cover earlier ones.
    Columns,
}

pub fn series(name: &str, tone: impl Into<Tone>, mark: Mark, points: impl IntoIterator<Item = Point>) -> Series {
    Series { name: name.into(), tone: tone.into(), mark, points: Vec::from_iter(points) }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub to_x: Option<f64>,
    pub label: Option<String>,
    pub place: Option<Span>,
    pub pick: Option<Pick>,
}

pub fn point(x: f64, y: f64) -> Point {
    Point { x, y, ..Point::default() }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LegendEntry {
    pub name: String,
    pub tone: Tone,
}

/// Each entry once, in the order in which they first come.
pub fn distinct(entries: impl IntoIterator<Item = LegendEntry>) -> Vec<LegendEntry> {
    let mut kept = Vec::new();
    for entry in entries {
        if !kept.contains(&entry) {
            kept.push(entry);
        }
    }
    kept
}
