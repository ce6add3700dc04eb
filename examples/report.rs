//! Files in, bundle out, without a browser.
//!
//!     cargo run --example report -- OUT_FOLDER [--all] [--redact] [--baseline=FILE] FILE...

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use stallscope::{Input, Options, Run, WindowChoice};

const USAGE: &str = "usage: report OUT_FOLDER [--all] [--redact] [--baseline=FILE] FILE...";

fn open(paths: &[&str]) -> Result<Run, Box<dyn Error>> {
    let input = |path: &&str| Input::from_path(Path::new(path)).map_err(|error| format!("{path}: {error}"));
    Ok(Run::open(&paths.iter().map(input).collect::<Result<Vec<_>, _>>()?)?)
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (mut options, mut paths, mut baseline) = (Options::default(), Vec::new(), Vec::new());
    for argument in &arguments {
        match (argument.as_str(), argument.strip_prefix("--baseline=")) {
            ("--all", _) => options.window = WindowChoice::All,
            ("--redact", _) => options.redact = true,
            (_, Some(path)) => baseline.push(path),
            (flag, _) if flag.starts_with("--") => return Err(USAGE.into()),
            (path, _) => paths.push(path),
        }
    }
    let (out, files) = paths.split_first().filter(|(_, files)| !files.is_empty()).ok_or(USAGE)?;
    let baseline = (!baseline.is_empty()).then(|| open(&baseline)).transpose()?;
    let bundle = open(files)?.bundle(&options, &Vec::from_iter(&baseline))?;
    fs::create_dir_all(Path::new(out).join("tables"))?;
    bundle.files().try_for_each(|(path, text)| fs::write(Path::new(out).join(path), text))?;
    Ok(fs::write(Path::new(out).join("bundle.zip"), bundle.zip()?)?)
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
