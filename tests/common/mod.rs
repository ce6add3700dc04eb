//! Finds the real traces, which are kept beside the project and not in it.
// Each test program uses only some of this.
#![allow(dead_code)]

use std::path::{Path, PathBuf};

use serde_json::Value;
use stallscope::{Bundle, Input, Options, Run, WindowChoice};

/// `None`, with a note, where they are absent. Under CI that is a failure.
pub fn shared() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    if !folder.is_dir() {
        assert!(std::env::var_os("CI").is_none(), "../shared is missing, and CI needs it");
        // Written directly, since the test runner hides what a passing test prints.
        drop(std::io::Write::write_all(&mut std::io::stderr(), b"skipped: ../shared is missing\n"));
    }
    folder.is_dir().then_some(folder)
}

/// A folder's entries in order, or a file by itself.
pub fn entries(path: &Path) -> Vec<PathBuf> {
    let mut entries = path
        .read_dir()
        .map_or_else(|_| vec![path.into()], |folder| folder.flatten().map(|entry| entry.path()).collect());
    entries.sort();
    entries
}

pub fn open(path: &Path) -> Run {
    Run::open(&entries(path).iter().map(|path| Input::from_path(path).unwrap()).collect::<Vec<_>>()).unwrap()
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
