//! PyTorch traces as profilers really write them.

use serde_json::json;

use super::kernels;
use crate::testing::torch::{event, launch, of_rank, steady, trace};
use crate::testing::*;
use crate::trace::Ns;
use crate::{Input, Options};

#[test]
fn broken_strings_lose_no_event() {
    let names: [&[u8]; 4] = [br#"<built-in "x" of y>"#, b"a\xffb", b"a\x01\tb", br"C:\Users\x\new.py(1): f"];
    for name in names {
        let json = trace([launch(GEMM, 100, 10), event("python_function", "@", 90, 50, ""), launch(GEMM, 120, 10)]);
        let (before, after) = json.split_once('@').unwrap();
        let report = report_of(file([before.as_bytes(), name, after.as_bytes()].concat()));
        assert_eq!(kernels(&report), [2]);
        assert!(report.warns("Python stacks") && !report.warns("malformed"));
    }
}

#[test]
fn an_event_beyond_repair_is_skipped_and_counted() {
    let report = report_of(file(trace([
        launch(GEMM, 100, 10),
        event("python_function", r#"f(", ]")"#, 90, 50, ""),
        launch(GEMM, 120, 10),
    ])));
    assert_eq!(kernels(&report), [2]);
    assert!(report.warns("malformed: 1"), "{:?}", report.warnings);
}

#[test]
fn windows_encodings_open() {
    let text = format!("\u{feff}{}", steady(3).replace('\n', "\r\n"));
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        assert_eq!(kernels(&report_of(file(bytes))), [3]);
    }
}

#[test]
fn a_cut_anywhere_keeps_exactly_the_whole_events() {
    let json = steady(4);
    for length in json.find("}},").unwrap() + 3..json.len() - 2 {
        let report = report_of(file(&json[..length]));
        let whole = json[..length].lines().filter(|line| line.contains(GEMM) && line.contains("}}")).count();
        assert_eq!((kernels(&report).iter().sum::<u64>(), report.trace.partial), (whole as u64, true), "{length}");
    }
}

#[test]
fn kernels_stamped_zero_do_not_stretch_the_window() {
    let report = report_of(file(trace([event("kernel", GEMM, 0, 0, ""), launch(GEMM, 1_700_000_000_000_000, 10)])));
    assert_eq!(report.window.span.duration(), Ns::from_us(10));
    assert!(report.warns("gave them no time: 1"));
}

#[test]
fn ranks_merged_into_one_file_keep_their_own_launches() {
    let rank = |number: i64| {
        let id = r#""correlation": 5"#;
        let call =
            event("cuda_runtime", "cudaGraphLaunch", 100 + 50 * number, 2, id).replace("4242", &format!("424{number}"));
        let kernel = |start| event("kernel", GEMM, start + 50 * number, 5, &format!(r#""device": {number}, {id}"#));
        [call, kernel(105), kernel(110)]
    };
    let report = report_of(file(trace([rank(0), rank(1)].concat())));
    assert_eq!(column(&report.to_json()["metrics"]["launch_latency"]["rows"], "latency_us"), json!([3.0, 3.0]));
    assert!(report.warns("several processes"));
}

#[test]
fn missing_ranks_are_named() {
    assert!(report_of(file(of_rank(1, 3, [launch(GEMM, 100, 10)]))).warns("(missing: 0 and 2)"));
}

#[test]
fn the_clocks_of_two_machines_are_aligned_by_their_collectives() {
    // Rank 1 arrives 30 µs late each time, and its clock is 7 ms ahead.
    let rank = |number: u32, late: i64, offset: i64| {
        let events =
            (0..20).map(|index| launch(ALL_REDUCE, offset + 1000 * index + 13 * index * index + late, 40 - late));
        Input::from_bytes(&format!("{number}.json"), of_rank(number, 2, events).into())
    };
    let report = report_with(&[rank(0, 0, 1000), rank(1, 30, 8000)], &Options::default());
    let collectives = &report.to_json()["metrics"]["collectives"];
    assert_eq!(
        (&collectives["transfer_ns"], column(&collectives["ranks"], "wait_ns")),
        (&json!(200_000), json!([600_000, 0]))
    );
}

#[test]
fn a_kernel_is_traced_to_its_operator_and_source_line() {
    let frames = [
        event("python_function", "/home/ada/serve/model.py(12): forward", 80, 30, ""),
        event("python_function", "torch/nn/modules/linear.py(125): forward", 85, 20, ""),
        event("cpu_op", "aten::mm", 90, 10, ""),
    ];
    let report = report_of(file(trace(frames.into_iter().chain([launch(GEMM, 100, 10)]))));
    let origin = &report.analysis.triage.get().unwrap().origins[0];
    assert_eq!(
        (origin.operator.as_deref(), origin.source.as_deref()),
        (Some("aten::mm"), Some("…/model.py(12): forward"))
    );
}
