//! The run that is open, which of its views is shown, and the questions about it.

mod baselines;
mod jobs;

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::{Deserialize, Serialize};

pub use self::baselines::Baseline;
use self::jobs::Workers;
use super::dom;
use crate::error::Error;
use crate::import::ImportChoice;
use crate::pages::Page;
use crate::run::Options;
use crate::structure::window::WindowChoice;
use crate::trace::Span;
use crate::worker::messages::{Download, NamedBlob, Overview, Progress, Question, RunSource};

/// What the reader can go to. A tab holds one or several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Topic {
    #[default]
    Findings,
    WhatIf,
    Timeline,
    Page(Page),
    Compare,
    Sql,
    Bundle,
    Options,
}

#[derive(Clone, Copy, Default)]
pub struct Destination {
    pub topic: Topic,
    /// The reader comes back to it, and expects it scrolled as it was.
    pub is_return: bool,
}

/// What the timeline is to show when it is next drawn.
#[derive(Clone, Copy)]
pub enum TimelineAim {
    Place(Span),
    CriticalPath(Span),
}

#[derive(Clone, Copy)]
pub struct Analyzer {
    pub overview: RwSignal<Option<Arc<Overview>>>,
    /// How far the running job is, if there is one.
    pub progress: RwSignal<Option<Progress>>,
    pub error: RwSignal<Option<Error>>,
    /// The options of the report that is shown.
    pub options: RwSignal<Options>,
    /// The options of the run before, where this one was opened without them.
    pub earlier_options: RwSignal<Option<Options>>,
    pub destination: RwSignal<Destination>,
    pub aim: RwSignal<Option<TimelineAim>>,
    /// The index of the finding that led to the timeline.
    pub traced_finding: RwSignal<Option<usize>>,
    /// Views follow this count to start afresh with each new run.
    pub runs_opened: RwSignal<u32>,
    /// How many of the answers that views fetch have not come yet.
    pub fetches_due: RwSignal<u32>,
    pub downloads_due: RwSignal<u32>,
    /// The last window that was not a range.
    outer_window: StoredValue<WindowChoice>,
    /// The report on show is in a file: it came from one, or its bundle was downloaded.
    is_saved: StoredValue<bool>,
    workers: StoredValue<Workers, LocalStorage>,
}

/// What each run is opened with.
fn first_options() -> Options {
    let window = match dom::url_option("window").as_deref() {
        Some("all") => WindowChoice::All,
        _ => WindowChoice::Steady,
    };
    Options { window, ..Options::default() }
}

/// A browser gives a page 4 GB. The rest is for the timeline, and for a second analysis beside the first.
const ROOM_MB: u64 = 2300;
/// With this much, the findings still fit, but the timeline may not.
const MOST_ROOM_MB: u64 = 3300;

/// `?memory=` sets the room, in megabytes.
pub fn source_of(files: Vec<NamedBlob>) -> RunSource {
    let asked = dom::url_option("memory").and_then(|megabytes| megabytes.parse().ok());
    let room_bytes = Some(asked.unwrap_or(ROOM_MB).clamp(1, MOST_ROOM_MB) * 1_000_000);
    RunSource::Files { files, choice: ImportChoice { room_bytes, ..ImportChoice::default() } }
}

impl Analyzer {
    pub fn new() -> Self {
        Self {
            overview: RwSignal::default(),
            progress: RwSignal::default(),
            error: RwSignal::default(),
            options: RwSignal::new(first_options()),
            earlier_options: RwSignal::default(),
            destination: RwSignal::default(),
            aim: RwSignal::default(),
            traced_finding: RwSignal::default(),
            runs_opened: RwSignal::default(),
            fetches_due: RwSignal::default(),
            downloads_due: RwSignal::default(),
            outer_window: StoredValue::default(),
            is_saved: StoredValue::new(true),
            workers: StoredValue::new_local(Workers::default()),
        }
    }

    /// For `<body data-state>`.
    pub fn state(self) -> &'static str {
        if self.progress.with(Option::is_some) {
            "working"
        } else if self.error.with(Option::is_some) {
            "error"
        } else if self.overview.with(Option::is_some) {
            "ready"
        } else {
            "empty"
        }
    }

    pub fn has_unsaved_work(self) -> bool {
        !self.is_saved.get_value() || self.progress.with_untracked(Option::is_some)
    }

    pub fn has_events(self) -> bool {
        self.overview.get_untracked().is_some_and(|overview| overview.has_events)
    }

    pub fn topic(self) -> Topic {
        self.destination.get().topic
    }

    pub fn go_to(self, topic: Topic) {
        self.destination.set(Destination { topic, is_return: false });
    }

    pub fn return_to(self, topic: Topic) {
        self.destination.set(Destination { topic, is_return: true });
    }

    pub fn show_on_timeline(self, aim: TimelineAim, finding: Option<usize>) {
        self.aim.set(Some(aim));
        self.traced_finding.set(finding);
        self.go_to(Topic::Timeline);
    }

    pub fn choose_window(self, window: WindowChoice) {
        self.configure(Options { window, ..self.options.get_untracked() });
    }

    /// Goes back to the window that the range was taken from.
    pub fn drop_range(self) {
        self.choose_window(self.outer_window.get_value());
    }

    /// Asks about the open run. A failure is shown, and gives `None`, as does an answer about an earlier report.
    pub async fn ask<Q: Question>(self, question: Q) -> Option<Q::Answer> {
        let asked_about = self.overview.get_untracked()?;
        let answer = self.ask_worker(question).await?;
        Arc::ptr_eq(&self.overview.get_untracked()?, &asked_about).then_some(answer)
    }

    async fn ask_worker<Q: Question>(self, question: Q) -> Option<Q::Answer> {
        self.worker()?.ask(question).await.map_err(|failure| self.fail(failure)).ok()
    }

    /// Asks, and gives a signal that holds the answer once it has come.
    pub fn fetch<Q: Question<Answer: Send + Sync> + 'static>(self, question: Q) -> RwSignal<Option<Q::Answer>> {
        let answer = RwSignal::new(None);
        self.fetches_due.update(|count| *count += 1);
        spawn_local(async move {
            // The view that asked may be gone by then, and the signal with it.
            answer.try_set(self.ask(question).await);
            self.fetches_due.update(|count| *count -= 1);
        });
        answer
    }

    /// Asks, and saves the answer as a download.
    pub fn download(self, question: impl Question<Answer = NamedBlob> + 'static) {
        spawn_local(async move { _ = self.save_answer(question).await });
    }

    pub fn download_bundle(self) {
        spawn_local(async move {
            if self.save_answer(Download { path: None }).await {
                self.is_saved.set_value(true);
            }
        });
    }

    async fn save_answer(self, question: impl Question<Answer = NamedBlob>) -> bool {
        self.downloads_due.update(|count| *count += 1);
        let file = self.ask_once_revised(question).await;
        self.downloads_due.update(|count| *count -= 1);
        file.inspect(dom::save).is_some()
    }

    /// What leaves the page must obey the options that were just set, redaction above all, so it waits for them.
    pub async fn ask_once_revised<Q: Question>(self, question: Q) -> Option<Q::Answer> {
        if self.await_revision().await { self.ask_worker(question).await } else { None }
    }
}
