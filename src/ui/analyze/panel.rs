//! What a tab shows: its question, the way to its topics, and their content.

use leptos::prelude::*;

use super::corrections::{self, CorrectionsForm};
use super::options::OptionsForm;
use super::outline::{Arrangement, TABS, TabOutline, absence_of, tab_of, title_of};
use super::scroll::{Scrolls, section_id};
use super::sql::ConsoleState;
use super::what_if::WhatIfForm;
use super::{bundle, capture, compare, findings, options, report_page, sql, what_if};
use crate::pages::Page;
use crate::ui::analyzer::{Analyzer, Topic};
use crate::ui::blocks::BriefTables;
use crate::ui::timeline::{self, Camera};
use crate::ui::widgets::{card, prose};
use crate::worker::messages::Overview;

/// The state that lasts as long as the run, so that coming back to a tab finds it as it was left.
#[derive(Clone, Copy, Default)]
pub struct LastingViews {
    pub scrolls: Scrolls,
    console: ConsoleState,
    camera: Camera,
    what_if: WhatIfForm,
    options: OptionsForm,
    corrections: CorrectionsForm,
}

/// `in_view` is the topic that a stacked tab is scrolled to.
pub fn draw(
    analyzer: Analyzer,
    topic: Topic,
    overview: &Overview,
    lasting: LastingViews,
    in_view: RwSignal<Topic>,
) -> AnyView {
    let tab = &TABS[tab_of(topic)];
    provide_context(BriefTables(tab.arrangement == Arrangement::Stacked));
    if tab.arrangement == Arrangement::Stacked {
        let sections = tab.topics.iter().map(|topic| {
            view! {
                <section class="topic" id=section_id(*topic)>
                    <h2 class="section">{title_of(*topic, overview)}</h2>
                    {content(analyzer, *topic, overview, lasting)}
                </section>
            }
        });
        let header = header(analyzer, tab, tab.topics, overview, in_view.into());
        return view! { {header}{sections.collect_view()} }.into_any();
    }
    let (filled, unavailable): (Vec<_>, Vec<_>) =
        tab.topics.iter().partition(|topic| absence_of(**topic, analyzer, overview).is_none());
    let header = (tab.topics.len() > 1).then(|| header(analyzer, tab, &filled, overview, topic.into()));
    let content = filled.contains(&topic).then(|| content(analyzer, topic, overview, lasting));
    let unavailable = match topic {
        // Tabs that are left out say why here.
        Topic::Page(Page::Capture) => {
            let left_out = TABS.iter().filter(|tab| !tab.is_listed(analyzer, overview));
            left_out.flat_map(|tab| tab.topics).copied().chain(unavailable).collect()
        }
        _ if filled.first().is_none_or(|first| *first == topic) => unavailable,
        _ => Vec::new(),
    };
    view! { {header}{content}{reasons(analyzer, &unavailable, overview)} }.into_any()
}

fn header(
    analyzer: Analyzer,
    tab: &TabOutline,
    topics: &[Topic],
    overview: &Overview,
    current: Signal<Topic>,
) -> AnyView {
    let buttons = topics.iter().map(|&topic| {
        let id = format!("to-{}", section_id(topic));
        let choose = move |_| analyzer.go_to(topic);
        view! {
            <button id=id aria-pressed=move || (current.get() == topic).to_string() on:click=choose>
                {title_of(topic, overview)}
            </button>
        }
    });
    let switch = (topics.len() > 1)
        .then(|| view! { <div class="switch" role="group" aria-label="Topics">{buttons.collect_view()}</div> });
    view! { <header class="topics"><h2>{tab.question}</h2>{switch}</header> }.into_any()
}

fn reasons(analyzer: Analyzer, topics: &[Topic], overview: &Overview) -> Option<AnyView> {
    if topics.is_empty() {
        return None;
    }
    let rows = topics.iter().filter_map(|topic| {
        let absence = absence_of(*topic, analyzer, overview)?;
        let words = format!("{} {}", absence.reason, absence.remedy.unwrap_or_default());
        Some(view! { <dt>{title_of(*topic, overview)}</dt><dd>{prose(&words)}</dd> })
    });
    let list = view! { <dl class="reasons">{rows.collect_view()}</dl> };
    Some(card("Not available for this run", "", None, list.into_any()))
}

fn content(analyzer: Analyzer, topic: Topic, overview: &Overview, lasting: LastingViews) -> AnyView {
    match topic {
        Topic::Findings => findings::page(analyzer, overview),
        Topic::WhatIf => what_if::page(analyzer, overview, lasting.what_if),
        Topic::Timeline => timeline::page(analyzer, overview, lasting.camera),
        Topic::Page(Page::Capture) => capture::page(analyzer, overview),
        Topic::Page(page @ (Page::Layers | Page::Roofline)) => {
            let form = corrections::card(analyzer, overview, lasting.corrections);
            view! { {form}{report_page::page(analyzer, page)} }.into_any()
        }
        Topic::Page(page) => report_page::page(analyzer, page),
        Topic::Compare => compare::page(analyzer, overview),
        Topic::Sql => sql::page(analyzer, lasting.console),
        Topic::Bundle => bundle::page(analyzer),
        Topic::Options => options::page(analyzer, overview, lasting.options),
    }
}
