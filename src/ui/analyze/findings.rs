//! The answer: a headline beside the step time, the time budget, the ranked findings.

use leptos::prelude::*;

use super::report_page::timeline_links;
use super::{sharing, stretch};
use crate::import::FoundRun;
use crate::run::Options;
use crate::structure::window::WindowChoice;
use crate::text::listed;
use crate::ui::analyzer::{Analyzer, TimelineAim, Topic};
use crate::ui::widgets::{bullets, prose};
use crate::ui::{blocks, dom};
use crate::worker::messages::{FindingView, ImpactView, Overview, PaceView};

const SEVERITY_HINT: &str = "By the low end of the saving's range: high from 15% of the run, and medium from 5%. Work \
    that has to be done is never high.";

pub fn page(analyzer: Analyzer, overview: &Overview) -> AnyView {
    let links = timeline_links(analyzer);
    // Coming back from the timeline, the keyboard goes on from the link that led there.
    if let Some(index) = analyzer.traced_finding.get_untracked()
        && analyzer.destination.get_untracked().is_return
    {
        request_animation_frame(move || dom::focus(&link_id(index)));
    }
    let warnings = (!overview.warnings.is_empty())
        .then(|| view! { <aside class="warnings" aria-label="Caveats">{bullets(&overview.warnings)}</aside> });
    let rest = (!overview.rest_of_summary.is_empty()).then(|| view! { <p>{prose(&overview.rest_of_summary)}</p> });
    let cards = overview.findings.iter().enumerate().map(|(index, finding)| finding_card(analyzer, finding, index));
    view! {
        {move || earlier_options(analyzer)}
        {other_runs(analyzer)}
        {stretch::notice(analyzer)}
        <div class="answer">
            <div>
                <div id="summary"><h2>{prose(&overview.headline)}</h2>" "{rest}</div>
                <p class="about">{prose(&overview.window.reason)}" "{window_links(analyzer, overview)}</p>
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

fn window_links(analyzer: Analyzer, overview: &Overview) -> AnyView {
    if !overview.has_events && !analyzer.has_lost_events() {
        return "This is a saved report. The timeline and What if need the trace itself.".into_any();
    }
    let drop_range = matches!(analyzer.options.get_untracked().window, WindowChoice::Range { .. }).then(|| {
        view! { " · "<button class="link" on:click=move |_| analyzer.drop_range()>"Drop the range"</button> }
    });
    view! {
        <button class="link" on:click=move |_| analyzer.go_to(Topic::Options)>"Change the window"</button>
        {drop_range}
    }
    .into_any()
}

/// Offers each run that came with the open one.
fn other_runs(analyzer: Analyzer) -> AnyView {
    let others = analyzer.found_runs().into_iter().enumerate().filter(|(_, run)| !run.is_open);
    let offer = |(index, run): (usize, FoundRun)| {
        view! {
            <div class="controls notice other-run">
                <span>{prose(&format!("The files also hold another run: {}.", run.files))}</span>
                <button on:click=move |_| analyzer.compare_with_found_run(index)>"Compare with it"</button>
                <button on:click=move |_| analyzer.open_found_run(index)>"Open it instead"</button>
            </div>
        }
    };
    others.map(offer).collect_view().into_any()
}

/// Says what the run before had that this one was opened without.
fn earlier_options(analyzer: Analyzer) -> Option<AnyView> {
    let earlier = analyzer.earlier_options.get()?;
    let now = analyzer.options.get_untracked();
    let mut names = Vec::new();
    for (name, differs) in [
        ("window", earlier.window != now.window),
        ("phase map", earlier.phase_map != now.phase_map),
        ("number of kernels", earlier.kernel_limit != now.kernel_limit),
        ("corrections", earlier.assumed != now.assumed),
    ] {
        if differs {
            names.push(name);
        }
    }
    let apply = move |_| analyzer.configure(Options { redact: now.redact, ..earlier.clone() });
    let notice = view! {
        <div id="earlier-options" class="controls notice">
            {format!("This run was opened without the {} that you set for the last one.", listed(&names))}
            <button class="link" on:click=apply>"Use the same here"</button>
            <span class="spacer"></span>
            <button class="quiet" on:click=move |_| analyzer.earlier_options.set(None)>"Dismiss"</button>
        </div>
    };
    Some(notice.into_any())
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
                <button class="link" on:click=move |_| analyzer.go_to(Topic::WhatIf)>"See how"</button>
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

fn link_id(index: usize) -> String {
    format!("show-finding-{index}")
}

fn finding_card(analyzer: Analyzer, finding: &FindingView, index: usize) -> AnyView {
    let place = if analyzer.has_events() { finding.place } else { None };
    let show = place.map(|place| move || analyzer.show_on_timeline(TimelineAim::Place(place), Some(index)));
    // The whole card leads to the timeline, unless the click ended a selection of its text.
    let on_click = move |_| {
        if let Some(show) = show
            && !is_text_selected()
        {
            show();
        }
    };
    let link = show.map(|show| {
        view! { <button id=link_id(index) class="link" on:click=move |_| show()>"Show on the timeline"</button> }
    });
    let severity = finding.severity.name();
    view! {
        <article class=format!("card finding {severity}") class:linked=show.is_some() data-finding=finding.id.clone()
            on:click=on_click>
            <header>
                <span class="rank">{index + 1}</span>
                <div>
                    <h3>{prose(&finding.title)}</h3>
                    <span class=format!("severity {severity}") title=SEVERITY_HINT>{severity}</span>
                    {link}
                    {sharing::buttons(analyzer, index)}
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
