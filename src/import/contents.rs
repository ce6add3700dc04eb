//! What one dropped file holds. All of it but the exports themselves can be packed, to go to another worker.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shard::Shard;
use super::source::Input;
use crate::error::{Error, Problem};

#[derive(Default, Serialize, Deserialize)]
pub struct Contents {
    /// In the order of their archive.
    pub traces: Vec<FoundTrace>,
    /// Unpacked, and not yet read.
    #[serde(skip)]
    pub exports: Vec<Input>,
    pub reports: Vec<ReportFile>,
    pub failures: Vec<FailedFile>,
    /// The archive breaks off, in or after its last trace.
    pub is_cut_short: bool,
}

impl Contents {
    pub fn gpu_count(&self) -> usize {
        let count = |trace: &FoundTrace| match trace {
            FoundTrace::Read(shard) => shard.trace.gpus.len(),
            FoundTrace::Export(_) => 0,
        };
        self.traces.iter().map(count).sum()
    }

    /// The share of the file's progress that the reading of its exports has yet to make.
    pub fn unread_share(&self) -> f64 {
        let share = |trace: &FoundTrace| match trace {
            FoundTrace::Read(_) => 0.0,
            FoundTrace::Export(export) => export.share,
        };
        self.traces.iter().map(share).sum()
    }
}

#[derive(Serialize, Deserialize)]
pub enum FoundTrace {
    Read(Box<Shard>),
    Export(ExportFile),
}

#[derive(Serialize, Deserialize)]
pub struct ExportFile {
    /// Its place in `Contents::exports`.
    pub index: usize,
    /// Its share of the dropped file's progress.
    pub share: f64,
}

#[derive(Serialize, Deserialize)]
pub struct ReportFile {
    pub name: String,
    #[serde(with = "crate::trace::json_as_text")]
    pub json: Value,
}

#[derive(Serialize, Deserialize)]
pub struct FailedFile {
    pub name: String,
    pub kind: FailureKind,
    /// The words that follow its name.
    pub problem: String,
    pub error: Error,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum FailureKind {
    /// It may be a good trace. A run with a rank unread would pass for another run, so this stops everything.
    Fatal,
    NsightReport,
    Foreign,
    Other,
}

impl FailedFile {
    pub(crate) fn new(path: &str, problem: &Problem) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        let kind = match problem {
            Problem::Unreadable(_) | Problem::OverLimit(_) => FailureKind::Fatal,
            Problem::NsightReport => FailureKind::NsightReport,
            Problem::Foreign(_) => FailureKind::Foreign,
            _ => FailureKind::Other,
        };
        Self { name: name.into(), kind, problem: problem.to_string(), error: Error::in_file(name, problem) }
    }

    /// For a fault of the work, and not of a file.
    pub fn fatal(error: Error) -> Self {
        Self { name: String::new(), kind: FailureKind::Fatal, problem: String::new(), error }
    }
}
