//! Saved scenarios. They are all that the page stores in the browser, and only when the user asks.

use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use super::state::Planner;
use crate::error::Error;

const STORAGE_KEY: &str = "stallscope.plans";
const MOST_ENTRIES: usize = 50;
const TIME_PATTERN: &str = "YYYY-MM-DD hh:mm";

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

/// The storage holds a line for each, with the latest first and with tabs between the fields.
#[derive(Clone)]
struct SavedScenario {
    fragment: String,
    time: String,
    headline: String,
}

impl SavedScenario {
    fn from_line(line: &str) -> Option<Self> {
        let mut fields = line.splitn(3, '\t').map(String::from);
        Some(Self { fragment: fields.next()?, time: fields.next()?, headline: fields.next()? })
    }

    fn to_line(&self) -> String {
        format!("{}\t{}\t{}", self.fragment, self.time, self.headline.replace(char::is_control, " "))
    }
}

fn read() -> Vec<SavedScenario> {
    let text = get_item(STORAGE_KEY).ok().flatten().unwrap_or_default();
    text.lines().filter_map(SavedScenario::from_line).collect()
}

fn read_without(fragment: &str) -> Vec<SavedScenario> {
    read().into_iter().filter(|saved| saved.fragment != fragment).collect()
}

fn write(entries: &[SavedScenario]) -> Result<(), JsValue> {
    let lines: Vec<_> = entries.iter().map(SavedScenario::to_line).collect();
    if lines.is_empty() { remove_item(STORAGE_KEY) } else { set_item(STORAGE_KEY, &lines.join("\n")) }
}

fn local_time() -> String {
    // The Swedish locale writes local time in the order of ISO 8601.
    let time = String::from(js_sys::Date::new_0().to_locale_string("sv", &js_sys::Object::new()));
    time.chars().take(TIME_PATTERN.len()).collect()
}

fn current(planner: Planner) -> SavedScenario {
    let screen = planner.pane.screen.read_untracked();
    let headline = match &screen.answer {
        Some(answer) if screen.problems.is_empty() => answer.headline.clone(),
        _ => "A scenario with fields to correct".into(),
    };
    SavedScenario { fragment: planner.pane.scenario.read_untracked().to_fragment(), time: local_time(), headline }
}

/// Returns whether it worked.
pub fn save(planner: Planner) -> bool {
    let latest = current(planner);
    let mut entries = read_without(&latest.fragment);
    entries.insert(0, latest);
    entries.truncate(MOST_ENTRIES);
    planner.is_private.set(false);
    let is_saved = write(&entries).is_ok();
    if !is_saved {
        planner.error.set(Some(Error::new(
            "The browser's storage is full or turned off. Copy the link, or export the scenario as JSON.",
        )));
    }
    is_saved
}

/// The list is read anew each time that it is shown, since another tab may have saved.
pub fn list(planner: Planner, close: Callback<()>) -> AnyView {
    let entries = RwSignal::new(read());
    let draw = move || {
        if entries.read().is_empty() {
            let note = "Nothing is saved yet. Saved scenarios stay in this browser.";
            return view! { <p class="about">{note}</p> }.into_any();
        }
        entries.get().into_iter().map(|saved| row(planner, close, entries, saved)).collect_view().into_any()
    };
    draw.into_any()
}

fn row(planner: Planner, close: Callback<()>, entries: RwSignal<Vec<SavedScenario>>, saved: SavedScenario) -> AnyView {
    let fragment = StoredValue::new(saved.fragment);
    let open = move |_| {
        planner.open_fragment(&fragment.get_value());
        close.run(());
    };
    let remove = move |_| {
        // If this fails, the entry stays in the list, which tells the user enough.
        let _ = write(&read_without(&fragment.get_value()));
        entries.set(read());
    };
    view! {
        <div class="saved">
            <button on:click=open>{saved.headline}<small>{saved.time}</small></button>
            <button class="quiet" on:click=remove>"Remove"</button>
        </div>
    }
    .into_any()
}
