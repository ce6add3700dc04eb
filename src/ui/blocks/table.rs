//! A table that sorts, filters, and shows a long name whole when it is clicked.

use std::cmp::Ordering;

use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::cell;
use super::links::Links;
use crate::text::count;
use crate::ui::widgets::card;
use crate::view::{Cell, Row, Table};

const FIRST_ROWS: usize = 12;
const FIRST_BRIEF_ROWS: usize = 6;
/// "Show more" adds so many, which are few enough to draw without holding the page up.
const MORE_ROWS: usize = 100;
/// Longer text may wrap, so that a table fits a narrow window.
const MOST_UNBROKEN_CHARS: usize = 20;
const MOST_UNBROKEN_NAME_CHARS: usize = 12;

/// Says, in the context, whether long tables start with fewer rows, as they do on a page of several topics.
#[derive(Clone, Copy)]
pub struct BriefTables(pub bool);

#[derive(Clone, Copy)]
struct ShownColumn {
    index: usize,
    is_numeric: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Sorting {
    column: usize,
    is_falling: bool,
}

impl Sorting {
    /// Empty cells come last either way.
    fn compare(self, left: &Row, right: &Row) -> Ordering {
        let left = &left.cells[self.column];
        let right = &right.cells[self.column];
        let rising = match (left.amount(), right.amount()) {
            (Some(left), Some(right)) => left.total_cmp(&right),
            _ => left.text().cmp(&right.text()),
        };
        let by_value = if self.is_falling { rising.reverse() } else { rising };
        (*left == Cell::Empty).cmp(&(*right == Cell::Empty)).then(by_value)
    }
}

fn holds_text(cell: &Cell, lower_case: &str) -> bool {
    match cell {
        Cell::Name { full, .. } => full.to_lowercase().contains(lower_case),
        _ => cell.text().to_lowercase().contains(lower_case),
    }
}

/// The indices of the rows that pass the filter, in the order to show them in.
fn list_rows(rows: &[Row], filter: &str, sorting: Option<Sorting>) -> Vec<usize> {
    let passes = |row: &Row| filter.is_empty() || row.cells.iter().any(|cell| holds_text(cell, filter));
    let mut listed: Vec<_> = (0..rows.len()).filter(|index| passes(&rows[*index])).collect();
    if let Some(sorting) = sorting {
        listed.sort_by(|left, right| sorting.compare(&rows[*left], &rows[*right]));
    }
    listed
}

/// The first `limit` of the listed rows, and any that was picked on a chart, wherever it stands.
fn visible_rows(rows: &[Row], listed: &[usize], limit: usize, links: Links) -> Vec<usize> {
    let (first, rest) = listed.split_at(limit.min(listed.len()));
    let picked = rest.iter().filter(|index| links.is_picked(rows[**index].pick.as_ref()));
    first.iter().chain(picked).copied().collect()
}

pub fn draw(table: Table, links: Links) -> Option<AnyView> {
    if table.rows.is_empty() {
        return None;
    }
    let sorting = RwSignal::new(None);
    let filter = RwSignal::new(String::new());
    let is_brief = use_context().is_some_and(|BriefTables(is_brief)| is_brief) && table.rows.len() > FIRST_ROWS;
    let limit = RwSignal::new(if is_brief { FIRST_BRIEF_ROWS } else { FIRST_ROWS });

    let columns = shown_columns(&table);
    let headings = columns.iter().map(|column| heading(&table.columns[column.index], *column, sorting)).collect_view();
    let has_links = table.rows.iter().any(|row| (row.place.is_some() && links.place.is_some()) || row.pick.is_some());
    let filter_field = (table.rows.len() > FIRST_ROWS).then(|| filter_field(&table.title, filter));

    let rows = StoredValue::new(table.rows);
    let listed = Memo::new(move |_| list_rows(&rows.read_value(), &filter.read(), sorting.get()));
    let visible = move || visible_rows(&rows.read_value(), &listed.get(), limit.get(), links);
    let row_at = move |index: usize| draw_row(&rows.read_value()[index], &columns, links, has_links);
    let body = view! {
        <div class="scroll">
            <table>
                <thead><tr>{headings}{has_links.then(|| view! { <td></td> })}</tr></thead>
                <tbody><For each=visible key=|index| *index children=row_at /></tbody>
            </table>
        </div>
        {move || footer(listed.with(Vec::len), limit)}
    };
    Some(card(&table.title, &table.about, filter_field, body.into_any()))
}

fn shown_columns(table: &Table) -> Vec<ShownColumn> {
    let is_numeric = |index: usize| table.rows.iter().any(|row| row.cells[index].amount().is_some());
    table.filled_columns().into_iter().map(|index| ShownColumn { index, is_numeric: is_numeric(index) }).collect()
}

fn filter_field(title: &str, filter: RwSignal<String>) -> AnyView {
    let edit = move |event| filter.set(event_target_value(&event).trim().to_lowercase());
    view! { <input type="search" placeholder="Filter" aria-label=format!("Filter {title}") on:input=edit /> }.into_any()
}

fn footer(listed: usize, limit: RwSignal<usize>) -> Option<AnyView> {
    if listed == 0 {
        return Some(view! { <p class="about">"No row matches."</p> }.into_any());
    }
    if listed <= limit.get() {
        return None;
    }
    let label = format!("Show more ({} of {} shown)", count(limit.get() as u64), count(listed as u64));
    let show_more = move |_| limit.update(|limit| *limit += MORE_ROWS);
    Some(view! { <button class="link more" on:click=show_more>{label}</button> }.into_any())
}

fn heading(title: &str, column: ShownColumn, sorting: RwSignal<Option<Sorting>>) -> AnyView {
    let sorting_by_this = move || sorting.get().filter(|sorting| sorting.column == column.index);
    let sort = move |_| {
        // The first click puts the largest number first, or text in alphabetical order. The next reverses that.
        let is_falling = sorting_by_this().map_or(column.is_numeric, |sorting| !sorting.is_falling);
        sorting.set(Some(Sorting { column: column.index, is_falling }));
    };
    let state = move || sorting_by_this().map(|sorting| if sorting.is_falling { "descending" } else { "ascending" });
    view! {
        <th scope="col" class:number=column.is_numeric aria-sort=state>
            <button on:click=sort>{title.to_owned()}</button>
        </th>
    }
    .into_any()
}

fn draw_row(row: &Row, columns: &[ShownColumn], links: Links, has_links: bool) -> AnyView {
    let cells = columns.iter().map(|column| draw_cell(&row.cells[column.index], column.is_numeric));
    let pick = StoredValue::new(row.pick.clone());
    let is_picked = move || links.is_picked(pick.read_value().as_ref());
    let link_cell = has_links.then(|| {
        let show = links.action_for_place(row.place).map(|show| {
            view! { <button class="link" title="Show on the timeline" on:click=move |_| show()>"Show"</button> }
        });
        // This button is for the keyboard. It needs no handler, because its click reaches the row like any other.
        let choose = row.pick.clone().map(|pick| {
            view! { <button class="link" aria-pressed=move || is_picked().to_string()>{pick.verb}</button> }
        });
        view! { <td class="number">{show}{choose}</td> }
    });
    view! {
        <tr class:pickable=row.pick.is_some() class:picked=is_picked on:click=move |_| links.run_pick(pick.get_value())>
            {cells.collect_view()}
            {link_cell}
        </tr>
    }
    .into_any()
}

fn draw_cell(value: &Cell, is_numeric: bool) -> AnyView {
    if let Cell::Name { short, full } = value {
        return name_cell(short.clone(), full.clone());
    }
    let is_prose = match value {
        Cell::Prose(_) => true,
        Cell::Text(text) | Cell::Tag(text, _) => text.len() > MOST_UNBROKEN_CHARS,
        _ => false,
    };
    view! { <td class:number=is_numeric class:prose=is_prose>{cell::draw(value)}</td> }.into_any()
}

fn name_cell(short: String, full: String) -> AnyView {
    let is_whole = RwSignal::new(false);
    let title = full.clone();
    let is_short = full.len() <= MOST_UNBROKEN_NAME_CHARS;
    let text = move || if is_whole.get() { full.clone() } else { short.clone() };
    // A second click would undo the selecting of the name, so only Enter folds it again.
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            is_whole.update(|is_whole| *is_whole = !*is_whole);
        }
    };
    view! {
        <td class="name" class:whole=is_whole class:short=is_short title=title tabindex="0"
            on:click=move |_| is_whole.set(true) on:keydown=on_key>
            <span>{text}</span>
        </td>
    }
    .into_any()
}
