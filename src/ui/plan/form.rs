//! The fields that the worker lists, each with its problem under it.

use leptos::prelude::*;

use super::pane::{Pane, slots};
use crate::plan::form::{Field, FieldChoice, FieldGroup};
use crate::plan::key::Key;
use crate::ui::widgets::prose;

/// What a group shows apart from its fields. It is compared by itself, so that a change to a field redraws no other.
#[derive(Clone, PartialEq)]
struct GroupFrame {
    title: String,
    note: String,
    is_open: bool,
}

/// The groups of inputs.
pub fn inputs(pane: Pane) -> AnyView {
    let count = Memo::new(move |_| pane.screen.read().groups.len());
    slots(count, Callback::new(move |index| group_slot(pane, index)))
}

/// The switches that stand above the results.
pub fn options(pane: Pane) -> AnyView {
    let fields = Memo::new(move |_| {
        let screen = pane.screen.read();
        let groups = screen.groups.iter().filter(|group| group.is_options);
        groups.flat_map(|group| group.fields.clone()).collect::<Vec<_>>()
    });
    let draw = move |field: Field| {
        let label = field.label.clone();
        view! { <span class="field">{label}{buttons(pane, StoredValue::new(field), "switch", select_option)}</span> }
    };
    (move || fields.get().into_iter().map(draw).collect_view()).into_any()
}

fn any_field(group: Memo<Option<FieldGroup>>, test: impl Fn(&Field) -> bool) -> bool {
    group.read().as_ref().is_some_and(|group| group.fields.iter().any(test))
}

fn is_edited(pane: Pane, field: &Field) -> bool {
    let scenario = pane.scenario.read();
    scenario.has(field.key) || field.skip_key.is_some_and(|key| scenario.has(key))
}

fn group_slot(pane: Pane, index: usize) -> AnyView {
    let group = Memo::new(move |_| pane.screen.read().groups.get(index).filter(|group| !group.is_options).cloned());
    let frame = Memo::new(move |_| {
        group.get().map(|FieldGroup { title, note, is_open, .. }| GroupFrame { title, note, is_open })
    });
    let count = Memo::new(move |_| group.read().as_ref().map_or(0, |group| group.fields.len()));
    let has_edits = move || any_field(group, |field| is_edited(pane, field));
    let has_problems = move || any_field(group, |field| pane.problem(field.key).is_some());
    let draw = move |frame: GroupFrame| {
        view! {
            <details open=frame.is_open || untrack(has_edits)>
                <summary class:edited=has_edits class:invalid=has_problems>{frame.title}</summary>
                <div class="fields">
                    {slots(count, Callback::new(move |position| field_slot(pane, group, position)))}
                    <p class="about">{prose(&frame.note)}</p>
                </div>
            </details>
        }
    };
    (move || frame.get().map(draw)).into_any()
}

fn field_slot(pane: Pane, group: Memo<Option<FieldGroup>>, position: usize) -> AnyView {
    let field = Memo::new(move |_| group.read().as_ref()?.fields.get(position).cloned());
    (move || field.get().map(|field| untrack(|| entry(pane, field)))).into_any()
}

fn control_id(key: Key) -> String {
    format!("field-{}", key.name())
}

fn problem_id(key: Key) -> String {
    format!("problem-{}", key.name())
}

/// A field's label, control, hint and problem.
fn entry(pane: Pane, field: Field) -> AnyView {
    let key = field.key;
    let problem = Memo::new(move |_| pane.problem(key));
    let control = control(pane, &field, problem);
    let is_price = field.skip_key.is_some();
    let checkbox = field.skip_key.map(|skip_key| compare_checkbox(pane, skip_key, &field.label));
    view! {
        <div class="entry" class:wide=field.is_wide class:price=is_price>
            {checkbox}
            <label for=control_id(key)>{field.label}</label>
            {control}
            <small>{field.hint}</small>
            <small id=problem_id(key) class="problem">{move || problem.get().map(|message| prose(&message))}</small>
        </div>
    }
    .into_any()
}

/// A text box, a row of buttons or a menu, as the field needs.
fn control(pane: Pane, field: &Field, problem: Memo<Option<String>>) -> AnyView {
    let stored = StoredValue::new(field.clone());
    let is_invalid = move || problem.read().is_some().to_string();
    let value = move || pane.value(&stored.read_value());
    let edit = move |event: web_sys::Event| {
        stored.with_value(|field| pane.edit(field.key, &event_target_value(&event), &field.default));
    };
    if field.choices.is_empty() {
        return view! {
            <input id=control_id(field.key) autocomplete="off" spellcheck="false" placeholder=field.blank.clone()
                aria-invalid=is_invalid aria-describedby=problem_id(field.key) prop:value=value on:input=edit />
        }
        .into_any();
    }
    if field.is_list {
        return buttons(pane, stored, "chips", toggle_in_list);
    }
    let option = |choice: &FieldChoice| {
        let offered = choice.value.clone();
        let is_selected = move || value() == offered;
        view! { <option value=choice.value.clone() prop:selected=is_selected>{choice.name.clone()}</option> }
    };
    let options = field.choices.iter().map(option).collect_view();
    view! { <select id=control_id(field.key) aria-invalid=is_invalid on:change=edit>{options}</select> }.into_any()
}

fn compare_checkbox(pane: Pane, skip_key: Key, device_name: &str) -> AnyView {
    let is_compared = move || !pane.scenario.read().has(skip_key);
    let toggle = move |event| pane.edit(skip_key, if event_target_checked(&event) { "" } else { "1" }, "");
    let label = format!("Compare the {device_name}");
    view! { <input type="checkbox" aria-label=label prop:checked=is_compared on:change=toggle /> }.into_any()
}

fn is_chosen(pane: Pane, field: &Field, value: &str) -> bool {
    pane.value(field).split(',').any(|chosen| chosen.trim() == value)
}

fn select_option(pane: Pane, field: &Field, pressed: &str) {
    pane.set_option(field.key, pressed);
}

fn toggle_in_list(pane: Pane, field: &Field, pressed: &str) {
    let will_be_chosen = |value: &&str| {
        let was_chosen = untrack(|| is_chosen(pane, field, value));
        if *value == pressed { !was_chosen } else { was_chosen }
    };
    let values: Vec<_> = field.choices.iter().map(|choice| choice.value.as_str()).filter(will_be_chosen).collect();
    pane.edit(field.key, &values.join(","), &field.default);
}

/// A button for each choice. `press` is given the value of the one that is pressed.
fn buttons(pane: Pane, field: StoredValue<Field>, class: &'static str, press: fn(Pane, &Field, &str)) -> AnyView {
    let button = |FieldChoice { value, name }| {
        let pressed = value.clone();
        let is_pressed = move || is_chosen(pane, &field.read_value(), &value).to_string();
        let on_click = move |_| press(pane, &field.get_value(), &pressed);
        view! { <button aria-pressed=is_pressed on:click=on_click>{name}</button> }
    };
    let Field { label, choices, .. } = field.get_value();
    let buttons = choices.into_iter().map(button).collect_view();
    view! { <div class=class role="group" aria-label=label>{buttons}</div> }.into_any()
}
