//! Several files of one process.

use super::trace_of;
use crate::import::Input;
use crate::run::Options;
use crate::testing::torch::{event, of_rank};
use crate::testing::{Export, GEMM, column, report_with};
use crate::trace::Ns;

const MINUTE: i64 = 60_000_000;
const PREFILL: &str = "step[EXTEND bs=1 toks=512]";
const DECODE: &str = "step[DECODE bs=1]";

/// Three steps of one kernel of 1 ms, back to back from `start + 5`, in a frame 50 ms longer at each end.
fn stage(name: &str, rank: u32, label: &str, start: i64, first_id: i64) -> Input {
    let mut events = vec![event("python_function", "loop.py(1): run", start - 50_000, 103_000, "")];
    for step in 0..3 {
        let at = start + 100 * step;
        let args = format!(r#""device": {rank}, "stream": 7, "correlation": {}"#, first_id + step);
        events.push(event("user_annotation", label, at - 10, 50, ""));
        events.push(event("cuda_runtime", "cudaLaunchKernel", at, 2, &args));
        events.push(event("kernel", GEMM, start + 5 + 1000 * step, 1000, &args));
    }
    Input::from_bytes(name, of_rank(rank, 2, events).into_bytes())
}

#[test]
fn the_stages_of_a_rank_are_one_gpu_and_their_pause_is_no_time() {
    let files_of = |rank| {
        let name = |stage| format!("1.5-TP-{rank}-{stage}.trace.json");
        [stage(&name("EXTEND"), rank, PREFILL, MINUTE, 1), stage(&name("DECODE"), rank, DECODE, 2 * MINUTE, 1)]
    };
    let report = report_with(&Vec::from_iter((0..2).flat_map(files_of)), &Options::default());
    let metrics = report.to_json()["metrics"].take();
    assert_eq!(column(&metrics["gpus"], "kernels_with_launch"), serde_json::json!([6, 6]));
    // All that is left of the pause is the 3 µs from the first launch's last nanosecond to its kernel.
    assert_eq!(report.window.span.duration(), Ns(6_003_001));
    let phases = ["prefill", "prefill", "prefill", "decode", "decode", "decode"].repeat(2);
    assert_eq!(column(&metrics["steps"]["rows"], "phase"), serde_json::json!(phases));
    assert_eq!(metrics["steps"]["rows"][2]["period_ns"], 1_003_001);
    assert_eq!(metrics["replay"]["error_pct"], 0.0);
    assert!(!report.finding_ids().contains(&"host-gap"));
    assert!(report.warns("2 stages") && !report.warns("different runs") && !report.warns("Ranks are missing"));
}

#[test]
fn files_are_one_process_only_if_its_calls_count_on() {
    let files_and_gpus = |rank, first_id| {
        let later = stage("b.json", rank, DECODE, 2 * MINUTE, first_id);
        let run = trace_of(&[stage("a.json", 0, DECODE, MINUTE, 1), later]);
        [run.files.len(), run.gpus.len()]
    };
    assert_eq!(files_and_gpus(0, 900), [2, 1]);
    assert_eq!(files_and_gpus(0, 1), [1, 1], "a second run in a container has the same pid");
    assert_eq!(files_and_gpus(1, 900), [2, 2], "another rank");
}

#[test]
fn nsight_files_are_stages_where_their_steps_differ_in_phase() {
    let capture = |name: &str, label: &str, start: i64| {
        let export = Export::new();
        for step in 0..3 {
            let at = start + 100 * step;
            export.range(at - 10..at + 40, label).launch(at, start + 5 + 1000 * step..start + 1005 + 1000 * step, GEMM);
        }
        for table in ["RUNTIME", "KERNEL"] {
            export.sql(&format!("UPDATE CUPTI_ACTIVITY_KIND_{table} SET correlationId = correlationId + {start}"));
        }
        Input::from_bytes(name, export.bytes())
    };
    let files = |first| [capture("report.1.sqlite", first, MINUTE), capture("report.2.sqlite", DECODE, 2 * MINUTE)];
    let report = report_with(&files(PREFILL), &Options::default());
    assert_eq!(report.window.span.duration(), Ns(6_004_001));
    let listed: Vec<_> = report.analysis.capture.get().unwrap().files.iter().map(|file| file.gpus.len()).collect();
    assert_eq!((report.analysis.gpus.len(), listed), (1, vec![1, 1]));
    assert!(!report_with(&files(DECODE), &Options::default()).warns("stages"), "two captures of one server");
}
