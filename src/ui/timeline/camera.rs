//! Where the timeline looks. It outlives the tab, so coming back finds it as it was left.

use leptos::prelude::*;

use crate::timeline::Hit;
use crate::trace::{Ns, Span};

const SHORTEST_VIEW: Ns = Ns(200);
/// How far the view may pass either end of the trace, as a share of the trace's length.
const OVERSHOOT: f64 = 0.02;
/// The room on either side of something framed, as a share of its length.
const FRAME_MARGIN: f64 = 0.04;

/// Which match is chosen, and of how many.
#[derive(Clone, Copy)]
pub struct SearchPosition {
    pub number: u64,
    pub count: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Camera {
    /// The time that is in view.
    pub span: RwSignal<Span>,
    /// Whether each group of lanes is open.
    pub open: RwSignal<Vec<bool>>,
    pub selection: RwSignal<Option<Span>>,
    /// The whole trace.
    pub extent: RwSignal<Span>,
    /// How far the lanes are scrolled.
    pub top_px: StoredValue<i32>,
    pub chosen: RwSignal<Option<Hit>>,
    pub search: RwSignal<String>,
    pub search_position: RwSignal<Option<SearchPosition>>,
    /// The group of the GPU that the last place shown is about.
    pub culprit_group: RwSignal<Option<usize>>,
    /// Another window may have other lanes, among which the chosen event's row would mean something else.
    pub lane_count: StoredValue<usize>,
}

impl Camera {
    /// A span that passes an end of the trace is moved back, and is shortened only if it is longer than the trace.
    pub fn look_at(self, span: Span) {
        let extent = self.extent.get_untracked();
        let bounds = extent.padded(extent.duration().scaled(OVERSHOOT).max(SHORTEST_VIEW));
        let length = span.duration().clamp(SHORTEST_VIEW, bounds.duration());
        let start = (span.middle() - length.scaled(0.5)).min(bounds.end - length).max(bounds.start);
        self.span.set(Span::new(start, start + length));
    }

    /// Looks at a span with a margin around it.
    pub fn frame(self, span: Span) {
        self.look_at(span.padded(span.duration().scaled(FRAME_MARGIN)));
    }

    /// Moves by a share of the view's length.
    pub fn pan(self, share: f64) {
        let span = self.span.get_untracked();
        self.look_at(span.shifted(span.duration().scaled(share)));
    }

    /// Moves the middle of the view to a share of the whole trace.
    pub fn seek(self, share: f64) {
        let extent = self.extent.get_untracked();
        let span = self.span.get_untracked();
        let middle = extent.start + extent.duration().scaled(share);
        self.look_at(span.shifted(middle - span.middle()));
    }

    /// Multiplies the view's length, and keeps still the moment at `pivot`, a share of the view.
    pub fn zoom(self, factor: f64, pivot: f64) {
        let length = self.span.get_untracked().duration().scaled(factor).max(SHORTEST_VIEW);
        let start = self.moment(pivot) - length.scaled(pivot);
        self.look_at(Span::new(start, start + length));
    }

    /// The moment at a share of the view.
    pub fn moment(self, share: f64) -> Ns {
        let span = self.span.get_untracked();
        span.start + span.duration().scaled(share)
    }
}
