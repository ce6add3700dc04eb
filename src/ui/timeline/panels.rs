//! What surrounds the canvas: search, the selection's actions, details and the legend.

use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::board::Board;
use super::camera::SearchPosition;
use crate::structure::window::WindowChoice;
use crate::text::{count, duration};
use crate::timeline::{Hit, Paint, SearchDirection};
use crate::trace::Span;
use crate::ui::widgets::legend;
use crate::view::Tone;
use crate::worker::messages::ExportRange;

/// The room on either side of a launch and its work, as a share of the time from one to the other.
const ARROW_MARGIN: f64 = 0.3;

pub fn toolbar(board: Board) -> AnyView {
    let camera = board.camera;
    view! {
        <div class="controls">
            {search_tools(board)}
            <span class="spacer"></span>
            {move || camera.selection.get().map(|span| selection_tools(board, span))}
            {drop_range_button(board)}
            <button on:click=move |_| camera.selection.set(Some(camera.span.get_untracked()))>"Select view"</button>
            <button on:click=move |_| camera.frame(camera.extent.get_untracked())>"Fit"</button>
        </div>
    }
    .into_any()
}

fn search_tools(board: Board) -> impl IntoView {
    let edit = move |event| {
        board.camera.search.set(event_target_value(&event));
        board.camera.search_position.set(None);
    };
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            board.find(if event.shift_key() { SearchDirection::Back } else { SearchDirection::Forward });
        }
    };
    view! {
        <input id="search" type="search" placeholder="Search by name" aria-label="Search by name"
            prop:value=board.camera.search on:input=edit on:keydown=on_key />
        <button aria-label="Previous match" on:click=move |_| board.find(SearchDirection::Back)>"‹"</button>
        <button aria-label="Next match" on:click=move |_| board.find(SearchDirection::Forward)>"›"</button>
        <span id="found" class="about" aria-live="polite">
            {move || board.camera.search_position.get().map(describe_position)}
        </span>
    }
}

fn describe_position(position: SearchPosition) -> String {
    if position.count == 0 {
        return "No match".into();
    }
    format!("{} of {}", count(position.number), count(position.count))
}

fn selection_tools(board: Board, span: Span) -> AnyView {
    let analyzer = board.analyzer;
    let range = WindowChoice::Range { start_ns: span.start.0, end_ns: span.end.0 };
    let analyse = (analyzer.options.get_untracked().window != range).then(|| {
        view! {
            <button id="analyse-range" class="primary" on:click=move |_| analyzer.choose_window(range)>
                "Analyse these "{duration(span.duration())}
            </button>
        }
    });
    view! {
        {analyse}
        <button id="export-range" title="As Chrome trace JSON" on:click=move |_| analyzer.download(ExportRange { span })
            aria-busy=move || (analyzer.downloads_due.get() > 0).to_string()>
            "Export for Perfetto"
        </button>
    }
    .into_any()
}

fn drop_range_button(board: Board) -> Option<AnyView> {
    if !matches!(board.analyzer.options.get_untracked().window, WindowChoice::Range { .. }) {
        return None;
    }
    let drop_range = move |_| board.analyzer.drop_range();
    Some(view! { <button id="reset-range" on:click=drop_range>"Drop the range"</button> }.into_any())
}

fn facts(hit: &Hit) -> AnyView {
    let facts =
        hit.facts.iter().map(|fact| view! { <div><dt>{fact.label.clone()}</dt><dd>{fact.value.clone()}</dd></div> });
    view! { <strong>{hit.title.clone()}</strong><dl>{facts.collect_view()}</dl> }.into_any()
}

/// The tip opens towards the middle of the canvas, where there is room for it.
pub fn tip(board: Board) -> Option<impl IntoView> {
    let spot = board.pointer.get()?;
    let hit = board.hovered.get()?;
    let is_right = spot.x > board.width() / 2.0;
    let is_low = board.lanes.get_untracked().is_some_and(|canvas| spot.y > f64::from(canvas.client_height()) / 2.0);
    Some(view! {
        <div class="pointer" class:flipped=is_right class:high=!is_low style:left=format!("{}px", spot.x)
            style:top=format!("{}px", spot.y)>
            <div class="tip" role="tooltip">{facts(&hit)}</div>
        </div>
    })
}

pub fn details(board: Board) -> Option<impl IntoView> {
    let hit = board.camera.chosen.get()?;
    let show_both = hit.arrow.map(|arrow| {
        let span = arrow.span();
        let look = move |_| board.camera.look_at(span.padded(span.duration().scaled(ARROW_MARGIN)));
        view! { <button class="link" on:click=look>"Show launch and work together"</button> }
    });
    Some(view! {
        <aside id="details" aria-live="polite">
            <button class="quiet" aria-label="Close" on:click=move |_| board.camera.chosen.set(None)>"×"</button>
            {facts(&hit)}
            {show_both}
            {hit.full_name.map(|name| view! { <code>{name}</code> })}
        </aside>
    })
}

/// Lists only the colours that have been drawn. One that the critical path shares with other lanes is theirs.
fn drawn_legend(board: Board) -> AnyView {
    let paints = board.paints.get();
    let mut entries: Vec<(String, Tone)> = Vec::new();
    for (paint, _) in paints.iter().filter(|(_, is_drawn)| **is_drawn) {
        let Some(title) = paint.title() else { continue };
        if entries.iter().all(|(_, tone)| *tone != paint.tone()) {
            entries
                .push((if matches!(paint, Paint::Path(_)) { format!("Path: {title}") } else { title }, paint.tone()));
        }
    }
    legend(entries)
}

pub fn footer(board: Board) -> AnyView {
    view! {
        {move || drawn_legend(board)}
        <p class="about">
            <kbd>"W"</kbd><kbd>"S"</kbd>" or the wheel zooms. "
            <kbd>"A"</kbd><kbd>"D"</kbd>" or a drag pans. "
            <kbd>"Shift"</kbd>" and a drag selects. "
            <kbd>"F"</kbd>" frames. A click shows details."
        </p>
    }
    .into_any()
}
