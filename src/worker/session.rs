//! What one worker holds from one question to the next.

use std::cell::OnceCell;
use std::rc::Rc;

use super::files::BrowserHost;
use super::messages::{BundlePreview, ListedFile, NamedBlob, OpenedRun, Overview, RunSource};
use super::pool::ReaderPool;
use crate::bundle::{Bundle, JSON, MARKDOWN};
use crate::console::{Console, TableInfo};
use crate::error::Error;
use crate::import::{self, ImportChoice, LastExport, Quiet, Readers};
use crate::report::Report;
use crate::run::Workings;
use crate::run::what_if::WhatIf;
use crate::run::{Content, Options, Run};
use crate::sample::Simulation;
use crate::timeline::{DrawnPath, Index, Timeline};
use crate::view::markdown;

#[derive(Default)]
pub struct Session {
    run: Option<Run>,
    analysis: Option<CachedAnalysis>,
    shown: Option<ShownReport>,
    proposal: Option<Proposal>,
    console: Option<Console>,
    pub last_export: LastExport,
}

/// A report that the page has yet to accept. The reader may have cancelled while it was being made.
struct Proposal {
    /// Is absent where the analysis in use serves.
    analysis: Option<CachedAnalysis>,
    shown: ShownReport,
}

/// The slow part of a report, which the options that need no trace leave alone.
struct CachedAnalysis {
    options: Options,
    report: Report,
    /// A saved report has none.
    workings: Option<Workings>,
    lacks_details: bool,
    timeline_index: OnceCell<Index>,
}

impl CachedAnalysis {
    fn serves(&self, options: &Options) -> bool {
        let slow_part = |options: &Options| Options { kernel_limit: None, redact: false, ..options.clone() };
        slow_part(&self.options) == slow_part(options)
    }
}

/// The report as the page shows it: with all options applied, and compared with its baselines.
struct ShownReport {
    options: Options,
    report: Report,
    bundle: OnceCell<Result<Bundle, Error>>,
}

fn not_open() -> Error {
    Error::new("The trace is not open. Drop it again.")
}

fn read_baseline(file: NamedBlob) -> Result<Report, Error> {
    let (report, _) = Run::open(&[file.into_input()])?.analyse(&Options::default(), &Quiet)?;
    Ok(report)
}

impl Session {
    pub async fn open(&mut self, source: RunSource) -> Result<OpenedRun, Error> {
        let (inputs, choice) = match source {
            RunSource::Files { files, choice } => (files.into_iter().map(NamedBlob::into_input).collect(), choice),
            RunSource::Sample => (vec![Simulation::sample().input()?], ImportChoice::default()),
        };
        let host = Rc::new(BrowserHost::default());
        let pool = ReaderPool::for_this_machine(host.clone());
        let readers = pool.as_ref().map(|pool| pool as &dyn Readers);
        let run = self.run.insert(Run::of(import::import(&inputs, choice, &*host, readers).await?)?);
        let Content::Trace { databases, runs, stretch, .. } = &run.content else { return Ok(OpenedRun::default()) };
        let databases = databases.iter().map(NamedBlob::of_input).collect::<Result<_, _>>()?;
        Ok(OpenedRun { databases, runs: runs.clone(), stretch: *stretch })
    }

    pub fn analyse(&mut self, options: Options, baselines: Option<Vec<NamedBlob>>) -> Result<Overview, Error> {
        self.proposal = None;
        let is_in_use = self.analysis.as_ref().is_some_and(|analysis| analysis.serves(&options));
        let is_compared = baselines.as_ref().is_some_and(|baselines| !baselines.is_empty());
        let fresh = if is_in_use { None } else { Some(self.analyse_afresh(&options, is_compared)?) };
        let analysis = fresh.as_ref().or(self.analysis.as_ref()).ok_or_else(not_open)?;
        let mut report = analysis.report.clone();
        if baselines.is_some() {
            report.comparison = None;
        }
        let baselines = baselines.into_iter().flatten().map(read_baseline).collect::<Result<Vec<_>, _>>()?;
        report.finish(&options, &baselines);
        let overview = Overview::of(&report, analysis.workings.is_some());
        let shown = ShownReport { options, report, bundle: OnceCell::new() };
        self.proposal = Some(Proposal { analysis: fresh, shown });
        if self.shown.is_none() {
            self.settle(true);
        }
        Ok(overview)
    }

    /// A comparison needs the details, so they cannot wait for it.
    fn analyse_afresh(&self, options: &Options, is_compared: bool) -> Result<CachedAnalysis, Error> {
        let run = self.run.as_ref().ok_or_else(not_open)?;
        let host = BrowserHost::default();
        let (report, workings) = if is_compared { run.analyse(options, &host) } else { run.diagnose(options, &host) }?;
        Ok(CachedAnalysis {
            options: options.clone(),
            report,
            workings,
            lacks_details: !is_compared,
            timeline_index: OnceCell::new(),
        })
    }

    /// Completes the report on show, once its findings have gone to the page.
    #[inline(never)]
    pub fn catch_up(&mut self) {
        let (Some(run), Some(analysis), Some(shown)) = (&self.run, &mut self.analysis, &mut self.shown) else { return };
        if std::mem::take(&mut analysis.lacks_details)
            && let Some(details) = run.details(&analysis.report, analysis.workings.as_ref())
        {
            details.clone().add_to(&mut analysis.report.analysis);
            details.add_to(&mut shown.report.analysis);
        }
    }

    pub fn save(&self) -> Result<NamedBlob, Error> {
        NamedBlob::of_bytes(JSON, self.report()?.to_json().to_string().as_bytes())
    }

    pub fn settle(&mut self, is_kept: bool) {
        if let Some(Proposal { analysis, shown }) = self.proposal.take()
            && is_kept
        {
            self.analysis = analysis.or(self.analysis.take());
            self.shown = Some(shown);
        }
    }

    pub fn report(&self) -> Result<&Report, Error> {
        Ok(&self.shown.as_ref().ok_or_else(not_open)?.report)
    }

    pub fn redacts(&self) -> bool {
        self.shown.as_ref().is_some_and(|shown| shown.options.redact)
    }

    fn bundle(&self) -> Result<&Bundle, Error> {
        let shown = self.shown.as_ref().ok_or_else(not_open)?;
        shown.bundle.get_or_init(|| shown.report.bundle(&shown.options)).as_ref().map_err(Error::clone)
    }

    pub fn preview_bundle(&self) -> Result<BundlePreview, Error> {
        let bundle = self.bundle()?;
        Ok(BundlePreview {
            report_html: markdown::to_html(bundle.file(MARKDOWN).unwrap_or_default()),
            files: bundle.files().map(|(path, text)| ListedFile { path: path.into(), bytes: text.len() }).collect(),
        })
    }

    /// One file of the bundle or, without a path, the zip of all.
    pub fn download(&self, path: Option<&str>) -> Result<NamedBlob, Error> {
        let bundle = self.bundle()?;
        match path {
            Some(path) => {
                let name = path.rsplit('/').next().unwrap_or(path);
                NamedBlob::of_bytes(name, bundle.file(path).ok_or_else(not_open)?.as_bytes())
            }
            None => NamedBlob::of_bytes("stallscope-bundle.zip", &bundle.zip()?),
        }
    }

    pub fn what_if(&self) -> Result<WhatIf<'_>, Error> {
        let Some(Run { content: Content::Trace { trace, .. }, .. }) = &self.run else { return Err(not_open()) };
        let analysis = self.analysis.as_ref().ok_or_else(not_open)?;
        Ok(WhatIf { trace, report: &analysis.report, workings: analysis.workings.as_ref().ok_or_else(not_open)? })
    }

    pub fn timeline(&self) -> Result<Timeline<'_>, Error> {
        let WhatIf { trace, report, workings } = self.what_if()?;
        let index = &self.analysis.as_ref().ok_or_else(not_open)?.timeline_index;
        let index = index.get_or_init(|| Index::new(trace, &workings.structure, DrawnPath::of(report, workings)));
        Ok(index.over(trace, &workings.structure))
    }

    pub fn open_console(&mut self, file: NamedBlob) -> Result<Vec<TableInfo>, Error> {
        let console = self.console.insert(Console::open(&file.into_input())?);
        Ok(console.tables.clone())
    }

    pub fn console(&mut self) -> Result<&mut Console, Error> {
        self.console.as_mut().ok_or_else(not_open)
    }
}
