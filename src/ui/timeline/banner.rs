//! The finding that led to the timeline, above its place.

use leptos::prelude::*;

use crate::ui::analyzer::{Analyzer, Topic};
use crate::ui::widgets::{bullets, prose};
use crate::worker::messages::FindingView;

pub const BANNER_ID: &str = "traced-finding";

pub fn draw(analyzer: Analyzer) -> Option<AnyView> {
    let index = analyzer.traced_finding.get()?;
    let overview = analyzer.overview.get_untracked()?;
    let FindingView { title, severity, gain, evidence, recommendation, .. } = overview.findings.get(index)?;
    let is_open = RwSignal::new(false);
    let brief = evidence.first().map(|first| view! { <p class:folded=is_open>{prose(first)}</p> });
    let banner = view! {
        <aside id=BANNER_ID class=format!("card finding {}", severity.name()) tabindex="-1" aria-label="Finding">
            <header>
                <span class="rank">{index + 1}</span>
                <div><h3>{prose(title)}</h3>{brief}</div>
                <button class="link" aria-expanded=move || is_open.get().to_string()
                    on:click=move |_| is_open.update(|is_open| *is_open = !*is_open)>
                    {move || if is_open.get() { "Less" } else { "More" }}
                </button>
                <button class="link" on:click=move |_| analyzer.return_to(Topic::Findings)>"Back to findings"</button>
                <button class="quiet" aria-label="Close the finding"
                    on:click=move |_| analyzer.traced_finding.set(None)>
                    "×"
                </button>
            </header>
            <div class:folded=move || !is_open.get()>
                {gain.as_ref().map(|gain| view! { <p class="gain">{prose(gain)}</p> })}
                <div class="halves">
                    <div><h4>"Evidence"</h4>{bullets(evidence)}</div>
                    <div><h4>"What to change"</h4>{bullets(recommendation)}</div>
                </div>
            </div>
        </aside>
    };
    Some(banner.into_any())
}
