//! Analyze's part of the top bar: what is open, and the bundle's download.

use leptos::prelude::*;

use crate::text::duration;
use crate::ui::analyzer::Analyzer;
use crate::ui::dom;
use crate::worker::messages::Overview;

pub fn actions(analyzer: Analyzer) -> impl IntoView {
    let download = move |_| analyzer.download_bundle();
    let label = move || if analyzer.options.read().redact { "Download redacted bundle" } else { "Download bundle" };
    move || {
        let overview = analyzer.overview.get()?;
        Some(view! {
            {describe_run(&overview)}
            <button on:click=|_| dom::click("open")>"Open…"</button>
            <button id="download-bundle" class="primary" on:click=download
                aria-busy=move || (analyzer.downloads_due.get() > 0).to_string()>
                {label}
            </button>
        })
    }
}

fn describe_run(overview: &Overview) -> AnyView {
    let trace = &overview.trace;
    let mut marks = Vec::new();
    for (mark, applies) in [("synthetic", trace.synthetic), ("partial", trace.partial), ("redacted", trace.redacted)] {
        if applies {
            marks.push(view! { <span class="mark">{mark}</span> });
        }
    }
    let engine = trace.engine.map(|engine| engine.name().to_owned());
    let length = duration(overview.window.span.duration());
    let facts: Vec<_> = [overview.hardware.clone(), engine, Some(length)].into_iter().flatten().collect();
    view! {
        <div class="opened">
            <div><strong title=trace.path.to_string()>{trace.path.to_string()}</strong>{marks}</div>
            <span>{facts.join(" · ")}</span>
        </div>
    }
    .into_any()
}
