//! What the dropped files turned out to hold, and what to make of it.

use super::assemble::assemble;
use super::contents::{FailedFile, FailureKind, ReportFile};
use super::runs::{self, FoundRun, SortedFiles};
use super::shard::Shard;
use super::source::Input;
use super::stretch::ReadStretch;
use super::{context, limits, privacy};
use crate::error::{Error, Problem};
use crate::text::quoted;
use crate::trace::Trace;

/// No more files than this are named as left out.
const MOST_LEFT_OUT: usize = 20;

pub enum Imported {
    Trace {
        trace: Box<Trace>,
        /// The Nsight exports among the files, unpacked.
        databases: Vec<Input>,
        /// Empty unless the files hold several.
        runs: Vec<FoundRun>,
        /// What was read, where not all of the capture fits in memory.
        stretch: Option<ReadStretch>,
    },
    Report {
        name: String,
        json: serde_json::Value,
    },
}

#[derive(Default)]
pub(super) struct Found {
    shards: Vec<Shard>,
    gpu_count: usize,
    pub reports: Vec<ReportFile>,
    pub failures: Vec<FailedFile>,
    pub stretch: Option<ReadStretch>,
}

impl Found {
    #[inline(never)]
    pub fn add_shard(&mut self, shard: Shard) {
        self.gpu_count += shard.trace.gpus.len();
        match limits::check_gpus(self.gpu_count) {
            Ok(()) => self.shards.push(shard),
            Err(problem) => self.failures.push(FailedFile::new(&shard.file().name, &problem)),
        }
    }

    /// Traces go before a report, and a report before an error. `first_name` is blamed if nothing at all was found.
    #[inline(never)]
    pub fn conclude(
        mut self,
        first_name: &str,
        wanted_run: Option<usize>,
        progress: &dyn Fn(f64),
    ) -> Result<Imported, Error> {
        if let Some(fatal) = self.failures.iter().find(|failure| failure.kind == FailureKind::Fatal) {
            return Err(fatal.error.clone());
        }
        if !self.shards.is_empty() {
            let left_out = self.left_out();
            let SortedFiles { mut shards, runs, caveats } = runs::sort_out(self.shards, wanted_run);
            let databases = shards.iter_mut().filter_map(|shard| shard.database.take()).collect();
            let mut trace = Box::new(assemble(shards, [caveats, left_out].concat(), progress));
            if let Some(stretch) = self.stretch {
                stretch.mark(&mut trace);
            }
            context::apply(&mut trace);
            return Ok(Imported::Trace { trace, databases, runs, stretch: self.stretch });
        }
        if let Some(ReportFile { name, json }) = self.reports.pop() {
            if !self.reports.is_empty() {
                return Err(Error::in_file(&name, &Problem::SeveralReports));
            }
            return Ok(Imported::Report { name, json });
        }
        // A damaged trace says more about what went wrong than a stray file beside it.
        let most_telling = self.failures.iter().min_by_key(|failure| failure.kind == FailureKind::Foreign);
        Err(match most_telling {
            Some(failure) => failure.error.clone(),
            None => Error::in_file(first_name, &Problem::NothingInside),
        })
    }

    /// Whether it is Nsight's own report of an export that is here.
    fn is_exported(&self, failure: &FailedFile) -> bool {
        let stem = failure.name.rsplit_once('.').map_or(&*failure.name, |(stem, _)| stem);
        let is_export = |shard: &Shard| shard.file().name.strip_prefix(stem).is_some_and(|rest| rest.starts_with('.'));
        failure.kind == FailureKind::NsightReport && self.shards.iter().any(is_export)
    }

    /// A caveat for each file that is not part of the run.
    fn left_out(&self) -> Vec<String> {
        let failures = self
            .failures
            .iter()
            .filter(|failure| !self.is_exported(failure))
            .map(|failure| format!("Left out: {} {}", quoted(&privacy::file_name(&failure.name)), failure.problem));
        let reports = self
            .reports
            .iter()
            .map(|report| format!("Left out: {} is a report, and traces came with it.", quoted(&report.name)));
        failures.chain(reports).take(MOST_LEFT_OUT).collect()
    }
}
