//! The geometry of a bar chart, as shares of its width.

use super::cells::Tone;
use super::charts::{Bar, Bars, LegendEntry, Part, distinct};
use crate::text::percent;
use crate::trace::ratio;

/// A part this wide, as a share of the chart, has room for its figure.
const NARROWEST_LABELLED: f64 = 0.07;
/// With more bars than this, they are drawn thin.
const MOST_TALL_BARS: usize = 16;

pub struct BarStack {
    /// Where the first segment begins.
    pub offset: f64,
    pub segments: Vec<BarSegment>,
}

pub struct BarSegment {
    pub width: f64,
    pub tone: Tone,
    /// Its name and size, for the pointer and for screen readers.
    pub title: String,
    /// What is written on it.
    pub figure: Option<String>,
}

fn length(bar: &Bar) -> f64 {
    bar.parts.iter().map(|part| part.value).sum()
}

impl Bars {
    pub fn is_empty(&self) -> bool {
        self.rows.iter().all(|bar| bar.parts.is_empty())
    }

    pub fn is_tall(&self) -> bool {
        self.normalised && self.rows.len() <= MOST_TALL_BARS
    }

    /// Empty where each bar is one part and named for it, as a legend would only repeat the labels.
    pub fn legend(&self) -> Vec<LegendEntry> {
        if self.rows.iter().all(|bar| bar.parts.iter().all(|part| part.name == bar.label.text())) {
            return Vec::new();
        }
        let parts = self.rows.iter().flat_map(|bar| &bar.parts);
        distinct(parts.map(|part| LegendEntry { name: part.name.clone(), tone: part.tone.clone() }))
    }

    /// One for each row.
    pub fn stacks(&self) -> Vec<BarStack> {
        // A waterfall can reach below zero.
        let left = self.rows.iter().map(|bar| bar.offset).fold(0.0, f64::min);
        let right = self.rows.iter().map(|bar| bar.offset + length(bar)).fold(0.0, f64::max);
        let stacks = self.rows.iter().map(|bar| {
            let full_width = if self.normalised { length(bar) } else { right - left };
            let segments = bar.parts.iter().map(|part| self.segment(bar, part, full_width)).collect();
            BarStack { offset: ratio(bar.offset - left, full_width), segments }
        });
        stacks.collect()
    }

    fn segment(&self, bar: &Bar, part: &Part, full_width: f64) -> BarSegment {
        let share = percent(100.0 * ratio(part.value, length(bar)));
        let width = ratio(part.value, full_width);
        BarSegment {
            width,
            tone: part.tone.clone(),
            title: format!("{}: {} ({share})", part.name, self.unit.format(part.value)),
            figure: (self.normalised && width >= NARROWEST_LABELLED).then_some(share),
        }
    }
}
