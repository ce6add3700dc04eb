//! The Analyze workspace.

mod bundle;
mod capture;
mod compare;
mod corrections;
mod findings;
mod guide;
mod options;
mod outline;
mod panel;
mod report_page;
mod scroll;
mod sharing;
mod sql;
mod stretch;
mod tabs;
mod top_bar;
mod welcome;
mod what_if;

use leptos::prelude::*;

use self::panel::LastingViews;
pub use self::top_bar::actions;
pub use super::analyzer::Analyzer;

/// Gives a function that draws the workspace. What it keeps between two drawings lasts while Plan is shown.
pub fn workspace(analyzer: Analyzer) -> impl Fn() -> AnyView + Copy {
    let start_afresh = move |_: Option<&LastingViews>| {
        analyzer.runs_opened.track();
        LastingViews::default()
    };
    // The memo owns the views' signals, so a new run disposes of them. Each new value counts as a change.
    let lasting = Memo::new_with_compare(start_afresh, |_, _| true);
    move || {
        if analyzer.runs_opened.get() == 0 {
            return welcome::page(analyzer);
        }
        let lasting = lasting.get();
        untrack(|| tabs::report(analyzer, lasting))
    }
}
