//! Files in, bundle out, without a browser.
//!
//!     cargo run --example report -- OUT_FOLDER [--all] [--redact] [--baseline=FILE] FILE...

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use stallscope::{Bundle, Input, Options, Run, WindowChoice};

const USAGE: &str = "usage: report OUT_FOLDER [--all] [--redact] [--baseline=FILE] FILE...";

type Outcome<T> = Result<T, Box<dyn Error>>;

struct Arguments {
    out_folder: PathBuf,
    files: Vec<PathBuf>,
    /// The files of one run to compare with.
    baseline_files: Vec<PathBuf>,
    options: Options,
}

fn parse_arguments() -> Outcome<Arguments> {
    let mut options = Options::default();
    let mut paths = Vec::new();
    let mut baseline_files = Vec::new();
    for argument in std::env::args().skip(1) {
        if argument == "--all" {
            options.window = WindowChoice::All;
        } else if argument == "--redact" {
            options.redact = true;
        } else if let Some(path) = argument.strip_prefix("--baseline=") {
            baseline_files.push(path.into());
        } else if argument.starts_with("--") {
            return Err(USAGE.into());
        } else {
            paths.push(PathBuf::from(argument));
        }
    }
    if paths.len() < 2 {
        return Err(USAGE.into());
    }
    let out_folder = paths.remove(0);
    Ok(Arguments { out_folder, files: paths, baseline_files, options })
}

fn open(paths: &[PathBuf]) -> Outcome<Run> {
    let mut inputs = Vec::new();
    for path in paths {
        inputs.push(Input::from_path(path).map_err(|error| format!("{}: {error}", path.display()))?);
    }
    Ok(Run::open(&inputs)?)
}

fn save(bundle: &Bundle, folder: &Path) -> Outcome<()> {
    fs::create_dir_all(folder.join("tables"))?;
    for (path, text) in bundle.files() {
        fs::write(folder.join(path), text)?;
    }
    fs::write(folder.join("bundle.zip"), bundle.zip()?)?;
    Ok(())
}

fn run() -> Outcome<()> {
    let Arguments { out_folder, files, baseline_files, options } = parse_arguments()?;
    let bundle = if baseline_files.is_empty() {
        open(&files)?.bundle(&options, &[])?
    } else {
        let baseline = open(&baseline_files)?;
        open(&files)?.bundle(&options, &[&baseline])?
    };
    save(&bundle, &out_folder)
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
