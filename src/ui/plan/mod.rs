//! The Plan workspace: one form on the left, and the answer of the chosen view beside it.

mod floor;
mod form;
mod history;
mod pane;
mod state;
mod toolbar;

use leptos::prelude::*;
use web_sys::KeyboardEvent;

pub use self::floor::{FLOOR_ZONE, floor_page, open_config};
pub use self::state::Planner;
pub use self::toolbar::{actions, switch};
use super::dom;
use crate::plan::scenario::View;

const PRIVATE: &str =
    "This scenario has figures from your trace. They stay out of the address and the history until you press Save.";

pub fn workspace(planner: Planner) -> AnyView {
    let pane = planner.pane;
    let chosen =
        Memo::new(move |_| View::TABS.iter().position(|tab| tab.0 == pane.scenario.read().view()).unwrap_or(0));
    let choose = move |index: usize| pane.apply(&format!("view={}", View::TABS[index].1));
    Effect::new(move || {
        chosen.track();
        window().scroll_to_with_x_and_y(0.0, 0.0);
    });
    let step = move |event: KeyboardEvent| {
        let count = View::TABS.len();
        let next = match event.key().as_str() {
            "ArrowRight" => (chosen.get() + 1) % count,
            "ArrowLeft" => (chosen.get() + count - 1) % count,
            _ => return,
        };
        choose(next);
        dom::focus(&format!("view-{next}"));
    };
    let tab = move |index: usize| {
        let is_chosen = move || chosen.get() == index;
        view! {
            <button role="tab" id=format!("view-{index}") aria-controls="plan" aria-selected=move || is_chosen().to_string()
                tabindex=move || if is_chosen() { 0 } else { -1 } on:click=move |_| choose(index)>{View::TABS[index].2}</button>
        }
    };
    view! {
        <div class="planner">
            <nav role="tablist" aria-label="Views" on:keydown=step>{(0..View::TABS.len()).map(tab).collect_view()}</nav>
            <aside class="form" aria-label="Scenario">{form::inputs(pane)}</aside>
            <main id="plan" role="tabpanel" aria-labelledby=move || format!("view-{}", chosen.get()) aria-busy=move || planner.is_searching().to_string()>
                {move || planner.is_private.get().then(|| view! { <p class="warnings">{PRIVATE}</p> })}
                <div class="controls options">{form::options(pane)}</div>
                {pane.results(Callback::new(move |changes: String| pane.apply(&changes)))}
            </main>
        </div>
    }
    .into_any()
}
