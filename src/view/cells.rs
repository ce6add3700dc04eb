//! Single values, with the unit that formats them and the colour that marks them.

use serde::{Deserialize, Serialize};

use crate::text;
use crate::trace::{Category, Ns, Phase};

/// A longer name is cut short in a table, and shown whole on request.
pub const MOST_NAME_CHARS: usize = 100;

/// The style sheet has `series-0` to `series-7`.
const SERIES_TONES: usize = 8;

/// A smaller number would be written as zero.
const SMALLEST_NUMBER: f64 = 0.001;

const GIB: f64 = (1 << 30) as f64;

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
    /// The cell is empty where the value is absent or not finite.
    pub fn of(self, value: impl Into<Option<f64>>) -> Cell {
        match value.into() {
            Some(value) if value.is_finite() => Cell::Amount(self, value),
            _ => Cell::Empty,
        }
    }

    pub fn format(self, value: f64) -> String {
        let sign = if value > 0.0 { "+" } else { "" };
        match self {
            Self::Count => text::count(value.round() as u64),
            Self::Id => format!("{value}"),
            Self::Number if value > 0.0 && value < SMALLEST_NUMBER => format!("<{SMALLEST_NUMBER}"),
            Self::Number => text::significant(value),
            Self::Percent => text::percent(value),
            Self::PercentChange => format!("{value:+.1}%"),
            Self::Time => text::duration(Ns::rounded(value)),
            Self::TimeChange => format!("{sign}{}", text::duration(Ns::rounded(value))),
            Self::Moment => text::moment(Ns::rounded(value)),
            Self::Bytes => text::bytes(value),
            Self::BytesPerSecond => format!("{}/s", text::bytes(value)),
            Self::Estimate if (1e-7..0.01).contains(&value) => {
                // Small values keep two significant digits, where a fixed number of decimals would leave none.
                let decimals = (1.0 - value.log10().floor()) as usize;
                format!("{value:.decimals$}")
            }
            Self::Estimate => text::significant(rounded(value, 3)),
            Self::Memory => format!("{} GiB", text::significant(value / GIB)),
            Self::Dollars if (1.0..100.0).contains(&value) => format!("${value:.2}"),
            Self::Dollars if value < 1.0 => format!("${}", Self::Estimate.format(value)),
            Self::Dollars => format!("${}", text::significant(value)),
        }
    }
}

/// Rounds to a number of significant digits.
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
        let name = match category {
            Category::Gemm => "gemm",
            Category::Attention => "attention",
            Category::Moe => "moe",
            Category::Norm => "norm",
            Category::Rope => "rope",
            Category::Activation => "activation",
            Category::KvCache => "kvcache",
            Category::Sampling => "sampling",
            Category::Quantisation => "quantisation",
            Category::Glue => "glue",
            Category::Other => "other",
            Category::Graph => "graph",
            Category::Collective => "collective",
            Category::Copy => "copy",
        };
        name.into()
    }
}

impl From<Phase> for Tone {
    fn from(phase: Phase) -> Self {
        let name = match phase {
            Phase::Prefill => "prefill",
            Phase::Mixed => "mixed",
            Phase::Decode => "decode",
            Phase::Unknown => "unknown",
        };
        name.into()
    }
}

impl Tone {
    /// One of a cycle of colours, for things that have none of their own.
    pub fn nth(index: usize) -> Self {
        Self(format!("series-{}", index % SERIES_TONES))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    Empty,
    Text(String),
    /// Sentences, with any names between backticks.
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
        Self::Name { short: text::truncated(name, MOST_NAME_CHARS), full: name.into() }
    }

    pub fn tag(text: &str, tone: impl Into<Tone>) -> Self {
        Self::Tag(text.into(), tone.into())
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
