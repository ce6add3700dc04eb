//! Real captures, against figures from an independent calculation.
#![cfg(test)]

mod common;

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use common::{entries, json, open, rows, run_tool, shared_path, whole_capture};
use serde_json::Value;
use stallscope::{Input, Options, Run};

const TP4: &str = "traces/torch/sglang_qwen3_30b_tp4_gb300";
const TP4_GPUS: usize = 4;

fn report(path: &Path, options: &Options) -> Value {
    json(&open(path).bundle(options, &[]).unwrap())
}

fn all_traces() -> Vec<PathBuf> {
    [entries(&shared_path("traces/nsight")), entries(&shared_path("traces/torch"))].concat()
}

/// The report of the TP4 run, converted to an Nsight export.
fn tp4_export(flag: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let export = folder.path().join("tp4.sqlite");
    let mut arguments = vec![OsString::from(flag), export.clone().into()];
    arguments.extend(entries(&shared_path(TP4)).into_iter().map(OsString::from));
    run_tool("torch_to_nsys.py", &arguments);
    report(&export, &Options::default())
}

/// Cargo cannot watch for a folder to appear, so a build from before it did would skip the other tests for good.
#[test]
#[cfg(not(shared_files))]
fn tests_are_skipped_only_while_shared_is_missing() {
    assert!(!Path::new("../shared").is_dir(), "../shared has appeared since the last build. Run `touch build.rs`.");
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn every_trace_agrees_with_the_reference_leaks_nothing_and_reopens() {
    let saved = tempfile::NamedTempFile::new().unwrap();
    for path in all_traces() {
        let bundle = open(&path).bundle(&whole_capture(), &[]).unwrap();
        assert!(bundle.files().all(|(_, text)| !text.contains("canary-")), "{path:?}");
        std::fs::write(&saved, bundle.file("report.json").unwrap()).unwrap();
        let mut arguments = vec![OsString::from("--check"), saved.path().into()];
        arguments.extend(entries(&path).into_iter().map(OsString::from));
        run_tool("reference.py", &arguments);
        assert!(open(saved.path()).bundle(&Options::default(), &[]).unwrap().files().eq(bundle.files()), "{path:?}");
    }
}

fn assert_steps(report: &Value, phase: &str, kernels: u64, steps_per_gpu: usize, median_ms: Range<f64>) {
    let steps = rows(&report["metrics"]["steps"]["rows"]);
    let mut lengths_ns: Vec<_> = steps
        .filter(|step| step["phase"] == phase && step["kernel_count"] == kernels)
        .map(|step| step["end_ns"].as_i64().unwrap() - step["start_ns"].as_i64().unwrap())
        .collect();
    lengths_ns.sort();
    assert_eq!(lengths_ns.len(), TP4_GPUS * steps_per_gpu, "{phase}");
    assert!(median_ms.contains(&(lengths_ns[lengths_ns.len() / 2] as f64 / 1e6)), "{phase}: {lengths_ns:?}");
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn the_tp4_run_is_launch_bound_in_prefill_in_both_formats() {
    let export = tp4_export("--nvlink");
    for report in [&report(&shared_path(TP4), &Options::default()), &export] {
        assert_steps(report, "prefill", 998, 8, 25.0..35.0);
        assert_steps(report, "decode", 643, 4, 4.0..6.0);

        let collectives = &report["metrics"]["collectives"];
        assert_eq!(collectives["instances"], 1176);
        assert_eq!(collectives["transfer_ns"], 39_462_690);
        let waits: Vec<_> = rows(&collectives["ranks"]).map(|rank| &rank["wait_ns"]).collect();
        assert_eq!(waits, [74_511_967, 43_667_562, 95_658_676, 52_370_051]);

        let first = &report["findings"][0];
        assert_eq!(first["id"], "launch-bound");
        assert!(first["title"].as_str().unwrap().contains("in prefill"));
        let evidence = first["evidence"].to_string();
        assert!(evidence.contains("changes: GPU 1 in step"), "{evidence}");
        assert!(evidence.contains("GPU 3 in steps 6 to 8"), "{evidence}");
        assert!(!first["recommendation"].to_string().to_lowercase().contains("turn on"));
    }
    let links = &export["metrics"]["nvlink_during_nccl"]["rows"];
    assert_eq!(rows(links).count(), 2 * TP4_GPUS);
    for link in rows(links) {
        assert_eq!(link["avg_metric_during_nccl"], 60.0);
        assert_eq!(link["avg_metric_outside_nccl"], 0.0);
        assert!(link["nccl_activity_correlation"].as_f64().unwrap() > 0.99);
    }
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn the_tp4_run_has_twelve_steps_without_labels() {
    let steps = &tp4_export("--no-labels")["metrics"]["steps"];
    assert_eq!(steps["inferred"], true);
    assert_eq!(rows(&steps["rows"]).count(), TP4_GPUS * 12);
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn little_kernel_time_of_an_llm_is_of_unknown_kind() {
    const LLMS: [&str; 5] = ["vllm", "sglang_qwen3_3", "sglang_qwen3_8", "cs336_2.7b_eager", "mamba"];
    for path in all_traces() {
        if !LLMS.iter().any(|name| path.to_string_lossy().contains(name)) {
            continue;
        }
        let report = report(&path, &whole_capture());
        let mut kernel_ns = 0;
        let mut unknown_ns = 0;
        for row in rows(&report["analysis"]["kernels"]["present"]["categories"]) {
            let time_ns = row["tally"]["total_ns"].as_i64().unwrap();
            if row["category"] != "graph" {
                kernel_ns += time_ns;
            }
            if row["category"] == "other" {
                unknown_ns += time_ns;
            }
        }
        // A state-space layer's scan and convolution are known, but belong to no category.
        for row in rows(&report["analysis"]["kernels"]["present"]["rows"]) {
            let name = row["name"].as_str().unwrap();
            if row["category"] == "other" && (name.contains("selective_scan") || name.contains("causal_conv1d")) {
                unknown_ns -= row["durations"]["total_ns"].as_i64().unwrap();
            }
        }
        assert!(100 * unknown_ns < 5 * kernel_ns, "{path:?}");
    }
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn the_original_tools_reports_keep_their_figures() {
    for path in entries(&shared_path("traces/reports")) {
        let original: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let bundle = open(&path).bundle(&Options::default(), &[]).unwrap();
        let ours = json(&bundle);
        assert_eq!(ours["metrics"]["top_kernels"]["kernels"], original["metrics"]["top_kernels"]["kernels"]);
        assert_eq!(rows(&ours["findings"]).count(), rows(&original["findings"]).count());
        let again = Run::open(&[Input::from_bytes("saved", bundle.zip().unwrap())]).unwrap();
        assert!(again.bundle(&Options::default(), &[]).unwrap().files().eq(bundle.files()));
    }
}
