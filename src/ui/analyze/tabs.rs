//! The list of a report's views, and the one that is chosen.

use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::sql::ConsoleState;
use super::what_if::WhatIfForm;
use super::{bundle, compare, findings, guide, options, report_page, sql, what_if};
use crate::pages::Page;
use crate::ui::analyzer::{Analyzer, Tab};
use crate::ui::timeline::Camera;
use crate::ui::{dom, plan, timeline};
use crate::worker::messages::Overview;

struct TabEntry {
    tab: Tab,
    title: &'static str,
    /// A heading that stands above it in the list.
    heading: Option<&'static str>,
}

const fn entry(tab: Tab, title: &'static str) -> TabEntry {
    TabEntry { tab, title, heading: None }
}

impl TabEntry {
    const fn under(self, heading: &'static str) -> Self {
        Self { heading: Some(heading), ..self }
    }
}

const TABS: &[TabEntry] = &[
    entry(Tab::Findings, "Findings"),
    entry(Tab::WhatIf, "What if"),
    entry(Tab::Timeline, "Timeline"),
    entry(Tab::Page(Page::Steps), "Steps"),
    entry(Tab::Page(Page::Triage), "Triage"),
    entry(Tab::Compare, "Compare"),
    entry(Tab::Roofline, "Roofline"),
    entry(Tab::Page(Page::Idle), "Idle time").under("Detail"),
    entry(Tab::Page(Page::Host), "Host"),
    entry(Tab::Page(Page::Kernels), "Kernels"),
    entry(Tab::Page(Page::Collectives), "Collectives"),
    entry(Tab::Page(Page::Barriers), "Barriers"),
    entry(Tab::Page(Page::Launches), "Launches"),
    entry(Tab::Page(Page::Memory), "Copies and memory"),
    entry(Tab::Page(Page::Ranges), "NVTX"),
    entry(Tab::Page(Page::Counters), "NVLink and counters"),
    entry(Tab::Page(Page::Capture), "Capture").under("Source"),
    entry(Tab::Sql, "SQL"),
    entry(Tab::Bundle, "Report and files"),
    entry(Tab::Options, "Options"),
];

/// The state that lasts as long as the run, so that coming back to a tab finds it as it was left.
#[derive(Clone, Copy)]
pub struct LastingViews {
    console: ConsoleState,
    camera: Camera,
    what_if: WhatIfForm,
}

impl LastingViews {
    pub fn new() -> Self {
        Self { console: ConsoleState::new(), camera: Camera::new(), what_if: WhatIfForm::default() }
    }
}

fn position(tab: Tab) -> usize {
    TABS.iter().position(|entry| entry.tab == tab).unwrap_or(0)
}

fn button_id(position: usize) -> String {
    format!("tab-{position}")
}

pub fn report(analyzer: Analyzer, lasting: LastingViews) -> AnyView {
    let chosen = Memo::new(move |_| analyzer.tab.get());
    let buttons = TABS.iter().map(|entry| tab_button(analyzer, entry, chosen));
    let on_key = move |event| move_with_key(analyzer, &event);
    let is_wide = move || matches!(chosen.get(), Tab::Timeline | Tab::Sql);
    let panel = move || {
        let tab = chosen.get();
        // The console does not depend on the report, and a query must outlive a change to it.
        let overview = if tab == Tab::Sql { analyzer.overview.get_untracked() } else { analyzer.overview.get() }?;
        window().scroll_to_with_x_and_y(0.0, 0.0);
        Some(untrack(|| content(analyzer, tab, &overview, lasting)))
    };
    view! {
        <div class="report">
            <nav role="tablist" aria-orientation="vertical" aria-label="Views" on:keydown=on_key>
                {buttons.collect_view()}
            </nav>
            <main id="panel" role="tabpanel" aria-labelledby=move || button_id(position(chosen.get()))
                class:wide=is_wide>
                {panel}
            </main>
        </div>
    }
    .into_any()
}

fn tab_button(analyzer: Analyzer, entry: &'static TabEntry, chosen: Memo<Tab>) -> impl IntoView {
    let is_chosen = move || chosen.get() == entry.tab;
    view! {
        {entry.heading.map(|heading| view! { <span role="presentation">{heading}</span> })}
        <button role="tab" id=button_id(position(entry.tab)) aria-controls="panel"
            aria-selected=move || is_chosen().to_string()
            tabindex=move || if is_chosen() { 0 } else { -1 }
            on:click=move |_| analyzer.tab.set(entry.tab)>
            {entry.title}
        </button>
    }
}

fn content(analyzer: Analyzer, tab: Tab, overview: &Overview, lasting: LastingViews) -> AnyView {
    match tab {
        Tab::Findings => findings::page(analyzer, overview),
        Tab::WhatIf => what_if::page(analyzer, overview, lasting.what_if, lasting.camera),
        Tab::Timeline => timeline::page(analyzer, overview, lasting.camera),
        Tab::Page(Page::Capture) => {
            view! { {report_page::page(analyzer, Page::Capture)}{guide::card(overview.trace.engine)} }.into_any()
        }
        Tab::Page(page) => report_page::page(analyzer, page),
        Tab::Compare => compare::page(analyzer, overview),
        Tab::Roofline => plan::floor_page(analyzer),
        Tab::Sql => sql::page(analyzer, lasting.console),
        Tab::Bundle => bundle::page(analyzer),
        Tab::Options => options::page(analyzer, overview),
    }
}

fn move_with_key(analyzer: Analyzer, event: &KeyboardEvent) {
    let current = position(analyzer.tab.get_untracked());
    let next = match event.key().as_str() {
        "ArrowDown" | "ArrowRight" => (current + 1) % TABS.len(),
        "ArrowUp" | "ArrowLeft" => (current + TABS.len() - 1) % TABS.len(),
        "Home" => 0,
        "End" => TABS.len() - 1,
        _ => return,
    };
    event.prevent_default();
    analyzer.tab.set(TABS[next].tab);
    dom::focus(&button_id(next));
}
