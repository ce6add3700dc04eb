//! What earlier releases saved must open whole.
#![cfg(test)]

mod common;

use std::fs::File;
use std::io;
use std::path::Path;

use common::{json, open, rows};
use serde_json::Value;
use stallscope::Options;

/// Keys may have been added since.
fn assert_kept(saved: &Value, now: &Value, place: &str) {
    match saved {
        Value::Object(fields) => {
            for (key, value) in fields {
                assert_kept(value, &now[key], &format!("{place}/{key}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(items.len(), rows(now).count(), "{place}");
            for (saved, now) in items.iter().zip(rows(now)) {
                assert_kept(saved, now, place);
            }
        }
        _ => assert_eq!(saved, now, "{place}"),
    }
}

fn records(text: &str) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.into_deserialize().map(Result::unwrap).collect()
}

/// Columns may have been added at the end.
fn assert_columns_kept(saved: &str, now: &str, name: &str) {
    let saved = records(saved);
    let now = records(now);
    assert_eq!(saved.len(), now.len(), "{name}");
    for (saved, now) in saved.iter().zip(&now) {
        assert!(now.starts_with(saved), "{name}: {saved:?} became {now:?}");
    }
}

/// report.md is for people, and its layout may change. Each section and each finding's sentences must still be in it.
fn assert_markdown_kept(saved: &str, now: &str) {
    let titles = saved.lines().filter_map(|line| line.strip_prefix("## "));
    let sentences = saved.lines().filter_map(|line| line.strip_prefix("    - "));
    // These are now parts of wider topics, and their tables keep their titles.
    let merged = ["Collectives: transfer and waiting", "Launch latency", "Copies and memory", "Triage"];
    for kept in titles.filter(|title| !merged.contains(title)).chain(sentences) {
        assert!(now.contains(kept), "report.md has lost: {kept}");
    }
}

#[test]
fn a_bundle_of_format_1_keeps_every_value_and_column() {
    let path = Path::new("tests/saved/bundle-format-1.zip");
    let now = open(path).bundle(&Options::default(), &[]).unwrap();
    let mut saved = zip::ZipArchive::new(File::open(path).unwrap()).unwrap();
    for index in 0..saved.len() {
        let mut file = saved.by_index(index).unwrap();
        let saved_text = io::read_to_string(&mut file).unwrap();
        let name = String::from_utf8_lossy(file.name_raw());
        let text = now.file(&name).unwrap();
        match name.as_ref() {
            "report.json" => assert_kept(&serde_json::from_str(&saved_text).unwrap(), &json(&now), ""),
            "report.md" => assert_markdown_kept(&saved_text, text),
            _ => assert_columns_kept(&saved_text, text, &name),
        }
    }
}
