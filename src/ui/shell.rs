//! The frame around the workspaces: the top bar, progress, errors and drops.

use leptos::prelude::*;

use super::analyze::{self, Analyzer};
use super::plan::{self, Planner};
use super::{dom, drop, widgets};

/// Whether the page is dark, for views that paint by themselves.
#[derive(Clone, Copy)]
pub struct Theme(pub RwSignal<bool>);

pub fn shell() -> impl IntoView {
    let analyzer = Analyzer::new();
    provide_context(analyzer);
    let planner = Planner::new(analyzer.run);
    provide_context(planner);
    let is_planning = Memo::new(move |_| planner.is_shown.get());
    let error = move || if is_planning.get() { planner.error } else { analyzer.error };
    let is_dragging = drop::accept(move |files, zone| match (files, zone.as_deref()) {
        (Ok(files), _) if is_planning.get_untracked() => planner.open(files),
        (Ok(files), Some(plan::FLOOR_ZONE)) => plan::open_config(analyzer, planner, files),
        (Ok(files), Some(analyze::BASELINE_ZONE)) => analyzer.add_baseline(files),
        (Ok(files), _) => analyzer.open(Some(files)),
        (Err(failure), _) => untrack(error).set(Some(failure)),
    });
    let state = move || if is_planning.get() { planner.state() } else { analyzer.state() };
    Effect::new(move || _ = document().body().map(|body| body.set_attribute("data-state", state())));
    let open_trace = move |event| {
        planner.is_shown.set(false);
        analyzer.open(Some(dom::picked(&event)));
    };
    let (theme, analyze) = (theme_button(), analyze::workspace(analyzer));
    view! {
        <header class="top">
            <h1><span class="logo" aria-hidden="true"><i></i><i></i><i></i></span>"Stallscope"</h1>
            {plan::switch(planner)}
            <span class="spacer"></span>
            {move || if is_planning.get() { plan::actions(planner) } else { analyze::actions(analyzer).into_any() }}
            {theme}
        </header>
        <div class="notices">
            {progress(analyzer)}
            {move || error().get().map(|own| widgets::alert(&own, move || error().set(None)))}
        </div>
        {move || if is_planning.get() { plan::workspace(planner) } else { analyze() }}
        <div class="veil" class:shown=is_dragging></div>
        <input id="open" class="unseen" type="file" multiple tabindex="-1" aria-label="Trace files" on:change=open_trace />
        <input id="baseline" class="unseen" type="file" multiple tabindex="-1" aria-label="Baseline files" on:change=move |event| analyzer.add_baseline(dom::picked(&event)) />
    }
}

fn progress(analyzer: Analyzer) -> impl IntoView {
    let is_working = Memo::new(move |_| analyzer.job.with(Option::is_some));
    let stage = move || analyzer.job.get().map(|job| job.stage);
    let done = move || analyzer.job.get().map_or(0.0, |job| job.done);
    move || {
        is_working.get().then(|| {
            view! {
                <div class="progress">
                    <span>{stage}</span>
                    <progress aria-label="Progress" value=done></progress>
                    <button id="cancel" on:click=move |_| analyzer.cancel()>"Cancel"</button>
                </div>
            }
        })
    }
}

/// web/boot.js sets the system's theme at first. The choice is not stored.
fn theme_button() -> impl IntoView {
    let initial = document().document_element().and_then(|root| root.get_attribute("data-theme"));
    let is_dark = RwSignal::new(initial.as_deref() == Some("dark"));
    provide_context(Theme(is_dark));
    let toggle = move |_| {
        let theme = if is_dark.get() { "light" } else { "dark" };
        let _ = document().document_element().map(|root| root.set_attribute("data-theme", theme));
        is_dark.update(|is_dark| *is_dark = !*is_dark);
    };
    let label = move || if is_dark.get() { "Switch to the light theme" } else { "Switch to the dark theme" };
    view! { <button id="theme" class="quiet" aria-label=label title=label on:click=toggle><i class="half-moon"></i></button> }
}
