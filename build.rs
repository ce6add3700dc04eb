//! Sets the cfg `shared_files` where the tests that read `../shared` are to run. Elsewhere they show as skipped.
//!
//! Cargo can watch a file that exists, so it notices when the folder goes. It cannot watch for one to appear: a missing
//! path would compile the crate anew on every build. A test in tests/real_traces.rs therefore fails, and says what to
//! do, when the folder is there and the cfg is not.

use std::env;
use std::path::Path;

/// Relative, so that each checkout that shares a build folder looks beside itself.
const SHARED: &str = "../shared";
/// Watching the folder itself would scan all of it, and compile anew after any change in it.
const WATCHED_FILE: &str = "../shared/tools/reference.py";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(shared_files)");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=CI");
    if Path::new(WATCHED_FILE).exists() {
        println!("cargo::rerun-if-changed={WATCHED_FILE}");
    }
    // Under CI the tests always run, so that a missing folder is a failure.
    let is_ci = env::var_os("CI").is_some_and(|value| !value.is_empty());
    if is_ci || Path::new(SHARED).is_dir() {
        println!("cargo::rustc-cfg=shared_files");
    }
}
