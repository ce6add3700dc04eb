//! This run against baselines.

use leptos::prelude::*;

use super::report_page;
use crate::pages::Page;
use crate::text::capitalised;
use crate::ui::analyzer::Analyzer;
use crate::ui::dom;
use crate::ui::widgets::prose;
use crate::worker::messages::{Overview, VerdictView};

/// Files dropped on the element of this id become a baseline.
pub const BASELINE_ZONE: &str = "baseline-zone";

pub fn page(analyzer: Analyzer, overview: &Overview) -> AnyView {
    let Some(VerdictView { verdict, summary }) = &overview.comparison else { return invitation() };
    let baselines = analyzer.baselines().into_iter().enumerate();
    let chips = baselines.map(|(index, baseline)| baseline_chip(analyzer, index, baseline.name));
    view! {
        <section class=format!("card verdict {}", verdict.name()) id=BASELINE_ZONE data-drop>
            <h2 data-verdict=verdict.name()>{capitalised(verdict.name())}</h2>
            <p>{prose(summary)}</p>
            <div class="controls">
                {chips.collect_view()}
                <button on:click=|_| dom::click("baseline")>"Add another run…"</button>
            </div>
        </section>
        {report_page::page(analyzer, Page::Compare)}
    }
    .into_any()
}

fn invitation() -> AnyView {
    view! {
        <div class="zone" id=BASELINE_ZONE data-drop>
            <strong>"Did your change help? Drop the run from before it here"</strong>
            <p>
                "A trace in either format, or a report.json. Steps of the same phase and batch size are compared,"
                <br />
                "so the captures need not be equally long."
            </p>
            <div class="buttons">
                <button class="primary" on:click=|_| dom::click("baseline")>"Choose a baseline…"</button>
            </div>
        </div>
    }
    .into_any()
}

fn baseline_chip(analyzer: Analyzer, index: usize, name: String) -> impl IntoView {
    let label = format!("Remove {name}");
    view! {
        <span class="chip">
            {name}
            <button class="quiet" aria-label=label on:click=move |_| analyzer.remove_baseline(index)>"×"</button>
        </span>
    }
}
