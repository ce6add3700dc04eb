//! report.md as it will read, and each file of the bundle.

use leptos::prelude::*;

use crate::run::Options;
use crate::text::bytes;
use crate::ui::analyzer::Analyzer;
use crate::ui::widgets::card;
use crate::worker::messages::{Download, ListedFile, ShowBundle};

const ABOUT: &str = "The bundle never holds environment variables, user or host names, home paths or process output. \
    Redacting also replaces kernel, range and file names with stable placeholders.";

pub fn page(analyzer: Analyzer) -> AnyView {
    let preview = analyzer.fetch(ShowBundle {});
    let files = move || {
        let items = preview.get()?.files.into_iter().map(|file| file_item(analyzer, file));
        Some(view! { <ul class="files">{items.collect_view()}</ul> })
    };
    // `markdown::to_html` lets none of the text's own tags through, so its HTML is safe to insert.
    let report =
        move || Some(view! { <article class="card markdown" inner_html=preview.get()?.report_html></article> });
    view! { {card("Files in the bundle", ABOUT, Some(redact_switch(analyzer)), files.into_any())}{report} }.into_any()
}

fn redact_switch(analyzer: Analyzer) -> AnyView {
    let options = analyzer.options.get_untracked();
    let is_redacted = options.redact;
    let toggle = move |event| analyzer.configure(Options { redact: event_target_checked(&event), ..options.clone() });
    view! {
        <label class="check">
            <input id="redact" type="checkbox" prop:checked=is_redacted on:change=toggle />
            "Redact names"
        </label>
    }
    .into_any()
}

fn file_item(analyzer: Analyzer, file: ListedFile) -> impl IntoView {
    let path = file.path.clone();
    let download = move |_| analyzer.download(Download { path: Some(path.clone()) });
    view! {
        <li><button class="link" on:click=download>{file.path}</button><span>{bytes(file.bytes as f64)}</span></li>
    }
}
