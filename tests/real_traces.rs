//! Real captures, against figures from an independent calculation.
#![cfg(test)]

mod common;

use std::path::Path;
use std::process::Command;

use common::*;
use serde_json::{Value, json};
use stallscope::{Input, Options, Run};

const TP4: &str = "traces/torch/sglang_qwen3_30b_tp4_gb300";

fn report(path: &Path, options: &Options) -> Value {
    json(&open(path).bundle(options, &[]).unwrap())
}

fn tp4_export(shared: &Path, flags: &[&str]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let (export, mut convert) = (folder.path().join("tp4.sqlite"), Command::new("python3"));
    convert.arg(shared.join("tools/torch_to_nsys.py")).args(flags).arg(&export).args(entries(&shared.join(TP4)));
    assert!(convert.output().unwrap().status.success());
    report(&export, &Options::default())
}

#[test]
fn every_trace_agrees_with_the_reference_leaks_nothing_and_reopens() {
    let Some(shared) = shared() else { return };
    let saved = tempfile::NamedTempFile::new().unwrap();
    for path in [entries(&shared.join("traces/nsight")), entries(&shared.join("traces/torch"))].concat() {
        let bundle = open(&path).bundle(&whole_capture(), &[]).unwrap();
        assert!(bundle.files().all(|(_, text)| !text.contains("canary-")), "{path:?}");
        std::fs::write(&saved, bundle.file("report.json").unwrap()).unwrap();
        let mut reference = Command::new("python3");
        let check = reference
            .arg(shared.join("tools/reference.py"))
            .arg("--check")
            .arg(saved.path())
            .args(entries(&path))
            .output()
            .unwrap();
        assert!(
            check.status.success(),
            "{path:?}: {}",
            String::from_utf8_lossy(&[check.stdout, check.stderr].concat())
        );
        assert!(open(saved.path()).bundle(&Options::default(), &[]).unwrap().files().eq(bundle.files()), "{path:?}");
    }
}

#[test]
fn the_tp4_run_is_launch_bound_in_prefill_in_both_formats() {
    let Some(shared) = shared() else { return };
    let export = tp4_export(&shared, &["--nvlink"]);
    for report in [&report(&shared.join(TP4), &Options::default()), &export] {
        let (steps, collectives) = (&report["metrics"]["steps"]["rows"], &report["metrics"]["collectives"]);
        for (phase, kernels, count, ms) in [("prefill", 998, 8, 25.0..35.0), ("decode", 643, 4, 4.0..6.0)] {
            let own: Vec<_> =
                rows(steps).filter(|step| step["phase"] == phase && step["kernel_count"] == kernels).collect();
            let mut lengths: Vec<_> =
                own.iter().map(|step| step["end_ns"].as_i64().unwrap() - step["start_ns"].as_i64().unwrap()).collect();
            lengths.sort();
            assert!(
                own.len() == 4 * count && ms.contains(&(lengths[lengths.len() / 2] as f64 / 1e6)),
                "{phase}: {lengths:?}"
            );
        }
        assert_eq!([&collectives["instances"], &collectives["transfer_ns"]], [1176, 39_462_690]);
        assert!(
            rows(&collectives["ranks"])
                .map(|rank| &rank["wait_ns"])
                .eq(&[74_511_967, 43_667_562, 95_658_676, 52_370_051])
        );
        let first = &report["findings"][0];
        assert!(first["id"] == "launch-bound" && first["title"].as_str().unwrap().contains("in prefill"));
        let evidence = first["evidence"].to_string();
        assert!(
            evidence.contains("changes: GPU 1 in step") && evidence.contains("GPU 3 in steps 6 to 8"),
            "{evidence}"
        );
        assert!(!first["recommendation"].to_string().to_lowercase().contains("turn on"));
    }
    let links = &export["metrics"]["nvlink_during_nccl"]["rows"];
    assert_eq!(rows(links).count(), 8);
    for link in rows(links) {
        assert_eq!([&link["avg_metric_during_nccl"], &link["avg_metric_outside_nccl"]], [60.0, 0.0]);
        assert!(link["nccl_activity_correlation"].as_f64().unwrap() > 0.99);
    }
}

#[test]
fn the_tp4_run_has_twelve_steps_without_labels() {
    let Some(shared) = shared() else { return };
    let steps = &tp4_export(&shared, &["--no-labels"])["metrics"]["steps"];
    assert_eq!((&steps["inferred"], rows(&steps["rows"]).count()), (&json!(true), 4 * 12));
}

#[test]
fn little_kernel_time_of_an_llm_is_of_unknown_kind() {
    let Some(shared) = shared() else { return };
    let is_llm = |path: &Path| {
        ["vllm", "sglang_qwen3_3", "sglang_qwen3_8", "cs336_2.7b_eager", "mamba"]
            .iter()
            .any(|name| path.to_string_lossy().contains(name))
    };
    for path in ["traces/nsight", "traces/torch"]
        .iter()
        .flat_map(|folder| entries(&shared.join(folder)))
        .filter(|path| is_llm(path))
    {
        let categories = &report(&path, &whole_capture())["analysis"]["kernels"]["present"]["categories"];
        let time = |keep: fn(&Value) -> bool| {
            rows(categories)
                .filter(|row| keep(&row["category"]))
                .map(|row| row["tally"]["total_ns"].as_i64().unwrap())
                .sum::<i64>()
        };
        assert!(20 * time(|category| category == "other") < time(|category| category != "graph"), "{path:?}");
    }
}

#[test]
fn the_original_tools_reports_keep_their_figures() {
    let Some(shared) = shared() else { return };
    for path in entries(&shared.join("traces/reports")) {
        let original: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let bundle = open(&path).bundle(&Options::default(), &[]).unwrap();
        let ours = json(&bundle);
        assert_eq!(ours["metrics"]["top_kernels"]["kernels"], original["metrics"]["top_kernels"]["kernels"]);
        assert_eq!(rows(&ours["findings"]).count(), rows(&original["findings"]).count());
        let again = Run::open(&[Input::from_bytes("saved", bundle.zip().unwrap())]).unwrap();
        assert!(again.bundle(&Options::default(), &[]).unwrap().files().eq(bundle.files()));
    }
}
