//! Small parts that every view uses.

use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;

use crate::error::Error;
use crate::text::pieces;
use crate::view::Tone;

/// A sentence, with what stands between backticks as code.
pub fn prose(sentence: &str) -> AnyView {
    let piece = |(is_name, text): (bool, &str)| match is_name {
        true => view! { <code>{text.to_owned()}</code> }.into_any(),
        false => text.to_owned().into_any(),
    };
    pieces(sentence).map(piece).collect_view().into_any()
}

pub fn bullets(sentences: &[String]) -> AnyView {
    view! { <ul>{sentences.iter().map(|sentence| view! { <li>{prose(sentence)}</li> }).collect_view()}</ul> }.into_any()
}

pub fn colour(tone: &Tone) -> String {
    format!("var(--{})", tone.0)
}

pub fn swatch(tone: &Tone) -> AnyView {
    view! { <i class="swatch" style:background=colour(tone)></i> }.into_any()
}

pub fn legend(entries: impl IntoIterator<Item = (String, Tone)>) -> AnyView {
    let mut seen = Vec::new();
    entries.into_iter().for_each(|entry| seen.extend((!seen.contains(&entry)).then_some(entry)));
    let entries = seen.into_iter().map(|(name, tone)| view! { <span>{swatch(&tone)}{name}</span> });
    view! { <div class="legend">{entries.collect_view()}</div> }.into_any()
}

/// Text to copy.
pub fn command(text: &str) -> AnyView {
    let (label, own) = (RwSignal::new("Copy"), text.to_owned());
    let copy = move |_| {
        // Pages served over plain HTTP have no clipboard.
        let clipboard = Some(window().navigator().clipboard()).filter(|clipboard| !clipboard.is_undefined());
        let writing = clipboard.map(|clipboard| JsFuture::from(clipboard.write_text(&own)));
        spawn_local(async move {
            let is_done = if let Some(writing) = writing { writing.await.is_ok() } else { false };
            label.try_set(if is_done { "Copied" } else { "Select it to copy" });
            set_timeout(move || _ = label.try_set("Copy"), Duration::from_secs(2));
        });
    };
    view! { <div class="command"><pre>{text.to_owned()}</pre><button on:click=copy>{label}</button></div> }.into_any()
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

/// One of a few, side by side; one of many, from a list.
pub fn switch(label: &'static str, names: Vec<String>, chosen: RwSignal<usize>) -> AnyView {
    if names.len() > 6 {
        let option = |(index, name): (usize, String)| view! { <option value=index selected=move || chosen.get() == index>{name}</option> };
        let choose = move |event| chosen.set(event_target_value(&event).parse().unwrap_or(0));
        return view! { <select aria-label=label on:change=choose>{names.into_iter().enumerate().map(option).collect_view()}</select> }.into_any();
    }
    let button = |(index, name): (usize, String)| {
        view! { <button aria-pressed=move || (chosen.get() == index).to_string() on:click=move |_| chosen.set(index)>{name}</button> }
    };
    view! { <div class="switch" role="group" aria-label=label>{names.into_iter().enumerate().map(button).collect_view()}</div> }.into_any()
}

pub fn check(label: &'static str, is_on: RwSignal<bool>) -> AnyView {
    let toggle = move |event| is_on.set(event_target_checked(&event));
    view! { <label class="check"><input type="checkbox" prop:checked=is_on on:change=toggle />{label}</label> }
        .into_any()
}

pub fn card(title: &str, about: &str, tools: Option<AnyView>, body: AnyView) -> AnyView {
    let about = (!about.is_empty()).then(|| view! { <p class="about">{prose(about)}</p> });
    view! { <section class="card"><header><div><h3>{title.to_owned()}</h3>{about}</div>{tools}</header>{body}</section> }.into_any()
}

/// Says why there is nothing to show.
pub fn absent(reason: &str, remedy: Option<&str>) -> AnyView {
    let remedy = remedy.map(|remedy| view! { <p>{prose(remedy)}</p> });
    view! { <div class="absent"><p><strong>{prose(reason)}</strong></p>{remedy}</div> }.into_any()
}
