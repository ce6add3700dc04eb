//! Shows any of the pages that the worker describes as blocks.

use leptos::prelude::*;

use crate::pages::Page;
use crate::ui::analyzer::{Analyzer, TimelineAim};
use crate::ui::blocks::{self, Links};
use crate::worker::messages::ShowPage;

/// Rows and points lead to the timeline, unless the report is a saved one and so has none.
pub fn timeline_links(analyzer: Analyzer) -> Links {
    let show = move |place| analyzer.show_on_timeline(TimelineAim::Place(place), None);
    let place = analyzer.has_events().then(|| Callback::new(show));
    Links { place, ..Links::default() }
}

pub fn page(analyzer: Analyzer, page: Page) -> AnyView {
    let answer = analyzer.fetch(ShowPage { page });
    let links = timeline_links(analyzer);
    (move || answer.get().map(|described| blocks::draw(described, links))).into_any()
}
