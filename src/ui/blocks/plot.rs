//! Lines, dots and columns on two axes. Each series is one path, so a plot of thousands of points stays cheap.

use leptos::prelude::*;
use web_sys::MouseEvent;

use super::links::Links;
use crate::ui::widgets::{card, colour, legend};
use crate::view::frame::{FrameSize, PlotFrame, PointId, PointerInFrame, all_points, axis_title};
use crate::view::point_names::{self, PointName};
use crate::view::{Axis, AxisLimit, Plot};

/// The drawing's own units. It is stretched to its box, and strokes and text are not.
const DRAWING: FrameSize = FrameSize { width: 1000.0, height: 1000.0 };
/// Names are arranged for a frame of this many pixels. In a larger one they only move apart.
const SMALL_FRAME: FrameSize = FrameSize { width: 520.0, height: 240.0 };
/// Right of this share of the frame, the tip goes to the left of its point.
const TIP_FLIPS_FROM: f64 = 0.6;

fn css_percent(share: f64) -> String {
    format!("{}%", 100.0 * share)
}

pub fn draw(mut plot: Plot, links: Links) -> Option<AnyView> {
    plot.series.retain(|series| !series.points.is_empty());
    if plot.series.is_empty() {
        return None;
    }
    let frame = PlotFrame::around(&plot, DRAWING);
    let stored = StoredValue::new(plot);
    let plot = stored.read_value();

    let picked_dots = move || {
        let plot = stored.read_value();
        frame.dots(all_points(&plot).filter(|point| links.is_picked(point.pick.as_ref())))
    };
    let hovered = RwSignal::new(None);
    let tip = move || hovered.get().map(|id| tip(&stored.read_value(), frame, id));
    let hover = move |event| hovered.set(point_under(&stored.read_value(), frame, &event));
    let click = move |event| follow_point(stored, frame, &event, links);
    let body = view! {
        <div class="plot">
            <span class="y-title">{axis_title(&plot.y)}</span>
            <div class="frame">
                {grid(frame)}
                {limits(&plot, frame)}
                <svg viewBox=format!("0 0 {} {}", DRAWING.width, DRAWING.height) preserveAspectRatio="none" role="img"
                    aria-label=plot.title.clone()>
                    {series_paths(&plot, frame)}
                    <path class="dots picked" d=picked_dots style:color="var(--ink)" />
                </svg>
                {point_names::arrange(&plot, frame, SMALL_FRAME).into_iter().map(point_name).collect_view()}
                {tip}
                <div class="sensor" on:click=click on:mouseleave=move |_| hovered.set(None) on:mousemove=hover></div>
            </div>
            <span class="x-title">{axis_title(&plot.x)}</span>
        </div>
        {legend(plot.series.iter().map(|series| (series.name.clone(), series.tone.clone())))}
    };
    Some(card(&plot.title, &plot.about, None, body.into_any()))
}

fn grid(frame: PlotFrame) -> AnyView {
    let rows = frame.y.ticks().map(|tick| {
        view! { <div class="row" style:bottom=css_percent(tick.share)><span>{tick.label}</span></div> }
    });
    let columns = frame.x.ticks().map(|tick| {
        view! { <div class="column" style:left=css_percent(tick.share)><span>{tick.label}</span></div> }
    });
    view! { {rows.collect_view()}{columns.collect_view()} }.into_any()
}

fn limits(plot: &Plot, frame: PlotFrame) -> AnyView {
    let column = plot.x.limit.clone().map(|AxisLimit { name, value }| {
        view! { <div class="column limit" style:left=css_percent(frame.x.share(value))><span>{name}</span></div> }
    });
    let row = plot.y.limit.clone().map(|AxisLimit { name, value }| {
        view! { <div class="row limit" style:bottom=css_percent(frame.y.share(value))><span>{name}</span></div> }
    });
    view! { {column}{row} }.into_any()
}

fn series_paths(plot: &Plot, frame: PlotFrame) -> Vec<AnyView> {
    let mut paths = Vec::new();
    for series in &plot.series {
        for path in frame.paths(series) {
            paths.push(view! { <path class=path.class d=path.data style:color=colour(&series.tone) /> }.into_any());
        }
    }
    paths
}

fn point_name(name: PointName) -> AnyView {
    let at_point = format!("left: {}; bottom: {};", css_percent(name.place.x), css_percent(name.place.y));
    let PointName { right_px, down_px, .. } = name;
    let back = css_percent(name.anchor.share_of_width());
    let moved = format!("{at_point} transform: translate(calc({right_px}px - {back}), calc({down_px}px + 50%))");
    let leader = name.has_leader.then(|| {
        let style = format!(
            "{at_point} position: absolute; width: {}px; border-top: 1px solid var(--muted); transform-origin: 0 0; \
             transform: rotate({}rad)",
            right_px.hypot(down_px),
            down_px.atan2(right_px)
        );
        view! { <span style=style></span> }
    });
    view! { {leader}<span class="point-name" style=moved>{name.text}</span> }.into_any()
}

fn point_under(plot: &Plot, frame: PlotFrame, event: &MouseEvent) -> Option<PointId> {
    let bounds = event_target::<web_sys::Element>(event).get_bounding_client_rect();
    let pointer = PointerInFrame {
        x_px: f64::from(event.client_x()) - bounds.left(),
        y_px: bounds.bottom() - f64::from(event.client_y()),
        width_px: bounds.width(),
        height_px: bounds.height(),
    };
    frame.nearest(plot, &pointer)
}

fn follow_point(plot: StoredValue<Plot>, frame: PlotFrame, event: &MouseEvent, links: Links) {
    let Some(id) = point_under(&plot.read_value(), frame, event) else { return };
    let point = plot.read_value().series[id.series].points[id.point].clone();
    if let Some(show) = links.action_for_place(point.place) {
        show();
    }
    links.run_pick(point.pick);
}

fn tip(plot: &Plot, frame: PlotFrame, id: PointId) -> AnyView {
    let series = &plot.series[id.series];
    let point = &series.points[id.point];
    let place = frame.place(point);
    let title = point.label.clone().unwrap_or_else(|| series.name.clone());
    let reading = |axis: &Axis, value| view! { <div>{format!("{}: {}", axis.title, axis.unit.format(value))}</div> };
    // A column covers a range of x, and its label says all there is to say.
    let readings = point.to_x.is_none().then(|| [reading(&plot.y, point.y), reading(&plot.x, point.x)]);
    let is_flipped = place.x > TIP_FLIPS_FROM;
    view! {
        <div class="pointer" class:flipped=is_flipped style:left=css_percent(place.x) style:bottom=css_percent(place.y)>
            <div class="tip"><strong>{title}</strong>{readings}</div>
        </div>
    }
    .into_any()
}
