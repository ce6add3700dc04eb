//! Stacked horizontal bars.

use leptos::prelude::*;

use super::cell;
use crate::ui::widgets::{card, colour, legend};
use crate::view::stacks::{BarSegment, BarStack};
use crate::view::{Bar, Bars, Tone};

fn css_percent(share: f64) -> String {
    format!("{}%", 100.0 * share)
}

pub fn draw(chart: Bars) -> Option<AnyView> {
    if chart.is_empty() {
        return None;
    }
    let rows = chart.rows.iter().zip(chart.stacks()).map(|(bar, stack)| draw_bar(bar, stack));
    let entries = chart.legend();
    let entries = (!entries.is_empty()).then(|| legend(entries.into_iter().map(|entry| (entry.name, entry.tone))));
    let body = view! { <div class="bars" class:tall=chart.is_tall()>{rows.collect_view()}</div>{entries} };
    Some(card(&chart.title, &chart.about, None, body.into_any()))
}

fn draw_bar(bar: &Bar, stack: BarStack) -> impl IntoView + use<> {
    let segments = stack.segments.into_iter().map(draw_segment);
    view! {
        <div class="label">{cell::draw(&bar.label)}</div>
        <div class="bar"><b style:width=css_percent(stack.offset)></b>{segments.collect_view()}</div>
        <div class="figure">{bar.note.clone()}</div>
    }
}

fn draw_segment(segment: BarSegment) -> impl IntoView {
    let Tone(tone) = &segment.tone;
    view! {
        <span role="img" aria-label=segment.title.clone() title=segment.title style:width=css_percent(segment.width)
            style:background=colour(&segment.tone) style:color=format!("var(--on-{tone}, white)")>
            {segment.figure}
        </span>
    }
}
