//! The pipeline, end to end: files in, a report and its bundle out.

mod build;

use serde::{Deserialize, Serialize};

use crate::analysis::phase_map::PhaseMap;
use crate::bundle::Bundle;
use crate::compare::compare;
use crate::error::Error;
use crate::import::{self, Host, Imported, Input, Quiet, READING};
use crate::report::Report;
use crate::report::kernels::MOST_KERNELS;
use crate::structure::Structure;
use crate::structure::window::WindowChoice;
use crate::trace::Trace;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    pub window: WindowChoice,
    /// How many kernels to list, up to 500. By default 50, or as many as a saved report listed.
    pub kernel_limit: Option<usize>,
    /// As JSON; blank for none.
    pub phase_map: String,
    /// Replace names in the bundle with placeholders.
    pub redact: bool,
}

/// One run: the traces of its ranks, or a saved report of them.
pub struct Run {
    pub(crate) content: Content,
}

pub(crate) enum Content {
    Trace { trace: Box<Trace>, databases: Vec<Input> },
    Saved(Box<Report>),
}

impl Run {
    pub fn open(inputs: &[Input]) -> Result<Self, Error> {
        Self::open_with(inputs, &Quiet)
    }

    /// The report's files, compared with any `baselines`.
    pub fn bundle(&self, options: &Options, baselines: &[&Self]) -> Result<Bundle, Error> {
        let report = |run: &Self, options| run.analyse(options, &Quiet).map(|(report, _)| report);
        let for_baseline = options.for_baseline();
        let baselines =
            baselines.iter().map(|baseline| report(baseline, &for_baseline)).collect::<Result<Vec<_>, _>>()?;
        let mut report = report(self, options)?;
        report.finish(options, &baselines);
        report.bundle(options)
    }

    pub(crate) fn open_with(inputs: &[Input], host: &dyn Host) -> Result<Self, Error> {
        let content = match import::import(inputs, host)? {
            Imported::Trace { trace, databases } => Content::Trace { trace, databases },
            Imported::Report { name, json } => {
                Content::Saved(Box::new(Report::from_json(json).map_err(|problem| Error::in_file(&name, &problem))?))
            }
        };
        Ok(Self { content })
    }

    pub(crate) fn analyse(&self, options: &Options, host: &dyn Host) -> Result<(Report, Option<Structure>), Error> {
        let phase_map = PhaseMap::parse(&options.phase_map)?;
        Ok(match &self.content {
            Content::Saved(report) => (Report::clone(report), None),
            Content::Trace { trace, .. } => {
                let progress =
                    |stage: &str, done: f64| host.progress(stage, READING + (1.0 - READING) * (0.1 + 0.9 * done));
                let (report, structure) = Report::of(trace, options.window, phase_map.as_ref(), &progress);
                (report, Some(structure))
            }
        })
    }
}

impl Options {
    /// A range of one trace means nothing in another.
    pub(crate) fn for_baseline(&self) -> Self {
        Self {
            window: if self.window == WindowChoice::All { WindowChoice::All } else { WindowChoice::Steady },
            ..Self::default()
        }
    }
}

impl Report {
    /// Applies what needs no trace.
    pub(crate) fn finish(&mut self, options: &Options, baselines: &[Self]) {
        self.kernel_limit = options.kernel_limit.unwrap_or(self.kernel_limit).clamp(1, MOST_KERNELS);
        if !baselines.is_empty() {
            self.comparison = compare(baselines, self);
        }
    }

    pub(crate) fn bundle(&self, options: &Options) -> Result<Bundle, Error> {
        Ok(if options.redact { Bundle::of(&self.redacted()?) } else { Bundle::of(self) })
    }
}
