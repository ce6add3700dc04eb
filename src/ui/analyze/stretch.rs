//! Says that only a stretch of the capture fits in memory, and lets the reader move it.

use leptos::prelude::*;

use crate::import::ReadStretch;
use crate::text::{duration, moment};
use crate::trace::Ns;
use crate::ui::analyzer::Analyzer;

/// The slider has this many steps.
const POSITIONS: f64 = 1000.0;

pub fn notice(analyzer: Analyzer) -> Option<AnyView> {
    let stretch = analyzer.stretch()?;
    let ReadStretch { read, capture, latest_start, .. } = stretch;
    let bounds = stretch.bounds();
    let travel = latest_start - capture.start;
    let first_position = ((read.start - capture.start).share_of(travel) * POSITIONS).round();
    let position = RwSignal::new(first_position);
    let start = move || capture.start + travel.scaled(position.get() / POSITIONS);
    let percent = move |time: Ns| format!("{}%", time.pct_of(capture.duration()));
    let slide = move |event| position.set(event_target_value(&event).parse().unwrap_or(first_position));
    let words = format!(
        "This capture is too large for the browser's memory. The report covers {} of its {}, from {} to {}.",
        duration(read.duration()),
        duration(capture.duration()),
        moment(read.start),
        moment(read.end),
    );
    let notice = view! {
        <div id="stretch" class="notice" data-start-ns=bounds.start.0.to_string() data-end-ns=bounds.end.0.to_string()>
            <p>{words}</p>
            <div class="capture" aria-hidden="true">
                <div style:margin-left=move || percent(start() - capture.start) style:width=percent(read.duration())></div>
            </div>
            <div class="controls">
                <label>
                    "Start at "
                    <input type="range" max=POSITIONS.to_string() prop:value=first_position on:input=slide />
                </label>
                <output>{move || moment(start())}</output>
                <button disabled=move || position.get() == first_position on:click=move |_| analyzer.move_stretch(start())>
                    "Analyse that stretch"
                </button>
            </div>
        </div>
    };
    Some(notice.into_any())
}
