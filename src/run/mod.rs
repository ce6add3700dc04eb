//! The pipeline, end to end: files in, a report and its bundle out.

mod build;
mod pictures;
pub mod what_if;
mod workings;

use serde::{Deserialize, Serialize};

pub use self::workings::Workings;
use crate::analysis::details::Details;
use crate::analysis::phase_map::PhaseMap;
use crate::bundle::{self, Bundle};
use crate::compare::compare;
use crate::error::Error;
use crate::import::{self, FoundRun, Host, IMPORTING, ImportChoice, Imported, Input, Quiet, ReadStretch};
use crate::report::Report;
use crate::report::kernels::MOST_KERNELS;
use crate::report::setup::Corrections;
use crate::structure::OnStage;
use crate::structure::window::WindowChoice;
use crate::trace::Trace;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    pub window: WindowChoice,
    /// How many kernels to list, up to 500. By default 50, or as many as a saved report listed.
    pub kernel_limit: Option<usize>,
    /// The phase map as JSON, or blank for none.
    pub phase_map: String,
    /// Replace names in the bundle with placeholders.
    pub redact: bool,
    #[serde(default)]
    pub(crate) assumed: Corrections,
}

/// One run: the traces of its ranks, or a saved report of them.
pub struct Run {
    pub(crate) content: Content,
}

pub(crate) enum Content {
    Trace { trace: Box<Trace>, databases: Vec<Input>, runs: Vec<FoundRun>, stretch: Option<ReadStretch> },
    Saved(Box<Report>),
}

impl Run {
    pub fn open(inputs: &[Input]) -> Result<Self, Error> {
        Self::open_with(inputs, &Quiet)
    }

    /// Opens and analyses the files, and keeps only their report, which is small. Its window and phase map are then
    /// fixed. `progress` is told the name of each stage, and the share of the whole job that is done.
    pub fn analysed(inputs: &[Input], options: &Options, progress: OnStage) -> Result<Self, Error> {
        let host = Watched(progress);
        let (report, _) = Self::open_with(inputs, &host)?.analyse(options, &host)?;
        Ok(Self { content: Content::Saved(Box::new(report)) })
    }

    /// The report's files, compared with any `baselines`.
    pub fn bundle(&self, options: &Options, baselines: &[&Self]) -> Result<Bundle, Error> {
        let mut baseline_reports = Vec::new();
        for baseline in baselines {
            baseline_reports.push(baseline.report(&options.for_baseline())?);
        }
        let mut report = self.report(options)?;
        report.finish(options, &baseline_reports);
        report.bundle(options)
    }

    fn report(&self, options: &Options) -> Result<Report, Error> {
        let (report, _) = self.analyse(options, &Quiet)?;
        Ok(report)
    }

    pub(crate) fn open_with(inputs: &[Input], host: &dyn Host) -> Result<Self, Error> {
        Self::of(import::import_alone(inputs, ImportChoice::default(), host)?)
    }

    pub(crate) fn of(imported: Imported) -> Result<Self, Error> {
        let content = match imported {
            Imported::Trace { trace, databases, runs, stretch } => Content::Trace { trace, databases, runs, stretch },
            Imported::Report { name, json } => {
                let report = bundle::read_report(json).map_err(|problem| Error::in_file(&name, &problem))?;
                Content::Saved(Box::new(report))
            }
        };
        Ok(Self { content })
    }

    /// A saved report comes back as it is, and has no workings.
    pub(crate) fn analyse(&self, options: &Options, host: &dyn Host) -> Result<(Report, Option<Workings>), Error> {
        let (mut report, workings) = self.diagnose(options, host)?;
        if let Some(details) = self.details(&report, workings.as_ref()) {
            details.add_to(&mut report.analysis);
        }
        Ok((report, workings))
    }

    /// What the report from `diagnose` lacks, if anything.
    pub(crate) fn details(&self, report: &Report, workings: Option<&Workings>) -> Option<Details> {
        let Content::Trace { trace, .. } = &self.content else { return None };
        Some(workings?.details(trace, report))
    }

    /// The part of `analyse` that ends with the findings.
    pub(crate) fn diagnose(&self, options: &Options, host: &dyn Host) -> Result<(Report, Option<Workings>), Error> {
        let phase_map = PhaseMap::parse(&options.phase_map)?;
        Ok(match &self.content {
            Content::Saved(report) => (Report::clone(report), None),
            Content::Trace { trace, .. } => {
                let progress = |stage: &str, done: f64| host.progress(stage, overall_progress(done));
                let (report, workings) =
                    build::report_of_trace(trace, options.window, &options.assumed, phase_map.as_ref(), &progress);
                (report, Some(workings))
            }
        })
    }
}

struct Watched<'a>(OnStage<'a>);

impl Host for Watched<'_> {
    fn progress(&self, stage: &str, done: f64) {
        self.0(stage, done);
    }
}

/// The progress bar covers importing the trace, and then analysing it.
fn overall_progress(analysed_share: f64) -> f64 {
    IMPORTING + (1.0 - IMPORTING) * analysed_share
}

impl Options {
    /// A range of one trace means nothing in another, so a baseline gets its own steady window instead.
    pub(crate) fn for_baseline(&self) -> Self {
        let window = if self.window == WindowChoice::All { WindowChoice::All } else { WindowChoice::Steady };
        Self { window, ..Self::default() }
    }
}

impl Report {
    /// Applies the options that need no trace, and compares the report with any baselines.
    pub(crate) fn finish(&mut self, options: &Options, baselines: &[Self]) {
        self.kernel_limit = options.kernel_limit.unwrap_or(self.kernel_limit).clamp(1, MOST_KERNELS);
        if !baselines.is_empty() {
            self.comparison = compare(baselines, self);
        }
    }

    pub(crate) fn bundle(&self, options: &Options) -> Result<Bundle, Error> {
        Ok(if options.redact { Bundle::of(&bundle::redacted(self)?) } else { Bundle::of(self) })
    }
}
