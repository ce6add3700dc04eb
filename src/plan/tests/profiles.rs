//! Dynamo profiles.

use std::io::{Cursor, Write};

use serde_json::json;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::*;
use crate::plan::key::Key;
use crate::plan::scenario::Edits;

/// Four GPUs prefill 4,000 tokens in 100 ms, and two decode 2,000 tokens a second each.
fn sweep() -> Value {
    json!({
        "prefill": { "table": { "data": [[4, 100.0, 10_000.0, "yaml"]] } },
        "decode": { "table": { "data": [[2, 20.0, 2000.0, "yaml"]] } },
        "cost": { "chart": { "title": "Cost Per 1000 i4000o1000 requests" } }
    })
}

#[test]
fn a_profile_is_measured_and_its_gpus_are_counted_once() {
    let best = &row_where(&rows(&dropped(&sweep()).unwrap(), "deployments"), "basis", "measured");
    assert_near(
        number(best, "gpu_hours_per_1000_requests"),
        1000.0 * (4000.0 / 10_000.0 + 1000.0 / 2000.0) / 3600.0,
        1e-9,
    );
    // A decode replica ends 4 requests a second, and a prefill replica 10.
    assert_eq!(best["deployment"], "P 0.40 × 4 GPUs + D 1 × 2 GPUs");
    assert!(best.get("likely_range").is_none());
}

#[test]
fn a_profile_is_not_stretched_to_other_lengths() {
    let other = changed(&dropped(&sweep()).unwrap(), "input=5000");
    assert!(rows(&other, "deployments").iter().all(|row| row["basis"] != "measured"));
    assert!(answer(&other).warnings.concat().contains("None of it is in use"));
}

#[test]
fn a_profile_is_not_taken_for_another_model_or_gpu() {
    let is_measured =
        |scenario: &Scenario| answer(scenario).grounds.is_some_and(|grounds| grounds.basis.name() == "measured");
    let confirmed = |scenario: &Scenario| {
        let action =
            answer(scenario).actions.into_iter().find(|action| action.label.contains("of this model")).unwrap();
        changed(scenario, &action.query)
    };
    let profiled = dropped(&sweep()).unwrap();
    let smaller = changed(&profiled, "model=llama-3.1-8b");
    assert!(is_measured(&profiled) && !is_measured(&smaller) && is_measured(&confirmed(&smaller)));
    // 810 GB of weights do not fit on four L4s, whatever the user says.
    assert!(!is_measured(&confirmed(&changed(&profiled, "model=llama-3.1-405b&device=l4"))));
}

#[test]
fn a_link_that_is_cut_inside_its_profile_opens_without_it() {
    let link = dropped(&sweep()).unwrap().to_fragment();
    let mut cut = Scenario::from_fragment(&link[..link.find("decode").unwrap()]).unwrap().unwrap();
    cut.apply(&Edits::removing(screen(&cut).problems[0].key));
    assert!(screen(&cut).answer.is_some() && cut.get(Key::Output) == Some("1000"));
}

#[test]
fn a_folder_is_read_without_its_other_files() {
    let profiler = vec!["/run/disagg.yaml", "/run/prefill/raw_data.npz", "/run/prefill/ttft.png"];
    assert_eq!(files::in_reading_order(profiler, |name| name), ["/run/prefill/raw_data.npz"]);
    let model = vec!["hf_quant_config.json", "tokenizer.json", "config.json", "model.safetensors", "vae/config.json"];
    assert_eq!(files::in_reading_order(model, |name| name), ["config.json", "hf_quant_config.json"]);
    assert_eq!(files::in_reading_order(vec!["notes.txt"], |name| name), ["notes.txt"]);
}

/// Two GPUs prefill 20,000 tokens a second, and the times are in seconds.
fn raw_prefill() -> Value {
    json!({ "prefill_isl": [2000, 6000], "prefill_ttft": [0.1, 0.3], "prefill_thpt_per_gpu": [10_000, 10_000] })
}

#[test]
fn a_raw_profile_in_seconds_is_interpolated_in_milliseconds() {
    let row = row_where(&rows(&dropped(&raw_prefill()).unwrap(), "prefill_replicas"), "basis", "measured");
    assert_eq!(number(&row, "gpus"), 2.0);
    // The default input of 4,000 tokens is halfway between the two points.
    assert_near(number(&row, "ttft_ms"), 200.0, 1e-9);
}

#[test]
fn a_link_keeps_a_profile_as_lists() {
    let kept = |file| serde_json::from_str::<Value>(dropped(&file).unwrap().get(Key::Profile).unwrap()).unwrap();
    assert_eq!(kept(sweep())["sweep"]["prefill"], json!([[4.0, 100.0, 10_000.0]]));
    assert_eq!(kept(raw_prefill())["prefill"]["points"][0], json!([2000.0, 1.0, 100.0, 10_000.0]));
}

/// An array of two values, laid out as version 1 of the `.npy` format describes.
fn npy(type_code: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{type_code}', 'fortran_order': False, 'shape': (2,), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// The archive that mirrors `raw_prefill`, with the given file for its lengths.
fn npz(lengths: Vec<u8>) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, file) in [
        ("prefill_isl.npy", lengths),
        ("prefill_ttft.npy", npy("<f8", [0.1, 0.3].map(f64::to_le_bytes).as_flattened())),
        ("prefill_thpt_per_gpu.npy", npy("<f4", [1e4, 1e4].map(f32::to_le_bytes).as_flattened())),
    ] {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(&file).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn an_archive_opens_like_its_json() {
    let lengths = npy("<i8", [2000, 6000].map(i64::to_le_bytes).as_flattened());
    assert_eq!(dropped_bytes(&npz(lengths)).unwrap(), dropped(&raw_prefill()).unwrap());
}

#[test]
fn a_damaged_array_is_refused_by_name() {
    let text = npy("<U1", b"a\0\0\0b\0\0\0");
    let cut_short = npy("<i8", &2000i64.to_le_bytes());
    let endless_header = b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec();
    for lengths in [text, cut_short, endless_header] {
        let refusal = dropped_bytes(&npz(lengths)).unwrap_err();
        assert!(refusal.contains("`prefill_isl` is not an array of numbers"), "{refusal}");
    }
    let huge = npy("<i8", &vec![0; 2 << 20]);
    assert!(dropped_bytes(&npz(huge)).unwrap_err().contains("`prefill_isl` is over 1 MiB"));
}
