//! The buttons that take one finding out of the page. Both obey redaction.

use leptos::prelude::*;
use leptos::task::spawn_local;
use web_sys::MouseEvent;

use crate::ui::analyzer::Analyzer;
use crate::ui::dom;
use crate::ui::widgets::COPY_NOTICE;
use crate::worker::messages::{FindingAsMarkdown, FindingAsPicture};

const COPY: &str = "Copy as Markdown";

pub fn buttons(analyzer: Analyzer, index: usize) -> AnyView {
    let label = RwSignal::new(COPY);
    // A click on the card itself leads to the timeline.
    let copy = move |event: MouseEvent| {
        event.stop_propagation();
        spawn_local(copy_markdown(analyzer, index, label));
    };
    let save = move |event: MouseEvent| {
        event.stop_propagation();
        spawn_local(save_picture(analyzer, index));
    };
    view! {
        <button class="link" aria-live="polite" on:click=copy>{label}</button>
        <button class="link" on:click=save>"Save as picture"</button>
    }
    .into_any()
}

async fn copy_markdown(analyzer: Analyzer, index: usize, label: RwSignal<&'static str>) {
    let Some(markdown) = analyzer.ask_once_revised(FindingAsMarkdown { index }).await else { return };
    if dom::copy(&markdown).await {
        label.try_set("Copied");
    } else {
        dom::save_text(&format!("finding-{}.md", index + 1), &markdown);
        label.try_set("No clipboard: saved as a file");
    }
    set_timeout(move || _ = label.try_set(COPY), COPY_NOTICE);
}

/// Chats and trackers show a PNG, and seldom an SVG.
async fn save_picture(analyzer: Analyzer, index: usize) {
    let Some(svg) = analyzer.ask_once_revised(FindingAsPicture { index }).await else { return };
    let name = format!("finding-{}", index + 1);
    if dom::save_as_png(&format!("{name}.png"), &svg).await.is_err() {
        dom::save_text(&format!("{name}.svg"), &svg);
    }
}
