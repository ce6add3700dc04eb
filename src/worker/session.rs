//! What one worker holds from one question to the next.

use std::cell::OnceCell;

use super::files::BrowserHost;
use super::messages::{AnalysedRun, BundlePreview, ListedFile, NamedBlob, Overview, RunSource};
use crate::bundle::{Bundle, JSON, MARKDOWN};
use crate::console::{Console, TableInfo};
use crate::error::Error;
use crate::import::Quiet;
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
    console: Option<Console>,
}

/// The slow part of a report, which only another window or phase map changes.
struct CachedAnalysis {
    options: Options,
    report: Report,
    /// A saved report has none.
    workings: Option<Workings>,
    timeline_index: OnceCell<Index>,
}

impl CachedAnalysis {
    fn serves(&self, options: &Options) -> bool {
        self.options.window == options.window && self.options.phase_map == options.phase_map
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
    /// Returns the Nsight exports among the files, unpacked.
    pub fn open(&mut self, source: RunSource) -> Result<Vec<NamedBlob>, Error> {
        let inputs = match source {
            RunSource::Files(files) => files.into_iter().map(NamedBlob::into_input).collect(),
            RunSource::Sample => vec![Simulation::sample().input()?],
        };
        let run = self.run.insert(Run::open_with(&inputs, &BrowserHost::default())?);
        match &run.content {
            Content::Trace { databases, .. } => databases.iter().map(NamedBlob::of_input).collect(),
            Content::Saved(_) => Ok(Vec::new()),
        }
    }

    pub fn analyse(&mut self, options: Options, baselines: Vec<NamedBlob>) -> Result<AnalysedRun, Error> {
        let baselines = baselines.into_iter().map(read_baseline).collect::<Result<Vec<_>, _>>()?;
        let analysis = self.analysis_for(&options)?;
        let mut report = analysis.report.clone();
        report.finish(&options, &baselines);
        let overview = Overview::of(&report, analysis.workings.is_some());
        let saved = NamedBlob::of_bytes(JSON, report.to_json().to_string().as_bytes())?;
        self.shown = Some(ShownReport { options, report, bundle: OnceCell::new() });
        Ok(AnalysedRun { overview, saved })
    }

    /// If a new analysis fails, the last one stays.
    fn analysis_for(&mut self, options: &Options) -> Result<&CachedAnalysis, Error> {
        if !self.analysis.as_ref().is_some_and(|analysis| analysis.serves(options)) {
            let run = self.run.as_ref().ok_or_else(not_open)?;
            let (report, workings) = run.analyse(options, &BrowserHost::default())?;
            self.analysis =
                Some(CachedAnalysis { options: options.clone(), report, workings, timeline_index: OnceCell::new() });
        }
        self.analysis.as_ref().ok_or_else(not_open)
    }

    pub fn report(&self) -> Result<&Report, Error> {
        Ok(&self.shown.as_ref().ok_or_else(not_open)?.report)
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
