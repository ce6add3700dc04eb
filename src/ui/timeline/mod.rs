//! The timeline tab.

mod banner;
mod board;
mod camera;
mod canvas;
mod gestures;
mod gutter;
mod paint;
mod panels;

use leptos::prelude::*;
use leptos::{ev, html};

use self::banner::BANNER_ID;
use self::board::Board;
pub use self::camera::Camera;
use self::gestures::{Gestures, Surface};
use super::analyzer::{Analyzer, TimelineAim};
use super::dom;
use super::widgets::absent;
use crate::text::duration;
use crate::timeline::layout::{LaneLayout, PATH_GROUP};
use crate::trace::Span;
use crate::worker::messages::{Overview, ShowLanes};

/// The strip of the whole trace shows the GPUs' activity in so many columns.
const STRIP_COLUMNS: usize = 600;

pub fn page(analyzer: Analyzer, overview: &Overview, camera: Camera) -> AnyView {
    if analyzer.has_lost_events() {
        return offer_to_read_again(analyzer);
    }
    let window = overview.window.span;
    let partial_window = (window != overview.window.capture).then_some(window);
    let finding = analyzer.traced_finding.get_untracked().and_then(|index| overview.findings.get(index));
    let words = finding.map(|finding| finding.title.clone()).unwrap_or_default();
    let aim = analyzer.aim.try_update(Option::take).flatten();
    // The link that led here is gone, and the keyboard's focus would go with it.
    if aim.is_some() {
        let id = if finding.is_some() { BANNER_ID } else { "timeline-tab" };
        request_animation_frame(move || dom::focus(id));
    }
    let lanes = analyzer.fetch(ShowLanes { columns: STRIP_COLUMNS });
    let content = move || match lanes.get() {
        None => view! { <p class="about">"Laying out the lanes…"</p> }.into_any(),
        Some(lanes) => untrack(|| {
            aim_camera(camera, &lanes.layout, aim, window);
            let board = Board::new(analyzer, camera, lanes, partial_window);
            if let Some(TimelineAim::Place(place)) = aim {
                board.open_culprit(place, words.clone());
            }
            draw_board(board)
        }),
    };
    view! { <div id="timeline-tab" class="timeline" tabindex="-1">{move || banner::draw(analyzer)}{content}</div> }
        .into_any()
}

pub fn offer_to_read_again(analyzer: Analyzer) -> AnyView {
    let read_again = move |_| analyzer.configure(analyzer.options.get_untracked());
    view! {
        {absent("The events were let go when the work on them failed.", Some("The report is whole."))}
        <div class="controls"><button on:click=read_again>"Read the trace again"</button></div>
    }
    .into_any()
}

/// Looks at the place that was asked for, or else where the camera was left, or else at the report's window.
fn aim_camera(camera: Camera, layout: &LaneLayout, aim: Option<TimelineAim>, window: Span) {
    let is_first_visit = camera.open.with(Vec::len) != layout.groups.len();
    if is_first_visit || matches!(aim, Some(TimelineAim::Place(_))) {
        camera.open.set(layout.groups.iter().map(|group| group.starts_open).collect());
    }
    if aim.is_some() || camera.lane_count.get_value() != layout.lanes.len() {
        camera.lane_count.set_value(layout.lanes.len());
        camera.chosen.set(None);
        camera.culprit_group.set(None);
        camera.top_px.set_value(0);
    }
    // A search would dim what the reader came to see.
    if aim.is_some() {
        camera.search.set(String::new());
        camera.search_position.set(None);
    }
    camera.extent.set(layout.extent);
    match aim {
        Some(TimelineAim::Place(place)) => camera.frame(place),
        Some(TimelineAim::CriticalPath(place)) => {
            camera.open.update(|open| open[PATH_GROUP] = true);
            camera.frame(place);
        }
        None if is_first_visit => camera.frame(window),
        None => {}
    }
}

fn draw_board(board: Board) -> AnyView {
    let gestures = Gestures::new(board);
    dom::on_window(ev::keydown, move |event| gestures.key(&event));
    view! {
        {panels::toolbar(board)}
        <div class="board">
            <div class="head">
                <span>"Whole trace"</span>
                {draw_surface(board, gestures, Surface::Strip)}
                <span>{move || duration(board.camera.span.get().duration())}" in view"</span>
                {draw_surface(board, gestures, Surface::Ruler)}
            </div>
            <div class="scroller" node_ref=board.scroller on:scroll=move |_| board.follow_scroll()>
                {move || gutter::draw(&board.layout.read_value(), board.camera)}
                <div class="lanes">
                    <canvas id="timeline" node_ref=board.lanes aria-hidden="true"></canvas>
                    {draw_surface(board, gestures, Surface::Lanes)}
                    {move || panels::tip(board)}
                </div>
            </div>
            {move || panels::details(board)}
        </div>
        {panels::footer(board)}
    }
    .into_any()
}

fn draw_surface(board: Board, gestures: Gestures, surface: Surface) -> impl IntoView {
    let canvas = move |node: NodeRef<html::Canvas>, id: &'static str, label: &'static str| {
        view! {
            <canvas id=id node_ref=node role="img" aria-label=label
                on:pointerdown=move |event| gestures.press(surface, &event)
                on:pointermove=move |event| gestures.slide(surface, &event)
                on:pointerup=move |_| gestures.release()
                on:pointercancel=move |_| gestures.end_drag()
                on:pointerleave=move |_| board.hover(None)
                on:wheel=move |event| gestures.wheel(&event)></canvas>
        }
    };
    match surface {
        Surface::Strip => canvas(board.strip, "strip", "How busy the GPUs are over the whole trace"),
        Surface::Ruler => canvas(board.ruler, "ruler", "Time. Drag here to select a range"),
        Surface::Lanes => canvas(board.marks, "marks", "Events on each lane"),
    }
}
