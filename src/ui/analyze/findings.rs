//! The answer: one sentence, the time budget, the ranked findings.

use leptos::prelude::*;

use super::Analyzer;
use super::tabs::links;
use crate::ui::analyzer::Tab;
use crate::ui::blocks::{self, Links};
use crate::ui::widgets::{bullets, prose};
use crate::worker::messages::{FindingView, Overview};

pub fn page(analyzer: Analyzer, overview: &Overview) -> AnyView {
    let links = links(analyzer);
    let warnings = (!overview.warnings.is_empty())
        .then(|| view! { <aside class="warnings" aria-label="Caveats">{bullets(&overview.warnings)}</aside> });
    let dated =
        overview.advice_as_of.as_ref().filter(|_| overview.trace.engine.is_some() && !overview.findings.is_empty());
    view! {
        <h2 id="summary">{prose(&overview.summary)}</h2>
        <p class="about window">
            {prose(&overview.window.reason)}" "
            {overview.has_events.then(|| view! { <button class="link" on:click=move |_| analyzer.tab.set(Tab::Options)>"Change the window"</button> })}
        </p>
        {warnings}
        {blocks::draw(overview.blocks.clone(), links)}
        {overview.findings.iter().zip(1..).map(|(finding, rank)| card(finding, rank, links)).collect_view()}
        {dated.map(|month| view! { <p class="about">{format!("Engine flags are those of {month}. Check them against your release.")}</p> })}
    }
    .into_any()
}

fn card(finding: &FindingView, rank: u32, links: Links) -> AnyView {
    let show = finding.place.zip(links.place).map(|(place, show)| move || show.run(place));
    // The whole card leads to the timeline, unless the click ended a selection of its text.
    let on_click = move |_| {
        let is_selecting = window().get_selection().ok().flatten().is_some_and(|selection| !selection.is_collapsed());
        show.iter().filter(|_| !is_selecting).for_each(|show| show());
    };
    let impact = finding.impact.clone().map(|(time, share)| {
        view! { <div class="impact" title="The most that fixing it could recover, as the mean over GPUs"><strong>{share}</strong><span>"up to "{time}</span></div> }
    });
    let severity = finding.severity.name();
    view! {
        <article class=format!("card finding {severity}") class:linked=show.is_some() data-finding=finding.id.clone() on:click=on_click>
            <header>
                <span class="rank">{rank}</span>
                <div>
                    <h3>{prose(&finding.title)}</h3>
                    <span class=format!("severity {severity}")>{severity}</span>
                    {show.map(|show| view! { <button class="link" on:click=move |_| show()>"Show on the timeline"</button> })}
                </div>
                {impact}
            </header>
            <div class="halves">
                <div><h4>"Evidence"</h4>{bullets(&finding.evidence)}</div>
                <div><h4>"What to change"</h4>{bullets(&finding.recommendation)}</div>
            </div>
        </article>
    }
    .into_any()
}
