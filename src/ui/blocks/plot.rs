//! Lines, dots and columns on two axes. Each series is one path, so a plot of thousands of points stays cheap.

use leptos::prelude::*;
use web_sys::MouseEvent;

use super::frame::{DRAWING_SIZE, FramePlace, PlotFrame, PointId, all_points};
use super::links::Links;
use crate::ui::widgets::{card, colour, legend};
use crate::view::{Axis, AxisLimit, Mark, Plot};

/// The room that a point's name takes, as shares of the frame.
const NAME_WIDTH: f64 = 0.1;
const NAME_HEIGHT: f64 = 0.045;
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
    let frame = PlotFrame::around(&plot);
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
                {point_names(&plot, frame)}
                <svg viewBox=format!("0 0 {DRAWING_SIZE} {DRAWING_SIZE}") preserveAspectRatio="none" role="img"
                    aria-label=plot.title.clone()>
                    {series_paths(&plot, frame)}
                    <path class="dots picked" d=picked_dots style:color="var(--ink)" />
                </svg>
                {tip}
                <div class="sensor" on:click=click on:mouseleave=move |_| hovered.set(None) on:mousemove=hover></div>
            </div>
            <span class="x-title">{axis_title(&plot.x)}</span>
        </div>
        {legend(plot.series.iter().map(|series| (series.name.clone(), series.tone.clone())))}
    };
    Some(card(&plot.title, &plot.about, None, body.into_any()))
}

fn axis_title(axis: &Axis) -> String {
    if axis.is_log { format!("{} (log scale)", axis.title) } else { axis.title.clone() }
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

/// A name that would cover an earlier one is left to the tip.
fn point_names(plot: &Plot, frame: PlotFrame) -> Vec<AnyView> {
    let mut taken: Vec<FramePlace> = Vec::new();
    let mut names = Vec::new();
    for point in plot.series.iter().filter(|series| series.mark == Mark::Named).flat_map(|series| &series.points) {
        let place = frame.place(point);
        if taken.iter().all(|other| (other.x - place.x).abs() > NAME_WIDTH || (other.y - place.y).abs() > NAME_HEIGHT) {
            taken.push(place);
            let name = view! {
                <span class="point-name" style:left=css_percent(place.x) style:bottom=css_percent(place.y)>
                    {point.label.clone()}
                </span>
            };
            names.push(name.into_any());
        }
    }
    names
}

fn point_under(plot: &Plot, frame: PlotFrame, event: &MouseEvent) -> Option<PointId> {
    let bounds = event_target::<web_sys::Element>(event).get_bounding_client_rect();
    frame.nearest(plot, &bounds, event.client_x().into(), event.client_y().into())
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
