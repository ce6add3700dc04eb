//! Stacked horizontal bars.

use leptos::prelude::*;

use super::cell;
use crate::text::percent;
use crate::trace::ratio;
use crate::ui::widgets::{card, colour, legend};
use crate::view::{Bar, Bars, Part, Tone};

/// A part this wide, as a share of the chart, has room for its figure.
const NARROWEST_LABELLED: f64 = 0.07;
/// With more bars than this, they are drawn thin.
const MOST_TALL_BARS: usize = 16;

/// The values at the left and the right edge of a chart. A waterfall can reach below zero.
#[derive(Clone, Copy)]
struct Edges {
    left: f64,
    right: f64,
}

fn length(bar: &Bar) -> f64 {
    bar.parts.iter().map(|part| part.value).sum()
}

fn css_width(value: f64, full_width: f64) -> String {
    format!("{}%", 100.0 * ratio(value, full_width))
}

pub fn draw(chart: Bars) -> Option<AnyView> {
    if chart.rows.iter().all(|bar| bar.parts.is_empty()) {
        return None;
    }
    let edges = Edges {
        left: chart.rows.iter().map(|bar| bar.offset).fold(0.0, f64::min),
        right: chart.rows.iter().map(|bar| bar.offset + length(bar)).fold(0.0, f64::max),
    };
    let rows = chart.rows.iter().map(|bar| draw_bar(&chart, bar, edges));
    let is_tall = chart.normalised && chart.rows.len() <= MOST_TALL_BARS;
    // Where each bar is one part and named for it, a legend would only repeat the labels.
    let needs_legend = chart.rows.iter().any(|bar| bar.parts.iter().any(|part| part.name != bar.label.text()));
    let entries = chart.rows.iter().flat_map(|bar| &bar.parts).map(|part| (part.name.clone(), part.tone.clone()));
    let body = view! {
        <div class="bars" class:tall=is_tall>{rows.collect_view()}</div>
        {needs_legend.then(|| legend(entries))}
    };
    Some(card(&chart.title, &chart.about, None, body.into_any()))
}

fn draw_bar(chart: &Bars, bar: &Bar, edges: Edges) -> impl IntoView + use<> {
    let full_width = if chart.normalised { length(bar) } else { edges.right - edges.left };
    let parts = bar.parts.iter().map(|part| draw_part(chart, bar, part, full_width));
    view! {
        <div class="label">{cell::draw(&bar.label)}</div>
        <div class="bar"><b style:width=css_width(bar.offset - edges.left, full_width)></b>{parts.collect_view()}</div>
        <div class="figure">{bar.note.clone()}</div>
    }
}

fn draw_part(chart: &Bars, bar: &Bar, part: &Part, full_width: f64) -> impl IntoView + use<> {
    let share = percent(100.0 * ratio(part.value, length(bar)));
    let title = format!("{}: {} ({share})", part.name, chart.unit.format(part.value));
    let is_labelled = chart.normalised && ratio(part.value, full_width) >= NARROWEST_LABELLED;
    let Tone(tone) = &part.tone;
    view! {
        <span role="img" aria-label=title.clone() title=title style:width=css_width(part.value, full_width)
            style:background=colour(&part.tone) style:color=format!("var(--on-{tone}, white)")>
            {is_labelled.then_some(share)}
        </span>
    }
}
