//! The button in Analyze that leads from the open trace into Plan.

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::state::Planner;
use crate::ui::analyzer::Analyzer;
use crate::ui::dom;
use crate::ui::widgets::prose;
use crate::worker::messages::{AddToPlan, NamedBlob, PlanFromTrace};

/// The id of the element on which a dropped file is a model's config, and not a trace.
pub const FLOOR_ZONE: &str = "plan-from-trace";

pub fn open_config(analyzer: Analyzer, planner: Planner, files: Vec<NamedBlob>) {
    analyzer.error.set(None);
    spawn_local(async move {
        let question = AddToPlan { scenario: planner.of_trace.get_untracked(), files };
        if let Some(given) = analyzer.ask(question).await {
            planner.of_trace.set(given);
            open_plan(analyzer, planner).await;
        }
    });
}

async fn open_plan(analyzer: Analyzer, planner: Planner) {
    if let Some(plan) = analyzer.ask(PlanFromTrace { given: planner.of_trace.get_untracked() }).await {
        planner.show_private(plan.scenario, plan.caveats);
    }
}

pub fn floor_page(analyzer: Analyzer) -> AnyView {
    let Some(planner) = use_context::<Planner>() else { return ().into_any() };
    let plan = analyzer.fetch(PlanFromTrace { given: planner.of_trace.get_untracked() });
    // With the plan at hand, a click leaves no moment in which the page seems to have settled in Analyze.
    let open = move |_| match plan.get_untracked() {
        Some(plan) => planner.show_private(plan.scenario, plan.caveats),
        None => spawn_local(open_plan(analyzer, planner)),
    };
    view! {
        <div id=FLOOR_ZONE data-drop="">
            <button type="button" on:click=open>"Plan from this trace"</button>
            <p class="about">
                {move || plan.get().map(|plan| prose(&(plan.caveats.join(" ") + " ")))}
                "To plan for a model that is not listed, drop its config.json here or "
                <button type="button" class="link" on:click=|_| dom::click("floor-open")>"choose it"</button>
                "."
            </p>
            <input id="floor-open" class="unseen" type="file" tabindex="-1" aria-label="The model's config.json"
                on:change=move |event| open_config(analyzer, planner, dom::picked(&event)) />
        </div>
    }
    .into_any()
}
