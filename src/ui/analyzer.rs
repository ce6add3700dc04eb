//! What is open, and the jobs that change it. A job that fails or is cancelled leaves the last report as it was.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::error::Error;
use crate::pages::Page;
use crate::trace::Span;
use crate::ui::client::{Client, Failure};
use crate::ui::dom;
use crate::worker::messages::{Analyse, NamedBlob, Open, Overview, Progress, Question};
use crate::{Options, WindowChoice};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tab {
    #[default]
    Findings,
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
    pub job: RwSignal<Option<Progress>>,
    pub error: RwSignal<Option<Error>>,
    /// Those of the report that is shown.
    pub options: RwSignal<Options>,
    pub tab: RwSignal<Tab>,
    /// Where the timeline is to look.
    pub place: RwSignal<Option<Span>>,
    /// Counts the runs that were opened.
    pub run: RwSignal<u32>,
    held: StoredValue<Held, LocalStorage>,
}

#[derive(Default)]
struct Held {
    opened: Option<Opened>,
    /// The worker of the running job, and the job's number.
    busy: Option<Client>,
    job: u32,
}

#[derive(Clone)]
struct Opened {
    /// `None` for the sample.
    files: Option<Vec<NamedBlob>>,
    databases: Vec<NamedBlob>,
    baselines: Vec<NamedBlob>,
    worker: Client,
    saved: NamedBlob,
    /// The worker that held the events has ended, and this one holds only `saved`.
    lost_events: bool,
}

type Outcome = Result<(Opened, Overview, Options), Failure>;

impl Analyzer {
    pub fn new() -> Self {
        let window =
            if dom::url_option("window").as_deref() == Some("all") { WindowChoice::All } else { WindowChoice::Steady };
        let (overview, job, error, tab, place, run) = Default::default();
        let options = RwSignal::new(Options { window, ..Options::default() });
        Self { overview, job, error, options, tab, place, run, held: StoredValue::new_local(Held::default()) }
    }

    /// For `<body data-state>`.
    pub fn state(self) -> &'static str {
        match (self.job.with(Option::is_some), self.error.with(Option::is_some), self.overview.with(Option::is_some)) {
            (true, ..) => "working",
            (_, true, _) => "error",
            (.., true) => "ready",
            _ => "empty",
        }
    }

    fn opened(self) -> Option<Opened> {
        self.held.with_value(|held| held.opened.clone())
    }

    pub fn databases(self) -> Vec<NamedBlob> {
        self.opened().map(|opened| opened.databases).unwrap_or_default()
    }

    pub fn baseline_names(self) -> Vec<String> {
        self.opened().into_iter().flat_map(|opened| opened.baselines).map(|baseline| baseline.name).collect()
    }

    pub fn lost_events(self) -> bool {
        self.opened().is_some_and(|opened| opened.lost_events)
    }

    pub fn show(self, place: Span) {
        self.place.set(Some(place));
        self.tab.set(Tab::Timeline);
    }

    /// Asks about the open run. A failure is shown, and gives `None`, as does an answer about an earlier report.
    pub async fn ask<Q: Question>(self, question: Q) -> Option<Q::Answer> {
        let asked_of = self.overview.get_untracked()?;
        match self.opened()?.worker.ask(question).await {
            Ok(answer) => {
                self.overview.get_untracked().is_some_and(|now| Arc::ptr_eq(&now, &asked_of)).then_some(answer)
            }
            Err(failure) => {
                self.fail(failure);
                None
            }
        }
    }

    /// Asks, and saves the answer as a download.
    pub fn download(self, question: impl Question<Answer = NamedBlob> + 'static) {
        spawn_local(async move { self.ask(question).await.iter().for_each(dom::save) });
    }

    /// `None` opens the sample.
    pub fn open(self, files: Option<Vec<NamedBlob>>) {
        if files.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        let options = self.options.get_untracked();
        let options = Options { window: options.for_baseline().window, ..options };
        let worker = self.begin("Opening", None);
        self.finish(true, read(worker, files, options, Vec::new()));
    }

    pub fn configure(self, options: Options) {
        match self.opened() {
            Some(opened) => self.revise(options, opened.baselines),
            None => self.options.set(options),
        }
    }

    pub fn remove_baseline(self, index: usize) {
        let baselines = self.opened().into_iter().flat_map(|opened| opened.baselines).enumerate();
        self.revise(
            self.options.get_untracked(),
            baselines.filter(|(own, _)| *own != index).map(|(_, kept)| kept).collect(),
        );
    }

    /// A baseline is read in a worker of its own, and only its report is kept.
    pub fn add_baseline(self, files: Vec<NamedBlob>) {
        let Some(opened) = self.opened() else {
            return self.error.set(Some(Error::new("Open a trace first, then add its baseline.")));
        };
        if files.is_empty() {
            return;
        }
        let (worker, options) = (self.begin("Opening the baseline", None), self.options.get_untracked());
        self.finish(false, async move {
            let (read, overview, _) = read(worker, Some(files), options.for_baseline(), Vec::new()).await?;
            read.worker.end();
            let mut opened = self.opened().unwrap_or(opened);
            opened.baselines.push(NamedBlob { name: overview.trace.path.into(), ..read.saved });
            let outcome = analyse(opened, options).await?;
            self.tab.set(Tab::Compare);
            Ok(outcome)
        });
    }

    fn revise(self, options: Options, baselines: Vec<NamedBlob>) {
        self.stop_job();
        let Some(opened) = self.opened() else { return };
        if opened.lost_events || opened.worker.has_ended() {
            let worker = self.begin("Opening", None);
            self.finish(false, read(worker, opened.files, options, baselines));
        } else {
            self.begin("Analysing", Some(opened.worker.clone()));
            self.finish(false, analyse(Opened { baselines, ..opened }, options));
        }
    }

    pub fn cancel(self) {
        self.stop_job();
        self.job.set(None);
        self.recover();
    }

    fn stop_job(self) {
        self.held.update_value(|held| {
            held.job += 1;
            held.busy.take().iter().for_each(Client::end);
        });
    }

    /// Ends any running job, and gives the worker of the new one.
    fn begin(self, stage: &str, worker: Option<Client>) -> Client {
        self.stop_job();
        self.error.set(None);
        self.job.set(Some(Progress { stage: stage.into(), done: 0.0 }));
        let show = move |progress| self.job.update(|job| job.iter_mut().for_each(|job| job.clone_from(&progress)));
        let worker = worker.unwrap_or_else(|| Client::start(show));
        self.held.update_value(|held| held.busy = Some(worker.clone()));
        worker
    }

    fn finish(self, is_new_run: bool, work: impl Future<Output = Outcome> + 'static) {
        let job = self.held.with_value(|held| held.job);
        spawn_local(async move {
            let outcome = work.await;
            if self.held.with_value(|held| held.job) != job {
                return;
            }
            self.held.update_value(|held| held.busy = None);
            self.job.set(None);
            match outcome {
                Ok((opened, overview, options)) => {
                    self.held.update_value(|held| held.opened = Some(opened));
                    if is_new_run {
                        self.tab.set(Tab::Findings);
                        self.place.set(None);
                        self.run.update(|run| *run += 1);
                    }
                    self.options.set(options);
                    self.overview.set(Some(Arc::new(overview)));
                }
                Err(failure) => self.fail(failure),
            }
        });
    }

    fn fail(self, failure: Failure) {
        if let Some(error) = failure.error() {
            self.error.set(Some(error));
        }
        self.recover();
    }

    /// If the report's worker has ended, a new one takes over its saved copy. Only the events are lost.
    fn recover(self) {
        let Some(opened) = self.opened().filter(|opened| opened.worker.has_ended()) else { return };
        let (worker, saved, options) = (Client::start(drop), opened.saved.clone(), self.options.get_untracked());
        let lost_events =
            opened.lost_events || self.overview.get_untracked().is_some_and(|overview| overview.has_events);
        self.held.update_value(|held| held.opened = Some(Opened { worker: worker.clone(), lost_events, ..opened }));
        spawn_local(async move {
            let outcome = read(worker, Some(vec![saved]), options, Vec::new()).await;
            if let Some((_, overview, _)) = outcome.ok().filter(|_| self.lost_events() == lost_events) {
                self.overview.set(Some(Arc::new(overview)));
            }
        });
    }
}

async fn read(worker: Client, files: Option<Vec<NamedBlob>>, options: Options, baselines: Vec<NamedBlob>) -> Outcome {
    let databases = worker.ask(Open { files: files.clone() }).await?;
    let (overview, saved) = worker.ask(Analyse { options: options.clone(), baselines: baselines.clone() }).await?;
    Ok((Opened { files, databases, baselines, worker, saved, lost_events: false }, overview, options))
}

async fn analyse(opened: Opened, options: Options) -> Outcome {
    let (overview, saved) =
        opened.worker.ask(Analyse { options: options.clone(), baselines: opened.baselines.clone() }).await?;
    Ok((Opened { saved, ..opened }, overview, options))
}
