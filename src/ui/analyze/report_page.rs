//! Shows any of the pages that the worker describes as blocks.

use leptos::prelude::*;

use crate::pages::Page;
use crate::ui::analyzer::Analyzer;
use crate::ui::blocks::{self, Links};
use crate::worker::messages::ShowPage;

/// Rows and points lead to the timeline, unless the report is a saved one and so has none.
pub fn timeline_links(analyzer: Analyzer) -> Links {
    let place = analyzer.has_events().then(|| Callback::new(move |place| analyzer.show_on_timeline(place)));
    Links { place, ..Links::default() }
}

pub fn page(analyzer: Analyzer, page: Page) -> AnyView {
    let links = timeline_links(analyzer);
    let answer = analyzer.fetch(ShowPage { page });
    (move || answer.get().map(|described| blocks::draw(described, links))).into_any()
}
