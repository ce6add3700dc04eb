//! Why something could not be opened. Each message names the cause and the fix.

use crate::knowledge::capture::export_command;
use crate::text::{quoted, shell_word};

const ACCEPTED: &str = "Drop an Nsight Systems SQLite export, PyTorch profiler traces, or a report.json.";
const AGAIN: &str = "Copy or export it again.";

/// What is wrong with one file. Each message follows the file's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("is empty (0 bytes). The export or the copy was probably interrupted. {AGAIN}")]
    Empty,
    #[error(
        "is Nsight Systems' own report format, which only nsys can read. \
         Export it to SQLite, then drop the export."
    )]
    NsightReport,
    #[error(
        "is Nsight Systems' JSON export, which cannot be read here. \
         Export the report with `nsys export --type sqlite`, then drop that."
    )]
    NsightJson,
    #[error("is a PyTorch trace with no events, as vLLM's front end writes. Drop the traces of its workers.")]
    NoEvents,
    #[error("is encrypted. Unpack it with its password, then drop what it holds.")]
    Encrypted,
    #[error("is {0}, not a trace. {ACCEPTED}")]
    Foreign(&'static str),
    #[error(
        "is a trace of {0}, whose device events cannot be read here. \
         Open it in Perfetto or in the vendor's own viewer."
    )]
    OtherDevice(&'static str),
    #[error("is compressed with {0}, which cannot be opened here. Unpack it, or pack it with gzip or as a plain zip.")]
    Compression(&'static str),
    #[error("is a Git LFS pointer, not the file itself. Run `git lfs pull`, then drop it again.")]
    LfsPointer,
    #[error(
        "begins with zeros where its header should be, as an interrupted export does. \
         Run `nsys export` again and let it finish."
    )]
    ZeroedHeader,
    #[error(
        "is a SQLite database, but has none of the tables of an Nsight Systems export. \
         Make one with `nsys export --type sqlite`."
    )]
    OtherDatabase,
    #[error("is corrupt or cut short: {0}. {AGAIN}")]
    Damaged(String),
    #[error("could not be read: {0}. If it changed or moved after it was picked, drop it again.")]
    Unreadable(String),
    #[error("is over a limit: {0}.")]
    OverLimit(String),
    #[error("is a report of format version {0}, which is newer than this page. Open it with a newer Stallscope.")]
    NewerReport(u64),
    #[error("looks like a report.json, but {0}. Export the report again, or drop the trace itself.")]
    BadReport(String),
    #[error("holds no trace. {ACCEPTED}")]
    NothingInside,
    #[error("is one of several reports. Drop one, then add another as the baseline under Compare.")]
    SeveralReports,
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{FileTooLarge, InvalidData, InvalidInput, UnexpectedEof};
        match error.kind() {
            FileTooLarge => Self::OverLimit(error.to_string()),
            InvalidData | InvalidInput | UnexpectedEof => Self::Damaged(error.to_string()),
            _ => Self::Unreadable(error.to_string()),
        }
    }
}

/// A failure, worded for the user. Names in the message stand between backticks.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{message}{}", command.as_ref().map(|command| format!("\n{command}")).unwrap_or_default())]
pub struct Error {
    pub(crate) message: String,
    /// A command that fixes it.
    pub(crate) command: Option<String>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), command: None }
    }

    pub(crate) fn in_file(name: &str, problem: &Problem) -> Self {
        let command = match problem {
            Problem::NsightReport => Some(command_to_export(name)),
            _ => None,
        };
        Self { message: format!("{} {problem}", quoted(name)), command }
    }
}

fn command_to_export(report: &str) -> String {
    let stem = report.rsplit_once('.').map_or(report, |(stem, _)| stem);
    // A report that was merely renamed to `.sqlite` must not be overwritten by its own export.
    let suffix = if report.ends_with(".sqlite") { "-export" } else { "" };
    export_command(&shell_word(report), &shell_word(&format!("{stem}{suffix}.sqlite")), true)
}
