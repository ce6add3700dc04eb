//! Finds the real traces, which are kept beside the project and not in it.
// Each test program uses only some of this.
#![allow(dead_code)]

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use stallscope::{Bundle, Input, Options, Run, WindowChoice};

/// A path inside `../shared`. A test that calls this is ignored without the cfg `shared_files`, which build.rs sets.
///
/// Cargo runs tests in the package's folder. A path fixed at compile time could be that of another checkout.
pub fn shared_path(path: &str) -> PathBuf {
    let folder = Path::new("../shared");
    assert!(folder.is_dir(), "../shared is missing, and CI needs it");
    folder.join(path)
}

/// Runs a script of `../shared/tools`, which must succeed.
pub fn run_tool(script: &str, arguments: &[OsString]) {
    let output = Command::new("python3").arg(shared_path("tools").join(script)).args(arguments).output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{script} {arguments:?}: {}", String::from_utf8_lossy(&printed));
}

/// A folder's entries in order, or a file by itself.
pub fn entries(path: &Path) -> Vec<PathBuf> {
    let Ok(folder) = path.read_dir() else { return vec![path.into()] };
    let mut entries: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

pub fn open(path: &Path) -> Run {
    let inputs: Vec<_> = entries(path).iter().map(|path| Input::from_path(path).unwrap()).collect();
    Run::open(&inputs).unwrap()
}

pub fn whole_capture() -> Options {
    let mut options = Options::default();
    options.window = WindowChoice::All;
    options
}

pub fn json(bundle: &Bundle) -> Value {
    serde_json::from_str(bundle.file("report.json").unwrap()).unwrap()
}

pub fn rows(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}
