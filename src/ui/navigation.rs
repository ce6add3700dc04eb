//! Back, Forward, and the warning before leaving.
//!
//! Each view that the reader goes to gets an entry in the browser's history. The entry's state says which view it is,
//! and is never part of the address. The address holds only the plan, in both workspaces, so that a reload keeps it.
//! Going back changes the view and keeps the fields as they are by now, unless the entry is from before another link.

use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;

use super::analyzer::{Analyzer, Topic};
use super::dom;
use super::plan::Planner;
use crate::plan::key::Key;
use crate::plan::scenario::{PlanView, Scenario};

// Browsers limit how often the first two may be called. The next change then catches up.
#[wasm_bindgen(js_namespace = history)]
extern "C" {
    #[wasm_bindgen(js_name = pushState, catch)]
    fn push_state(state: &JsValue, unused: &str, url: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(js_name = replaceState, catch)]
    fn replace_state(state: &JsValue, unused: &str, url: &str) -> Result<(), JsValue>;
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum ShownView {
    Analyze(Topic),
    Plan(PlanView),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Visit {
    screen: ShownView,
    /// When the link was followed that this entry descends from.
    link_time: f64,
}

#[derive(Clone)]
struct Entry {
    visit: Visit,
    address: String,
}

type WriteState = fn(&JsValue, &str, &str) -> Result<(), JsValue>;

impl Entry {
    fn write(&self, write: WriteState) {
        if let Ok(state) = serde_wasm_bindgen::to_value(&self.visit) {
            let _ = write(&state, "", &self.address);
        }
    }
}

#[derive(Clone, Copy)]
struct Navigator {
    analyzer: Analyzer,
    planner: Planner,
    link_time: StoredValue<f64>,
    /// The entry that the page is at. There is none just after the browser has moved to another.
    current: StoredValue<Option<Entry>>,
}

pub fn start(analyzer: Analyzer, planner: Planner) {
    let history = js_sys::Reflect::get(&window(), &"history".into()).unwrap_or_default();
    // Views fill in after the browser would have scrolled, so they restore their scroll themselves.
    let _ = js_sys::Reflect::set(&history, &"scrollRestoration".into(), &"manual".into());
    let navigator = Navigator { analyzer, planner, link_time: StoredValue::new(0.0), current: StoredValue::new(None) };
    navigator.arrive(js_sys::Reflect::get(&history, &"state".into()).unwrap_or_default());
    dom::on_window(ev::popstate, move |event| navigator.arrive(event.state()));
    Effect::new(move || {
        navigator.entry();
        // The entry is written last, once all other effects of the change have run.
        spawn_local(async move { navigator.record() });
    });
    dom::on_window(ev::beforeunload, move |event| {
        if analyzer.has_unsaved_work() || planner.is_private.get_untracked() {
            event.prevent_default();
        }
    });
}

impl Navigator {
    /// The entry for what is shown now.
    fn entry(self) -> Entry {
        let is_planning = self.planner.is_shown.get();
        let scenario = self.planner.pane.scenario.read();
        let screen =
            if is_planning { ShownView::Plan(scenario.view()) } else { ShownView::Analyze(self.analyzer.topic()) };
        let href = window().location().href().unwrap_or_default();
        let mut address = href.split('#').next().unwrap_or_default().to_owned();
        if !self.planner.is_private.get() && (is_planning || *scenario != Scenario::default()) {
            address += &format!("#{}", scenario.to_fragment());
        }
        Entry { visit: Visit { screen, link_time: self.link_time.get_value() }, address }
    }

    fn record(self) {
        let entry = untrack(|| self.entry());
        match self.current.get_value() {
            Some(left) if left.visit.screen != entry.visit.screen => {
                left.write(replace_state);
                entry.write(push_state);
            }
            _ => entry.write(replace_state),
        }
        self.current.set_value(Some(entry));
    }

    /// Shows the entry that the browser has moved to. One without a state is a link that was just followed.
    fn arrive(self, state: JsValue) {
        let visit: Option<Visit> = serde_wasm_bindgen::from_value(state).ok();
        let link_time = visit.map_or_else(js_sys::Date::now, |visit| visit.link_time);
        if link_time != self.link_time.get_value() {
            self.link_time.set_value(link_time);
            self.planner.open_fragment(&window().location().hash().unwrap_or_default());
        }
        match visit.map(|visit| visit.screen) {
            Some(ShownView::Analyze(topic)) => {
                self.planner.is_shown.set(false);
                self.analyzer.return_to(topic);
            }
            Some(ShownView::Plan(view)) => {
                if self.planner.pane.scenario.read_untracked().view() != view {
                    self.planner.pane.set_option(Key::View, view.key());
                }
                self.planner.is_shown.set(true);
            }
            None => self.planner.is_shown.notify(),
        }
        self.current.set_value(None);
    }
}
