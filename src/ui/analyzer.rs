//! The run that is open, and the jobs that change it.
//!
//! One job runs at a time, and one that fails or is cancelled leaves the last report as it was. A worker can be stopped
//! only by ending it, so a new run is read in a new worker, while the old one still serves the report on show. A change
//! of options has to use the worker that holds the events. If that one is ended, another takes over the report's saved
//! copy, and only the events are lost.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::client::{Client, Failure};
use super::dom;
use crate::error::Error;
use crate::pages::Page;
use crate::run::Options;
use crate::structure::window::WindowChoice;
use crate::trace::Span;
use crate::worker::messages::{Analyse, AnalysedRun, NamedBlob, Open, Overview, Progress, Question, RunSource};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tab {
    #[default]
    Findings,
    WhatIf,
    Timeline,
    Page(Page),
    Compare,
    Roofline,
    Sql,
    Bundle,
    Options,
}

#[derive(Clone, Copy)]
pub struct Analyzer {
    pub overview: RwSignal<Option<Arc<Overview>>>,
    /// How far the running job is, if there is one.
    pub progress: RwSignal<Option<Progress>>,
    pub error: RwSignal<Option<Error>>,
    /// The options of the report that is shown.
    pub options: RwSignal<Options>,
    pub tab: RwSignal<Tab>,
    /// Where the timeline is to look when it is next shown.
    pub place: RwSignal<Option<Span>>,
    /// Views follow this count to start afresh with each new run.
    pub runs_opened: RwSignal<u32>,
    workers: StoredValue<Workers, LocalStorage>,
}

#[derive(Default)]
struct Workers {
    open_run: Option<OpenRun>,
    /// The worker of the running job.
    busy: Option<Client>,
    /// Rises whenever a job is stopped or replaced, so that its late result is known to be stale.
    job_number: u32,
}

#[derive(Clone)]
struct OpenRun {
    source: RunSource,
    databases: Vec<NamedBlob>,
    baselines: Vec<NamedBlob>,
    worker: Client,
    /// The report as JSON.
    saved: NamedBlob,
    /// The worker that held the events has ended, and this one holds only `saved`.
    has_lost_events: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum JobKind {
    NewRun,
    SameRun,
}

struct FinishedJob {
    run: OpenRun,
    overview: Overview,
    options: Options,
}

impl Analyzer {
    pub fn new() -> Self {
        let window = match dom::url_option("window").as_deref() {
            Some("all") => WindowChoice::All,
            _ => WindowChoice::Steady,
        };
        Self {
            overview: RwSignal::default(),
            progress: RwSignal::default(),
            error: RwSignal::default(),
            options: RwSignal::new(Options { window, ..Options::default() }),
            tab: RwSignal::default(),
            place: RwSignal::default(),
            runs_opened: RwSignal::default(),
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

    fn open_run(self) -> Option<OpenRun> {
        self.workers.read_value().open_run.clone()
    }

    pub fn databases(self) -> Vec<NamedBlob> {
        self.open_run().map(|run| run.databases).unwrap_or_default()
    }

    pub fn baselines(self) -> Vec<NamedBlob> {
        self.open_run().map(|run| run.baselines).unwrap_or_default()
    }

    pub fn has_events(self) -> bool {
        self.overview.get_untracked().is_some_and(|overview| overview.has_events)
    }

    pub fn has_lost_events(self) -> bool {
        self.open_run().is_some_and(|run| run.has_lost_events)
    }

    pub fn show_on_timeline(self, place: Span) {
        self.place.set(Some(place));
        self.tab.set(Tab::Timeline);
    }

    /// Asks about the open run. A failure is shown, and gives `None`, as does an answer about an earlier report.
    pub async fn ask<Q: Question>(self, question: Q) -> Option<Q::Answer> {
        let asked_about = self.overview.get_untracked()?;
        match self.open_run()?.worker.ask(question).await {
            Ok(answer) => {
                let is_current = Arc::ptr_eq(&self.overview.get_untracked()?, &asked_about);
                is_current.then_some(answer)
            }
            Err(failure) => {
                self.fail(failure);
                None
            }
        }
    }

    /// Asks, and gives a signal that holds the answer once it has come.
    pub fn fetch<Q: Question<Answer: Send + Sync> + 'static>(self, question: Q) -> RwSignal<Option<Q::Answer>> {
        let answer = RwSignal::new(None);
        spawn_local(async move {
            // The view that asked may be gone by then, and the signal with it.
            answer.try_set(self.ask(question).await);
        });
        answer
    }

    /// Asks, and saves the answer as a download.
    pub fn download(self, question: impl Question<Answer = NamedBlob> + 'static) {
        spawn_local(async move {
            if let Some(file) = self.ask(question).await {
                dom::save(&file);
            }
        });
    }

    pub fn open(self, source: RunSource) {
        if matches!(&source, RunSource::Files(files) if files.is_empty()) {
            return;
        }
        // A range of the last run's time means nothing in a new run, just as in a baseline.
        let options = self.options.get_untracked();
        let options = Options { window: options.for_baseline().window, ..options };
        let worker = self.begin_job("Opening", None);
        self.await_job(JobKind::NewRun, read(worker, source, options, Vec::new()));
    }

    pub fn configure(self, options: Options) {
        match self.open_run() {
            Some(run) => self.revise(options, run.baselines),
            None => self.options.set(options),
        }
    }

    pub fn remove_baseline(self, index: usize) {
        let mut baselines = self.baselines();
        if index < baselines.len() {
            baselines.remove(index);
        }
        self.revise(self.options.get_untracked(), baselines);
    }

    /// A baseline is read in a worker of its own, and only its report is kept.
    pub fn add_baseline(self, files: Vec<NamedBlob>) {
        let Some(run) = self.open_run() else {
            return self.error.set(Some(Error::new("Open a trace first, then add its baseline.")));
        };
        if files.is_empty() {
            return;
        }
        let worker = self.begin_job("Opening the baseline", None);
        let options = self.options.get_untracked();
        self.await_job(JobKind::SameRun, async move {
            let baseline = read(worker, RunSource::Files(files), options.for_baseline(), Vec::new()).await?;
            baseline.run.worker.end();
            // The run may have passed to another worker meanwhile.
            let mut run = self.open_run().unwrap_or(run);
            run.baselines.push(NamedBlob { name: baseline.overview.trace.path.into(), ..baseline.run.saved });
            let finished = analyse_again(run, options).await?;
            self.tab.set(Tab::Compare);
            Ok(finished)
        });
    }

    fn revise(self, options: Options, baselines: Vec<NamedBlob>) {
        self.stop_job();
        let Some(run) = self.open_run() else { return };
        if run.has_lost_events || run.worker.has_ended() {
            let worker = self.begin_job("Opening", None);
            self.await_job(JobKind::SameRun, read(worker, run.source, options, baselines));
        } else {
            self.begin_job("Analysing", Some(run.worker.clone()));
            self.await_job(JobKind::SameRun, analyse_again(OpenRun { baselines, ..run }, options));
        }
    }

    pub fn cancel(self) {
        self.stop_job();
        self.progress.set(None);
        self.recover();
    }

    fn stop_job(self) {
        let mut workers = self.workers.write_value();
        workers.job_number += 1;
        if let Some(worker) = workers.busy.take() {
            worker.end();
        }
    }

    /// Ends any running job, and gives the worker of the new one: `worker`, or else a new one.
    fn begin_job(self, stage: &str, worker: Option<Client>) -> Client {
        self.stop_job();
        self.error.set(None);
        self.progress.set(Some(Progress { stage: stage.into(), done: 0.0 }));
        let worker = worker.unwrap_or_else(|| Client::start(move |progress| self.show_progress(progress)));
        self.workers.write_value().busy = Some(worker.clone());
        worker
    }

    fn show_progress(self, progress: Progress) {
        if self.progress.with_untracked(Option::is_some) {
            self.progress.set(Some(progress));
        }
    }

    fn await_job(self, kind: JobKind, job: impl Future<Output = Result<FinishedJob, Failure>> + 'static) {
        let job_number = self.workers.read_value().job_number;
        spawn_local(async move {
            let result = job.await;
            if self.workers.read_value().job_number != job_number {
                return;
            }
            self.workers.write_value().busy = None;
            self.progress.set(None);
            match result {
                Ok(finished) => self.show_result(kind, finished),
                Err(failure) => self.fail(failure),
            }
        });
    }

    fn show_result(self, kind: JobKind, finished: FinishedJob) {
        self.workers.write_value().open_run = Some(finished.run);
        if kind == JobKind::NewRun {
            self.tab.set(Tab::Findings);
            self.place.set(None);
            self.runs_opened.update(|count| *count += 1);
        }
        self.options.set(finished.options);
        self.overview.set(Some(Arc::new(finished.overview)));
    }

    fn fail(self, failure: Failure) {
        if let Some(error) = failure.error() {
            self.error.set(Some(error));
        }
        self.recover();
    }

    /// If the report's worker has ended, a new one takes over its saved copy.
    fn recover(self) {
        let Some(run) = self.open_run().filter(|run| run.worker.has_ended()) else { return };
        let worker = Client::start(drop);
        let saved = RunSource::Files(vec![run.saved.clone()]);
        let options = self.options.get_untracked();
        let has_lost_events = run.has_lost_events || self.has_events();
        self.workers.write_value().open_run = Some(OpenRun { worker: worker.clone(), has_lost_events, ..run });
        spawn_local(async move {
            let Ok(finished) = read(worker, saved, options, Vec::new()).await else { return };
            // If the trace itself has been read again meanwhile, its overview must stay.
            if self.has_lost_events() == has_lost_events {
                self.overview.set(Some(Arc::new(finished.overview)));
            }
        });
    }
}

async fn read(
    worker: Client,
    source: RunSource,
    options: Options,
    baselines: Vec<NamedBlob>,
) -> Result<FinishedJob, Failure> {
    let databases = worker.ask(Open { source: source.clone() }).await?;
    let question = Analyse { options: options.clone(), baselines: baselines.clone() };
    let AnalysedRun { overview, saved } = worker.ask(question).await?;
    let run = OpenRun { source, databases, baselines, worker, saved, has_lost_events: false };
    Ok(FinishedJob { run, overview, options })
}

async fn analyse_again(run: OpenRun, options: Options) -> Result<FinishedJob, Failure> {
    let question = Analyse { options: options.clone(), baselines: run.baselines.clone() };
    let AnalysedRun { overview, saved } = run.worker.ask(question).await?;
    Ok(FinishedJob { run: OpenRun { saved, ..run }, overview, options })
}
