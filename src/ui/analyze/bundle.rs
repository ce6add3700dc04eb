//! report.md as it will read, and each file of the bundle.

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::Analyzer;
use crate::Options;
use crate::text::bytes;
use crate::ui::widgets::card;
use crate::worker::messages::{Download, ShowBundle};

pub fn page(analyzer: Analyzer) -> AnyView {
    let answer = RwSignal::new(None);
    spawn_local(async move { _ = answer.try_set(analyzer.ask(ShowBundle {}).await) });
    let options = analyzer.options.get_untracked();
    let is_redacted = options.redact;
    let redact = move |event| analyzer.configure(Options { redact: event_target_checked(&event), ..options.clone() });
    let switch = view! { <label class="check"><input id="redact" type="checkbox" prop:checked=is_redacted on:change=redact />"Redact names"</label> };
    let file = move |(path, size): (String, usize)| {
        let own = path.clone();
        view! { <li><button class="link" on:click=move |_| analyzer.download(Download { path: Some(own.clone()) })>{path}</button><span>{bytes(size as f64)}</span></li> }
    };
    let files = move || {
        answer.get().map(|(_, files)| view! { <ul class="files">{files.into_iter().map(file).collect_view()}</ul> })
    };
    let about = "The bundle never holds environment variables, user or host names, home paths or process output. Redacting also replaces kernel, range and file names with stable placeholders.";
    view! {
        {card("Files in the bundle", about, Some(switch.into_any()), files.into_any())}
        // `markdown::to_html` lets no tag of the text's own through.
        {move || answer.get().map(|(html, _)| view! { <article class="card markdown" inner_html=html></article> })}
    }
    .into_any()
}
