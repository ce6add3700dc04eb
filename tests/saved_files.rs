//! What earlier releases saved must open whole.
#![cfg(test)]

mod common;

use std::io::Read;
use std::path::Path;

use common::*;
use serde_json::Value;
use stallscope::Options;

/// Keys may have been added since.
fn assert_kept(saved: &Value, now: &Value, place: &str) {
    match saved {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| assert_kept(value, &now[key], &format!("{place}/{key}")));
        }
        Value::Array(items) => {
            assert_eq!(items.len(), rows(now).count(), "{place}");
            items.iter().zip(rows(now)).for_each(|(saved, now)| assert_kept(saved, now, place));
        }
        _ => assert_eq!(saved, now, "{place}"),
    }
}

fn records(text: &str) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.into_deserialize().map(Result::unwrap).collect()
}

#[test]
fn a_bundle_of_format_1_keeps_every_value_and_column() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved/bundle-format-1.zip");
    let now = open(&path).bundle(&Options::default(), &[]).unwrap();
    let mut saved = zip::ZipArchive::new(std::fs::File::open(&path).unwrap()).unwrap();
    for index in 0..saved.len() {
        let (mut file, mut text) = (saved.by_index(index).unwrap(), String::new());
        file.read_to_string(&mut text).unwrap();
        let name = String::from_utf8_lossy(file.name_raw());
        let again = now.file(&name).unwrap();
        if name.ends_with(".json") {
            assert_kept(&serde_json::from_str(&text).unwrap(), &json(&now), "");
        } else if name.ends_with(".csv") {
            let (saved, again) = (records(&text), records(again));
            assert_eq!(saved.len(), again.len(), "{name}");
            assert!(saved.iter().zip(&again).all(|(saved, again)| again.starts_with(saved)), "{name}");
        }
    }
}
