//! Analyze's Roofline tab: the open trace's steps beside their floor, and the way from there into Plan.

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::pane::Pane;
use super::{Planner, form};
use crate::plan::scenario::Scenario;
use crate::ui::analyze::Analyzer;
use crate::ui::dom;
use crate::worker::messages::{AddToPlan, NamedBlob, ShowFloor};

pub const FLOOR_ZONE: &str = "floor";

pub fn open_config(analyzer: Analyzer, planner: Planner, files: Vec<NamedBlob>) {
    analyzer.error.set(None);
    spawn_local(async move {
        let opened = analyzer.ask(AddToPlan { scenario: planner.of_trace.get_untracked(), files }).await;
        opened.into_iter().for_each(|scenario| planner.of_trace.set(scenario));
    });
}

pub fn floor_page(analyzer: Analyzer) -> AnyView {
    let Some(planner) = use_context::<Planner>() else { return ().into_any() };
    let pane = Pane::new(planner.of_trace);
    Effect::new(move || {
        let scenario = pane.scenario.get();
        spawn_local(async move {
            let screen = analyzer.ask(ShowFloor { scenario: scenario.clone() }).await;
            // The tab may have been left meanwhile.
            screen.into_iter().filter(|_| !pane.screen.is_disposed()).for_each(|screen| pane.show(&scenario, screen));
        });
    });
    let plan = Callback::new(move |fragment: String| {
        Scenario::from_fragment(&fragment).into_iter().flatten().for_each(|scenario| planner.show(scenario, true));
    });
    view! {
        <section id=FLOOR_ZONE class="card form" data-drop="">
            {form::inputs(pane)}
            <p class="about">"For a model that is not listed, drop its config.json here or "<button class="link" on:click=|_| dom::click("floor-open")>"choose it"</button>"."</p>
            <input id="floor-open" class="unseen" type="file" tabindex="-1" aria-label="The model's config.json" on:change=move |event| open_config(analyzer, planner, dom::picked(&event)) />
        </section>
        {pane.results(plan)}
    }
    .into_any()
}
