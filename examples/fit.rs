//! Fits the planner's constants, writes them to `src/plan/data/fitted.toml`, and prints the held-out errors.
//!
//!     cargo run --release --example fit -- DATA_FOLDER

use std::process::ExitCode;

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args_os().nth(1).ok_or("Usage: fit DATA_FOLDER (see docs/plan-accuracy.md)")?;
    let fit = stallscope::fit(folder.as_ref())?;
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/plan/data/fitted.toml"), fit.constants_toml)?;
    print!("{}", fit.accuracy);
    Ok(())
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
