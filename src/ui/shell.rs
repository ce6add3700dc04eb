//! The frame around the workspaces: the top bar, progress, errors and drops.

use leptos::prelude::*;

use super::analyzer::source_of;
use super::analyzer::{Analyzer, Topic};
use super::drop::{self, Dropped};
use super::plan::{self, Planner};
use super::theme::Theme;
use super::{analyze, dom, navigation, widgets};
use crate::error::Error;

/// Both workspaces keep their state while the other one is shown.
#[derive(Clone, Copy)]
struct Workspaces {
    analyzer: Analyzer,
    planner: Planner,
    is_planning: Memo<bool>,
}

impl Workspaces {
    /// The error of the workspace that is shown.
    fn error(self) -> RwSignal<Option<Error>> {
        if self.is_planning.get() { self.planner.error } else { self.analyzer.error }
    }

    /// Scripts and tests wait on `<body data-state>`.
    fn publish_state(self) {
        let state = if self.is_planning.get() { self.planner.state() } else { self.analyzer.state() };
        if let Some(body) = document().body() {
            let _ = body.set_attribute("data-state", state);
        }
    }

    fn is_comparing(self) -> bool {
        self.analyzer.topic() == Topic::Compare && self.analyzer.overview.with(Option::is_some)
    }

    fn effect_of_drop(self) -> &'static str {
        if self.is_planning.get() {
            "Drop to plan with it"
        } else if self.is_comparing() {
            "Drop to add a baseline"
        } else {
            "Drop to open"
        }
    }

    fn take_drop(self, dropped: Dropped) {
        let files = match dropped.files {
            Ok(files) => files,
            Err(error) => return untrack(|| self.error()).set(Some(error)),
        };
        if self.is_planning.get_untracked() {
            return self.planner.open(files);
        }
        match dropped.zone.as_deref() {
            Some(plan::FLOOR_ZONE) => plan::open_config(self.analyzer, self.planner, files),
            _ if untrack(|| self.is_comparing()) => self.analyzer.add_baselines(files),
            _ => self.analyzer.open(source_of(files)),
        }
    }

    fn alert(self) -> Option<AnyView> {
        let error = self.error().get()?;
        Some(widgets::alert(&error, move || self.error().set(None)))
    }
}

pub fn shell() -> impl IntoView {
    let analyzer = Analyzer::new();
    provide_context(analyzer);
    let planner = Planner::new(analyzer.runs_opened);
    provide_context(planner);
    navigation::start(analyzer, planner);
    let theme = Theme::of_document();
    provide_context(theme);

    let is_planning = Memo::new(move |_| planner.is_shown.get());
    let workspaces = Workspaces { analyzer, planner, is_planning };
    let is_dragging = drop::accept(move |dropped| workspaces.take_drop(dropped));
    Effect::new(move || workspaces.publish_state());

    let open_trace = move |event| {
        planner.is_shown.set(false);
        analyzer.open(source_of(dom::picked(&event)));
    };
    let add_baseline = move |event| analyzer.add_baselines(dom::picked(&event));
    let analyze_workspace = analyze::workspace(analyzer);
    view! {
        <header class="top">
            <h1><span class="logo" aria-hidden="true"><i></i><i></i><i></i></span>"Stallscope"</h1>
            {plan::switch(planner)}
            <span class="spacer"></span>
            {move || if is_planning.get() { plan::actions(planner) } else { analyze::actions(analyzer).into_any() }}
            {theme.button()}
        </header>
        <div class="notices">{progress(analyzer)}{move || workspaces.alert()}</div>
        {move || if is_planning.get() { plan::workspace(planner) } else { analyze_workspace() }}
        <div class="veil" class:shown=is_dragging><strong>{move || workspaces.effect_of_drop()}</strong></div>
        <input id="open" class="unseen" type="file" multiple tabindex="-1" aria-label="Trace files"
            on:change=open_trace />
        <input id="baseline" class="unseen" type="file" multiple tabindex="-1" aria-label="Baseline files"
            on:change=add_baseline />
    }
}

fn progress(analyzer: Analyzer) -> impl IntoView {
    // The memo keeps the Cancel button from being replaced, perhaps in the middle of a click, at each step.
    let is_working = Memo::new(move |_| analyzer.progress.with(Option::is_some));
    let stage = move || analyzer.progress.get().map(|progress| progress.stage);
    let done = move || analyzer.progress.get().map_or(0.0, |progress| progress.done);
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
