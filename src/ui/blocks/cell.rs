//! One value, as a table or a chart's label shows it.

use leptos::prelude::*;

use crate::ui::widgets::{prose, swatch};
use crate::view::Cell;

pub fn draw(cell: &Cell) -> AnyView {
    match cell {
        Cell::Prose(text) => prose(text),
        Cell::Name { short, full } => view! { <span class="name" title=full.clone()>{short.clone()}</span> }.into_any(),
        Cell::Tag(text, tone) => view! { {swatch(tone)}{text.clone()} }.into_any(),
        Cell::Empty | Cell::Text(_) | Cell::Amount(..) => cell.text().into_any(),
    }
}
