//! The Analyze workspace.

mod bundle;
mod compare;
mod findings;
mod guide;
mod options;
mod sql;
mod tabs;
mod welcome;

use leptos::prelude::*;

pub use self::compare::BASELINE_ZONE;
pub use super::analyzer::Analyzer;
use super::dom;
use crate::text::duration;
use crate::ui::timeline::Camera;
use crate::worker::messages::{Download, Overview};

/// Gives what draws it. The query and the timeline's view last as long as the run, also while Plan is shown.
pub fn workspace(analyzer: Analyzer) -> impl Fn() -> AnyView + Copy {
    let fresh = move |_: Option<&_>| {
        analyzer.run.track();
        (sql::Console::new(), Camera::new())
    };
    let kept = Memo::new_with_compare(fresh, |_, _| true);
    move || match (analyzer.run.get(), kept.get()) {
        (0, _) => welcome::page(analyzer),
        (_, (console, camera)) => untrack(|| tabs::report(analyzer, console, camera)),
    }
}

/// For the top bar.
pub fn actions(analyzer: Analyzer) -> impl IntoView {
    move || {
        analyzer.overview.get().map(|overview| {
            view! {
                {about(&overview)}
                <button on:click=|_| dom::click("open")>"Open…"</button>
                <button id="download-bundle" class="primary" on:click=move |_| analyzer.download(Download { path: None })>
                    {move || if analyzer.options.with(|options| options.redact) { "Download redacted bundle" } else { "Download bundle" }}
                </button>
            }
        })
    }
}

fn about(overview: &Overview) -> AnyView {
    let trace = &overview.trace;
    let marks = [(trace.synthetic, "synthetic"), (trace.partial, "partial"), (trace.redacted, "redacted")];
    let marks =
        marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| view! { <span class="mark">{mark}</span> });
    let engine = trace.engine.map(|engine| engine.name().to_owned());
    let facts = [overview.hardware.clone(), engine, Some(duration(overview.window.span.duration()))];
    view! {
        <div class="opened">
            <div><strong title=trace.path.to_string()>{trace.path.to_string()}</strong>{marks.collect_view()}</div>
            <span>{facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")}</span>
        </div>
    }
    .into_any()
}
