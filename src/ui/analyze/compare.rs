//! This run against baselines.

use leptos::prelude::*;

use super::{Analyzer, tabs};
use crate::pages::Page;
use crate::text::capitalised;
use crate::ui::dom;
use crate::ui::widgets::prose;
use crate::worker::messages::Overview;

/// Files dropped on the element of this id become a baseline.
pub const BASELINE_ZONE: &str = "baseline-zone";

pub fn page(analyzer: Analyzer, overview: &Overview) -> AnyView {
    let Some((verdict, summary)) = &overview.verdict else {
        return view! {
            <div class="zone" id=BASELINE_ZONE data-drop>
                <strong>"Did your change help? Drop the run from before it here"</strong>
                <p>"A trace in either format, or a report.json. Steps of the same phase and batch size are compared,"<br />"so the captures need not be equally long."</p>
                <div class="buttons"><button class="primary" on:click=|_| dom::click("baseline")>"Choose a baseline…"</button></div>
            </div>
        }
        .into_any();
    };
    let baselines = analyzer.baseline_names().into_iter().enumerate().map(|(index, name)| {
        let label = format!("Remove {name}");
        view! { <span class="chip">{name}<button class="quiet" aria-label=label on:click=move |_| analyzer.remove_baseline(index)>"×"</button></span> }
    });
    view! {
        <section class=format!("card verdict {}", verdict.name()) id=BASELINE_ZONE data-drop>
            <h2 data-verdict=verdict.name()>{capitalised(verdict.name())}</h2>
            <p>{prose(summary)}</p>
            <div class="controls">{baselines.collect_view()}<button on:click=|_| dom::click("baseline")>"Add another run…"</button></div>
        </section>
        {tabs::page(analyzer, Page::Compare)}
    }
    .into_any()
}
