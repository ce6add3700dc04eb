//! The scenario that is being edited, and the worker that answers it.

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::pane::Pane;
use crate::error::Error;
use crate::plan::export::FileKind;
use crate::plan::files::in_reading_order;
use crate::plan::scenario::Scenario;
use crate::ui::dom;
use crate::worker::client::Client;
use crate::worker::messages::{AddToPlan, ExportPlan, NamedBlob, Question, ShowPlan};

/// A search that has run this long is not waited for once the scenario has changed.
const PATIENCE_MS: f64 = 400.0;

#[derive(Clone, Copy)]
pub struct Planner {
    pub is_shown: RwSignal<bool>,
    pub pane: Pane,
    pub error: RwSignal<Option<Error>>,
    /// The scenario has figures from a trace, and stays out of the URL until the user saves it.
    pub is_private: RwSignal<bool>,
    /// What the user said of the open trace, in Analyze.
    pub of_trace: RwSignal<Scenario>,
    /// The plan that was open before a trace's figures went into it.
    pub earlier: RwSignal<Option<Scenario>>,
    /// What the plan took from the trace, and with what doubt.
    pub trace_caveats: RwSignal<Vec<String>>,
    /// When the running search began.
    searching_since: RwSignal<Option<f64>>,
    /// How many files the worker is opening or exporting.
    file_jobs: RwSignal<u32>,
    worker: StoredValue<Option<Client>, LocalStorage>,
}

impl Planner {
    /// `runs_opened` changes whenever another trace is opened.
    pub fn new(runs_opened: RwSignal<u32>) -> Self {
        let planner = Self {
            is_shown: RwSignal::new(false),
            pane: Pane::new(RwSignal::default()),
            error: RwSignal::new(None),
            is_private: RwSignal::new(false),
            of_trace: RwSignal::default(),
            earlier: RwSignal::new(None),
            trace_caveats: RwSignal::default(),
            searching_since: RwSignal::new(None),
            file_jobs: RwSignal::new(0),
            worker: StoredValue::new_local(None),
        };
        Effect::new(move || {
            runs_opened.track();
            planner.of_trace.set(Scenario::default());
        });
        Effect::new(move || {
            if planner.is_shown.get() {
                planner.pane.scenario.track();
                untrack(|| planner.search());
            }
        });
        planner
    }

    /// The value of `<body data-state>`.
    pub fn state(self) -> &'static str {
        if self.is_searching() || self.file_jobs.get() > 0 || self.pane.is_behind() {
            "working"
        } else if self.error.with(Option::is_some) {
            "error"
        } else {
            "ready"
        }
    }

    pub fn is_searching(self) -> bool {
        self.searching_since.get().is_some()
    }

    pub fn show(self, scenario: Scenario) {
        self.earlier.set(None);
        self.replace_scenario(scenario, false);
    }

    /// Puts the figures from a trace into the open plan.
    pub fn show_private(self, scenario: Scenario, caveats: Vec<String>) {
        self.trace_caveats.set(caveats);
        let open = self.pane.scenario.get_untracked();
        let merged = open.with_trace(&scenario);
        if !self.is_private.get_untracked() && open != Scenario::default() {
            self.earlier.set(Some(open));
        }
        self.replace_scenario(merged, true);
    }

    fn replace_scenario(self, scenario: Scenario, is_private: bool) {
        self.is_private.set(is_private);
        self.error.set(None);
        self.pane.scenario.set(scenario);
        self.is_shown.set(true);
    }

    /// Does nothing for a fragment that is not a scenario's.
    pub fn open_fragment(self, fragment: &str) {
        match Scenario::from_fragment(fragment) {
            Some(Ok(scenario)) => self.show(scenario),
            Some(Err(error)) => {
                self.is_shown.set(true);
                self.error.set(Some(error));
            }
            None => {}
        }
    }

    /// Starts a worker if there is none, or if the last one was ended.
    fn worker(self) -> Client {
        let worker =
            self.worker.get_value().filter(|worker| !worker.has_ended()).unwrap_or_else(|| Client::start(drop));
        self.worker.set_value(Some(worker.clone()));
        worker
    }

    /// One search runs at a time, and edits that come meanwhile are answered together by the next.
    fn search(self) {
        if let Some(since) = self.searching_since.get_untracked() {
            // Ending the worker would also end the opening or the export of a file.
            if js_sys::Date::now() - since > PATIENCE_MS && self.file_jobs.get_untracked() == 0 {
                self.worker().end();
            }
            return;
        }
        let scenario = self.pane.scenario.get_untracked();
        self.searching_since.set(Some(js_sys::Date::now()));
        spawn_local(async move {
            let outcome = self.worker().ask(ShowPlan { scenario: scenario.clone() }).await;
            self.searching_since.set(None);
            match outcome.map_err(|failure| failure.error()) {
                Ok(screen) => self.pane.show(&scenario, screen),
                Err(Some(error)) => {
                    self.pane.give_up(&scenario);
                    self.error.set(Some(error));
                }
                // The search was ended for a newer one.
                Err(None) => {}
            }
            if untrack(|| self.pane.is_behind()) {
                self.search();
            }
        });
    }

    fn run_file_job<Q: Question + 'static>(self, question: Q, finish: impl FnOnce(Q::Answer) + 'static) {
        self.error.set(None);
        self.file_jobs.update(|count| *count += 1);
        spawn_local(async move {
            match self.worker().ask(question).await {
                Ok(answer) => finish(answer),
                Err(failure) => self.error.set(failure.error()),
            }
            self.file_jobs.update(|count| *count -= 1);
        });
    }

    pub fn open(self, files: Vec<NamedBlob>) {
        let scenario = self.pane.scenario;
        let files = in_reading_order(files, |file| &file.name);
        self.run_file_job(AddToPlan { scenario: scenario.get_untracked(), files }, move |opened| scenario.set(opened));
    }

    pub fn export(self, kind: FileKind) {
        self.run_file_job(ExportPlan { scenario: self.pane.scenario.get_untracked(), kind }, |file| dom::save(&file));
    }
}
