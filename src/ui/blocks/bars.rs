//! Stacked horizontal bars.

use leptos::prelude::*;

use crate::text::percent;
use crate::trace::ratio;
use crate::ui::widgets::{card, colour, legend};
use crate::view::{Bar, Bars};

/// A part this wide, as a share of the chart, has room for its figure.
const LABELLED: f64 = 0.07;

const THIN_FROM: usize = 17;

pub fn draw(chart: Bars) -> Option<AnyView> {
    let length = |bar: &Bar| bar.parts.iter().map(|part| part.value).sum::<f64>();
    chart.rows.iter().find(|bar| !bar.parts.is_empty())?;
    let least = chart.rows.iter().map(|bar| bar.offset).fold(0.0, f64::min);
    let most = chart.rows.iter().map(|bar| bar.offset + length(bar)).fold(0.0, f64::max);
    let row = |bar: &Bar| {
        let whole = if chart.normalised { length(bar) } else { most - least };
        let width = |value: f64| format!("{}%", 100.0 * ratio(value, whole));
        let parts = bar.parts.iter().map(|part| {
            let share = percent(100.0 * ratio(part.value, length(bar)));
            let title = format!("{}: {} ({share})", part.name, chart.unit.format(part.value));
            let label = (chart.normalised && ratio(part.value, whole) >= LABELLED).then_some(share);
            let ink = format!("var(--on-{}, white)", part.tone.0);
            view! { <span role="img" aria-label=title.clone() title=title style:width=width(part.value) style:background=colour(&part.tone) style:color=ink>{label}</span> }
        });
        view! {
            <div class="label">{super::cell(&bar.label)}</div>
            <div class="bar"><b style:width=width(bar.offset - least)></b>{parts.collect_view()}</div>
            <div class="figure">{bar.note.clone()}</div>
        }
    };
    // Where each bar is one part and named for it, a legend would only repeat the labels.
    let is_plain = chart.rows.iter().all(|bar| bar.parts.iter().all(|part| part.name == bar.label.text()));
    let parts = chart.rows.iter().flat_map(|bar| &bar.parts).map(|part| (part.name.clone(), part.tone.clone()));
    let body = view! {
        <div class="bars" class:tall=chart.normalised && chart.rows.len() < THIN_FROM>{chart.rows.iter().map(row).collect_view()}</div>
        {(!is_plain).then(|| legend(parts))}
    };
    Some(card(&chart.title, &chart.about, None, body.into_any()))
}
