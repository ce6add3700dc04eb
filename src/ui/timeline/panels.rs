//! What surrounds the canvas: search, the selection's actions, details and the legend.

use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::board::{Board, SearchPosition};
use crate::report::replay::PathCause;
use crate::run::Options;
use crate::structure::window::WindowChoice;
use crate::text::{count, duration};
use crate::timeline::layout::{LaneLayout, PATH_GROUP};
use crate::timeline::{Hit, Paint, SearchDirection};
use crate::trace::{Category, Span};
use crate::ui::widgets::legend;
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
        board.search.set(event_target_value(&event));
        board.search_position.set(None);
    };
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            board.find(if event.shift_key() { SearchDirection::Back } else { SearchDirection::Forward });
        }
    };
    view! {
        <input id="search" type="search" placeholder="Search by name" aria-label="Search by name" on:input=edit
            on:keydown=on_key />
        <button aria-label="Previous match" on:click=move |_| board.find(SearchDirection::Back)>"‹"</button>
        <button aria-label="Next match" on:click=move |_| board.find(SearchDirection::Forward)>"›"</button>
        <span id="found" class="about" aria-live="polite">
            {move || board.search_position.get().map(describe_position)}
        </span>
    }
}

fn describe_position(position: SearchPosition) -> String {
    if position.count == 0 {
        return "No match".into();
    }
    format!("{} of {}", count(position.number), count(position.count))
}

fn analyse_window(board: Board, window: WindowChoice) {
    board.camera.selection.set(None);
    board.analyzer.configure(Options { window, ..board.analyzer.options.get_untracked() });
}

fn selection_tools(board: Board, span: Span) -> AnyView {
    let analyse = move |_| analyse_window(board, WindowChoice::Range { start_ns: span.start.0, end_ns: span.end.0 });
    let export = move |_| board.analyzer.download(ExportRange { span });
    view! {
        <button id="analyse-range" class="primary" on:click=analyse>"Analyse these "{duration(span.duration())}</button>
        <button id="export-range" title="As Chrome trace JSON" on:click=export>"Export for Perfetto"</button>
    }
    .into_any()
}

fn drop_range_button(board: Board) -> Option<AnyView> {
    if !matches!(board.analyzer.options.get_untracked().window, WindowChoice::Range { .. }) {
        return None;
    }
    let drop_range = move |_| analyse_window(board, WindowChoice::Steady);
    Some(view! { <button id="reset-range" on:click=drop_range>"Drop the range"</button> }.into_any())
}

fn facts(hit: &Hit) -> AnyView {
    let facts = hit.facts.iter().map(|fact| view! { <dt>{fact.label.clone()}</dt><dd>{fact.value.clone()}</dd> });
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
    let hit = board.chosen.get()?;
    let show_both = hit.arrow.map(|arrow| {
        let span = arrow.span();
        let look = move |_| board.camera.look_at(span.padded(span.duration().scaled(ARROW_MARGIN)));
        view! { <button class="link" on:click=look>"Show launch and work together"</button> }
    });
    Some(view! {
        <aside id="details" class="card" aria-live="polite">
            <button class="quiet" aria-label="Close" on:click=move |_| board.chosen.set(None)>"×"</button>
            {facts(&hit)}
            {show_both}
            {hit.full_name.map(|name| view! { <code>{name}</code> })}
        </aside>
    })
}

/// The causes that have no colour yet among the categories, and compute, whose colour stands for all of it here.
const PATH_CAUSES: [PathCause; 6] = [
    PathCause::Compute,
    PathCause::Launching,
    PathCause::HostWork,
    PathCause::Profiler,
    PathCause::Latency,
    PathCause::Unexplained,
];

pub fn footer(layout: &LaneLayout) -> AnyView {
    let path_legend = layout.lanes.iter().any(|lane| lane.group == PATH_GROUP).then(|| {
        let entries = PATH_CAUSES.map(|cause| (cause.title().into(), Paint::Path(cause).tone()));
        view! { <div class="path-legend"><span>"On the critical path:"</span>{legend(entries)}</div> }
    });
    let mut entries = vec![
        ("Waiting for a late rank".into(), Paint::Wait.tone()),
        ("Idle: the host is late".into(), Paint::Starved.tone()),
    ];
    entries.extend(Category::ALL.map(|category| (category.title().into(), Paint::Work(category).tone())));
    view! {
        {legend(entries)}
        {path_legend}
        <p class="about">
            <kbd>"W"</kbd><kbd>"S"</kbd>" or the wheel zooms. "
            <kbd>"A"</kbd><kbd>"D"</kbd>" or a drag pans. "
            <kbd>"Shift"</kbd>" and a drag, or a drag on the ruler, selects a range. "
            <kbd>"F"</kbd>" frames it. A click shows a kernel's launch."
        </p>
    }
    .into_any()
}
