//! The tabs of Plan, with one form on the left and the answer of the chosen view beside it.

use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::form;
use super::pane::Pane;
use super::results::results;
use super::state::Planner;
use crate::plan::key::Key;
use crate::plan::scenario::PlanView;
use crate::ui::dom;
use crate::ui::widgets::prose;

const PRIVATE: &str =
    "This scenario has figures from your trace. They stay out of the address and the history until you press Save.";

pub fn workspace(planner: Planner) -> AnyView {
    let pane = planner.pane;
    let chosen = Memo::new(move |_| {
        let view = pane.scenario.read().view();
        PlanView::TABS.iter().position(|tab| *tab == view).unwrap_or(0)
    });
    Effect::new(move || {
        chosen.track();
        window().scroll_to_with_x_and_y(0.0, 0.0);
    });
    let apply = Callback::new(move |query: String| pane.scenario.update(|scenario| scenario.apply_query(&query)));
    view! {
        <div class="planner">
            <nav role="tablist" aria-label="Views" on:keydown=move |event| move_with_key(pane, chosen, &event)>
                {(0..PlanView::TABS.len()).map(|index| tab(pane, chosen, index)).collect_view()}
            </nav>
            <aside class="form" aria-label="Scenario">{form::inputs(pane)}</aside>
            <main id="plan" role="tabpanel" aria-labelledby=move || tab_id(chosen.get())
                aria-busy=move || planner.is_searching().to_string()>
                {move || planner.is_private.get().then(|| privacy_note(planner))}
                <div class="controls options">{form::options(pane)}</div>
                {results(pane, apply)}
            </main>
        </div>
    }
    .into_any()
}

fn privacy_note(planner: Planner) -> AnyView {
    let way_back = planner.earlier.get().map(|earlier| {
        let go_back = move |_| planner.show(earlier.clone());
        view! { " " <button class="link" on:click=go_back>"Back to the earlier plan"</button> }
    });
    let caveats = prose(&planner.trace_caveats.get().join(" "));
    view! { <div class="warnings"><p>{caveats}</p><p>{PRIVATE}{way_back}</p></div> }.into_any()
}

fn tab_id(index: usize) -> String {
    format!("view-{index}")
}

fn choose(pane: Pane, index: usize) {
    pane.set_option(Key::View, PlanView::TABS[index].key());
}

fn tab(pane: Pane, chosen: Memo<usize>, index: usize) -> impl IntoView {
    let is_chosen = move || chosen.get() == index;
    view! {
        <button role="tab" id=tab_id(index) aria-controls="plan" aria-selected=move || is_chosen().to_string()
            tabindex=move || if is_chosen() { 0 } else { -1 } on:click=move |_| choose(pane, index)>
            {PlanView::TABS[index].title()}
        </button>
    }
}

fn move_with_key(pane: Pane, chosen: Memo<usize>, event: &KeyboardEvent) {
    let count = PlanView::TABS.len();
    let next = match event.key().as_str() {
        "ArrowRight" => (chosen.get() + 1) % count,
        "ArrowLeft" => (chosen.get() + count - 1) % count,
        _ => return,
    };
    choose(pane, next);
    dom::focus(&tab_id(next));
}
