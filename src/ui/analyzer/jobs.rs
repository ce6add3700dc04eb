//! The jobs that open a run or change it.
//!
//! One job runs at a time, and one that fails or is cancelled leaves the last report as it was. A worker can be stopped
//! only by ending it, so a new run is read in a new worker, while the old one still serves the report on show. A change
//! of options has to use the worker that holds the events. That one is never ended for a cancel: it finishes, and is
//! told to drop the result. If it crashes, another takes over the report's saved copy, and only the events are lost.

use std::sync::Arc;

use futures_channel::oneshot;
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::baselines::{self, Baseline};
use super::{Analyzer, Topic, first_options, source_of};
use crate::error::Error;
use crate::import::{FoundRun, ReadStretch};
use crate::run::Options;
use crate::structure::window::WindowChoice;
use crate::trace::Ns;
use crate::worker::client::{Client, Failure};
use crate::worker::messages::{Analyse, NamedBlob, Open, OpenedRun, Overview, Progress, RunSource, Save, Settle};

#[derive(Default)]
pub(super) struct Workers {
    open_run: Option<OpenRun>,
    running_job: Option<JobKind>,
    /// The workers that were started for the running job.
    busy: Vec<Client>,
    /// Rises whenever a job is stopped or replaced, so that its late result is known to be stale.
    job_number: u32,
    /// Each is told whether the open run was revised.
    awaiting_revision: Vec<oneshot::Sender<bool>>,
}

#[derive(Clone)]
struct OpenRun {
    source: RunSource,
    opened: OpenedRun,
    /// Until the reader adds or removes one there is no list, and a saved report keeps its own comparison.
    baselines: Option<Vec<Baseline>>,
    worker: Client,
    /// The report as JSON. It is made just after the findings are shown.
    saved: Option<NamedBlob>,
    /// The worker that held the events has ended, and this one holds only `saved`.
    has_lost_events: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum JobKind {
    NewRun,
    Revision,
    /// A revision after which the comparison is shown.
    NewBaseline,
}

struct FinishedJob {
    run: OpenRun,
    overview: Overview,
    options: Options,
}

impl Analyzer {
    fn open_run(self) -> Option<OpenRun> {
        self.workers.read_value().open_run.clone()
    }

    pub(super) fn worker(self) -> Option<Client> {
        Some(self.workers.read_value().open_run.as_ref()?.worker.clone())
    }

    pub fn databases(self) -> Vec<NamedBlob> {
        self.open_run().map(|run| run.opened.databases).unwrap_or_default()
    }

    /// Empty unless the dropped files hold several.
    pub fn found_runs(self) -> Vec<FoundRun> {
        self.open_run().map(|run| run.opened.runs).unwrap_or_default()
    }

    /// What was read, where not all of the capture fits in memory.
    pub fn stretch(self) -> Option<ReadStretch> {
        self.open_run()?.opened.stretch
    }

    /// The events on show fill the memory, so they make way first. Their report stays until the new one is ready.
    pub fn move_stretch(self, start: Ns) {
        let Some(run) = self.open_run() else { return };
        let options = Options { window: self.outer_window.get_value(), ..self.options.get_untracked() };
        let job_number = move || self.workers.read_value().job_number;
        self.run_job(JobKind::Revision, "Opening", async move {
            let this_job = job_number();
            self.keep_saved_copy().await;
            if job_number() != this_job {
                return Err(Failure::Ended);
            }
            run.worker.end();
            self.recover();
            read(self.start_worker(), run.source.with_stretch_from(start), options, run.baselines).await
        });
    }

    pub fn open_found_run(self, index: usize) {
        if let Some(run) = self.open_run() {
            self.open(run.source.with_run(index));
        }
    }

    pub fn compare_with_found_run(self, index: usize) {
        if let Some(run) = self.open_run() {
            self.add_baselines_from(run.source.with_run(index));
        }
    }

    pub fn baselines(self) -> Vec<Baseline> {
        self.open_run().and_then(|run| run.baselines).unwrap_or_default()
    }

    pub fn has_lost_events(self) -> bool {
        self.open_run().is_some_and(|run| run.has_lost_events)
    }

    /// Options belong to the run that they were set for. Only redaction stays on, since losing it would leak names.
    pub fn open(self, source: RunSource) {
        if matches!(&source, RunSource::Files { files, .. } if files.is_empty()) {
            return;
        }
        let options = Options { redact: self.options.get_untracked().redact, ..first_options() };
        self.run_job(JobKind::NewRun, "Opening", async move { read(self.start_worker(), source, options, None).await });
    }

    pub fn configure(self, options: Options) {
        let Some(run) = self.open_run() else { return };
        self.run_job(JobKind::Revision, "Analysing", self.revise(options, run.baselines));
    }

    /// With no baseline at `index`, this removes the comparison that a saved report came with.
    pub fn remove_baseline(self, index: usize) {
        let mut baselines = self.baselines();
        if index < baselines.len() {
            baselines.remove(index);
        }
        self.run_job(JobKind::Revision, "Comparing", self.revise(self.options.get_untracked(), Some(baselines)));
    }

    pub fn add_baselines(self, files: Vec<NamedBlob>) {
        if self.open_run().is_none() {
            return self.error.set(Some(Error::new("Open a trace first, then add its baseline.")));
        }
        if !files.is_empty() {
            self.add_baselines_from(source_of(files));
        }
    }

    fn add_baselines_from(self, source: RunSource) {
        let options = self.options.get_untracked();
        self.run_job(JobKind::NewBaseline, "Opening the baseline", async move {
            let added = baselines::read(source, &options, &|| self.start_worker()).await?;
            self.revise(options, Some([self.baselines(), added].concat())).await
        });
    }

    async fn revise(self, options: Options, mut baselines: Option<Vec<Baseline>>) -> Result<FinishedJob, Failure> {
        if let Some(listed) = baselines {
            baselines = Some(baselines::follow(listed, &options, &|| self.start_worker()).await?);
        }
        let run = self.open_run().ok_or(Failure::Ended)?;
        if run.has_lost_events || run.worker.has_ended() {
            return read(self.start_worker(), run.source, options, baselines).await;
        }
        let overview = analyse(&run.worker, &options, baselines.as_deref()).await?;
        Ok(FinishedJob { run: OpenRun { saved: None, baselines, ..run }, overview, options })
    }

    /// Waits for a running revision, and says whether the report then is as the reader last asked for it.
    pub(super) async fn await_revision(self) -> bool {
        if matches!(self.workers.read_value().running_job, None | Some(JobKind::NewRun)) {
            return true;
        }
        let (sender, receiver) = oneshot::channel();
        self.workers.write_value().awaiting_revision.push(sender);
        receiver.await.unwrap_or(false)
    }

    pub fn cancel(self) {
        self.stop_job();
        self.end_job(false);
    }

    fn stop_job(self) {
        let mut workers = self.workers.write_value();
        workers.job_number += 1;
        for worker in workers.busy.drain(..) {
            worker.end();
        }
        if workers.running_job.take().is_some_and(|kind| kind != JobKind::NewRun)
            && let Some(run) = &workers.open_run
        {
            run.worker.tell(Settle { is_kept: false });
        }
    }

    fn end_job(self, is_revised: bool) {
        self.progress.set(None);
        let mut workers = self.workers.write_value();
        workers.running_job = None;
        workers.busy.clear();
        for sender in workers.awaiting_revision.drain(..) {
            // Whoever asked may have stopped waiting.
            let _ = sender.send(is_revised);
        }
    }

    fn start_worker(self) -> Client {
        let worker = Client::start(move |progress| self.show_progress(progress));
        self.workers.write_value().busy.push(worker.clone());
        worker
    }

    fn show_progress(self, progress: Progress) {
        if self.progress.with_untracked(Option::is_some) {
            self.progress.set(Some(progress));
        }
    }

    /// Takes the place of any running job.
    fn run_job(self, kind: JobKind, stage: &str, job: impl Future<Output = Result<FinishedJob, Failure>> + 'static) {
        self.stop_job();
        self.workers.write_value().running_job = Some(kind);
        self.error.set(None);
        self.progress.set(Some(Progress { stage: stage.into(), done: 0.0 }));
        let job_number = self.workers.read_value().job_number;
        spawn_local(async move {
            let result = job.await;
            if self.workers.read_value().job_number != job_number {
                return;
            }
            self.end_job(result.is_ok() && kind != JobKind::NewRun);
            match result {
                Ok(finished) => self.show_result(kind, finished),
                Err(failure) => self.fail(failure),
            }
        });
    }

    fn show_result(self, kind: JobKind, FinishedJob { run, overview, options }: FinishedJob) {
        run.worker.tell(Settle { is_kept: true });
        self.workers.write_value().open_run = Some(run);
        match kind {
            JobKind::NewRun => {
                // A range of the last run's time means nothing in this one.
                let earlier = Options { window: self.outer_window.get_value(), ..self.options.get_untracked() };
                let is_offered = self.runs_opened.get_untracked() > 0 && overview.has_events && earlier != options;
                self.earlier_options.set(is_offered.then_some(earlier));
                self.aim.set(None);
                self.go_to(Topic::Findings);
                self.runs_opened.update(|count| *count += 1);
            }
            JobKind::Revision => self.earlier_options.set(None),
            JobKind::NewBaseline => self.go_to(Topic::Compare),
        }
        if !matches!(options.window, WindowChoice::Range { .. }) {
            self.outer_window.set_value(options.window);
        }
        self.is_saved.set_value(kind == JobKind::NewRun && !overview.has_events);
        self.traced_finding.set(None);
        self.options.set(options);
        self.overview.set(Some(Arc::new(overview)));
        spawn_local(self.keep_saved_copy());
    }

    async fn keep_saved_copy(self) {
        if let Some(saved) = self.ask(Save {}).await
            && let Some(run) = &mut self.workers.write_value().open_run
        {
            run.saved = Some(saved);
        }
    }

    pub(super) fn fail(self, failure: Failure) {
        if let Some(error) = failure.error() {
            self.error.set(Some(error));
        }
        self.recover();
    }

    /// If the report's worker has ended, a new one takes over its saved copy.
    fn recover(self) {
        let Some(run) = self.open_run().filter(|run| run.worker.has_ended()) else { return };
        let Some(saved) = run.saved.clone() else { return };
        let worker = Client::start(drop);
        let options = self.options.get_untracked();
        let has_lost_events = run.has_lost_events || self.has_events();
        self.workers.write_value().open_run = Some(OpenRun { worker: worker.clone(), has_lost_events, ..run });
        spawn_local(async move {
            let Ok(finished) = read(worker, source_of(vec![saved]), options, None).await else { return };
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
    baselines: Option<Vec<Baseline>>,
) -> Result<FinishedJob, Failure> {
    let opened = worker.ask(Open { source: source.clone() }).await?;
    let overview = analyse(&worker, &options, baselines.as_deref()).await?;
    let run = OpenRun { source, opened, baselines, worker, saved: None, has_lost_events: false };
    Ok(FinishedJob { run, overview, options })
}

async fn analyse(worker: &Client, options: &Options, baselines: Option<&[Baseline]>) -> Result<Overview, Failure> {
    let baselines = baselines.map(|listed| listed.iter().map(|baseline| baseline.saved.clone()).collect());
    worker.ask(Analyse { options: options.clone(), baselines }).await
}
