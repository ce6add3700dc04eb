//! Reads the runs, writes the bundle, and prints the answer.

use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fmt, fs};

use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use stallscope::{Bundle, GateDecision, Input, Options, Run};

use crate::arguments::Arguments;

const SLOWER: u8 = 1;
/// clap exits with this too, on bad arguments.
const BAD_INPUT: u8 = 2;
const CANNOT_TELL: u8 = 3;

const BAR_LENGTH: u64 = 1000;

type Outcome<T> = Result<T, Box<dyn Error>>;

pub fn run() -> ExitCode {
    let arguments = Arguments::parse();
    let bundle = match write_bundle(&arguments) {
        Ok(bundle) => bundle,
        Err(error) => {
            say(io::stderr(), format_args!("error: {error}"));
            return BAD_INPUT.into();
        }
    };
    say(io::stdout(), bundle.headline());
    let outcome = arguments.gate().map(|gate| bundle.check(gate));
    if let Some(outcome) = &outcome {
        say(io::stdout(), &outcome.reason);
    }
    say(io::stderr(), format_args!("The report is in {}", arguments.output.join("report.html").display()));
    match outcome.map(|outcome| outcome.decision) {
        None | Some(GateDecision::Pass) => ExitCode::SUCCESS,
        Some(GateDecision::Fail) => SLOWER.into(),
        Some(GateDecision::CannotTell) => CANNOT_TELL.into(),
    }
}

/// A pipe that was closed must not change the exit code, as `println!` would by panicking.
fn say(mut stream: impl Write, line: impl fmt::Display) {
    drop(writeln!(stream, "{line}"));
}

fn write_bundle(arguments: &Arguments) -> Outcome<Bundle> {
    let options = arguments.options();
    // All files are opened first, so that a mistyped name does not wait for a long analysis.
    let files = inputs(&arguments.files)?;
    let baseline_files = inputs(&arguments.baseline)?;
    let mut baselines = Vec::new();
    if !arguments.baseline.is_empty() {
        baselines.push(analyse(&baseline_files, &options, "Baseline")?);
    }
    let run = analyse(&files, &options, "This run")?;
    let bundle = run.bundle(&options, &Vec::from_iter(&baselines))?;
    for (name, text) in bundle.files() {
        let path = arguments.output.join(name);
        let folder = path.parent().unwrap_or(&arguments.output);
        fs::create_dir_all(folder).map_err(|error| about(folder, &error))?;
        fs::write(&path, text).map_err(|error| about(&path, &error))?;
    }
    Ok(bundle)
}

fn about(path: &Path, error: &io::Error) -> String {
    format!("{}: {error}", path.display())
}

/// A folder stands for the files directly in it or, if this command wrote it, for its report.json.
fn inputs(paths: &[PathBuf]) -> Outcome<Vec<Input>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
        } else if path.join("report.json").is_file() && path.join("tables").is_dir() {
            files.push(path.join("report.json"));
        } else {
            let entries = fs::read_dir(path).map_err(|error| about(path, &error))?;
            files.extend(entries.flatten().map(|entry| entry.path()).filter(|entry| entry.is_file()));
        }
    }
    files.iter().map(|file| Input::from_path(file).map_err(|error| about(file, &error).into())).collect()
}

/// The bar draws itself on standard error, and only if that is a terminal.
fn analyse(inputs: &[Input], options: &Options, title: &'static str) -> Outcome<Run> {
    let style = ProgressStyle::with_template("{prefix} [{bar:30}] {percent:>3}% {wide_msg}")?.progress_chars("=> ");
    let bar = ProgressBar::new(BAR_LENGTH).with_style(style).with_prefix(title).with_finish(ProgressFinish::AndClear);
    let progress = |stage: &str, done: f64| {
        let stage = stage.replace(char::is_control, " ");
        if bar.message() != stage {
            bar.set_message(stage);
        }
        bar.set_position((done * BAR_LENGTH as f64) as u64);
    };
    Ok(Run::analysed(inputs, options, &progress)?)
}
