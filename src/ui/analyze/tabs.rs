//! The list of a report's views, and the one that is chosen.

use leptos::prelude::*;
use leptos::task::spawn_local;
use web_sys::KeyboardEvent;

use super::{Analyzer, bundle, compare, findings, guide, options, sql};
use crate::pages::Page;
use crate::ui::analyzer::Tab;
use crate::ui::blocks::{self, Links};
use crate::ui::{dom, plan, timeline};
use crate::worker::messages::ShowPage;

/// With the heading that each stands under, if it is the first there.
const TABS: &[(Tab, &str, Option<&str>)] = &[
    (Tab::Findings, "Findings", None),
    (Tab::Timeline, "Timeline", None),
    (Tab::Page(Page::Steps), "Steps", None),
    (Tab::Page(Page::Triage), "Triage", None),
    (Tab::Compare, "Compare", None),
    (Tab::Roofline, "Roofline", None),
    (Tab::Page(Page::Idle), "Idle time", Some("Detail")),
    (Tab::Page(Page::Kernels), "Kernels", None),
    (Tab::Page(Page::Collectives), "Collectives", None),
    (Tab::Page(Page::Barriers), "Barriers", None),
    (Tab::Page(Page::Launches), "Launches", None),
    (Tab::Page(Page::Memory), "Copies and memory", None),
    (Tab::Page(Page::Ranges), "NVTX", None),
    (Tab::Page(Page::Counters), "NVLink and counters", None),
    (Tab::Page(Page::Capture), "Capture", Some("Source")),
    (Tab::Sql, "SQL", None),
    (Tab::Bundle, "Report and files", None),
    (Tab::Options, "Options", None),
];

fn position(tab: Tab) -> usize {
    TABS.iter().position(|(own, ..)| *own == tab).unwrap_or(0)
}

pub fn report(analyzer: Analyzer, console: sql::Console, camera: timeline::Camera) -> AnyView {
    let chosen = Memo::new(move |_| analyzer.tab.get());
    let panel = move || {
        let tab = chosen.get();
        // The console does not depend on the report, and a query must outlive a change to it.
        let overview = if tab == Tab::Sql { analyzer.overview.get_untracked() } else { analyzer.overview.get() }?;
        window().scroll_to_with_x_and_y(0.0, 0.0);
        Some(untrack(|| match tab {
            Tab::Findings => findings::page(analyzer, &overview),
            Tab::Timeline => timeline::page(analyzer, &overview, camera),
            Tab::Page(Page::Capture) => {
                view! { {page(analyzer, Page::Capture)}{guide::card(overview.trace.engine)} }.into_any()
            }
            Tab::Page(own) => page(analyzer, own),
            Tab::Compare => compare::page(analyzer, &overview),
            Tab::Roofline => plan::floor_page(analyzer),
            Tab::Sql => sql::page(analyzer, console),
            Tab::Bundle => bundle::page(analyzer),
            Tab::Options => options::page(analyzer, &overview),
        }))
    };
    let button = move |(index, &(tab, title, heading)): (usize, &(Tab, &'static str, Option<&'static str>))| {
        let is_chosen = move || chosen.get() == tab;
        view! {
            {heading.map(|heading| view! { <span role="presentation">{heading}</span> })}
            <button role="tab" id=format!("tab-{index}") aria-controls="panel" aria-selected=move || is_chosen().to_string()
                tabindex=move || if is_chosen() { 0 } else { -1 } on:click=move |_| analyzer.tab.set(tab)>{title}</button>
        }
    };
    view! {
        <div class="report">
            <nav role="tablist" aria-orientation="vertical" aria-label="Views" on:keydown=move |event| step(analyzer, &event)>
                {TABS.iter().enumerate().map(button).collect_view()}
            </nav>
            <main id="panel" role="tabpanel" aria-labelledby=move || format!("tab-{}", position(chosen.get()))
                class:wide=move || matches!(chosen.get(), Tab::Timeline | Tab::Sql)>{panel}</main>
        </div>
    }
    .into_any()
}

fn step(analyzer: Analyzer, event: &KeyboardEvent) {
    let (now, count) = (position(analyzer.tab.get_untracked()), TABS.len());
    let next = match event.key().as_str() {
        "ArrowDown" | "ArrowRight" => (now + 1) % count,
        "ArrowUp" | "ArrowLeft" => (now + count - 1) % count,
        "Home" => 0,
        "End" => count - 1,
        _ => return,
    };
    event.prevent_default();
    analyzer.tab.set(TABS[next].0);
    dom::focus(&format!("tab-{next}"));
}

pub fn links(analyzer: Analyzer) -> Links {
    let has_events = analyzer.overview.get_untracked().is_some_and(|overview| overview.has_events);
    Links { place: has_events.then(|| Callback::new(move |place| analyzer.show(place))), ..Links::default() }
}

pub fn page(analyzer: Analyzer, page: Page) -> AnyView {
    let (answer, links) = (RwSignal::new(None), links(analyzer));
    spawn_local(async move { _ = answer.try_set(analyzer.ask(ShowPage { page }).await) });
    (move || answer.get().map(|own| blocks::draw(own, links))).into_any()
}
