//! Lines, dots and columns on two axes. Each series is one path, so a plot of thousands of points stays cheap.

use leptos::prelude::*;
use web_sys::MouseEvent;

use super::Links;
use super::scale::Scale;
use crate::ui::widgets::{card, colour, legend};
use crate::view::{Mark, Plot, Point, Series};

/// The drawing's own units. It is stretched to its box, and strokes and text are not.
const SIZE: f64 = 1000.0;

const REACH_PX: f64 = 30.0;

#[derive(Clone, Copy)]
struct Frame {
    x: Scale,
    y: Scale,
}

impl Frame {
    fn at(&self, x: f64, y: f64) -> String {
        format!("{:.1} {:.1}", SIZE * self.x.share(x), SIZE * (1.0 - self.y.share(y)))
    }

    fn dots<'a>(&self, points: impl Iterator<Item = &'a Point>) -> String {
        points.map(|point| format!("M{}h0.01", self.at(point.x, point.y))).collect()
    }

    /// Classes of the style sheet, each with its path.
    fn paths(&self, series: &Series) -> Vec<(&'static str, String)> {
        let points = || series.points.iter();
        let line = || points().map(|point| self.at(point.x, point.y)).collect::<Vec<_>>().join("L");
        let floor = |point: Option<&Point>| point.map(|point| self.at(point.x, 0.0)).unwrap_or_default();
        let column = |point: &Point| {
            let (left, right) = (point.x, point.to_x.unwrap_or(point.x));
            format!(
                "M{}L{}L{}L{}Z",
                self.at(left, 0.0),
                self.at(left, point.y),
                self.at(right, point.y),
                self.at(right, 0.0)
            )
        };
        match series.mark {
            Mark::Line => vec![("line", format!("M{}", line()))],
            Mark::Area => {
                vec![("area", format!("M{}L{}L{}Z", floor(series.points.first()), line(), floor(series.points.last())))]
            }
            Mark::Dots | Mark::Named => {
                vec![(if series.points.len() > 300 { "dots small" } else { "dots" }, self.dots(points()))]
            }
            Mark::Path => vec![("line", format!("M{}", line())), ("dots", self.dots(points()))],
            Mark::Rings => vec![("dots ring", self.dots(points()))],
            Mark::Columns => vec![("columns", points().filter(|point| point.y > 0.0).map(column).collect())],
        }
    }

    /// A name that would cover an earlier one is left to the tip.
    fn names(&self, plot: &Plot) -> Vec<AnyView> {
        let (mut taken, mut names) = (Vec::<(f64, f64)>::new(), Vec::new());
        for point in plot.series.iter().filter(|series| series.mark == Mark::Named).flat_map(|series| &series.points) {
            let (x, y) = (self.x.share(point.x), self.y.share(point.y));
            if taken.iter().all(|other| (other.0 - x).abs() > 0.1 || (other.1 - y).abs() > 0.045) {
                taken.push((x, y));
                names.push(view! { <span class="point-name" style:left=percent(x) style:bottom=percent(y)>{point.label.clone()}</span> }.into_any());
            }
        }
        names
    }

    /// The series and point nearest to the pointer.
    fn nearest(&self, plot: &Plot, event: &MouseEvent) -> Option<(usize, usize)> {
        let bounds = event_target::<web_sys::Element>(event).get_bounding_client_rect();
        let (x, y) = (f64::from(event.client_x()) - bounds.left(), bounds.bottom() - f64::from(event.client_y()));
        let distance = |point: &Point| {
            let (left, top) = (self.x.share(point.x) * bounds.width(), self.y.share(point.y) * bounds.height());
            match point.to_x {
                Some(to) if (left..self.x.share(to) * bounds.width()).contains(&x) && y <= top + 3.0 => {
                    top / bounds.height()
                }
                Some(_) => f64::INFINITY,
                None => (left - x).hypot(top - y),
            }
        };
        let all = plot.series.iter().enumerate().flat_map(|(own, series)| {
            series.points.iter().enumerate().map(move |(index, point)| (point, (own, index)))
        });
        all.map(|(point, id)| (distance(point), id))
            .filter(|(distance, _)| *distance <= REACH_PX)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, id)| id)
    }
}

fn percent(share: f64) -> String {
    format!("{}%", 100.0 * share)
}

pub fn draw(mut plot: Plot, links: Links) -> Option<AnyView> {
    plot.series.retain(|series| !series.points.is_empty());
    plot.series.first()?;
    let points = || plot.series.iter().flat_map(|series| &series.points);
    let x = Scale::fit(&plot.x, points().flat_map(|point| [point.x, point.to_x.unwrap_or(point.x)]), 8.0);
    let frame = Frame { x, y: Scale::fit(&plot.y, points().map(|point| point.y), 5.0) };
    let path =
        |class: &'static str, path: String, colour: String| view! { <path class=class d=path style:color=colour /> };
    let marks = plot
        .series
        .iter()
        .flat_map(|series| frame.paths(series).into_iter().map(|(class, own)| path(class, own, colour(&series.tone))));
    let marks = marks.collect_view();
    let rows = frame
        .y
        .ticks()
        .map(|(share, text)| view! { <div class="row" style:bottom=percent(share)><span>{text}</span></div> })
        .collect_view();
    let columns = frame
        .x
        .ticks()
        .map(|(share, text)| view! { <div class="column" style:left=percent(share)><span>{text}</span></div> })
        .collect_view();
    let limits = view! {
        {plot.x.limit.clone().map(|(name, value)| view! { <div class="column limit" style:left=percent(frame.x.share(value))><span>{name}</span></div> })}
        {plot.y.limit.clone().map(|(name, value)| view! { <div class="row limit" style:bottom=percent(frame.y.share(value))><span>{name}</span></div> })}
    };
    let names = frame.names(&plot);
    let key = legend(plot.series.iter().map(|series| (series.name.clone(), series.tone.clone())));
    let [x_title, y_title] =
        [&plot.x, &plot.y].map(|axis| format!("{}{}", axis.title, if axis.is_log { " (log scale)" } else { "" }));
    let (title, about, plot) = (plot.title.clone(), plot.about.clone(), StoredValue::new(plot));

    let picked = move || {
        let plot = plot.read_value();
        frame.dots(
            plot.series.iter().flat_map(|series| &series.points).filter(|point| links.is_picked(point.pick.as_ref())),
        )
    };
    let hovered = RwSignal::new(None::<(usize, usize)>);
    let follow = move |event: MouseEvent| {
        let Some((series, index)) = frame.nearest(&plot.read_value(), &event) else { return };
        let point = plot.read_value().series[series].points[index].clone();
        point.place.zip(links.place).into_iter().for_each(|(place, show)| show.run(place));
        point.pick.zip(links.pick).into_iter().for_each(|(pick, choose)| choose.run(pick.key));
    };
    let tip = move || hovered.get().map(|(series, index)| tip(&plot.read_value(), frame, series, index));
    let body = view! {
        <div class="plot">
            <span class="y-title">{y_title}</span>
            <div class="frame">
                {rows}{columns}{limits}{names}
                <svg viewBox=format!("0 0 {SIZE} {SIZE}") preserveAspectRatio="none" role="img" aria-label=title.clone()>{marks}<path class="dots picked" d=picked style:color="var(--ink)" /></svg>
                {tip}
                <div class="sensor" on:click=follow on:mouseleave=move |_| hovered.set(None)
                    on:mousemove=move |event| hovered.set(frame.nearest(&plot.read_value(), &event))></div>
            </div>
            <span class="x-title">{x_title}</span>
        </div>
        {key}
    };
    Some(card(&title, &about, None, body.into_any()))
}

fn tip(plot: &Plot, frame: Frame, series: usize, index: usize) -> AnyView {
    let (series, point) = (&plot.series[series], &plot.series[series].points[index]);
    let (x, y) = (frame.x.share(point.x), frame.y.share(point.y));
    let values = [(&plot.y, point.y), (&plot.x, point.x)]
        .map(|(axis, value)| view! { <div>{format!("{}: {}", axis.title, axis.unit.format(value))}</div> });
    view! {
        <div class="pointer" class:flipped={x > 0.6} style:left=percent(x) style:bottom=percent(y)>
            <div class="tip"><strong>{point.label.clone().unwrap_or_else(|| series.name.clone())}</strong>{point.to_x.is_none().then_some(values)}</div>
        </div>
    }
    .into_any()
}
