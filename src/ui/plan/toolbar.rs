//! Plan's part of the top bar.

use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;

use super::history;
use super::state::Planner;
use crate::plan::export::FileKind;
use crate::plan::key::Key;
use crate::plan::scenario::{PlanView, Scenario};
use crate::ui::{dom, widgets};

/// How long the Save button says "Saved".
const SAVED_NOTICE: Duration = Duration::from_secs(2);

/// The switch between the two workspaces.
pub fn switch(planner: Planner) -> AnyView {
    let button = move |name: &'static str, is_plan: bool| {
        let is_pressed = move || (planner.is_shown.get() == is_plan).to_string();
        view! { <button aria-pressed=is_pressed on:click=move |_| planner.is_shown.set(is_plan)>{name}</button> }
    };
    view! {
        <div class="switch workspaces" role="group" aria-label="Workspace">
            {[button("Analyze", false), button("Plan", true)]}
        </div>
    }
    .into_any()
}

pub fn actions(planner: Planner) -> AnyView {
    let has_saved = RwSignal::new(false);
    let save = move |_| {
        has_saved.set(history::save(planner));
        set_timeout(move || _ = has_saved.try_set(false), SAVED_NOTICE);
    };
    view! {
        <button class="quiet" on:click=move |_| reset(planner)>"Reset"</button>
        <button title="A config.json, a request log, a Dynamo profile or an exported scenario"
            on:click=|_| dom::click("plan-open")>
            "Open…"
        </button>
        {menu("History", planner, history::list)}
        {menu("Share", planner, share)}
        <button id="plan-save" class="primary" on:click=save>
            {move || if has_saved.get() { "Saved" } else { "Save" }}
        </button>
        <input id="plan-open" class="unseen" type="file" multiple tabindex="-1" aria-label="Files to plan with"
            on:change=move |event| planner.open(dom::picked(&event)) />
    }
    .into_any()
}

/// Puts every field back to its default, and stays in the same view.
fn reset(planner: Planner) {
    let mut scenario = Scenario::default();
    if let Some(view) = planner.pane.scenario.read_untracked().get(Key::View) {
        scenario.set(Key::View, view);
    }
    planner.show(scenario);
}

fn share(planner: Planner, close: Callback<()>) -> AnyView {
    let button = |name: &'static str, kind: FileKind| {
        let export = move |_| {
            planner.export(kind);
            close.run(());
        };
        view! { <button on:click=export>{name}</button> }
    };
    let mut exports =
        vec![button("Markdown", FileKind::Markdown), button("JSON", FileKind::Json), button("CSV", FileKind::Csv)];
    if matches!(planner.pane.scenario.read().view(), PlanView::Step | PlanView::Video) {
        exports.push(button("Chrome trace", FileKind::ChromeTrace));
    }
    let link = if planner.is_private.get() {
        view! { <p class="about">"This scenario has figures from a trace. Save it to get a link."</p> }.into_any()
    } else {
        widgets::command(&window().location().href().unwrap_or_default())
    };
    view! { <h3>"Link"</h3>{link}<h3>"Export"</h3><div class="controls">{exports}</div> }.into_any()
}

/// A menu closes on Escape, or on a press outside it.
fn menu(title: &'static str, planner: Planner, content: fn(Planner, Callback<()>) -> AnyView) -> AnyView {
    let is_open = RwSignal::new(false);
    let close = Callback::new(move |()| is_open.set(false));
    dom::on_window(ev::keydown, move |event| {
        if event.key() == "Escape" {
            close.run(());
        }
    });
    dom::on_window(ev::pointerdown, move |event| {
        let enclosing_menu =
            dom::target_element(&event).and_then(|target| target.closest(&format!("#menu-{title}")).ok()?);
        if enclosing_menu.is_none() {
            close.run(());
        }
    });
    let toggle = move |_| is_open.update(|is_open| *is_open = !*is_open);
    view! {
        <div id=format!("menu-{title}") class="menu">
            <button aria-expanded=move || is_open.get().to_string() on:click=toggle>{title}</button>
            {move || is_open.get().then(|| view! { <div class="card">{content(planner, close)}</div> })}
        </div>
    }
    .into_any()
}
