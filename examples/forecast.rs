//! Predicts TTFT and TPOT for each row of a table shaped like aiconfigurator's `silicon_sample.csv`.
//!
//!     cargo run --release --example forecast -- FILE.csv

use std::io::Write;
use std::process::ExitCode;

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let [path] = &arguments[..] else { return Err("Usage: forecast FILE.csv".into()) };
    let bytes = std::fs::read(path).map_err(|error| format!("{} could not be read: {error}", path.display()))?;
    let forecast = stallscope::forecast(&bytes)?;
    for refusal in &forecast.refusals {
        eprintln!("{refusal}");
    }
    Ok(std::io::stdout().write_all(forecast.csv.as_bytes())?)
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
