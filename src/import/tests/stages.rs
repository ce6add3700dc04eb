//! Several files of one process.

use super::trace_of;
use crate::import::Input;
use crate::run::Options;
use crate::testing::torch::{event, of_rank};
use crate::testing::{GEMM, column, report_with};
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
    let gpus = |rank, first_id| {
        let later = stage("b.json", rank, DECODE, 2 * MINUTE, first_id);
        trace_of(&[stage("a.json", 0, DECODE, MINUTE, 1), later]).gpus.len()
    };
    assert_eq!(gpus(0, 900), 1);
    assert_eq!(gpus(0, 1), 2, "a second run in a container has the same pid");
    assert_eq!(gpus(1, 900), 2, "another rank");
}
