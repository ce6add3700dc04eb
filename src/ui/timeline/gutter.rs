//! The names of the lanes. The gutter is as tall as they are, and so gives the scroll bar its length.

use leptos::prelude::*;

use super::camera::Camera;
use crate::timeline::layout::{HEADING_PX, LaneGroup, LaneLayout, StripContent, TimelineLane};

fn px(length: i32) -> String {
    format!("{length}px")
}

pub fn draw(layout: &LaneLayout, camera: Camera) -> AnyView {
    let open = camera.open.get();
    let stack = layout.stack(&open);
    let labels = stack.strips.iter().map(|strip| match strip.content {
        StripContent::Heading { group } => {
            let toggle = move || camera.open.update(|open| open[group] = !open[group]);
            let is_culprit = camera.culprit_group.get() == Some(group);
            heading(&layout.groups[group], strip.top_px, open[group], is_culprit, toggle)
        }
        StripContent::Lane { lane } => lane_label(&layout.lanes[lane], strip.top_px),
    });
    view! { <div class="gutter" style:height=px(stack.height_px)>{labels.collect_view()}</div> }.into_any()
}

fn heading(group: &LaneGroup, top_px: i32, is_open: bool, is_culprit: bool, toggle: impl Fn() + 'static) -> AnyView {
    let hint = if group.note.is_empty() { group.title.clone() } else { group.note.clone() };
    view! {
        <button style:top=px(top_px) style:height=px(HEADING_PX) aria-expanded=is_open.to_string()
            class:culprit=is_culprit title=hint on:click=move |_| toggle()>
            {group.title.clone()}
        </button>
    }
    .into_any()
}

fn lane_label(lane: &TimelineLane, top_px: i32) -> AnyView {
    view! {
        <span style:top=px(top_px) style:line-height=px(lane.row_px) title=lane.title.clone()>
            {lane.title.clone()}
        </span>
    }
    .into_any()
}
