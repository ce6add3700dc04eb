//! What a page shows, as data. The browser draws it, and the same blocks become Markdown and CSV.

pub mod csv;
pub mod markdown;
use serde::{Deserialize, Serialize};

use crate::text;
use crate::trace::{Category, Ns, Phase, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Block {
    Heading(String),
    /// Names between backticks.
    Text(String),
    Command(String),
    Absent(Unavailable),
    Tiles(Vec<Tile>),
    Bars(Bars),
    Plot(Plot),
    Table(Table),
    /// Alternatives, of which the reader sees one at a time.
    Choice(Vec<(String, Vec<Block>)>),
}

/// Why something cannot be shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unavailable {
    pub reason: String,
    /// What would supply it: a sentence with the flag between backticks.
    pub remedy: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tile {
    pub label: String,
    pub value: Cell,
    pub note: String,
}

pub fn tile(label: &str, value: impl Into<Cell>, note: impl Into<String>) -> Tile {
    Tile { label: label.into(), value: value.into(), note: note.into() }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    Count,
    /// A whole number that is a name, such as a pid.
    Id,
    Number,
    Percent,
    PercentChange,
    Time,
    TimeChange,
    Moment,
    Bytes,
    BytesPerSecond,
    /// Bytes, written in GiB as data sheets count them.
    Memory,
    Dollars,
    /// A predicted number, of which only three digits are worth showing.
    Estimate,
}

impl Unit {
    pub fn of(self, value: impl Into<Option<f64>>) -> Cell {
        value.into().filter(|value| value.is_finite()).map_or(Cell::Empty, |value| Cell::Amount(self, value))
    }

    pub fn format(self, value: f64) -> String {
        let sign = if value > 0.0 { "+" } else { "" };
        match self {
            Self::Count => text::count(value.round() as u64),
            Self::Id => format!("{value}"),
            Self::Number => text::significant(value),
            Self::Percent => text::percent(value),
            Self::PercentChange => format!("{value:+.1}%"),
            Self::Time => text::duration(Ns::rounded(value)),
            Self::TimeChange => format!("{sign}{}", text::duration(Ns::rounded(value))),
            Self::Moment => text::moment(Ns::rounded(value)),
            Self::Bytes => text::bytes(value),
            Self::BytesPerSecond => format!("{}/s", text::bytes(value)),
            Self::Estimate if (1e-7..0.01).contains(&value) => {
                format!("{value:.*}", (1.0 - value.log10().floor()) as usize)
            }
            Self::Estimate => text::significant(rounded(value, 3)),
            Self::Memory => format!("{} GiB", text::significant(value / f64::from(1 << 30))),
            Self::Dollars if (1.0..100.0).contains(&value) => format!("${value:.2}"),
            Self::Dollars if value < 1.0 => format!("${}", Self::Estimate.format(value)),
            Self::Dollars => format!("${}", text::significant(value)),
        }
    }
}

/// To so many significant digits.
pub fn rounded(value: f64, digits: i32) -> f64 {
    let step = 10f64.powi(value.abs().max(1e-9).log10().floor() as i32 + 1 - digits);
    (value / step).round() * step
}

/// The name of a colour in the style sheet. One thing has one colour everywhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tone(pub String);

impl From<&str> for Tone {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl From<Category> for Tone {
    fn from(category: Category) -> Self {
        Self(format!("{category:?}").to_lowercase())
    }
}

impl From<Phase> for Tone {
    fn from(phase: Phase) -> Self {
        phase.name().into()
    }
}

impl Tone {
    /// For things that have no colour of their own.
    pub fn nth(index: usize) -> Self {
        Self(format!("series-{}", index % 8))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    Empty,
    Text(String),
    /// Names between backticks.
    Prose(String),
    /// Text out of a trace.
    Name {
        short: String,
        full: String,
    },
    Tag(String, Tone),
    Amount(Unit, f64),
}

impl Cell {
    pub fn name(name: &str) -> Self {
        Self::Name { short: text::truncated(name, 100), full: name.into() }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Empty => "–".into(),
            Self::Text(text) | Self::Prose(text) | Self::Name { short: text, .. } | Self::Tag(text, _) => text.clone(),
            Self::Amount(unit, value) => unit.format(*value),
        }
    }

    pub fn amount(&self) -> Option<f64> {
        if let Self::Amount(_, value) = self { Some(*value) } else { None }
    }
}

macro_rules! cell_from {
    ($($from:ty: |$value:ident| $cell:expr;)*) => {$(
        impl From<$from> for Cell {
            fn from($value: $from) -> Self {
                $cell
            }
        }
    )*};
}

cell_from! {
    Ns: |time| Unit::Time.of(time.as_f64());
    u64: |count| Unit::Count.of(count as f64);
    u32: |count| Unit::Count.of(f64::from(count));
    &str: |text| Cell::Text(text.into());
    String: |text| Cell::Text(text);
    Category: |category| Cell::Tag(category.title().into(), category.into());
    Phase: |phase| Cell::Tag(phase.name().into(), phase.into());
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub title: String,
    pub about: String,
    /// The name of its file in the bundle, if it has one.
    pub csv: Option<String>,
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub cells: Vec<Cell>,
    /// Where it is on the timeline.
    pub place: Option<Span>,
    pub pick: Option<Pick>,
}

/// Makes a row or a point selectable. Those with one key stand for one thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pick {
    pub key: String,
    /// On its button.
    pub verb: String,
}

/// Builds a table column by column.
pub struct TableOf<T> {
    items: Vec<T>,
    table: Table,
}

pub fn table<T>(title: &str, about: impl Into<String>, items: impl IntoIterator<Item = T>) -> TableOf<T> {
    let items = Vec::from_iter(items);
    let rows = vec![Row::default(); items.len()];
    TableOf { items, table: Table { title: title.into(), about: about.into(), csv: None, columns: Vec::new(), rows } }
}

impl<T> TableOf<T> {
    pub fn column<C: Into<Cell>>(mut self, heading: &str, cell: impl Fn(&T) -> C) -> Self {
        self.table.columns.push(heading.into());
        self.table.rows.iter_mut().zip(&self.items).for_each(|(row, item)| row.cells.push(cell(item).into()));
        self
    }

    pub fn places(mut self, place: impl Fn(&T) -> Span) -> Self {
        self.table.rows.iter_mut().zip(&self.items).for_each(|(row, item)| row.place = Some(place(item)));
        self
    }

    pub fn picks(mut self, verb: &str, key: impl Fn(&T) -> String) -> Self {
        let pick = |item| Some(Pick { key: key(item), verb: verb.into() });
        self.table.rows.iter_mut().zip(&self.items).for_each(|(row, item)| row.pick = pick(item));
        self
    }

    pub fn csv(mut self, name: &str) -> Self {
        self.table.csv = Some(name.into());
        self
    }

    pub fn block(self) -> Block {
        Block::Table(self.table)
    }
}

impl Table {
    /// The columns that say something in some row.
    pub fn filled_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|index| self.rows.iter().any(|row| row.cells[*index] != Cell::Empty)).collect()
    }
}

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
    /// Where the first part begins: zero, but for a waterfall.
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

pub fn bar(label: impl Into<Cell>, parts: impl IntoIterator<Item = Part>, note: impl Into<String>) -> Bar {
    Bar {
        label: label.into(),
        offset: 0.0,
        parts: parts.into_iter().filter(|part| part.value != 0.0).collect(),
        note: note.into(),
    }
}

/// Of times.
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
    pub limit: Option<(String, f64)>,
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
