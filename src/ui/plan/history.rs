//! Saved scenarios. They are all that the page stores in the browser, and only when the user asks.

use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use super::Planner;
use crate::error::Error;

const KEY: &str = "stallscope.plans";
const MOST_ENTRIES: usize = 50;

// Each throws where storage is turned off.
#[wasm_bindgen(js_namespace = localStorage)]
extern "C" {
    #[wasm_bindgen(js_name = getItem, catch)]
    fn get_item(key: &str) -> Result<Option<String>, JsValue>;

    #[wasm_bindgen(js_name = setItem, catch)]
    fn set_item(key: &str, value: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(js_name = removeItem, catch)]
    fn remove_item(key: &str) -> Result<(), JsValue>;
}

/// A line for each, the latest first: its fragment, when it was saved, and its answer, between tabs.
fn read() -> Vec<String> {
    get_item(KEY).ok().flatten().unwrap_or_default().lines().map(Into::into).collect()
}

fn write(lines: &[String]) -> Option<()> {
    if lines.is_empty() { remove_item(KEY) } else { set_item(KEY, &lines.join("\n")) }.ok()
}

fn without(fragment: &str) -> Vec<String> {
    read().into_iter().filter(|line| line.split('\t').next() != Some(fragment)).collect()
}

/// Whether it worked.
pub fn save(planner: Planner) -> bool {
    let (fragment, screen) =
        (planner.pane.scenario.read_untracked().to_fragment(), planner.pane.screen.read_untracked());
    let answer = screen.answer.as_ref().filter(|_| screen.problems.is_empty());
    let title =
        answer.map_or("A scenario with fields to correct", |answer| &answer.headline).replace(char::is_control, " ");
    let time = String::from(js_sys::Date::new_0().to_locale_string("sv", &js_sys::Object::new()));
    let line = format!("{fragment}\t{}\t{title}", time.get(..16).unwrap_or(&time));
    planner.is_private.set(false);
    let is_saved = write(&Vec::from_iter([line].into_iter().chain(without(&fragment)).take(MOST_ENTRIES))).is_some();
    if !is_saved {
        planner.error.set(Some(Error::new(
            "The browser's storage is full or turned off. Copy the link, or export the scenario as JSON.",
        )));
    }
    is_saved
}

/// Read anew each time that it is shown, since another tab may have saved.
pub fn list(planner: Planner, close: Callback<()>) -> AnyView {
    let lines = RwSignal::new(read());
    let entry = move |line: String| {
        let mut fields = line.splitn(3, '\t').map(String::from);
        let (fragment, time, title) = (StoredValue::new(fields.next()?), fields.next()?, fields.next()?);
        let open = move |_| {
            planner.open_fragment(&fragment.get_value());
            close.run(());
        };
        let remove = move |_| {
            write(&without(&fragment.get_value()));
            lines.set(read());
        };
        Some(
            view! { <div class="saved"><button on:click=open>{title}<small>{time}</small></button><button class="quiet" on:click=remove>"Remove"</button></div> },
        )
    };
    let entries = move || match lines.get() {
        lines if lines.is_empty() => {
            view! { <p class="about">"Nothing is saved yet. Saved scenarios stay in this browser."</p> }.into_any()
        }
        lines => lines.into_iter().map(entry).collect_view().into_any(),
    };
    entries.into_any()
}
