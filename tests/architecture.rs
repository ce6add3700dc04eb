//! Holds the source to its layout and to plain habits, where neither the compiler nor clippy can.
#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each top-level module may use only those before it.
const LAYERS: [&str; 24] = [
    "trace",
    "text",
    "stats",
    "clock",
    "view",
    "knowledge",
    "error",
    "report",
    "import",
    "structure",
    "analysis",
    "replay",
    "findings",
    "compare",
    "pages",
    "bundle",
    "run",
    "console",
    "timeline",
    "plan",
    "sample",
    "testing",
    "worker",
    "ui",
];

type Module = Vec<String>;

struct SourceFile {
    path: String,
    module: Module,
    /// Without comments, and without the tests at the file's end.
    code: String,
}

fn collect_sources(folder: &Path, module: &[String], files: &mut Vec<SourceFile>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_string_lossy().into_owned();
        let mut module = module.to_vec();
        if stem != "mod" {
            module.push(stem.clone());
        }
        if ["bin", "lib", "tests"].contains(&stem.as_str()) {
            continue;
        } else if path.is_dir() {
            collect_sources(&path, &module, files);
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines: Vec<_> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            files.push(SourceFile { path: path.display().to_string(), module, code: lines.join("\n") });
        }
    }
}

fn sources() -> Vec<SourceFile> {
    let mut files = Vec::new();
    collect_sources(Path::new("src"), &[], &mut files);
    files
}

/// Reads the path or the tree of paths that `text` begins with, and returns the rest of the text.
fn read_paths<'a>(text: &'a str, mut path: Module, found: &mut Vec<Module>) -> &'a str {
    let mut text = text.trim_start();
    if text.starts_with('{') {
        while text.starts_with(['{', ',']) {
            text = read_paths(&text[1..], path.clone(), found);
            text = text.trim_start_matches(|letter| letter != ',' && letter != '}');
        }
        return &text[1..];
    }
    let rest = text.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
    match &text[..text.len() - rest.len()] {
        "" => return rest,
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        name => path.push(name.into()),
    }
    if let Some(rest) = rest.strip_prefix("::") {
        return read_paths(rest, path, found);
    }
    found.push(path);
    rest
}

/// The paths inside this crate that a file names, made absolute.
fn used_paths(file: &SourceFile) -> Vec<Module> {
    let mut found = Vec::new();
    for root in ["crate::", "super::"] {
        for (start, _) in file.code.match_indices(root) {
            if !file.code[..start].ends_with("::") {
                read_paths(&file.code[start..], file.module.clone(), &mut found);
            }
        }
    }
    found
}

#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = BTreeSet::from_iter(faults).into_iter().collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn each_folder_uses_only_those_above_it() {
    let layer = |module: &Module| LAYERS.iter().position(|name| *name == module[0]);
    let mut faults = Vec::new();
    for file in sources() {
        let user = layer(&file.module).unwrap_or_else(|| panic!("{} has no place in LAYERS", file.path));
        for path in used_paths(&file) {
            // A name that is no layer comes from lib.rs, which uses them all.
            if layer(&path).is_none_or(|used| used > user) {
                faults.push(format!("{} uses crate::{}", file.path, path.join("::")));
            }
        }
    }
    assert_none(faults);
}

#[test]
fn no_modules_of_one_folder_use_each_other_in_a_circle() {
    let files = sources();
    let modules: BTreeSet<_> = files.iter().map(|file| file.module.clone()).collect();
    let mut uses = BTreeMap::<Module, BTreeSet<Module>>::new();
    for file in &files {
        for path in used_paths(file) {
            let common = file.module.iter().zip(&path).take_while(|(left, right)| left == right).count();
            if common < file.module.len() && common < path.len() && modules.contains(&path[..=common]) {
                uses.entry(file.module[..=common].to_vec()).or_default().insert(path[..=common].to_vec());
            }
        }
    }
    // Taking away modules that use nothing, or that nothing uses, leaves the circles in the end.
    loop {
        let before = uses.clone();
        uses.retain(|module, used| {
            used.iter().any(|other| before.contains_key(other)) && before.values().any(|used| used.contains(module))
        });
        if uses.len() == before.len() {
            break;
        }
    }
    assert_none(uses.keys().map(|module| module.join("::")));
}

#[test]
fn no_two_public_types_share_a_name() {
    let mut homes = BTreeMap::<String, Vec<String>>::new();
    for file in sources() {
        for line in file.code.lines() {
            let words: Vec<_> = line.split(|letter: char| !letter.is_alphanumeric()).collect();
            if let ["pub", "struct" | "enum" | "trait" | "type", name, ..] = words[..] {
                homes.entry(name.into()).or_default().push(file.path.clone());
            }
        }
    }
    assert_none(homes.iter().filter(|(_, paths)| paths.len() > 1).map(|(name, paths)| format!("{name}: {paths:?}")));
}

#[test]
fn conditions_are_written_as_conditions() {
    let habits = [
        (".filter(|_|", "write an `if`"),
        ("match () {", "write `if` and `else if`"),
        ("as usize]", "index by an id or an `EnumMap`, or write an exhaustive `match`"),
    ];
    let mut faults = Vec::new();
    for file in sources() {
        for line in file.code.lines().map(str::trim) {
            for (habit, remedy) in habits {
                // Only the model turns its ids into indices.
                let is_allowed = habit == "as usize]" && file.module[0] == "trace";
                if line.contains(habit) && !is_allowed {
                    faults.push(format!("{}: {line}: {remedy}", file.path));
                }
            }
        }
    }
    assert_none(faults);
}
