//! This run against baselines.

use leptos::prelude::*;

use super::report_page;
use crate::pages::Page;
use crate::structure::window::WindowChoice;
use crate::ui::analyzer::{Analyzer, Baseline};
use crate::ui::dom;
use crate::ui::widgets::prose;
use crate::worker::messages::{Overview, VerdictView};

const RANGE_NOTE: &str = "This run is cut to a range, and its baselines are not. Findings may differ for that reason \
    alone.";

pub fn page(analyzer: Analyzer, overview: &Overview) -> AnyView {
    let Some(VerdictView { verdict, title, summary }) = &overview.comparison else { return invitation() };
    let baselines = analyzer.baselines();
    let remove_saved = baselines.is_empty().then(|| {
        view! { <button on:click=move |_| analyzer.remove_baseline(0)>"Remove this comparison"</button> }
    });
    let add = if baselines.is_empty() { "Compare with another run…" } else { "Add another run…" };
    let chips = baselines.into_iter().enumerate().map(|(index, baseline)| baseline_chip(analyzer, index, baseline));
    let is_cut = matches!(analyzer.options.get_untracked().window, WindowChoice::Range { .. });
    view! {
        <section class=format!("card verdict {}", verdict.name()) id="baseline-zone">
            <h2 data-verdict=verdict.name()>{title.clone()}</h2>
            <p>{prose(summary)}</p>
            <div class="controls">
                {chips.collect_view()}
                <button on:click=|_| dom::click("baseline")>{add}</button>
                {remove_saved}
            </div>
        </section>
        {is_cut.then(|| view! { <p class="warnings">{RANGE_NOTE}</p> })}
        {report_page::page(analyzer, Page::Compare)}
    }
    .into_any()
}

fn invitation() -> AnyView {
    view! {
        <div class="zone" id="baseline-zone">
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
        <div class="promises">
            <div>
                <h3>"A verdict"</h3>
                <p>"Faster, slower or the same, for each phase, with an interval that says how sure that is."</p>
            </div>
            <div>
                <h3>"What changed"</h3>
                <p>"The kernels, waiting and idle time behind the difference, and the findings that came or went."</p>
            </div>
            <div>
                <h3>"Several runs"</h3>
                <p>"Add more baselines to see them side by side. The comparison goes into the bundle."</p>
            </div>
        </div>
    }
    .into_any()
}

fn baseline_chip(analyzer: Analyzer, index: usize, baseline: Baseline) -> impl IntoView {
    let label = format!("Remove {}", baseline.saved.name);
    view! {
        <span class="chip" title=baseline.window_in_words>
            {baseline.saved.name}
            <button class="quiet" aria-label=label on:click=move |_| analyzer.remove_baseline(index)>"×"</button>
        </span>
    }
}
