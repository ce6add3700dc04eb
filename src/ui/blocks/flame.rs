//! Draws a flame graph. A click widens a box to the whole graph, and a click on one above it goes back out.

use leptos::prelude::*;

use super::links::Links;
use crate::text::{duration, percent};
use crate::trace::{Ns, Span};
use crate::ui::widgets::{card, colour, legend};
use crate::view::flame::{Flame, FlameBox};

/// A box this wide, as a share of the graph, has room for some letters and is a stop for the Tab key.
const NARROWEST_LABELLED: f64 = 0.025;
const HINT: &str = "Point at a box for its full name. Click it to zoom in, and click the top one to zoom out.";

#[derive(Clone, Copy)]
struct FlameState {
    /// The extent that fills the width.
    zoom: RwSignal<Span>,
    /// What the line below the graph says.
    detail: RwSignal<String>,
    whole: Ns,
}

pub fn draw(chart: Flame, _: Links) -> Option<AnyView> {
    let root = chart.boxes.first()?.extent;
    let state = FlameState { zoom: RwSignal::new(root), detail: RwSignal::new(HINT.into()), whole: root.duration() };
    let rows = chart.boxes.iter().map(|frame| frame.depth + 1).max()?;
    let kinds = legend(chart.boxes.iter().skip(1).map(|frame| (frame.kind.clone(), frame.tone.clone())));
    let boxes = chart.boxes.into_iter().map(|frame| draw_box(frame, state)).collect_view();
    let body = view! {
        <div class="flame" on:mouseleave=move |_| state.detail.set(HINT.into())>
            <div style:height=format!("calc({rows} * var(--flame-row))")>{boxes}</div>
        </div>
        <p class="flame-detail">{state.detail}</p>
        {kinds}
    };
    Some(card(&chart.title, &chart.about, None, body.into_any()))
}

fn draw_box(frame: FlameBox, state: FlameState) -> impl IntoView {
    let FlameBox { depth, extent, short, full, tone, .. } = frame;
    let time = extent.duration();
    let detail = format!("{full}: {} ({})", duration(time), percent(time.pct_of(state.whole)));
    let label = detail.clone();
    let detail = StoredValue::new(detail);
    let width = move || {
        let zoom = state.zoom.get();
        extent.clip(zoom).duration().share_of(zoom.duration())
    };
    let left = move || {
        let zoom = state.zoom.get();
        format!("{}%", (extent.clip(zoom).start - zoom.start).pct_of(zoom.duration()))
    };
    view! {
        <button aria-label=label
            class:narrow=move || width() < NARROWEST_LABELLED
            hidden=move || width() == 0.0
            tabindex=move || if width() < NARROWEST_LABELLED { -1 } else { 0 }
            style:top=format!("calc({depth} * var(--flame-row))") style:left=left
            style:width=move || format!("{}%", 100.0 * width()) style:background-color=colour(&tone)
            style:color=format!("var(--on-{}, white)", tone.0)
            on:click=move |_| state.zoom.set(extent)
            on:mouseenter=move |_| state.detail.set(detail.get_value())
            on:focus=move |_| state.detail.set(detail.get_value())>
            <span>{short}</span><span>{duration(time)}</span>
        </button>
    }
}
