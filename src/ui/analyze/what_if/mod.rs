//! The What if tab: changes to try, and below them the run without the profiler.

mod form;
mod state;

use leptos::prelude::*;

pub use self::state::WhatIfForm;
use super::report_page;
use crate::pages::Page;
use crate::run::what_if::Supposition;
use crate::ui::analyzer::{Analyzer, TimelineAim};
use crate::ui::blocks::{self, Links};
use crate::ui::task::SingleTask;
use crate::ui::timeline::offer_to_read_again;
use crate::ui::widgets::absent;
use crate::view::Block;
use crate::worker::messages::{FindPath, Overview, ShowLevers, Suppose};

pub fn page(analyzer: Analyzer, overview: &Overview, form: WhatIfForm) -> AnyView {
    let replay = report_page::page(analyzer, Page::Replay);
    let trial = if analyzer.has_lost_events() {
        offer_to_read_again(analyzer)
    } else if overview.has_events {
        trial(analyzer, form)
    } else {
        absent("Trying fixes and speed-ups needs the trace itself.", Some("A saved report holds no events to replay."))
    };
    view! {
        {trial}
        <div class="controls section">
            <h2>"The run without the profiler"</h2>
            <span class="spacer"></span>
            {overview.has_events.then(|| path_button(analyzer))}
        </div>
        {replay}
    }
    .into_any()
}

fn path_button(analyzer: Analyzer) -> impl IntoView {
    let place = analyzer.fetch(FindPath {});
    move || {
        let place = place.get().flatten()?;
        let show = move |_| analyzer.show_on_timeline(TimelineAim::CriticalPath(place), None);
        Some(view! { <button id="show-path" on:click=show>"Show the critical path on the timeline"</button> })
    }
}

fn trial(analyzer: Analyzer, form: WhatIfForm) -> AnyView {
    let levers = analyzer.fetch(ShowLevers {});
    let content = move || {
        let levers = levers.get()?;
        Some(untrack(|| {
            form.offer(levers);
            view! { {form::draw(form)}{outcome(analyzer, form)} }
        }))
    };
    content.into_any()
}

/// An answer, with what it was asked about.
#[derive(Clone)]
struct Answered {
    supposition: Supposition,
    blocks: Vec<Block>,
}

/// The last answer keeps its room, so that the page does not jump, but its figures show only while it is current.
fn outcome(analyzer: Analyzer, form: WhatIfForm) -> AnyView {
    let wanted = Memo::new(move |_| form.supposition());
    let answered = RwSignal::new(None::<Answered>);
    let asking = SingleTask::default();
    Effect::new(move || {
        wanted.track();
        asking.start_unless_running(ask_until_current(analyzer, wanted, answered));
    });
    let is_stale =
        move || answered.read().as_ref().is_none_or(|last| wanted.read().as_ref() != Some(&last.supposition));
    view! {
        <div id="outcome" class:stale=is_stale aria-live="polite" aria-busy=move || is_stale().to_string()>
            {move || answered.get().map(|last| blocks::draw(last.blocks, Links::default()))}
        </div>
    }
    .into_any()
}

/// Leaving the tab disposes of the signals while an answer is due, hence the `try_` methods.
async fn ask_until_current(
    analyzer: Analyzer,
    wanted: Memo<Option<Supposition>>,
    answered: RwSignal<Option<Answered>>,
) {
    while let Some(supposition) = wanted.try_get_untracked().flatten()
        && answered.read_untracked().as_ref().is_none_or(|last| last.supposition != supposition)
        && let Some(blocks) = analyzer.ask(Suppose { supposition: supposition.clone() }).await
    {
        answered.try_set(Some(Answered { supposition, blocks }));
    }
}
