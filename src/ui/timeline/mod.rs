//! The timeline tab.

mod camera;
mod canvas;
mod gestures;
mod paint;
mod panels;
mod stage;

use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos::{ev, html};

pub use self::camera::Camera;
use self::gestures::{Gestures, Surface};
use self::stage::Stage;
use super::analyze::Analyzer;
use super::dom;
use super::widgets::absent;
use crate::timeline::layout::{Band, HEADING_PX, Layout};
use crate::trace::Span;
use crate::worker::messages::{Overview, ShowLanes};

const STRIP_COLUMNS: usize = 600;

pub fn page(analyzer: Analyzer, overview: &Overview, camera: Camera) -> AnyView {
    if analyzer.lost_events() {
        let again = move |_| analyzer.configure(analyzer.options.get_untracked());
        let notice = absent("The events were let go when the work on them was stopped.", Some("The report is whole."));
        return view! { {notice}<div class="controls"><button on:click=again>"Read the trace again"</button></div> }
            .into_any();
    }
    if !overview.has_events {
        return absent("A saved report holds no events.", Some("Drop the trace itself to see its timeline."));
    }
    let (answer, window, capture) = (RwSignal::new(None), overview.window.span, overview.window.capture);
    spawn_local(async move { _ = answer.try_set(analyzer.ask(ShowLanes { columns: STRIP_COLUMNS }).await) });
    let opened = move |(layout, activity): (Layout, Vec<f32>)| {
        aim(analyzer, camera, &layout, window);
        board(Stage::new(analyzer, camera, layout, activity, (window != capture).then_some(window)))
    };
    let waiting = || view! { <p class="about">"Laying out the lanes…"</p> }.into_any();
    (move || answer.get().map_or_else(waiting, |answer| untrack(|| opened(answer)))).into_any()
}

/// At the place that was asked for, else where it was left, else at the report's window.
fn aim(analyzer: Analyzer, camera: Camera, layout: &Layout, window: Span) {
    let is_first = camera.open.with(Vec::len) != layout.groups.len();
    if is_first {
        camera.open.set(layout.groups.iter().map(|group| group.is_open).collect());
    }
    camera.extent.set(layout.extent);
    let asked = analyzer.place.try_update(Option::take).flatten();
    asked.or(is_first.then_some(window)).into_iter().for_each(|place| camera.frame(place));
}

fn board(stage: Stage) -> AnyView {
    let gestures = Gestures { stage, drag: StoredValue::new(None) };
    dom::on_window(ev::keydown, move |event| gestures.key(&event));
    dom::on_window(ev::resize, move |_| stage.moved.notify());
    let surface = move |surface: Surface, node: NodeRef<html::Canvas>, id: &'static str, label: &'static str| {
        view! {
            <canvas id=id node_ref=node role="img" aria-label=label
                on:pointerdown=move |event| gestures.press(surface, &event) on:pointermove=move |event| gestures.slide(surface, &event)
                on:pointerup=move |_| gestures.release() on:pointercancel=move |_| gestures.drag.set_value(None)
                on:pointerleave=move |_| stage.hover(None) on:wheel=move |event| gestures.wheel(&event)></canvas>
        }
    };
    view! {
        <div class="timeline">
            {panels::toolbar(stage)}
            <div class="board">
                <div class="head">
                    <span>"Whole trace"</span>{surface(Surface::Strip, stage.strip, "strip", "How busy the GPUs are over the whole trace")}
                    <span>{move || crate::text::duration(stage.camera.span.get().duration())}" in view"</span>
                    {surface(Surface::Ruler, stage.ruler, "ruler", "Time. Drag here to select a range")}
                </div>
                <div class="scroller" node_ref=stage.scroller on:scroll=move |_| stage.moved.notify()>
                    {move || gutter(stage)}
                    <div class="lanes">
                        <canvas id="timeline" node_ref=stage.lanes aria-hidden="true"></canvas>
                        {surface(Surface::Lanes, stage.marks, "marks", "Events on each lane")}
                        {panels::tip(stage)}
                    </div>
                </div>
                {panels::details(stage)}
            </div>
            {panels::footer()}
        </div>
    }
    .into_any()
}

/// The names of the lanes. It is as tall as they are, and so gives the scroll bar its length.
fn gutter(stage: Stage) -> AnyView {
    let (layout, open) = (stage.layout.read_value(), stage.camera.open.get());
    let (bands, height) = layout.stack(&open);
    let px = |length: i32| format!("{length}px");
    let label = |(top, band): (i32, Band)| match band {
        Band::Heading(group) => {
            let (title, toggle) = (layout.groups[group].title.clone(), move |_| {
                stage.camera.open.update(|open| open[group] = !open[group])
            });
            view! { <button style:top=px(top) style:height=px(HEADING_PX) aria-expanded=open[group].to_string() title=title.clone() on:click=toggle>{title.clone()}</button> }.into_any()
        }
        Band::Lane(lane) => {
            let lane = &layout.lanes[lane];
            view! { <span style:top=px(top) style:line-height=px(lane.row_px) title=lane.title.clone()>{lane.title.clone()}</span> }.into_any()
        }
    };
    view! { <div class="gutter" style:height=px(height)>{bands.into_iter().map(label).collect_view()}</div> }.into_any()
}
