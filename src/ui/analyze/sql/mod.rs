//! A read-only SQL console on the dropped export.

mod examples;
mod result;
mod state;

use leptos::prelude::*;
use web_sys::KeyboardEvent;

use self::examples::EXAMPLES;
pub use self::state::ConsoleState;
use crate::console::TableInfo;
use crate::text::count;
use crate::ui::analyzer::Analyzer;
use crate::ui::widgets::{alert, switch};

pub fn page(analyzer: Analyzer, console: ConsoleState) -> AnyView {
    let files = analyzer.databases();
    let names = files.iter().map(|file| file.name.clone()).collect();
    let chooser = (files.len() > 1).then(|| switch("File", names, console.chosen_file));
    let open_file = move |index: usize| {
        if let Some(file) = files.get(index) {
            console.open(index, file.clone());
        }
    };
    // An effect first runs a moment later, and a query could come before that.
    open_file(console.chosen_file.get_untracked());
    Effect::new(move || open_file(console.chosen_file.get()));
    view! {
        <div class="sql">
            <div>
                {chooser}
                {editor(console)}
                {move || console.error.get().map(|error| alert(&error, move || console.error.set(None)))}
                {move || console.result.get().map(|result| result::card(console, result))}
            </div>
            <aside class="card schema" aria-label="Tables">
                <h3>"Tables and their rows"</h3>
                {move || console.tables.get().into_iter().map(|table| schema_entry(console, table)).collect_view()}
            </aside>
        </div>
    }
    .into_any()
}

fn editor(console: ConsoleState) -> impl IntoView {
    let run = move || console.run(console.text.get_untracked(), 0);
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Enter" && (event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            run();
        }
    };
    let cancel = move || {
        console.is_running.get().then(|| {
            view! {
                <button id="sql-cancel" on:click=move |_| console.cancel()>"Cancel"</button>
                <progress aria-label="Running"></progress>
            }
        })
    };
    view! {
        <textarea id="sql" rows="7" spellcheck="false" aria-label="SQL"
            placeholder="SELECT … Times are in nanoseconds. Ctrl+Enter runs the query."
            prop:value=console.text
            on:input=move |event| console.text.set(event_target_value(&event))
            on:keydown=on_key></textarea>
        <div class="controls">
            <button id="sql-run" class="primary" on:click=move |_| run()>"Run"</button>
            {cancel}
            <span class="spacer"></span>
            <span class="about">"Examples"</span>
            {move || example_links(console)}
        </div>
    }
}

fn example_links(console: ConsoleState) -> impl IntoView {
    let tables = console.tables.read();
    let has_table = |name: &&str| tables.iter().any(|table| table.name == *name);
    let links = EXAMPLES.iter().filter(|example| example.tables.iter().all(has_table)).map(|example| {
        view! { <button class="link" on:click=move |_| console.run_instead(example.sql)>{example.title}</button> }
    });
    links.collect_view()
}

fn schema_entry(console: ConsoleState, table: TableInfo) -> AnyView {
    let name = table.name.clone();
    let row_count = move || match console.row_counts.read().get(&name) {
        None => "…".into(),
        Some(None) => "cut".into(),
        Some(Some(rows)) => count(*rows),
    };
    let columns =
        table.columns.into_iter().map(|column| view! { <li>{column.name}<span>{column.declared_type}</span></li> });
    view! {
        <details>
            <summary><code title=table.name.clone()>{table.name.clone()}</code><span>{row_count}</span></summary>
            <button class="link" on:click=move |_| console.run_instead(&table.query)>"Show its rows"</button>
            <ul>{columns.collect_view()}</ul>
        </details>
    }
    .into_any()
}
