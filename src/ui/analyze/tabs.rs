//! The list of a report's tabs, and the panel beside it.

use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::outline::{Arrangement, TABS, absence_of, tab_of};
use super::panel::{self, LastingViews};
use super::scroll;
use crate::ui::analyzer::{Analyzer, Topic};
use crate::ui::dom;

fn button_id(tab: usize) -> String {
    format!("tab-{tab}")
}

/// The topic that the panel is drawn for: the first of a stacked tab, and the nearest there is to an unavailable one.
fn drawn_topic(analyzer: Analyzer) -> Topic {
    let topic = analyzer.topic();
    let tab = &TABS[tab_of(topic)];
    let Some(overview) = analyzer.overview.get() else { return topic };
    if !tab.is_listed(analyzer, &overview) {
        Topic::Findings
    } else if tab.arrangement == Arrangement::Stacked {
        tab.topics[0]
    } else if absence_of(topic, analyzer, &overview).is_some() {
        tab.first_filled(analyzer, &overview).unwrap_or(tab.topics[0])
    } else {
        topic
    }
}

pub fn report(analyzer: Analyzer, lasting: LastingViews) -> AnyView {
    let drawn = Memo::new(move |_| drawn_topic(analyzer));
    let chosen = Memo::new(move |_| tab_of(drawn.get()));
    let listed = Memo::new(move |_| {
        let Some(overview) = analyzer.overview.get() else { return Vec::new() };
        (0..TABS.len()).filter(|tab| TABS[*tab].is_listed(analyzer, &overview)).collect()
    });
    let in_view = scroll::follow(analyzer, lasting.scrolls);
    let panel = move || {
        let topic = drawn.get();
        // The console does not depend on the report, and a query must outlive a change to it.
        let overview = if topic == Topic::Sql { analyzer.overview.get_untracked() } else { analyzer.overview.get() }?;
        keep_focus();
        Some(untrack(|| panel::draw(analyzer, topic, &overview, lasting, in_view)))
    };
    let on_key = move |event| move_with_key(analyzer, &listed.get_untracked(), chosen.get_untracked(), &event);
    view! {
        <div class="report">
            <nav role="tablist" aria-label="Views" on:keydown=on_key>
                {move || buttons(analyzer, &listed.get(), chosen)}
            </nav>
            <main id="panel" role="tabpanel" aria-labelledby=move || button_id(chosen.get())
                aria-busy=move || (analyzer.fetches_due.get() > 0).to_string()
                class:wide=move || drawn.get() == Topic::Timeline>
                {panel}
            </main>
        </div>
    }
    .into_any()
}

/// A control that is about to be drawn anew hands the keyboard's focus to its successor.
fn keep_focus() {
    if let Some(focused) = document().active_element()
        && matches!(focused.closest("#panel"), Ok(Some(_)))
    {
        request_animation_frame(move || dom::focus(&focused.id()));
    }
}

fn buttons(analyzer: Analyzer, listed: &[usize], chosen: Memo<usize>) -> AnyView {
    let entries = TABS.iter().enumerate().map(|(index, tab)| {
        let is_chosen = move || chosen.get() == index;
        let button = listed.contains(&index).then(|| {
            view! {
                <button role="tab" id=button_id(index) aria-controls="panel"
                    aria-selected=move || is_chosen().to_string()
                    tabindex=move || if is_chosen() { 0 } else { -1 }
                    on:click=move |_| analyzer.go_to(tab.topics[0])>
                    {tab.title}
                    {(!tab.hint.is_empty()).then(|| view! { " "<small>{tab.hint}</small> })}
                </button>
            }
        });
        view! { {tab.heading.map(|heading| view! { <span role="presentation">{heading}</span> })}{button} }
    });
    entries.collect_view().into_any()
}

fn move_with_key(analyzer: Analyzer, listed: &[usize], chosen: usize, event: &KeyboardEvent) {
    let Some(current) = listed.iter().position(|tab| *tab == chosen) else { return };
    // Alt and an arrow is the browser's Back or Forward.
    if event.alt_key() || event.meta_key() {
        return;
    }
    let next = match event.key().as_str() {
        "ArrowDown" | "ArrowRight" => (current + 1) % listed.len(),
        "ArrowUp" | "ArrowLeft" => (current + listed.len() - 1) % listed.len(),
        "Home" => 0,
        "End" => listed.len() - 1,
        _ => return,
    };
    event.prevent_default();
    analyzer.go_to(TABS[listed[next]].topics[0]);
    dom::focus(&button_id(listed[next]));
}
