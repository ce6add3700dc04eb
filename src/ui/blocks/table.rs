//! A table that sorts, filters, and shows a long name whole when it is clicked.

use std::cmp::Ordering;

use leptos::prelude::*;

use super::Links;
use crate::text::count;
use crate::ui::widgets::card;
use crate::view::{Cell, Row, Table};

const FIRST_ROWS: usize = 12;

/// Few enough to draw without holding the page up.
const MORE_ROWS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
struct Sorting {
    column: usize,
    is_falling: bool,
}

impl Sorting {
    /// Empty cells come last either way.
    fn compare(self, a: &Row, b: &Row) -> Ordering {
        let (a, b) = (&a.cells[self.column], &b.cells[self.column]);
        let rising = a.amount().zip(b.amount()).map_or_else(|| a.text().cmp(&b.text()), |(a, b)| a.total_cmp(&b));
        (*a == Cell::Empty).cmp(&(*b == Cell::Empty)).then(if self.is_falling { rising.reverse() } else { rising })
    }
}

fn matches(row: &Row, filter: &str) -> bool {
    let holds = |cell: &Cell| {
        if let Cell::Name { full, .. } = cell { full.to_lowercase() } else { cell.text().to_lowercase() }
            .contains(filter)
    };
    filter.is_empty() || row.cells.iter().any(holds)
}

pub fn draw(table: Table, links: Links) -> Option<AnyView> {
    table.rows.first()?;
    let is_numeric = |column: usize| table.rows.iter().any(|row| row.cells[column].amount().is_some());
    let columns: Vec<_> = table.filled_columns().into_iter().map(|column| (column, is_numeric(column))).collect();
    let (order, filter, shown) =
        (RwSignal::new(None::<Sorting>), RwSignal::new(String::new()), RwSignal::new(FIRST_ROWS));
    let head = columns
        .iter()
        .map(|&(column, is_number)| heading(&table.columns[column], column, is_number, order))
        .collect_view();
    let is_linked = table.rows.iter().any(|row| row.place.is_some() && links.place.is_some() || row.pick.is_some());
    let tools = (table.rows.len() > FIRST_ROWS).then(|| {
        let edit = move |event| filter.set(event_target_value(&event).trim().to_lowercase());
        view! { <input type="search" placeholder="Filter" aria-label=format!("Filter {}", table.title) on:input=edit /> }.into_any()
    });
    let rows = StoredValue::new(table.rows);
    let listed = Memo::new(move |_| {
        let (rows, filter) = (rows.read_value(), filter.get());
        let mut listed: Vec<_> = (0..rows.len()).filter(|index| matches(&rows[*index], &filter)).collect();
        order.get().into_iter().for_each(|order| listed.sort_by(|a, b| order.compare(&rows[*a], &rows[*b])));
        listed
    });
    // A row that was picked on a chart is shown wherever it stands.
    let is_visible = move |(place, index): &(usize, usize)| {
        *place < shown.get() || links.is_picked(rows.read_value()[*index].pick.as_ref())
    };
    let visible =
        move || Vec::from_iter(listed.get().into_iter().enumerate().filter(is_visible).map(|(_, index)| index));
    let draw_row = move |index: usize| row(&rows.read_value()[index], &columns, is_linked.then_some(links));
    let footer = move || match listed.with(Vec::len) {
        0 => Some(view! { <p class="about">"No row matches."</p> }.into_any()),
        total if total > shown.get() => {
            let label = format!("Show more ({} of {} shown)", count(shown.get() as u64), count(total as u64));
            Some(view! { <button class="link more" on:click=move |_| shown.update(|shown| *shown += MORE_ROWS)>{label}</button> }.into_any())
        }
        _ => None,
    };
    let body = view! {
        <div class="scroll">
            <table>
                <thead><tr>{head}{is_linked.then(|| view! { <td></td> })}</tr></thead>
                <tbody><For each=visible key=|index| *index children=draw_row /></tbody>
            </table>
        </div>
        {footer}
    };
    Some(card(&table.title, &table.about, tools, body.into_any()))
}

fn heading(title: &str, column: usize, is_number: bool, order: RwSignal<Option<Sorting>>) -> AnyView {
    let is_falling = move || order.get().filter(|order| order.column == column).map(|order| order.is_falling);
    let sort = move |_| order.set(Some(Sorting { column, is_falling: is_falling().map_or(is_number, |was| !was) }));
    let state = move || is_falling().map(|is_falling| if is_falling { "descending" } else { "ascending" });
    view! { <th scope="col" class:number=is_number aria-sort=state><button on:click=sort>{title.to_owned()}</button></th> }.into_any()
}

fn row(row: &Row, columns: &[(usize, bool)], links: Option<Links>) -> AnyView {
    let cells = columns.iter().map(|&(column, is_number)| match &row.cells[column] {
        Cell::Name { short, full } => name(short.clone(), full.clone()),
        cell => {
            view! { <td class:number=is_number class:prose=matches!(cell, Cell::Prose(_))>{super::cell(cell)}</td> }
                .into_any()
        }
    });
    let pick = StoredValue::new(row.pick.clone());
    let is_picked = move || links.is_some_and(|links| links.is_picked(pick.read_value().as_ref()));
    // The button is for the keyboard. Its click reaches the row, like any other.
    let choose = move |_| {
        pick.get_value()
            .zip(links.and_then(|links| links.pick))
            .into_iter()
            .for_each(|(pick, choose)| choose.run(pick.key))
    };
    let link = links.map(|links| {
        let place = row.place.zip(links.place).map(|(place, show)| view! { <button class="link" title="Show on the timeline" on:click=move |_| show.run(place)>"Show"</button> });
        let pick = row.pick.clone().map(|pick| view! { <button class="link" aria-pressed=move || is_picked().to_string()>{pick.verb}</button> });
        view! { <td class="number">{place}{pick}</td> }
    });
    view! { <tr class:pickable=row.pick.is_some() class:picked=is_picked on:click=choose>{cells.collect_view()}{link}</tr> }.into_any()
}

fn name(short: String, full: String) -> AnyView {
    let (is_whole, title) = (RwSignal::new(false), full.clone());
    let text = move || if is_whole.get() { full.clone() } else { short.clone() };
    let on_key = move |event: web_sys::KeyboardEvent| is_whole.update(|is_whole| *is_whole ^= event.key() == "Enter");
    // A second click would undo the selecting of the name, so only Enter folds it again.
    view! { <td class="name" class:whole=is_whole title=title tabindex="0" on:click=move |_| is_whole.set(true) on:keydown=on_key>{text}</td> }.into_any()
}
