//! What surrounds the canvas: search, the selection's actions, details and the legend.

use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::stage::Stage;
use crate::text::{count, duration};
use crate::timeline::{Direction, Hit};
use crate::trace::{Category, Span};
use crate::ui::widgets::legend;
use crate::worker::messages::ExportRange;
use crate::{Options, WindowChoice};

pub fn toolbar(stage: Stage) -> AnyView {
    let edit = move |event| {
        stage.search.set(event_target_value(&event));
        stage.found.set(None);
    };
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            stage.find(if event.shift_key() { Direction::Back } else { Direction::Forward });
        }
    };
    let found = move || {
        stage.found.get().map(
            |(number, all)| if all == 0 { "No match".into() } else { format!("{} of {}", count(number), count(all)) },
        )
    };
    let camera = stage.camera;
    view! {
        <div class="controls">
            <input id="search" type="search" placeholder="Search by name" aria-label="Search by name" on:input=edit on:keydown=on_key />
            <button aria-label="Previous match" on:click=move |_| stage.find(Direction::Back)>"‹"</button>
            <button aria-label="Next match" on:click=move |_| stage.find(Direction::Forward)>"›"</button>
            <span id="found" class="about" aria-live="polite">{found}</span>
            <span class="spacer"></span>
            {move || camera.selection.get().map(|span| selected(stage, span))}
            {reset(stage)}
            <button on:click=move |_| camera.selection.set(Some(camera.span.get_untracked()))>"Select view"</button>
            <button on:click=move |_| camera.frame(camera.extent.get_untracked())>"Fit"</button>
        </div>
    }
    .into_any()
}

fn analyse(stage: Stage, window: WindowChoice) {
    stage.camera.selection.set(None);
    stage.analyzer.configure(Options { window, ..stage.analyzer.options.get_untracked() });
}

fn selected(stage: Stage, span: Span) -> AnyView {
    let range = WindowChoice::Range { start_ns: span.start.0, end_ns: span.end.0 };
    view! {
        <button id="analyse-range" class="primary" on:click=move |_| analyse(stage, range)>"Analyse these "{duration(span.duration())}</button>
        <button id="export-range" title="As Chrome trace JSON" on:click=move |_| stage.analyzer.download(ExportRange { span })>"Export for Perfetto"</button>
    }
    .into_any()
}

fn reset(stage: Stage) -> Option<AnyView> {
    let is_range = matches!(stage.analyzer.options.get_untracked().window, WindowChoice::Range { .. });
    is_range.then(|| view! { <button id="reset-range" on:click=move |_| analyse(stage, WindowChoice::Steady)>"Drop the range"</button> }.into_any())
}

fn facts(hit: &Hit) -> AnyView {
    let facts = hit.facts.iter().map(|(label, value)| view! { <dt>{label.clone()}</dt><dd>{value.clone()}</dd> });
    view! { <strong>{hit.title.clone()}</strong><dl>{facts.collect_view()}</dl> }.into_any()
}

pub fn tip(stage: Stage) -> impl IntoView {
    move || {
        let (spot, hit) = stage.pointer.get().zip(stage.hovered.get())?;
        let is_low = stage.lanes.get_untracked().is_some_and(|canvas| spot.y > f64::from(canvas.client_height()) / 2.0);
        Some(view! {
            <div class="pointer" class:flipped={spot.x > stage.width() / 2.0} class:high=!is_low style:left=format!("{}px", spot.x) style:top=format!("{}px", spot.y)>
                <div class="tip" role="tooltip">{facts(&hit)}</div>
            </div>
        })
    }
}

pub fn details(stage: Stage) -> impl IntoView {
    move || {
        let hit = stage.chosen.get()?;
        let both = hit.arrow.map(|(from, to)| from.span.hull(to.span));
        Some(view! {
            <aside id="details" class="card" aria-live="polite">
                <button class="quiet" aria-label="Close" on:click=move |_| stage.chosen.set(None)>"×"</button>
                {facts(&hit)}
                {both.map(|span| view! { <button class="link" on:click=move |_| stage.camera.look_at(span.padded(span.duration().scaled(0.3)))>"Show launch and work together"</button> })}
                {hit.full_name.map(|name| view! { <code>{name}</code> })}
            </aside>
        })
    }
}

pub fn footer() -> AnyView {
    let states = [("Waiting for a late rank", "wait"), ("Idle: the host is late", "starved")]
        .map(|(name, tone)| (name.into(), tone.into()));
    let categories = Category::ALL.map(|category| (category.title().into(), category.into()));
    view! {
        {legend(states.into_iter().chain(categories))}
        <p class="about">
            <kbd>"W"</kbd><kbd>"S"</kbd>" or the wheel zooms. "<kbd>"A"</kbd><kbd>"D"</kbd>" or a drag pans. "
            <kbd>"Shift"</kbd>" and a drag, or a drag on the ruler, selects a range. "<kbd>"F"</kbd>" frames it. A click shows a kernel's launch."
        </p>
    }
    .into_any()
}
