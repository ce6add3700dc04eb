//! PyTorch traces as profilers really write them.

use serde_json::json;

use super::{kernels, trace_of};
use crate::import::Input;
use crate::run::Options;
use crate::testing::torch::{event, launch, of_rank, steady, trace};
use crate::testing::{ALL_REDUCE, GEMM, column, file, report_of, report_with};
use crate::trace::{Defect, Ns, Ranges, Span};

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
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
    for bytes in [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(kernels(&report_of(file(bytes))), [3]);
    }
}

#[test]
fn a_cut_anywhere_keeps_exactly_the_whole_events() {
    let json = steady(4);
    for length in json.find("}},").unwrap() + 3..json.len() - 2 {
        let report = report_of(file(&json[..length]));
        let whole = json[..length].lines().filter(|line| line.contains(GEMM) && line.contains("}}")).count();
        assert_eq!(kernels(&report).iter().sum::<u64>(), whole as u64, "{length}");
        assert!(report.trace.partial, "{length}");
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
    // Each of the 20 collectives takes 10 µs once rank 1 has arrived, and rank 0 has waited 30 µs for that.
    assert_eq!(collectives["transfer_ns"], 20 * 10_000);
    assert_eq!(column(&collectives["ranks"], "wait_ns"), json!([20 * 30_000, 0]));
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

#[test]
fn escaped_names_are_decoded() {
    let range = event("user_annotation", r"phase:\u89e3\u7801", 90, 30, "");
    let trace = trace_of(&[file(trace([range, launch(GEMM, 100, 10)]))]);
    let range = trace.threads().flat_map(|thread| thread.annotations.iter()).next().unwrap();
    assert_eq!(&trace.labels[range.name], "phase:解码");
}

#[test]
fn memory_events_give_the_allocated_bytes_of_their_gpu() {
    let memory = |time_us: i64, device_type: i64, device: i64, total: i64| {
        let args = json!({ "Device Type": device_type, "Device Id": device, "Total Allocated": total });
        json!({ "ph": "i", "name": "[memory]", "pid": 4242, "tid": 7, "ts": time_us, "args": args }).to_string()
    };
    let on_the_host = memory(97, 0, 0, 111);
    let on_an_unused_gpu = memory(98, 1, 3, 222);
    let events = [launch(GEMM, 100, 10), memory(105, 1, 0, 512), memory(96, 1, 0, 2048), on_the_host, on_an_unused_gpu];
    let trace = trace_of(&[file(trace(events))]);
    let samples: Vec<_> = trace.gpus[0].memory.iter().map(|sample| (sample.time, sample.value)).collect();
    // Times count from the launch, at 95 µs.
    assert_eq!(samples, [(Ns::from_us(1), 2048.0), (Ns::from_us(10), 512.0)]);
}

#[test]
fn an_end_closes_the_range_that_its_thread_began_last() {
    let begin = |category: &str, name: &str, time_us: i64| {
        json!({ "ph": "B", "cat": category, "name": name, "pid": 4242, "tid": 7, "ts": time_us }).to_string()
    };
    let end = |tid: i64, time_us: i64| json!({ "ph": "E", "pid": 4242, "tid": tid, "ts": time_us }).to_string();
    // thread 7  [step 0----[aten::mm 10----30)----50)
    // thread 8                       20)
    let events =
        [begin("user_annotation", "step", 0), begin("cpu_op", "aten::mm", 10), end(8, 20), end(7, 30), end(7, 50)];
    let trace = trace_of(&[file(trace(events))]);
    let thread = trace.threads().next().unwrap();
    let listed = |ranges: &Ranges| Vec::from_iter(ranges.iter().map(|range| (&trace.labels[range.name], range.span)));
    assert_eq!(listed(&thread.annotations), [("step", Span::new(Ns::ZERO, Ns::from_us(50)))]);
    assert_eq!(listed(&thread.operators), [("aten::mm", Span::new(Ns::from_us(10), Ns::from_us(30)))]);
    assert_eq!(Vec::from_iter(trace.defects.iter()), [(Defect::UnmatchedEnd, 1)]);
}
