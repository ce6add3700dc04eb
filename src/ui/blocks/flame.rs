//! Draws a flame graph.

use leptos::prelude::*;

use super::links::Links;
use crate::view::flame::Flame;

pub fn draw(chart: Flame, _: Links) -> Option<AnyView> {
    Some(view! { <h3>{chart.title}</h3> }.into_any())
}
