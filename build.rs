//! Lists the finding rules, and says whether the tests that read `../shared` are to run.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

const RULES: &str = "src/findings/rules";
/// Relative, so that each checkout that shares a build folder looks beside itself.
const SHARED: &str = "../shared";
/// Watching the folder itself would scan all of it, and compile anew after any change in it.
const WATCHED_FILE: &str = "../shared/tools/reference.py";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    look_for_shared_files();
    list_rules()
}

/// Makes a module of each file in the folder of rules, so that adding a file is all it takes to add a rule.
fn list_rules() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={RULES}");
    let mut names = Vec::new();
    for entry in fs::read_dir(RULES)? {
        let file = entry?.file_name();
        if let Some(name) = file.to_string_lossy().strip_suffix(".rs")
            && name != "mod"
        {
            names.push(name.to_owned());
        }
    }
    names.sort();
    let folder = env::current_dir()?.join(RULES);
    let mut code = String::new();
    for name in &names {
        writeln!(code, "#[path = {:?}]\nmod {name};", folder.join(format!("{name}.rs")))?;
    }
    let rules: Vec<_> = names.iter().map(|name| format!("{name}::RULE")).collect();
    writeln!(code, "pub const RULES: &[Rule] = &[{}];", rules.join(", "))?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("rules.rs"), code)?)
}

/// Sets the cfg `shared_files` where the tests that read `../shared` are to run. Elsewhere they show as skipped.
///
/// Cargo can watch a file that exists, so it notices when the folder goes. It cannot watch for one to appear: a missing
/// path would compile the crate anew on every build. A test in tests/real_traces.rs therefore fails, and says what to
/// do, when the folder is there and the cfg is not.
fn look_for_shared_files() {
    println!("cargo::rustc-check-cfg=cfg(shared_files)");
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
