//! Small parts that every view uses.

use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::dom;
use crate::error::Error;
use crate::text::pieces;
use crate::view::Tone;

/// How long the Copy button says what became of a click.
pub const COPY_NOTICE: Duration = Duration::from_secs(2);
/// With more choices, a switch is a list to pick from.
const MOST_SWITCH_BUTTONS: usize = 6;
/// Code this short fits the narrowest column, and stays on one line with the brackets around it.
const MOST_UNBROKEN_CODE_CHARS: usize = 32;

/// A sentence, with what stands between backticks as code.
pub fn prose(sentence: &str) -> AnyView {
    let mut views = Vec::new();
    for piece in pieces(sentence) {
        if piece.is_quoted {
            let class = (piece.text.len() <= MOST_UNBROKEN_CODE_CHARS).then_some("unbroken");
            views.push(view! { <code class=class>{piece.text.to_owned()}</code> }.into_any());
        } else {
            views.extend(with_whole_amounts(piece.text));
        }
    }
    views.into_any()
}

/// No line ends between a number and its unit.
fn with_whole_amounts(text: &str) -> Vec<AnyView> {
    const UNITS: [&str; 8] = ["ns", "µs", "ms", "s", "kB", "MB", "GB", "TB"];
    let is_of_number = |letter: char| letter.is_ascii_digit() || ".,".contains(letter);
    let mut views = Vec::new();
    let mut done = 0;
    for (space, _) in text.match_indices(' ') {
        let start = text[..space].trim_end_matches(is_of_number).len();
        let unit = text[space + 1..].split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default();
        if start < space && UNITS.contains(&unit) {
            views.push(text[done..start].to_owned().into_any());
            done = space + 1 + unit.len();
            views.push(view! { <span class="unbroken">{text[start..done].to_owned()}</span> }.into_any());
        }
    }
    views.push(text[done..].to_owned().into_any());
    views
}

pub fn bullets(sentences: &[String]) -> AnyView {
    let items = sentences.iter().map(|sentence| view! { <li>{prose(sentence)}</li> });
    view! { <ul>{items.collect_view()}</ul> }.into_any()
}

/// A value for a style.
pub fn colour(Tone(name): &Tone) -> String {
    format!("var(--{name})")
}

pub fn swatch(tone: &Tone) -> AnyView {
    view! { <i class="swatch" style:background=colour(tone)></i> }.into_any()
}

/// Each name and tone is listed once, where it first comes.
pub fn legend(entries: impl IntoIterator<Item = (String, Tone)>) -> AnyView {
    let mut distinct = Vec::new();
    for entry in entries {
        if !distinct.contains(&entry) {
            distinct.push(entry);
        }
    }
    let entries = distinct.into_iter().map(|(name, tone)| view! { <span>{swatch(&tone)}{name}</span> });
    view! { <div class="legend">{entries.collect_view()}</div> }.into_any()
}

/// Text to copy.
pub fn command(text: &str) -> AnyView {
    let label = RwSignal::new("Copy");
    let to_copy = text.to_owned();
    view! {
        <div class="command">
            <pre>{text.to_owned()}</pre>
            <button on:click=move |_| copy(&to_copy, label)>{label}</button>
        </div>
    }
    .into_any()
}

fn copy(text: &str, label: RwSignal<&'static str>) {
    let copying = dom::copy(text);
    spawn_local(async move {
        let is_copied = copying.await;
        label.try_set(if is_copied { "Copied" } else { "Select it to copy" });
        set_timeout(move || _ = label.try_set("Copy"), COPY_NOTICE);
    });
}

pub fn alert(error: &Error, dismiss: impl Fn() + 'static) -> AnyView {
    view! {
        <div class="alert">
            <div role="alert"><p>{prose(&error.message)}</p>{error.command.as_deref().map(command)}</div>
            <button class="quiet" on:click=move |_| dismiss()>"Dismiss"</button>
        </div>
    }
    .into_any()
}

/// Lets the reader choose one of the names. `chosen` is its index.
pub fn switch(label: &'static str, names: Vec<String>, chosen: RwSignal<usize>) -> AnyView {
    if names.len() > MOST_SWITCH_BUTTONS {
        switch_list(label, names, chosen)
    } else {
        switch_buttons(label, names, chosen)
    }
}

fn switch_list(label: &'static str, names: Vec<String>, chosen: RwSignal<usize>) -> AnyView {
    let options = names.into_iter().enumerate().map(|(index, name)| {
        view! { <option value=index selected=move || chosen.get() == index>{name}</option> }
    });
    let choose = move |event| chosen.set(event_target_value(&event).parse().unwrap_or(0));
    view! { <select aria-label=label on:change=choose>{options.collect_view()}</select> }.into_any()
}

fn switch_buttons(label: &'static str, names: Vec<String>, chosen: RwSignal<usize>) -> AnyView {
    let buttons = names.into_iter().enumerate().map(|(index, name)| {
        let is_pressed = move || (chosen.get() == index).to_string();
        view! { <button type="button" aria-pressed=is_pressed on:click=move |_| chosen.set(index)>{name}</button> }
    });
    view! { <div class="switch" role="group" aria-label=label>{buttons.collect_view()}</div> }.into_any()
}

pub fn check(label: &'static str, is_on: RwSignal<bool>) -> AnyView {
    let toggle = move |event| is_on.set(event_target_checked(&event));
    view! { <label class="check"><input type="checkbox" prop:checked=is_on on:change=toggle />{label}</label> }
        .into_any()
}

pub fn card(title: &str, about: &str, tools: Option<AnyView>, body: AnyView) -> AnyView {
    let about = (!about.is_empty()).then(|| view! { <p class="about">{prose(about)}</p> });
    view! {
        <section class="card">
            <header><div><h3>{title.to_owned()}</h3>{about}</div>{tools}</header>
            {body}
        </section>
    }
    .into_any()
}

/// Says why there is nothing to show.
pub fn absent(reason: &str, remedy: Option<&str>) -> AnyView {
    let remedy = remedy.map(|remedy| view! { <p>{prose(remedy)}</p> });
    view! { <div class="absent"><p><strong>{prose(reason)}</strong></p>{remedy}</div> }.into_any()
}
