//! Where the timeline looks. It outlives the tab, so coming back finds it as it was left.

use leptos::prelude::*;

use crate::trace::{Ns, Span};

const SHORTEST: Ns = Ns(200);

#[derive(Clone, Copy)]
pub struct Camera {
    pub span: RwSignal<Span>,
    /// For each group of lanes.
    pub open: RwSignal<Vec<bool>>,
    pub selection: RwSignal<Option<Span>>,
    pub extent: RwSignal<Span>,
}

impl Camera {
    pub fn new() -> Self {
        let (span, open, selection, extent) = Default::default();
        Self { span, open, selection, extent }
    }

    /// Keeps the view's length if it can, and the view on the trace.
    pub fn look_at(self, span: Span) {
        let extent = self.extent.get_untracked();
        let bounds = extent.padded(extent.duration().scaled(0.02).max(SHORTEST));
        let length = span.duration().clamp(SHORTEST, bounds.duration());
        let start = (span.middle() - length.scaled(0.5)).min(bounds.end - length).max(bounds.start);
        self.span.set(Span::new(start, start + length));
    }

    /// With a margin around it.
    pub fn frame(self, span: Span) {
        self.look_at(span.padded(span.duration().scaled(0.04)));
    }

    /// By a share of the view's length.
    pub fn pan(self, share: f64) {
        let span = self.span.get_untracked();
        self.look_at(span.shifted(span.duration().scaled(share)));
    }

    /// Multiplies the view's length, and keeps still the moment at `pivot`, a share of the view.
    pub fn zoom(self, factor: f64, pivot: f64) {
        let length = self.span.get_untracked().duration().scaled(factor).max(SHORTEST);
        let start = self.moment(pivot) - length.scaled(pivot);
        self.look_at(Span::new(start, start + length));
    }

    pub fn moment(self, share: f64) -> Ns {
        let span = self.span.get_untracked();
        span.start + span.duration().scaled(share)
    }
}
