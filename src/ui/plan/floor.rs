//! Analyze's Roofline tab: the open trace's steps beside their floor, and the way from there into Plan.

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::form;
use super::pane::Pane;
use super::results::results;
use super::state::Planner;
use crate::plan::scenario::Scenario;
use crate::ui::analyzer::Analyzer;
use crate::ui::dom;
use crate::worker::messages::{AddToPlan, NamedBlob, ShowFloor};

/// The id of the element on which a dropped file is a model's config, and not a trace.
pub const FLOOR_ZONE: &str = "floor";

pub fn open_config(analyzer: Analyzer, planner: Planner, files: Vec<NamedBlob>) {
    analyzer.error.set(None);
    spawn_local(async move {
        let question = AddToPlan { scenario: planner.of_trace.get_untracked(), files };
        if let Some(scenario) = analyzer.ask(question).await {
            planner.of_trace.set(scenario);
        }
    });
}

pub fn floor_page(analyzer: Analyzer) -> AnyView {
    let Some(planner) = use_context::<Planner>() else { return ().into_any() };
    let pane = Pane::new(planner.of_trace);
    Effect::new(move || {
        let scenario = pane.scenario.get();
        spawn_local(async move {
            let Some(screen) = analyzer.ask(ShowFloor { scenario: scenario.clone() }).await else { return };
            // The tab may have been left meanwhile.
            if !pane.screen.is_disposed() {
                pane.show(&scenario, screen);
            }
        });
    });
    let open_in_plan = Callback::new(move |fragment: String| {
        if let Some(Ok(scenario)) = Scenario::from_fragment(&fragment) {
            planner.show_private(scenario);
        }
    });
    view! {
        <section id=FLOOR_ZONE class="card form" data-drop="">
            {form::inputs(pane)}
            <p class="about">
                "For a model that is not listed, drop its config.json here or "
                <button class="link" on:click=|_| dom::click("floor-open")>"choose it"</button>
                "."
            </p>
            <input id="floor-open" class="unseen" type="file" tabindex="-1" aria-label="The model's config.json"
                on:change=move |event| open_config(analyzer, planner, dom::picked(&event)) />
        </section>
        {results(pane, open_in_plan)}
    }
    .into_any()
}
