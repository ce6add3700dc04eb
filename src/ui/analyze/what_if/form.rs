//! The fixes to tick, and the speed-ups to set.

use leptos::prelude::*;

use super::state::{SpeedRow, WhatIfForm};
use crate::run::what_if::{FixLever, SpeedTarget, TargetLever};
use crate::ui::dom;
use crate::ui::widgets::{card, prose};

const ADD_BUTTON: &str = "add-speed-up";

pub fn draw(form: WhatIfForm) -> AnyView {
    let fixes = form.levers.read_value().fixes.clone();
    let no_fixes =
        fixes.is_empty().then(|| view! { <p class="about">"No finding has a fix that can be replayed."</p> });
    let add = move |_| {
        let key = form.add_row();
        request_animation_frame(move || dom::focus(&target_id(key)));
    };
    let clear = move |_| {
        form.clear();
        dom::focus(ADD_BUTTON);
    };
    let body = view! {
        <div class="levers">
            <fieldset>
                <legend>"Fix these"</legend>
                {fixes.into_iter().map(|fix| fix_box(form, fix)).collect_view()}
                {no_fixes}
            </fieldset>
            <fieldset>
                <legend>"Make these faster"</legend>
                <For each=move || form.rows.get() key=|row| row.key children=move |row| speed_row(form, row) />
                <div class="controls">
                    <button id=ADD_BUTTON on:click=add>"Add a kernel, a category, the host or the link"</button>
                </div>
            </fieldset>
        </div>
    };
    let reset = view! { <button disabled=move || form.is_empty() on:click=clear>"Reset"</button> };
    let about =
        "The run is replayed with all changes together, so a gain stops where something else becomes the limit.";
    card("What if", about, Some(reset.into_any()), body.into_any())
}

fn fix_box(form: WhatIfForm, FixLever { finding, title, gain }: FixLever) -> impl IntoView {
    view! {
        <label class="fix">
            <input type="checkbox" prop:checked=move || form.fixes.read().contains(&finding)
                on:change=move |event| form.tick(finding, event_target_checked(&event)) />
            <span>{prose(&title)}{gain.map(|gain| view! { <small>{prose(&gain)}</small> })}</span>
        </label>
    }
}

fn target_id(key: u32) -> String {
    format!("speed-target-{key}")
}

fn speed_row(form: WhatIfForm, SpeedRow { key, target, factor }: SpeedRow) -> impl IntoView {
    let fault = Memo::new(move |_| form.fault_of_row(key));
    let fault_id = format!("speed-fault-{key}");
    let choose = move |event| form.edit_row(key, |row| row.target = event_target_value(&event).parse().unwrap_or(0));
    let edit = move |event| form.edit_row(key, |row| row.factor = event_target_value(&event));
    let remove = move |_| {
        dom::focus(ADD_BUTTON);
        form.remove_row(key);
    };
    let options = option_groups(&form.levers.read_value().targets, target);
    view! {
        <div class="speed-up">
            <select id=target_id(key) aria-label="What is faster" on:change=choose>{options}</select>
            <input aria-label="Times as fast" inputmode="decimal" autocomplete="off" value=factor on:input=edit
                aria-invalid=move || fault.with(Option::is_some).to_string() aria-describedby=fault_id.clone() />
            <span aria-hidden="true">"× as fast"</span>
            <button class="quiet" on:click=remove>"Remove"</button>
            <p id=fault_id class="fault" aria-live="polite">{move || fault.get()}</p>
        </div>
    }
}

fn heading_of(target: SpeedTarget) -> &'static str {
    match target {
        SpeedTarget::Host | SpeedTarget::Link => "Machine",
        SpeedTarget::Category(_) => "Categories",
        SpeedTarget::Kernel(_) => "Kernels, with their time on a GPU",
    }
}

fn option_groups(targets: &[TargetLever], chosen: usize) -> AnyView {
    let numbered: Vec<_> = targets.iter().enumerate().collect();
    let groups = numbered.chunk_by(|(_, one), (_, next)| heading_of(one.target) == heading_of(next.target));
    let draw_group = |group: &[(usize, &TargetLever)]| {
        let options = group.iter().map(|&(index, lever)| {
            view! { <option value=index selected=index == chosen>{lever.title.clone()}</option> }
        });
        let (_, first) = group[0];
        view! { <optgroup label=heading_of(first.target)>{options.collect_view()}</optgroup> }
    };
    groups.map(draw_group).collect_view().into_any()
}
