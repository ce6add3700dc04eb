//! The three points that a frontier's chart rings and its table lists first.

use crate::plan::search::Tradeoff;
use crate::view::{Cell, Mark, Point, Series, series};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Highlight {
    BestInside,
    BestOverall,
    QuickestInside,
}

impl Highlight {
    const ALL: [Self; 3] = [Self::BestInside, Self::BestOverall, Self::QuickestInside];

    fn legend(self) -> &'static str {
        match self {
            Self::BestInside => "Best per GPU inside the limits",
            Self::BestOverall => "Best overall",
            Self::QuickestInside => "Quickest inside the limits",
        }
    }

    fn tone(self) -> &'static str {
        match self {
            Self::BestInside => "accent",
            Self::BestOverall => "wait",
            Self::QuickestInside => "moe",
        }
    }

    fn tag(self) -> Cell {
        let text = match self {
            Self::BestInside => "best per GPU",
            Self::BestOverall => "best, over a limit",
            Self::QuickestInside => "quickest",
        };
        Cell::Tag(text.into(), self.tone().into())
    }

    /// The entry that has this highlight. Of equals, it is the first.
    fn find<T>(self, entries: &[ChartEntry<T>]) -> Option<&ChartEntry<T>> {
        // The second figure breaks ties in the first.
        let merit = |entry: &ChartEntry<T>| {
            let Tradeoff { latency, tokens_per_gpu_s } = entry.tradeoff;
            match self {
                Self::BestInside | Self::BestOverall => (tokens_per_gpu_s, -latency.0),
                Self::QuickestInside => (-latency.0, tokens_per_gpu_s),
            }
        };
        entries
            .iter()
            .filter(|entry| !entry.is_reference && (entry.is_inside_limits || self == Self::BestOverall))
            .reduce(|best, next| if merit(next) > merit(best) { next } else { best })
    }
}

/// A deployment or an instance, with what a chart needs to know of it.
pub struct ChartEntry<T> {
    pub item: T,
    pub point: Point,
    pub tradeoff: Tradeoff,
    pub is_inside_limits: bool,
    /// It is there for comparison, and is never highlighted.
    pub is_reference: bool,
}

pub struct TableEntry<'a, T> {
    pub entry: &'a ChartEntry<T>,
    highlight: Option<Highlight>,
}

impl<T> TableEntry<'_, T> {
    pub fn highlight_tag(&self) -> Option<Cell> {
        self.highlight.map(Highlight::tag)
    }
}

pub fn rings<T>(entries: &[ChartEntry<T>]) -> Vec<Series> {
    let ring = |highlight: Highlight| {
        let point = highlight.find(entries).map(|entry| entry.point.clone());
        series(highlight.legend(), highlight.tone(), Mark::Rings, point)
    };
    Highlight::ALL.map(ring).into()
}

/// Lists the highlighted entries, those inside the limits, those outside, and the references, each from the highest
/// rate down. An entry with several highlights shows the first.
pub fn table_order<T>(entries: &[ChartEntry<T>]) -> Vec<TableEntry<'_, T>> {
    let mut rows: Vec<_> = entries.iter().map(|entry| TableEntry { entry, highlight: None }).collect();
    for highlight in Highlight::ALL {
        if let Some(found) = highlight.find(entries)
            && let Some(row) = rows.iter_mut().find(|row| std::ptr::eq(row.entry, found))
        {
            row.highlight.get_or_insert(highlight);
        }
    }
    let section = |row: &TableEntry<T>| {
        (row.highlight.is_none(), row.highlight, row.entry.is_reference, !row.entry.is_inside_limits)
    };
    let rate = |row: &TableEntry<T>| row.entry.tradeoff.tokens_per_gpu_s;
    rows.sort_by(|a, b| section(a).cmp(&section(b)).then(rate(b).total_cmp(&rate(a))));
    rows
}
