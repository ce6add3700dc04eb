//! Plan's part of the top bar.

use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;

use super::{Planner, history};
use crate::plan::export::FileKind;
use crate::plan::scenario::{Scenario, View};
use crate::ui::{dom, widgets};

const EXPORTS: [(FileKind, &str); 4] = [
    (FileKind::Markdown, "Markdown"),
    (FileKind::Json, "JSON"),
    (FileKind::Csv, "CSV"),
    (FileKind::ChromeTrace, "Chrome trace"),
];

/// Between the two workspaces.
pub fn switch(planner: Planner) -> AnyView {
    let button = move |(name, is_plan): (&'static str, bool)| {
        view! { <button aria-pressed=move || (planner.is_shown.get() == is_plan).to_string() on:click=move |_| planner.is_shown.set(is_plan)>{name}</button> }
    };
    view! { <div class="switch workspaces" role="group" aria-label="Workspace">{[("Analyze", false), ("Plan", true)].map(button)}</div> }.into_any()
}

pub fn actions(planner: Planner) -> AnyView {
    let has_saved = RwSignal::new(false);
    let save = move |_| {
        has_saved.set(history::save(planner));
        set_timeout(move || _ = has_saved.try_set(false), Duration::from_secs(2));
    };
    let reset = move |_| {
        let view = planner.pane.scenario.read_untracked().get("view").map(|view| format!("view={view}"));
        planner.show(Scenario::default().with(&view.unwrap_or_default()), false);
    };
    view! {
        <button class="quiet" on:click=reset>"Reset"</button>
        <button title="A config.json, a Dynamo profile or an exported scenario" on:click=|_| dom::click("plan-open")>"Open…"</button>
        {menu("History", planner, history::list)}
        {menu("Share", planner, share)}
        <button id="plan-save" class="primary" on:click=save>{move || if has_saved.get() { "Saved" } else { "Save" }}</button>
        <input id="plan-open" class="unseen" type="file" multiple tabindex="-1" aria-label="Files to plan with" on:change=move |event| planner.open(dom::picked(&event)) />
    }
    .into_any()
}

fn share(planner: Planner, close: Callback<()>) -> AnyView {
    let has_step = matches!(planner.pane.scenario.read().view(), View::Step | View::Video);
    let button = |(kind, name): (FileKind, &'static str)| {
        let export = move |_| {
            planner.export(kind);
            close.run(());
        };
        (kind != FileKind::ChromeTrace || has_step).then(|| view! { <button on:click=export>{name}</button> })
    };
    let link = match planner.is_private.get() {
        true => {
            view! { <p class="about">"This scenario has figures from a trace. Save it to get a link."</p> }.into_any()
        }
        false => widgets::command(&window().location().href().unwrap_or_default()),
    };
    view! { <h3>"Link"</h3>{link}<h3>"Export"</h3><div class="controls">{EXPORTS.map(button)}</div> }.into_any()
}

/// Closes on Escape, or on a press outside it.
fn menu(title: &'static str, planner: Planner, content: fn(Planner, Callback<()>) -> AnyView) -> AnyView {
    let is_open = RwSignal::new(false);
    let close = Callback::new(move |()| is_open.set(false));
    dom::on_window(ev::keydown, move |event| {
        if event.key() == "Escape" {
            close.run(());
        }
    });
    dom::on_window(ev::pointerdown, move |event| {
        let target = event.target().and_then(|target| target.dyn_into::<web_sys::Element>().ok());
        if target.and_then(|target| target.closest(&format!("#menu-{title}")).ok()?).is_none() {
            close.run(());
        }
    });
    view! {
        <div id=format!("menu-{title}") class="menu">
            <button aria-expanded=move || is_open.get().to_string() on:click=move |_| is_open.update(|is_open| *is_open = !*is_open)>{title}</button>
            {move || is_open.get().then(|| view! { <div class="card">{content(planner, close)}</div> })}
        </div>
    }
    .into_any()
}
