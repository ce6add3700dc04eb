//! The command line. Its comments are the text of `--help`.

use std::path::PathBuf;

use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use stallscope::{Gate, Options, Phase, WindowChoice};

const AFTER_HELP: &str = "\
Exit codes:
  0  The files are written, and the gate, if any, passes
  1  The gate finds a slowdown
  2  Bad arguments, or a file cannot be read or written
  3  The gate cannot tell; it says how many steps it would need

Examples:
  stallscope trace.sqlite -o report
  stallscope tonight/ -o report --baseline last/report.json --fail-if-slower 3 --phase decode";

/// Says why a GPU trace of LLM inference is slow, and whether it is slower than a baseline.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP, arg_required_else_help = true)]
pub struct Arguments {
    /// The files of one run, or their folder: Nsight SQLite exports, PyTorch traces, or a report.json
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,

    /// Where to write report.html, report.md, report.json and tables/
    #[arg(short, long, value_name = "FOLDER")]
    pub output: PathBuf,

    /// Analyse the whole capture, start-up and quiet ends included
    #[arg(long)]
    all: bool,

    /// Replace the names of kernels, ranges and files with placeholders
    #[arg(long)]
    redact: bool,

    /// A file or folder of the run to compare with; repeat it for each file of that run
    #[arg(long, value_name = "FILE")]
    pub baseline: Vec<PathBuf>,

    /// Exit with 1 if steps are slower than the baseline's by more than this
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = percentage)]
    fail_if_slower: Option<f64>,

    /// Have the gate judge only the steps of this phase
    #[arg(long, requires = "fail_if_slower", ignore_case = true, value_parser = phases())]
    phase: Option<Phase>,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    match text.trim_end_matches('%').parse::<f64>() {
        Ok(value) if value.is_finite() && value >= 0.0 => Ok(value),
        _ => Err("expected a percentage of 0 or more, such as 3"),
    }
}

fn phases() -> impl TypedValueParser<Value = Phase> {
    let named = |name: String| Phase::ALL.into_iter().find(|phase| name.eq_ignore_ascii_case(phase.name()));
    PossibleValuesParser::new(Phase::ALL.map(Phase::name)).map(move |name| named(name).unwrap_or_default())
}

impl Arguments {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.redact = self.redact;
        if self.all {
            options.window = WindowChoice::All;
        }
        options
    }

    pub fn gate(&self) -> Option<Gate> {
        Some(Gate { limit_pct: self.fail_if_slower?, phase: self.phase })
    }
}
