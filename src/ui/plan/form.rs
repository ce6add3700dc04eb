//! The fields that the worker lists, each with its problem under it.

use leptos::prelude::*;

use super::pane::{Pane, slots};
use crate::plan::form::Field;
use crate::ui::widgets::prose;

/// The groups of inputs.
pub fn inputs(pane: Pane) -> AnyView {
    let count = Memo::new(move |_| pane.screen.read().groups.len());
    slots(count, Callback::new(move |index| group(pane, index)))
}

/// The switches that stand above the results.
pub fn options(pane: Pane) -> AnyView {
    let fields = Memo::new(move |_| {
        Vec::from_iter(
            pane.screen.read().groups.iter().filter(|group| group.is_options).flat_map(|group| group.fields.clone()),
        )
    });
    let draw = move |field: Field| {
        let label = field.label.clone();
        view! { <span class="field">{label}{buttons(pane, StoredValue::new(field), true)}</span> }
    };
    (move || fields.get().into_iter().map(draw).collect_view()).into_any()
}

fn group(pane: Pane, index: usize) -> AnyView {
    let own = Memo::new(move |_| pane.group(index).filter(|group| !group.is_options));
    let frame = Memo::new(move |_| own.get().map(|group| (group.title, group.note, group.is_open)));
    let count = Memo::new(move |_| own.read().as_ref().map_or(0, |group| group.fields.len()));
    let slot = move |position: usize| {
        let own = Memo::new(move |_| own.read().as_ref()?.fields.get(position).cloned());
        (move || own.get().map(|own| untrack(|| field(pane, own)))).into_any()
    };
    let any =
        move |test: &dyn Fn(&Field) -> bool| own.read().as_ref().is_some_and(|group| group.fields.iter().any(test));
    let is_edited = move || {
        any(&|field| {
            [Some(&field.key), field.skip_key.as_ref()]
                .into_iter()
                .flatten()
                .any(|key| pane.scenario.read().get(key).is_some())
        })
    };
    let draw = move |(title, note, is_open): (String, String, bool)| {
        view! {
            <details open=is_open || untrack(is_edited)>
                <summary class:edited=is_edited class:invalid=move || any(&|field| pane.problem(&field.key).is_some())>{title}</summary>
                <div class="fields">{slots(count, Callback::new(slot))}<p class="about">{prose(&note)}</p></div>
            </details>
        }
    };
    (move || frame.get().map(draw)).into_any()
}

fn field(pane: Pane, field: Field) -> AnyView {
    let (id, problem_id) = (format!("field-{}", field.key), format!("problem-{}", field.key));
    let own = StoredValue::new(field.clone());
    let problem = Memo::new(move |_| pane.problem(&own.read_value().key));
    let is_invalid = move || problem.read().is_some().to_string();
    let value = move || pane.value(&own.read_value());
    let edit = move |event: web_sys::Event| {
        own.with_value(|own| pane.edit(&own.key, &event_target_value(&event), &own.default))
    };
    let control = match (&field.choices[..], field.is_list) {
        ([], _) => view! {
            <input id=id.clone() autocomplete="off" spellcheck="false" placeholder=field.blank aria-invalid=is_invalid
                aria-describedby=problem_id.clone() prop:value=value on:input=edit />
        }
        .into_any(),
        (_, true) => buttons(pane, own, false),
        (choices, false) => {
            let option = |(key, name): &(String, String)| {
                let chosen = key.clone();
                view! { <option value=key.clone() prop:selected=move || value() == chosen>{name.clone()}</option> }
            };
            view! { <select id=id.clone() aria-invalid=is_invalid on:change=edit>{choices.iter().map(option).collect_view()}</select> }.into_any()
        }
    };
    let is_price = field.skip_key.is_some();
    let checkbox = field.skip_key.map(|key| {
        let own = key.clone();
        let toggle = move |event| pane.edit(&own, if event_target_checked(&event) { "" } else { "1" }, "");
        view! { <input type="checkbox" aria-label=format!("Compare the {}", field.label) prop:checked=move || pane.scenario.read().get(&key).is_none() on:change=toggle /> }
    });
    view! {
        <div class="entry" class:wide=field.is_wide class:price=is_price>
            {checkbox}
            <label for=id>{field.label}</label>
            {control}
            <small>{field.hint}</small>
            <small id=problem_id class="problem">{move || problem.get().map(|message| prose(&message))}</small>
        </div>
    }
    .into_any()
}

/// An option has one value, and keeps what was picked. A list has any number.
fn buttons(pane: Pane, field: StoredValue<Field>, is_option: bool) -> AnyView {
    let is_on = move |key: &str| pane.value(&field.read_value()).split(',').any(|own| own.trim() == key);
    let press = move |key: &str| {
        let field = field.get_value();
        if is_option {
            return pane.apply(&format!("{}={key}", field.key));
        }
        let keys = field.choices.iter().map(|choice| &*choice.0).filter(|own| untrack(|| is_on(own)) != (*own == key));
        pane.edit(&field.key, &Vec::from_iter(keys).join(","), &field.default);
    };
    let button = |(key, name): (String, String)| {
        let own = key.clone();
        view! { <button aria-pressed=move || is_on(&key).to_string() on:click=move |_| press(&own)>{name}</button> }
    };
    let Field { label, choices, .. } = field.get_value();
    view! { <div class=if is_option { "switch" } else { "chips" } role="group" aria-label=label>{choices.into_iter().map(button).collect_view()}</div> }.into_any()
}
