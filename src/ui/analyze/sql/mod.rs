//! A read-only SQL console on the dropped export.

mod console;
mod examples;

use leptos::prelude::*;
use web_sys::KeyboardEvent;

pub use self::console::Console;
use self::examples::EXAMPLES;
use super::Analyzer;
use crate::console::{Datum, PAGE_ROWS, Rows, TableInfo};
use crate::text::count;
use crate::ui::widgets::{absent, alert, switch};

pub fn page(analyzer: Analyzer, console: Console) -> AnyView {
    let files = analyzer.databases();
    if files.is_empty() {
        return absent("SQL needs an Nsight Systems export.", Some("PyTorch traces and saved reports hold no tables."));
    }
    let chooser =
        (files.len() > 1).then(|| switch("File", files.iter().map(|file| file.name.clone()).collect(), console.file));
    console.open(console.file.get_untracked(), files[console.file.get_untracked()].clone());
    Effect::new(move || _ = files.get(console.file.get()).map(|file| console.open(console.file.get(), file.clone())));
    let run = move || console.run(console.text.get_untracked(), 0);
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Enter" && (event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            run();
        }
    };
    let examples = move || {
        let has = |name: &&str| console.tables.with(|tables| tables.iter().any(|table| table.name == *name));
        let usable = EXAMPLES.into_iter().filter(|(_, needs, _)| needs.iter().all(has));
        usable
            .map(
                |(title, _, sql)| view! { <button class="link" on:click=move |_| start(console, sql)>{title}</button> },
            )
            .collect_view()
    };
    view! {
        <div class="sql">
            <div>
                {chooser}
                <textarea id="sql" rows="7" spellcheck="false" aria-label="SQL" placeholder="SELECT … Times are in nanoseconds. Ctrl+Enter runs the query."
                    prop:value=console.text on:input=move |event| console.text.set(event_target_value(&event)) on:keydown=on_key></textarea>
                <div class="controls">
                    <button id="sql-run" class="primary" on:click=move |_| run()>"Run"</button>
                    {move || console.is_running.get().then(|| view! { <button id="sql-cancel" on:click=move |_| console.cancel()>"Cancel"</button><progress aria-label="Running"></progress> })}
                    <span class="spacer"></span><span class="about">"Examples"</span>{examples}
                </div>
                {move || console.error.get().map(|error| alert(&error, move || console.error.set(None)))}
                {move || console.result.get().map(|(sql, rows)| result(console, sql, rows))}
            </div>
            <aside class="card schema" aria-label="Tables">
                <h3>"Tables and their rows"</h3>
                {move || console.tables.get().into_iter().map(|table| schema_entry(console, table)).collect_view()}
            </aside>
        </div>
    }
    .into_any()
}

fn start(console: Console, sql: &str) {
    console.text.set(sql.into());
    console.run(sql.into(), 0);
}

fn schema_entry(console: Console, table: TableInfo) -> AnyView {
    let name = table.name.clone();
    let rows = move || {
        console.counts.with(|counts| counts.get(&name).map_or("…".into(), |rows| rows.map_or("cut".into(), count)))
    };
    let columns = table.columns.into_iter().map(|(name, kind)| view! { <li>{name}<span>{kind}</span></li> });
    view! {
        <details>
            <summary><code title=table.name.clone()>{table.name.clone()}</code><span>{rows}</span></summary>
            <button class="link" on:click=move |_| start(console, &table.query)>"Show its rows"</button>
            <ul>{columns.collect_view()}</ul>
        </details>
    }
    .into_any()
}

fn result(console: Console, sql: String, rows: Rows) -> AnyView {
    let (page, last) = (rows.skipped / PAGE_ROWS, rows.skipped + rows.rows.len());
    let of_total = rows.total.map(|total| format!(" of {}", count(total as u64))).unwrap_or_default();
    let extent = if rows.rows.is_empty() {
        "No rows".into()
    } else {
        format!("Rows {} to {}{of_total}", count(rows.skipped as u64 + 1), count(last as u64))
    };
    let is_number = |index: usize| rows.rows.iter().any(|row| matches!(row[index], Datum::Number(_)));
    let head = rows
        .columns
        .iter()
        .enumerate()
        .map(|(index, name)| view! { <th class:number=is_number(index)>{name.clone()}</th> })
        .collect_view();
    let cell = |datum| match datum {
        Datum::Null => view! { <td class="null">"NULL"</td> }.into_any(),
        Datum::Number(number) => view! { <td class="number">{number}</td> }.into_any(),
        Datum::Text(text) => view! { <td class="name" title=text.clone()>{text.clone()}</td> }.into_any(),
    };
    let (is_last, sql) = (rows.total == Some(last), StoredValue::new(sql));
    let body = rows.rows.into_iter().map(|row| view! { <tr>{row.into_iter().map(cell).collect_view()}</tr> });
    view! {
        <section class="card" id="sql-result">
            <div class="controls">
                <strong>{extent}</strong><span class="spacer"></span>
                <button disabled=page == 0 on:click=move |_| console.run(sql.get_value(), page - 1)>"Previous"</button>
                <button disabled=is_last on:click=move |_| console.run(sql.get_value(), page + 1)>"Next"</button>
                <button on:click=move |_| console.download(sql.get_value())>"Download CSV"</button>
            </div>
            <div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{body.collect_view()}</tbody></table></div>
        </section>
    }
    .into_any()
}
