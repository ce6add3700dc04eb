//! What clicking a row or a point does.

use leptos::prelude::*;

use crate::trace::Span;
use crate::view::Pick;

#[derive(Clone, Copy, Default)]
pub struct Links {
    /// Shows a stretch of time on the timeline.
    pub place: Option<Callback<Span>>,
    /// Is called with the key of a `Pick`.
    pub pick: Option<Callback<String>>,
    /// The keys that are picked. They are kept apart from the blocks, so that a pick redraws no table.
    pub picked: Option<Memo<Vec<String>>>,
    /// The alternatives that the reader chose, where they should outlast a redrawing.
    pub chosen: Option<StoredValue<Vec<String>>>,
}

impl Links {
    /// What leads to a place on the timeline, if there is both a place and a timeline.
    pub fn action_for_place(self, place: Option<Span>) -> Option<impl Fn() + Copy + use<>> {
        let place = place?;
        let show = self.place?;
        Some(move || show.run(place))
    }

    pub(super) fn run_pick(self, pick: Option<Pick>) {
        if let Some(pick) = pick
            && let Some(choose) = self.pick
        {
            choose.run(pick.key);
        }
    }

    pub(super) fn is_picked(self, pick: Option<&Pick>) -> bool {
        self.picked.zip(pick).is_some_and(|(picked, pick)| picked.read().contains(&pick.key))
    }
}
