//! The answer of a pane, under the list of its form's problems.

use leptos::prelude::*;

use super::pane::{Pane, slots};
use crate::plan::form::Problem;
use crate::plan::scenario::Edits;
use crate::plan::views::{Action, Answer, Screen};
use crate::ui::blocks::{self, Links};
use crate::ui::widgets::{bullets, colour, prose};

/// `act` is given the query of an action or a pick.
pub fn results(pane: Pane, act: Callback<String>) -> AnyView {
    let picked = from_answer(pane, |answer| answer.picked.clone());
    let links = Links { pick: Some(act), picked: Some(picked), chosen: Some(StoredValue::default()), place: None };
    let block_count = from_answer(pane, |answer| answer.blocks.len());
    let has_problems = move || !pane.screen.read().problems.is_empty();
    view! {
        {move || problem_list(pane, &pane.screen.read())}
        <div class="results" class:stale=has_problems inert=has_problems>
            {move || pane.screen.read().answer.as_ref().map(|answer| heading(answer, act))}
            {slots(block_count, Callback::new(move |index| block_slot(pane, index, links)))}
        </div>
    }
    .into_any()
}

fn from_answer<T: Default + PartialEq + Send + Sync + 'static>(pane: Pane, part: fn(&Answer) -> T) -> Memo<T> {
    Memo::new(move |_| pane.screen.read().answer.as_ref().map(part).unwrap_or_default())
}

fn block_slot(pane: Pane, index: usize, links: Links) -> AnyView {
    let block = Memo::new(move |_| pane.screen.read().answer.as_ref()?.blocks.get(index).cloned());
    (move || block.get().map(|block| untrack(|| blocks::draw(vec![block], links)))).into_any()
}

fn problem_list(pane: Pane, screen: &Screen) -> Option<AnyView> {
    if screen.problems.is_empty() {
        return None;
    }
    let mut sentences = Vec::new();
    // What a dropped file put in has no field to correct it in.
    let mut removals = Edits::default();
    for Problem { key, message } in &screen.problems {
        match screen.groups.iter().flat_map(|group| &group.fields).find(|field| field.key == *key) {
            Some(field) => sentences.push(format!("{}: {message}", field.label)),
            None => {
                sentences.push(message.clone());
                removals = removals.and(Edits::removing(*key));
            }
        }
    }
    let remedy = (removals != Edits::default()).then(|| {
        let remove = move |_| pane.scenario.update(|scenario| scenario.apply(&removals));
        view! { <button on:click=remove>"Go on without it"</button> }
    });
    Some(view! { <div class="alert problems" role="alert">{bullets(&sentences)}{remedy}</div> }.into_any())
}

fn heading(answer: &Answer, act: Callback<String>) -> AnyView {
    let grounds = answer.grounds.as_ref().map(|grounds| {
        view! {
            <p class="about">
                <span id="basis" class="mark" style:color=colour(&grounds.basis.tone())>{grounds.basis.name()}</span>
                " "
                {prose(&grounds.explanation)}
            </p>
        }
    });
    let button = |(index, Action { label, query }): (usize, Action)| {
        view! { <button class:primary=index == 0 on:click=move |_| act.run(query.clone())>{label}</button> }
    };
    view! {
        <header class="plan-answer">
            <div><h2 id="answer">{prose(&answer.headline)}</h2>{grounds}</div>
            <div class="controls">{answer.actions.iter().cloned().enumerate().map(button).collect_view()}</div>
        </header>
        {(!answer.warnings.is_empty()).then(|| view! { <div class="warnings">{bullets(&answer.warnings)}</div> })}
    }
    .into_any()
}
