//! What the dropped files turned out to hold, and what to make of it.

use super::assemble::assemble;
use super::privacy;
use super::shard::Shard;
use super::source::Input;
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
    },
    Report {
        name: String,
        json: serde_json::Value,
    },
}

#[derive(Default)]
pub(super) struct Found {
    pub shards: Vec<Shard>,
    pub databases: Vec<Input>,
    pub reports: Vec<ReportFile>,
    pub failures: Vec<FailedFile>,
}

pub(super) struct ReportFile {
    pub name: String,
    pub json: serde_json::Value,
}

pub(super) struct FailedFile {
    pub name: String,
    pub problem: Problem,
}

impl FailedFile {
    /// A run with a rank unread would pass for another run, so a file that may be a good trace stops everything.
    fn is_fatal(&self) -> bool {
        matches!(self.problem, Problem::Unreadable(_) | Problem::OverLimit(_))
    }

    fn error(&self) -> Error {
        Error::in_file(&self.name, &self.problem)
    }
}

impl Found {
    pub fn gpu_count(&self) -> usize {
        self.shards.iter().map(|shard| shard.trace.gpus.len()).sum()
    }

    /// Traces go before a report, and a report before an error. `first_name` is blamed if nothing at all was found.
    pub fn conclude(mut self, first_name: &str) -> Result<Imported, Error> {
        if let Some(fatal) = self.failures.iter().find(|failure| failure.is_fatal()) {
            return Err(fatal.error());
        }
        if !self.shards.is_empty() {
            let left_out = self.left_out();
            let trace = Box::new(assemble(self.shards, left_out));
            return Ok(Imported::Trace { trace, databases: self.databases });
        }
        if let Some(ReportFile { name, json }) = self.reports.pop() {
            if !self.reports.is_empty() {
                return Err(Error::in_file(&name, &Problem::SeveralReports));
            }
            return Ok(Imported::Report { name, json });
        }
        // A damaged trace says more about what went wrong than a stray file beside it.
        let most_telling = self.failures.iter().min_by_key(|failure| matches!(failure.problem, Problem::Foreign(_)));
        Err(match most_telling {
            Some(failure) => failure.error(),
            None => Error::in_file(first_name, &Problem::NothingInside),
        })
    }

    /// A caveat for each file that is not part of the run.
    fn left_out(&self) -> Vec<String> {
        let failures = self
            .failures
            .iter()
            .map(|failure| format!("Left out: {} {}", quoted(&privacy::file_name(&failure.name)), failure.problem));
        let reports = self
            .reports
            .iter()
            .map(|report| format!("Left out: {} is a report, and traces came with it.", quoted(&report.name)));
        failures.chain(reports).take(MOST_LEFT_OUT).collect()
    }
}
