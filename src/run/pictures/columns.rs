//! Cuts a span into equal columns, and gives each one colour.

use enum_map::EnumMap;

use crate::report::picture::{Fill, PictureLabel, PictureLane};
use crate::trace::{Ns, Span};

pub const COLUMNS: usize = 800;

/// A narrower event has no room for its name.
pub const FEWEST_LABELLED_COLUMNS: usize = 50;

/// One lane in the making.
pub struct LaneTally {
    span: Span,
    times: Vec<EnumMap<Fill, Ns>>,
    labels: Vec<PictureLabel>,
}

impl LaneTally {
    pub fn new(span: Span) -> Self {
        Self { span, times: vec![EnumMap::default(); COLUMNS], labels: Vec::new() }
    }

    pub fn column(&self, index: usize) -> Span {
        let edge = |index: usize| self.span.start + self.span.duration().scaled(index as f64 / COLUMNS as f64);
        Span::new(edge(index), edge(index + 1))
    }

    /// The moment's distance from the start, in columns.
    fn position(&self, moment: Ns) -> f64 {
        (moment - self.span.start).share_of(self.span.duration()).clamp(0.0, 1.0) * COLUMNS as f64
    }

    fn touched_by(&self, span: Span) -> std::ops::Range<usize> {
        self.position(span.start).floor() as usize..self.position(span.end).ceil() as usize
    }

    pub fn add(&mut self, span: Span, fill: Fill) {
        for index in self.touched_by(span) {
            let time = span.clip(self.column(index)).duration();
            self.times[index][fill] += time;
        }
    }

    /// Gives the time of one fill within `span` to another.
    pub fn replace(&mut self, span: Span, old: Fill, new: Fill) {
        for index in self.touched_by(span) {
            let time = span.clip(self.column(index)).duration().min(self.times[index][old]);
            self.times[index][old] -= time;
            self.times[index][new] += time;
        }
    }

    /// Names an event, unless it is too narrow or would cover the name before it. Events must come by their starts.
    pub fn label(&mut self, span: Span, text: impl FnOnce() -> String) {
        let first_column = self.position(span.start).round() as usize;
        let columns = (self.position(span.end).round() as usize).saturating_sub(first_column);
        let is_free = self.labels.last().is_none_or(|last| last.first_column + last.columns <= first_column);
        if is_free && columns >= FEWEST_LABELLED_COLUMNS {
            self.labels.push(PictureLabel { first_column, columns, text: text().into() });
        }
    }

    /// Giving each column to its largest fill would erase everything that is narrower than a column, such as short
    /// kernels between long gaps. So what a fill loses in one column counts for it in the next that it is in, and each
    /// keeps its share of the lane.
    pub fn finish(self, title: String) -> PictureLane {
        let mut owed = EnumMap::<Fill, Ns>::default();
        let mut columns = String::new();
        for (index, mut times) in self.times.iter().copied().enumerate() {
            let width = self.column(index).duration();
            times[Fill::Nothing] = (width - times.values().copied().sum()).max(Ns::ZERO);
            for (fill, time) in times {
                owed[fill] += time;
            }
            let present = times.into_iter().filter(|(_, time)| *time > Ns::ZERO).map(|(fill, _)| fill);
            let chosen = present.max_by_key(|fill| owed[*fill]).unwrap_or(Fill::Nothing);
            owed[chosen] -= width;
            columns.push(chosen.letter());
        }
        PictureLane { title: title.into(), columns: columns.into(), labels: self.labels }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::{Category, span};

    #[test]
    fn kernels_narrower_than_a_column_keep_their_share_of_the_lane() {
        // Each column of 100 ns has a kernel of 25 ns.
        let mut lane = LaneTally::new(span(0, 80_000));
        for start in (0..80_000).step_by(100) {
            lane.add(span(start, start + 25), Fill::Work(Category::Gemm));
            lane.add(span(start + 25, start + 100), Fill::Idle);
        }
        let columns = lane.finish(String::new()).columns;
        assert_eq!((columns.matches('g').count(), columns.matches('.').count()), (200, 600));
    }
}
