//! report.md as it will read, and each file of the bundle.

use leptos::prelude::*;

use crate::bundle::{HTML, JSON, MARKDOWN};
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
        let (reports, tables): (Vec<_>, Vec<_>) =
            preview.get()?.files.into_iter().partition(|file| purpose_of(&file.path).is_some());
        let reports = reports.into_iter().map(|file| report_item(analyzer, file));
        let tables = tables.into_iter().map(|file| file_item(analyzer, file));
        Some(view! {
            <div class="reports">{reports.collect_view()}</div>
            <ul class="files">{tables.collect_view()}</ul>
        })
    };
    // `markdown::to_html` lets none of the text's own tags through, so its HTML is safe to insert.
    let report =
        move || Some(view! { <article class="card markdown" inner_html=preview.get()?.report_html></article> });
    view! { {card("Files in the bundle", ABOUT, Some(redact_switch(analyzer)), files.into_any())}{report} }.into_any()
}

fn redact_switch(analyzer: Analyzer) -> AnyView {
    let is_redacted = RwSignal::new(analyzer.options.get_untracked().redact);
    // The box runs ahead of the options while they are being applied, and comes back to them if that is cancelled.
    Effect::new(move || {
        if analyzer.progress.with(Option::is_none) {
            is_redacted.set(analyzer.options.read().redact);
        }
    });
    let toggle = move |event| {
        is_redacted.set(event_target_checked(&event));
        analyzer.configure(Options { redact: is_redacted.get_untracked(), ..analyzer.options.get_untracked() });
    };
    view! {
        <label class="check">
            <input id="redact" type="checkbox" prop:checked=is_redacted on:change=toggle />
            "Redact names"
        </label>
    }
    .into_any()
}

fn purpose_of(path: &str) -> Option<&'static str> {
    match path {
        HTML => Some("To send: the answer, with pictures, in one file that needs no network"),
        JSON => Some("To reopen here, to use as a baseline, or for scripts"),
        MARKDOWN => Some("To paste into an issue. It is shown below"),
        _ => None,
    }
}

fn report_item(analyzer: Analyzer, file: ListedFile) -> impl IntoView {
    let path = file.path.clone();
    let purpose = purpose_of(&path);
    view! {
        <button on:click=move |_| analyzer.download(Download { path: Some(path.clone()) })>
            <strong>{file.path}</strong>
            <span>{bytes(file.bytes as f64)}</span>
            <small>{purpose}</small>
        </button>
    }
}

fn file_item(analyzer: Analyzer, file: ListedFile) -> impl IntoView {
    let path = file.path.clone();
    let download = move |_| analyzer.download(Download { path: Some(path.clone()) });
    view! {
        <li><button class="link" on:click=download>{file.path}</button><span>{bytes(file.bytes as f64)}</span></li>
    }
}
