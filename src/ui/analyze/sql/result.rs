//! One page of a query's rows.

use leptos::prelude::*;

use super::state::{ConsoleState, QueryResult};
use crate::console::{Datum, PAGE_ROWS, Rows};
use crate::text::count;

pub fn card(console: ConsoleState, QueryResult { sql, rows }: QueryResult) -> AnyView {
    let sql = StoredValue::new(sql);
    let page = rows.skipped / PAGE_ROWS;
    let is_last_page = rows.total == Some(rows.skipped + rows.rows.len());
    let extent = describe_extent(&rows);
    let headings = rows.columns.iter().enumerate().map(|(column, name)| {
        let is_number = rows.rows.iter().any(|row| matches!(row[column], Datum::Number(_)));
        view! { <th class:number=is_number>{name.clone()}</th> }
    });
    let headings = headings.collect_view();
    let body = rows.rows.into_iter().map(|row| view! { <tr>{row.into_iter().map(cell).collect_view()}</tr> });
    view! {
        <section class="card" id="sql-result">
            <div class="controls">
                <strong>{extent}</strong>
                <span class="spacer"></span>
                <button disabled=page == 0 on:click=move |_| console.run(sql.get_value(), page - 1)>"Previous"</button>
                <button disabled=is_last_page on:click=move |_| console.run(sql.get_value(), page + 1)>"Next"</button>
                <button on:click=move |_| console.download(sql.get_value())>"Download CSV"</button>
            </div>
            <div class="scroll">
                <table><thead><tr>{headings}</tr></thead><tbody>{body.collect_view()}</tbody></table>
            </div>
        </section>
    }
    .into_any()
}

fn describe_extent(rows: &Rows) -> String {
    if rows.rows.is_empty() {
        return "No rows".into();
    }
    let first = count(rows.skipped as u64 + 1);
    let last = count((rows.skipped + rows.rows.len()) as u64);
    match rows.total {
        Some(total) => format!("Rows {first} to {last} of {}", count(total as u64)),
        None => format!("Rows {first} to {last}"),
    }
}

fn cell(datum: Datum) -> AnyView {
    match datum {
        Datum::Null => view! { <td class="null">"NULL"</td> }.into_any(),
        Datum::Number(number) => view! { <td class="number">{number}</td> }.into_any(),
        Datum::Text(text) => view! { <td class="name" title=text.clone()>{text.clone()}</td> }.into_any(),
    }
}
