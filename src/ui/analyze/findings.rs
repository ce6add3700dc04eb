//! The answer: a headline beside the step time, the time budget, the ranked findings.

use leptos::prelude::*;

use super::report_page::timeline_links;
use crate::ui::analyzer::{Analyzer, Tab};
use crate::ui::blocks::{self, Links};
use crate::ui::widgets::{bullets, prose};
use crate::worker::messages::{FindingView, ImpactView, Overview, PaceView};

pub fn page(analyzer: Analyzer, overview: &Overview) -> AnyView {
    let links = timeline_links(analyzer);
    let change_window = overview.has_events.then(|| {
        view! { <button class="link" on:click=move |_| analyzer.tab.set(Tab::Options)>"Change the window"</button> }
    });
    let warnings = (!overview.warnings.is_empty())
        .then(|| view! { <aside class="warnings" aria-label="Caveats">{bullets(&overview.warnings)}</aside> });
    let rest = (!overview.rest_of_summary.is_empty()).then(|| view! { <p>{prose(&overview.rest_of_summary)}</p> });
    let cards = overview.findings.iter().zip(1..).map(|(finding, rank)| finding_card(finding, rank, links));
    view! {
        <div class="answer">
            <div>
                <div id="summary"><h2>{prose(&overview.headline)}</h2>" "{rest}</div>
                <p class="about">{prose(&overview.window.reason)}" "{change_window}</p>
            </div>
            {pace_card(analyzer, &overview.paces)}
        </div>
        {warnings}
        {blocks::draw(overview.blocks.clone(), links)}
        {cards.collect_view()}
        {date_of_advice(overview)}
    }
    .into_any()
}

fn pace_card(analyzer: Analyzer, paces: &[PaceView]) -> Option<AnyView> {
    if paces.is_empty() {
        return None;
    }
    let small = |text: &Option<String>| text.clone().map(|text| view! { <small>{text}</small> });
    let rows = paces.iter().map(|pace| {
        view! {
            <tr>
                <th scope="row">{pace.title.clone()}</th>
                <td><strong>{pace.recorded.clone()}</strong>{small(&pace.recorded_rate)}</td>
                <td class="estimate">
                    <strong>{pace.unprofiled.clone()}</strong>
                    <small>{pace.range.clone()}</small>
                    {small(&pace.unprofiled_rate)}
                </td>
            </tr>
        }
    });
    let card = view! {
        <section id="pace" class="card" aria-label="Recorded and unprofiled">
            <table>
                <thead><tr><td></td><th>"Recorded"</th><th>"Without the profiler"</th></tr></thead>
                <tbody>{rows.collect_view()}</tbody>
            </table>
            <p class="about">
                "The time without the profiler is an estimate. "
                <button class="link" on:click=move |_| analyzer.tab.set(Tab::WhatIf)>"See how"</button>
            </p>
        </section>
    };
    Some(card.into_any())
}

/// Only findings about a known engine name its flags, and only flags go out of date.
fn date_of_advice(overview: &Overview) -> Option<AnyView> {
    if overview.trace.engine.is_none() || overview.findings.is_empty() {
        return None;
    }
    let month = overview.advice_as_of.as_ref()?;
    let sentence = format!("Engine flags are those of {month}. Check them against your release.");
    Some(view! { <p class="about">{sentence}</p> }.into_any())
}

fn is_text_selected() -> bool {
    window().get_selection().ok().flatten().is_some_and(|selection| !selection.is_collapsed())
}

fn finding_card(finding: &FindingView, rank: u32, links: Links) -> AnyView {
    let show = links.action_for_place(finding.place);
    // The whole card leads to the timeline, unless the click ended a selection of its text.
    let on_click = move |_| {
        if let Some(show) = show
            && !is_text_selected()
        {
            show();
        }
    };
    let link = show.map(|show| view! { <button class="link" on:click=move |_| show()>"Show on the timeline"</button> });
    let severity = finding.severity.name();
    view! {
        <article class=format!("card finding {severity}") class:linked=show.is_some() data-finding=finding.id.clone()
            on:click=on_click>
            <header>
                <span class="rank">{rank}</span>
                <div>
                    <h3>{prose(&finding.title)}</h3>
                    <span class=format!("severity {severity}")>{severity}</span>
                    {link}
                </div>
                {finding.impact.clone().map(impact)}
            </header>
            {gain(finding)}
            <div class="halves">
                <div><h4>"Evidence"</h4>{bullets(&finding.evidence)}</div>
                <div><h4>"What to change"</h4>{bullets(&finding.recommendation)}</div>
            </div>
        </article>
    }
    .into_any()
}

fn gain(finding: &FindingView) -> Option<AnyView> {
    let gain = prose(finding.gain.as_ref()?);
    let next_limit = finding.next_limit.as_ref().map(|limit| view! { <span>{prose(limit)}</span> });
    Some(view! { <p class="gain"><strong>{gain}</strong>" "{next_limit}</p> }.into_any())
}

fn impact(impact: ImpactView) -> impl IntoView {
    view! {
        <div class="impact" title=format!("As a share of {}, and as the mean over GPUs", impact.whole)>
            <strong>{impact.share}</strong>
            <span>{impact.time}</span>
        </div>
    }
}
